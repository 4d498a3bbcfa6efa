#include "run/run.hpp"

#include "audit/baseline.hpp"
#include "base/text.hpp"
#include "hardware/devices.hpp"
#include "process/interrupt.hpp"
#include "run/why.hpp"

namespace ordito::commands {
namespace {

void check_options(const RunOptions& options) {
  if (options.command.empty())
    fail("give the command after --, as in: ordito run --output out.ply -- ./export out.ply");
  if (options.runs < 2 && options.baseline.empty())
    fail("one run has nothing to be compared with; give --runs 2 or more, or --baseline");
  if (!fs::is_directory(options.directory)) fail("--directory {} is not a folder", options.directory);
  if (options.keep.empty()) return;
  if (fs::exists(options.keep) && !(fs::is_directory(options.keep) && fs::is_empty(options.keep))) {
    fail("--keep {} must be a new or empty folder", options.keep);
  }
  check_writable(fs::exists(options.keep) ? fs::path(options.keep) / "run-1"
                                          : fs::absolute(options.keep + "/.").lexically_normal().parent_path());
}

std::optional<Report> read_baseline(const std::string& path) {
  if (path.empty()) return std::nullopt;
  Report saved = read_report(path);
  if (saved.head["command"] != "run")
    fail("{}: it is a report of {}, not of run", path, json_text(saved.head["command"]));
  return saved;
}

/// The baseline holds digests, so only equal bytes can pass.
Json against_baseline(const Json& saved, const Json& head, const std::vector<std::string>& lossy_digests) {
  std::set<std::string> known;
  for (const Json& group : saved.at("groups")) known.insert(group.at("digest").get<std::string>());
  bool matches = true;
  for (std::size_t i = 0; i < lossy_digests.size(); ++i)
    matches = matches && (known.contains(head["groups"][i]["digest"]) || known.contains(lossy_digests[i]));
  Json changed = Json::object();
  const Json now = Json::parse(json_text(head["options"]));
  const std::string options =
      options_change(saved.at("options"), now, {"command", "output", "no_stdout", "preset", "seed"});
  if (!options.empty()) changed["options"] = options;
  if (const std::string hardware = hardware_change(saved.at("devices"), head["devices"]); !hardware.empty())
    changed["hardware"] = hardware;
  if (!matches) {
    const auto before = saved.at("outputs").get<std::map<std::string, std::string>>();
    auto files = head["outputs"].get<std::map<std::string, std::string>>();
    std::vector<std::string> names;
    for (const auto& [name, digest] : before) {
      if (files[name] != digest) names.push_back(name);
    }
    for (const auto& [name, digest] : files) {
      if (!before.contains(name)) names.push_back(name);
    }
    names.resize(std::min<std::size_t>(names.size(), 10));
    changed["result"] = "the result changed: " + (names.empty() ? "a later run wrote what no saved run did"
                                                                : "other bytes in " + joined(names, ", "));
  }
  return {{"matches", matches}, {"changed", changed}};
}

class Repeater {
 public:
  Repeater(Runner& runner, const RunOptions& options, Report& report)
      : runner_(runner), options_(options), report_(report) {}

  Drift run_all(Console& console) {
    Drift drift{options_.runs, 0, 0};
    SecondGuard guard;
    for (std::size_t number = 1; number <= options_.runs; ++number) {
      console.progress(fmt::format("run {} of {}", number, options_.runs),
                       static_cast<double>(number - 1) / static_cast<double>(options_.runs));
      if (number == options_.runs && groups_.size() == 1) guard.before_last_run();
      const Runner::Outcome outcome = at_place(
          fmt::format("run {}", number), [&] { return number == 1 ? runner_.run_first() : runner_.run(number, {}); });
      if (number == 1) guard.after_first_run();
      const auto [place, is_new] = places_.try_emplace(outcome.digest, groups_.size());
      if (is_new) add_group(number, outcome);
      Json& runs = groups_[place->second]["runs"];
      runs.push_back(number);
      drift.largest_group = std::max(drift.largest_group, runs.size());
      drift.slowest_seconds = std::max(drift.slowest_seconds, outcome.seconds);
    }
    if (!runner_.wrote_something())
      fail(
          "the command printed nothing and left no output that holds anything, so nothing was compared; name what it "
          "writes with --output");
    set_status(report_.head, status_);
    report_.head.update(
        {{"kind", name_of(kind_)}, {"runs", options_.runs}, {"distinct", groups_.size()}, {"groups", groups_}});
    // With 95% confidence. For many runs this is the rule of three, 3 / N.
    if (groups_.size() == 1)
      report_.head["rate_ruled_out"] = 1 - std::pow(0.05, 1 / static_cast<double>(options_.runs));
    return drift;
  }

