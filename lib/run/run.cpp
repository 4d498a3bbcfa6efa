#include "run/run.hpp"

#include "base/text.hpp"
#include "process/interrupt.hpp"
#include "run/why.hpp"

namespace ordito::run {
namespace {

void check_options(const Options& options) {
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

class Repeater {
 public:
  Repeater(Runner& runner, Result& result) : runner_(runner), options_(result.options), result_(result) {}

  Drift run_all(Console& console) {
    std::vector<Group>& groups = result_.groups;
    Drift drift{options_.runs, 0, 0};
    SecondGuard guard;
    std::map<std::string, std::size_t> places;
    for (std::size_t number = 1; number <= options_.runs; ++number) {
      console.progress(fmt::format("run {} of {}", number, options_.runs),
                       static_cast<double>(number - 1) / static_cast<double>(options_.runs));
      if (number == options_.runs && groups.size() == 1) guard.before_last_run();
      const Runner::Outcome outcome = at_place(
          fmt::format("run {}", number), [&] { return number == 1 ? runner_.run_first() : runner_.run(number, {}); });
      if (number == 1) guard.after_first_run();
      const auto [place, is_new] = places.try_emplace(outcome.digest, groups.size());
      if (is_new) groups.push_back(new_group(number, outcome));
      std::vector<std::size_t>& runs = groups[place->second].runs;
      runs.push_back(number);
      drift.largest_group = std::max(drift.largest_group, runs.size());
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

 private:
  Group new_group(std::size_t number, const Runner::Outcome& outcome) {
    Group group{{}, outcome.digest, outcome.lossy_digest};
    if (number == 1) {
      for (const auto& [name, contents] : outcome.files)
        result_.outputs.emplace_back(valid_utf8(name) == name ? name : printable(name), contents);
    } else {
      compare_with_first(number, outcome.store, group);
    }
    if (number == 1 || !options_.keep.empty()) {
      const std::string name = fmt::format("run-{}", number);
      stores_.push_back(runner_.retain(outcome, name));
      if (!options_.keep.empty()) group.kept = fs::path(options_.keep) / name;
    }
    return group;
  }

  void compare_with_first(std::size_t number, const fs::path& store, Group& group) {
    const std::size_t pictures = result_.pictures.size();
    diff::Differences found = diff::compare_folders(stores_.front(), store, options_.diff, result_.pictures);
    // The digests say that the runs differ, and nothing may overrule them.
    if (found.kind == diff::Kind::identical)
      fail("run {} wrote other bytes than run 1, in a file that the outputs refer to and that has changed since",
           number);
    result_.kind = graver(result_.kind, found.kind);
    result_.repeats = std::max(result_.repeats, found.status);
    group.kind = found.kind;
    group.files = std::move(found.files);
    for (Json& picture : std::span(result_.pictures).subspan(pictures)) picture["run"] = number;
  }

  Runner& runner_;
  const Options& options_;
  Result& result_;
  std::vector<fs::path> stores_;
};

Result run_and_keep(const Options& options, Console& console) {
  const process::InterruptScope interrupts;
  Result result;
  result.options = options;
  Runner runner(options, console);
  Repeater repeater(runner, result);
  const Drift drift = repeater.run_all(console);
  if (options.preset == Preset::torch && !runner.preset().was_applied()) {
    console.warn(
        "the command never imported torch under the preset; python -I, -E and -S keep the preset from loading");
  }
  if (options.why) result.inquiry = result.groups.size() > 1 ? find_causes(runner, options, drift, console) : Inquiry{};
  if (runner.preset().was_applied())
    result.torch_warnings.emplace(runner.torch_warnings().begin(), runner.torch_warnings().end());
  result.left_out = runner.finish();
  process::check_interrupt();
  // Only once the user's own files are back, in case --keep lies among them.
  for (const fs::path& store : repeater.stores()) {
    if (!options.keep.empty()) process::move_path(store, fs::absolute(options.keep) / store.filename());
  }
  return result;
}

}  // namespace

Result perform(const Options& options, Console& console) {
  check_options(options);
  std::optional<Result> saved;
  if (!options.baseline.empty()) saved = read_result(options.baseline);
  Result result = run_and_keep(options, console);
  // Only now, so that we hold no GPU while the command runs.
  result.devices = hardware::of_this_machine();
  if (saved) result.baseline = against_baseline(*saved, result);
  return result;
}

}  // namespace ordito::run
