#include "check/check.hpp"

#include "base/text.hpp"
#include "command.hpp"
#include "spec.hpp"

namespace ordito::app {
namespace {

bool names(const std::vector<Assignment>& assignments, const std::string& key) {
  return std::ranges::any_of(assignments, [&](const Assignment& each) { return each.key == key; });
}

class Check final : public Command {
 public:
  Check()
      : Command("check", "Run the jobs of ordito.yaml against their baselines",
                "ordito check -j 4 -o report.xml\nordito check --update export\n\nwith an ordito.yaml such as:\n"
                "defaults: {runs: 4}\njobs:\n"
                "  export: {command: [./export, scan.bin, \"{out}/part.ply\"], allow: [noise]}\n"
                "  assets: {inputs: [meshes], ops: [none], require: [solid]}") {
    operands_name = "JOB";
    operands_help = "The names of jobs (default: all)";
    take_results_folder();
    settings.add({"file", "--file", Type::path, "FILE", "In place of the nearest ordito.yaml", into(file_)});
    settings.add(
        {"update", "--update", Type::flag, "", "Make or replace the baselines of the jobs", into(options_.update)});
    settings.add({"jobs", "-j,--jobs", Type::value, "N", "Jobs that may run side by side",
                  count_into(options_.parallel, 1, 4096)});
    settings.add({"why", "--why", Type::flag, "", "Look for the cause in each command that fails", into(why_)});
    settings.add({"list", "--list", Type::flag, "", "Print the names of the jobs, and run none", into(lists_)});
    take_shard(options_.shard, "jobs");
    take_error_code();
  }

 private:
  Report run(Console& console) override {
    options_.file = file();
    const JobSpecs specs = read_jobs(fs::proximate(options_.file));
    check_defaults(specs.defaults);
    std::vector<check::Job> jobs;
    Values known;
    for (const JobSpec& spec : specs.jobs) {
      jobs.push_back(job_of(spec, specs.defaults));
      known.push_back(spec.name);
    }
    for (const std::string& wanted : operands) {
      if (std::ranges::count(known, wanted) == 0)
        fail("there is no job {}; did you mean '{}'?", excerpt(wanted), nearest_word(wanted, known));
    }
    warn_of_orphans(known, console);
    std::erase_if(
        jobs, [&](const check::Job& job) { return !operands.empty() && std::ranges::count(operands, job.name) == 0; });
    if (!lists_) return report_of(check::perform(std::move(jobs), options_, console));
    render::Document page;
    for (const check::Job& job : jobs) page.paragraph(job.name);
    return {name, Status::passed, {{"names", operands.empty() ? known : operands}}, page};
  }

  void warn_of_orphans(const Values& known, Console& console) const {
    std::set<std::string> orphans;
    std::error_code none_yet;
    for (const fs::path& folder : fs::directory_iterator(options_.file.parent_path() / check::kBaselines, none_yet)) {
      if (is_present(folder / "baseline.json")) orphans.insert(folder.filename());
    }
    for (const std::string& job : known) orphans.erase(job);
    if (!orphans.empty())
      console.warn(fmt::format("{} has baselines of no job: {}", check::kBaselines, fmt::join(orphans, ", ")));
  }

  /// One that only the other kind of job has is passed over, so one that neither has must be caught here.
  static void check_defaults(std::vector<Assignment> defaults) {
    const std::unique_ptr<Command> audit = std::move(audit_commands()[0]);
    std::erase_if(defaults, [&](const Assignment& each) { return audit->settings.find(each.key) != nullptr; });
    run_command()->settings.fill(defaults);
  }

  [[nodiscard]] check::Job job_of(const JobSpec& spec, const std::vector<Assignment>& defaults) const {
    const bool runs = names(spec.assignments, "command");
    if (runs == names(spec.assignments, "inputs"))
      fail("{}: the job {} needs either 'command', to run that, or 'inputs', to audit those", spec.origin,
           excerpt(spec.name));
    const std::shared_ptr<Command> command = runs ? run_command() : std::move(audit_commands()[0]);
    Settings& own = command->settings;
    std::vector<Assignment> given = spec.assignments;
    for (const Assignment& each : defaults) {
      const auto is_same = [&](const Assignment& other) { return own.find(other.key) == own.find(each.key); };
      if (own.find(each.key) != nullptr && std::ranges::none_of(spec.assignments, is_same)) given.push_back(each);
    }
    own.fill(given);
    for (const char* key : {"reports", "results_dir", "keep", "shard", "resume", "error_code"}) {
      if (const Setting* setting = own.find(key); setting != nullptr && !setting->origin.empty())
        fail("{}: a job cannot have that; check keeps the baselines, and its own flags give the reports",
             setting->origin);
    }
    Setting& baseline = *own.find("baseline");
    const bool has_baseline =
        baseline.origin.empty() || at_place(baseline.origin, [&] { return to_truth(joined(baseline.values, ",")); });
    baseline.origin.clear();
    if (why_ && runs) own.fill({{"why", {"true"}, "--why"}});
    own.apply();

    const fs::path folder = fs::path(check::kBaselines) / spec.name;
    const fs::path saved = has_baseline ? folder / "baseline.json" : "";
    const auto work = [this, command, has_baseline, folder, saved, job = spec.name](Console& console) {
      if (has_baseline && !options_.update && !is_present(saved))
        fail("it has no baseline; make one with 'ordito check --update {}', or give it 'baseline: false'",
             shell_line(std::span(&job, 1)));
      if (is_present(saved) && !Json::accept(Bytes(saved).view()))
        fail("{} is damaged, as by a conflict in Git; restore it, or remove {} and update", saved.string(),
             folder.string());
      const auto state = [&] {
        return is_present(saved) ? file_digest(saved) + std::to_string(files_under(folder).size()) : "";
      };
      const std::string before = state();
      Report report = command->run_as_job({saved, options_.update && has_baseline, wants_pictures()}, console);
      const bool is_updated = state() != before;
      // A job is often named after its program, which Git is told to ignore.
      if (const fs::path rules = folder.parent_path() / ".gitignore"; is_updated && !is_present(rules))
        write_file(rules, "!*\n");
      return check::Outcome{std::move(report), is_updated};
    };
    const auto has = [&](const char* key) { return runs && !own.find(key)->values.empty(); };
    return {spec.name, work, options_.file.parent_path() / (runs ? own.find("directory")->values[0] : "."),
            has("output") || has("prepare")};
  }

  [[nodiscard]] Values own_files() const override {
    return with_files_under({file_, file().parent_path() / check::kBaselines});
  }

  [[nodiscard]] fs::path file() const { return file_.empty() ? check::find_file() : location_of(file_); }

  check::Options options_;
  std::string file_;
  bool why_ = false;
  bool lists_ = false;
};

}  // namespace

std::unique_ptr<Command> check_command() { return std::make_unique<Check>(); }

}  // namespace ordito::app