  [[nodiscard]] const std::vector<std::string>& lossy_digests() const { return lossy_digests_; }
  [[nodiscard]] const std::vector<fs::path>& stores() const { return stores_; }

 private:
  void add_group(std::size_t number, const Runner::Outcome& outcome) {
    Json group{{"runs", Json::array()}, {"digest", outcome.digest}};
    if (number == 1) {
      Json& outputs = report_.head["outputs"] = Json::object();
      for (const auto& [name, contents] : outcome.files)
        outputs.get_ref<Json::object_t&>().emplace_back(valid_utf8(name) == name ? name : printable(name), contents);
    } else {
      Differences found = compare_folders(stores_.front(), outcome.store, options_.diff, report_.pictures);
      // The digests say that the runs differ, and nothing may overrule them.
      if (found.kind == compare::Kind::identical)
        fail("run {} wrote other bytes than run 1, in a file that the outputs refer to and that has changed since",
             number);
      kind_ = graver(kind_, found.kind);
      status_ = std::max(status_, found.status);
      group["kind"] = name_of(found.kind);
      group["files"] = std::move(found.files);
      if (!report_.pictures.empty() && !report_.pictures.back().contains("run"))
        report_.pictures.back()["run"] = number;
    }
    if (number == 1 || !options_.keep.empty()) {
      const std::string name = fmt::format("run-{}", number);
      stores_.push_back(runner_.retain(outcome, name));
      if (!options_.keep.empty()) group["kept"] = (fs::path(options_.keep) / name).string();
    }
    groups_.push_back(std::move(group));
    lossy_digests_.push_back(outcome.lossy_digest);
  }

  Runner& runner_;
  const RunOptions& options_;
  Report& report_;
  Json groups_ = Json::array();
  std::map<std::string, std::size_t> places_;
  std::vector<fs::path> stores_;
  std::vector<std::string> lossy_digests_;
  compare::Kind kind_ = compare::Kind::identical;
  Status status_ = Status::passed;
};

Json json_of(const LeftOut& left_out) {
  constexpr std::size_t kMostNames = 1000;
  std::vector<std::string> names = left_out.written;
  names.resize(std::min(names.size(), kMostNames));
  Json json{{"written", names}, {"written_count", left_out.written.size()}, {"inputs", left_out.inputs}};
  if (left_out.folder_too_large) json["folder_too_large"] = true;
  if (!left_out.stopped.empty()) json["stopped"] = left_out.stopped;
  return json;
}

/// Gives each group's lossy digest.
std::vector<std::string> run_and_keep(const RunOptions& options, Console& console, Report& report) {
  const process::InterruptScope interrupts;
  Runner runner(options, console);
  Repeater repeater(runner, options, report);
  const Drift drift = repeater.run_all(console);
  if (!options.preset.empty() && !runner.preset().was_applied()) {
    console.warn(
        "the command never imported torch under the preset; python -I, -E and -S keep the preset from loading");
  }
  if (options.why) {
    const bool differs = drift.largest_group < drift.runs;
    report.head.update(differs ? find_causes(runner, options, drift, console)
                               : Json{{"causes", Json::array()}, {"trials", Json::array()}});
  }
  if (runner.preset().was_applied()) report.head["torch_warnings"] = runner.torch_warnings();
  report.head["left_out"] = json_of(runner.finish());
  process::check_interrupt();
  // Only once the user's own files are back, in case --keep lies among them.
  for (const fs::path& store : repeater.stores()) {
    if (!options.keep.empty()) process::move_path(store, fs::absolute(options.keep) / store.filename());
  }
  return repeater.lossy_digests();
}

}  // namespace

Report run(const RunOptions& options, Console& console) {
  check_options(options);
  const std::optional<Report> baseline = read_baseline(options.baseline);
  Report report("run");
  Json& head = report.head;
  head["options"] = {{"command", options.command},
                     {"output", options.outputs},
                     {"no_stdout", options.no_stdout},
                     {"preset", options.preset},
                     {"seed", options.seed}};
  head["options"].update(options.diff.settings());
  const std::vector<std::string> lossy_digests = run_and_keep(options, console, report);
  // Only now, so that we hold no GPU while the command runs.
  head["devices"] = machine_hardware();
  if (baseline) {
    head["baseline"] =
        in_saved_report(options.baseline, [&] { return against_baseline(baseline->head, head, lossy_digests); });
    if (head["baseline"]["matches"] == false) set_status(head, std::max(status_of(head), Status::failed));
  }
  return report;
}

}  // namespace ordito::commands
