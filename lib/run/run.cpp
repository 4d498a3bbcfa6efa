#include "run/run.hpp"

#include "base/text.hpp"
#include "process/interrupt.hpp"
#include "run/baseline.hpp"
#include "run/kept.hpp"
#include "run/why.hpp"

namespace ordito::run {
namespace {

void check_options(const Options& options) {
  if (options.command.empty())
    fail("give the command after --, as in: ordito run --output out.ply -- ./export out.ply");
  if (options.runs < 2 && options.baseline.empty())
    fail("one run has nothing to be compared with; give --runs 2 or more, or --baseline");
  if (!fs::is_directory(options.directory)) fail("--directory {} is not a folder", options.directory);
  static_cast<void>(process::conditions_of(options.presets, options.seed));
  if (options.keep.empty()) return;
  if (fs::exists(options.keep) && !(fs::is_directory(options.keep) && fs::is_empty(options.keep))) {
    fail("--keep {} must be a new or empty folder", options.keep);
  }
  check_writable(fs::exists(options.keep) ? fs::path(options.keep) / "run-1"
                                          : fs::absolute(options.keep + "/.").lexically_normal().parent_path());
}

class Repeater {
 public:
  Repeater(Runner& runner, Baseline* baseline, Result& result)
      : runner_(runner), baseline_(baseline), options_(result.options), result_(result) {}

  Drift run_all(Console& console) {
    std::vector<Group>& groups = result_.groups;
    Drift drift{options_.runs, 0, 0};
    SecondGuard guard;
    std::size_t passing = 0;
    std::map<std::string, std::size_t> places;
    for (std::size_t number = 1; number <= options_.runs; ++number) {
      console.progress(fmt::format("run {} of {}", number, options_.runs),
                       static_cast<double>(number - 1) / static_cast<double>(options_.runs));
      if (number == options_.runs && groups.size() == 1) guard.before_last_run();
      const Runner::Outcome outcome = at_place(
          fmt::format("run {}", number), [&] { return number == 1 ? runner_.run_first() : runner_.run(number, {}); });
      if (number == 1) {
        guard.after_first_run();
        check_first(outcome, console);
      }
      if (!places.contains(outcome.digest)) places[outcome.digest] = place_for(number, outcome);
      Group& group = groups[places[outcome.digest]];
      group.runs.push_back(number);
      passing += group.status == Status::passed ? 1 : 0;
      drift.most_alike = std::max({drift.most_alike, group.runs.size(), passing});
      drift.slowest_seconds = std::max(drift.slowest_seconds, outcome.seconds);
    }
    if (!runner_.wrote_something()) {
      fail(
          "the command printed nothing and left no output that holds anything, so nothing was compared; name what it "
          "writes with --output");
    }
    // With 95% confidence. For many runs this is the rule of three, 3 / N.
    if (groups.size() == 1) result_.rate_ruled_out = 1 - std::pow(0.05, 1 / static_cast<double>(options_.runs));
    return drift;
  }

  [[nodiscard]] const std::vector<fs::path>& stores() const { return stores_; }
  [[nodiscard]] const diff::Ignored& ignored() const { return ignored_; }
  [[nodiscard]] bool imported_torch() const { return imported_torch_; }

 private:
  void check_first(const Runner::Outcome& outcome, Console& console) {
    imported_torch_ = outcome.tally.imported_torch;
    if (options_.presets.contains(process::Preset::torch) && !imported_torch_)
      console.warn(
          "the command never imported torch under the preset; python -I, -E and -S keep the preset from loading");
    constexpr const char* kUnreached = "it is linked statically or has privileges, so it loads no library of ours";
    if (outcome.tally.processes == 0 && !options_.vary.empty()) fail("--vary cannot reach the command: {}", kUnreached);
    if (outcome.tally.processes == 0 &&
        process::conditions_of(options_.presets, options_.seed).environment.contains("LD_PRELOAD"))
      console.warn(fmt::format("the presets reach the command only in part: {}", kUnreached));
    if (document::Pictures none; !options_.diff.ignore.empty())
      ignored_ = diff::compare_folders(outcome.store, outcome.store, options_.diff, none).ignored;
  }

