#include "commands/run.hpp"

#include "commands/baseline.hpp"
#include "commands/devices.hpp"
#include "commands/why.hpp"
#include "core/text.hpp"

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
Json against_baseline(const Json& saved, const Json& head) {
  std::set<std::string> known;
  for (const Json& group : saved.at("groups")) known.insert(group.at("digest").get<std::string>());
  const bool matches = std::all_of(head["groups"].begin(), head["groups"].end(),
                                   [&](const Json& group) { return known.contains(group["digest"]); });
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
      const Runner::Outcome outcome = at_place(fmt::format("run {}", number), [&] { return runner_.run(number, {}); });
      if (number == 1) guard.after_first_run();
      const auto [place, is_new] = places_.try_emplace(outcome.digest, groups_.size());
      if (is_new) add_group(number, outcome);
      Json& runs = groups_[place->second]["runs"];
      runs.push_back(number);
      drift.largest_group = std::max(drift.largest_group, runs.size());
      drift.slowest_seconds = std::max(drift.slowest_seconds, outcome.seconds);
    }
    if (!runner_.wrote_something())
      fail("the command printed nothing, so nothing was compared; name what it writes with --output");
    set_status(report_.head, status_);
    report_.head.update(
        {{"kind", name_of(kind_)}, {"runs", options_.runs}, {"distinct", groups_.size()}, {"groups", groups_}});
    // With 95% confidence. For many runs this is the rule of three, 3 / N.
    if (groups_.size() == 1)
      report_.head["rate_ruled_out"] = 1 - std::pow(0.05, 1 / static_cast<double>(options_.runs));
    return drift;
  }

  [[nodiscard]] const std::vector<fs::path>& stores() const { return stores_; }

 private:
  void add_group(std::size_t number, const Runner::Outcome& outcome) {
    Json group{{"runs", Json::array()}, {"digest", outcome.digest}};
    if (number == 1) {
      report_.head["outputs"] = outcome.files;
    } else {
      Differences found = compare_folders(stores_.front(), outcome.store, options_.diff, report_.pictures);
      kind_ = graver(kind_, found.kind);
      status_ = std::max(status_, found.status);
      group["kind"] = name_of(found.kind);
      group["files"] = std::move(found.files);
      if (!report_.pictures.empty() && !report_.pictures.back().contains("run"))
        report_.pictures.back()["run"] = number;
    }
    if (number == 1 || !options_.keep.empty()) {
      const std::string name = fmt::format("run-{}", number);
      fs::rename(outcome.store, stores_.emplace_back(runner_.folder() / name));
      if (!options_.keep.empty()) group["kept"] = (fs::path(options_.keep) / name).string();
    }
    groups_.push_back(std::move(group));
  }

  Runner& runner_;
  const RunOptions& options_;
  Report& report_;
  Json groups_ = Json::array();
  std::map<std::string, std::size_t> places_;
  std::vector<fs::path> stores_;
  compare::Kind kind_ = compare::Kind::identical;
  Status status_ = Status::passed;
};

/// Outputs are kept only once the user's own files are back, in case --keep lies among them.
void run_and_keep(const RunOptions& options, Console& console, Report& report) {
  const process::InterruptScope interrupts;
  const TemporaryFolder kept;
  {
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
    for (const fs::path& store : repeater.stores()) fs::rename(store, kept.path() / store.filename());
  }
  process::check_interrupt();
  if (options.keep.empty()) return;
  for (const fs::path& store : std::vector<fs::path>(fs::directory_iterator(kept.path()), {})) {
    process::move_path(store, fs::absolute(options.keep) / store.filename());
  }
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
  run_and_keep(options, console, report);
  // Only now, so that we hold no GPU while the command runs.
  head["devices"] = machine_hardware();
  if (baseline) {
    head["baseline"] = in_saved_report(options.baseline, [&] { return against_baseline(baseline->head, head); });
    if (head["baseline"]["matches"] == false) set_status(head, std::max(status_of(head), Status::failed));
  }
  return report;
}

}  // namespace ordito::commands