  /// For bytes that no earlier run wrote.
  std::size_t place_for(std::size_t number, const Runner::Outcome& outcome) {
    Group group{{}, outcome.digest, outcome.lossy_digest};
    if (number == 1) {
      for (const auto& [name, contents] : outcome.files)
        result_.outputs.emplace_back(valid_utf8(name) == name ? name : printable(name), contents);
    } else {
      compare_with_first(number, outcome.store, group);
      if (group.kind == diff::Kind::identical) return 0;
    }
    if (baseline_ != nullptr) baseline_->add(outcome, result_.pictures);
    if (number == 1 || !options_.keep.empty()) {
      const std::string name = fmt::format("run-{}", number);
      stores_.push_back(runner_.retain(outcome, name));
      if (!options_.keep.empty()) group.kept = fs::path(options_.keep) / name;
    }
    result_.groups.push_back(std::move(group));
    return result_.groups.size() - 1;
  }

  void compare_with_first(std::size_t number, const fs::path& store, Group& group) {
    const std::size_t pictures = result_.pictures.size();
    diff::Differences found = diff::compare_folders(stores_.front(), store, options_.diff, result_.pictures);
    // The digests say that the runs differ, and only ignored fields may overrule them.
    if (found.kind == diff::Kind::identical && options_.diff.ignore.fields.empty())
      fail("run {} wrote other bytes than run 1, in a file that the outputs refer to and that has changed since",
           number);
    result_.kind = graver(result_.kind, found.kind);
    result_.repeats = std::max(result_.repeats, found.status);
    group.kind = found.kind;
    group.status = found.status;
    group.files = std::move(found.files);
    group.series = std::move(found.series);
    for (Json& picture : std::span(result_.pictures).subspan(pictures)) picture["run"] = number;
  }

  Runner& runner_;
  Baseline* baseline_;
  const Options& options_;
  Result& result_;
  std::vector<fs::path> stores_;
  diff::Ignored ignored_;
  bool imported_torch_ = false;
};

Result run_and_keep(const Options& options, Baseline* baseline, Console& console) {
  const process::InterruptScope interrupts;
  Result result;
  result.options = options;
  Runner runner(options, console);
  Repeater repeater(runner, baseline, result);
  try {
    const Drift drift = repeater.run_all(console);
    if (options.why)
      result.inquiry = result.repeats == Status::failed ? find_causes(runner, options, drift, console) : Inquiry{};
  } catch (const Error& error) {
    console.error(result.error.emplace(error.what()));
  }
  if (repeater.imported_torch() || !runner.torch_warnings().empty())
    result.torch_warnings.emplace(runner.torch_warnings().begin(), runner.torch_warnings().end());
  result.left_out = runner.finish();
  result.left_out.ignored = repeater.ignored();
  if (!result.inquiry || !result.inquiry->interrupted) process::check_interrupt();
  if (result.error) {
    for (Group& group : result.groups) group.kept.reset();
  } else if (!options.keep.empty()) {
    // Only once the user's own files are back, in case --keep lies among them.
    for (std::size_t i = 0; i < result.groups.size(); ++i) keep(repeater.stores()[i], result.groups[i]);
    protect_from_git(options.keep);
  }
  return result;
}

}  // namespace

Result perform(const Options& options, Console& console) {
  check_options(options);
  std::optional<Baseline> baseline;
  if (!options.baseline.empty()) baseline.emplace(options);
  Result result = run_and_keep(options, baseline ? &*baseline : nullptr, console);
  // Only now, so that we hold no GPU while the command runs.
  result.devices = hardware::of_this_machine();
  if (baseline && !result.error) result.baseline = baseline->conclude(result);
  return result;
}

}  // namespace ordito::run
