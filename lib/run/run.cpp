#include "run/run.hpp"

#include "base/text.hpp"
#include "process/interrupt.hpp"
#include "protocol.hpp"
#include "run/baseline.hpp"
#include "run/each.hpp"
#include "run/kept.hpp"
#include "run/update.hpp"
#include "run/variation.hpp"
#include "run/why/why.hpp"

namespace ordito::run {
namespace {

void check_options(const Options& options) {
  if (options.command.empty())
    fail("give the command after --, as in: ordito run --output out.ply -- ./export out.ply");
  check_each(options);
  if (options.all_runs() < 2 && options.baseline.empty())
    fail("one run has nothing to be compared with; give --runs 2 or more, or --baseline");
  if (!fs::is_directory(options.directory)) fail("--directory {} is not a folder", options.directory);
  static_cast<void>(presets::conditions_of(options));
  static_cast<void>(varied_by(options));
  if (options.keep.empty()) return;
  if (fs::exists(options.keep) && !(fs::is_directory(options.keep) && fs::is_empty(options.keep))) {
    fail("--keep {} must be a new or empty folder", options.keep);
  }
  fs::path first_new = fs::absolute(options.keep + "/run-1").lexically_normal();
  while (!fs::exists(first_new.parent_path())) first_new = first_new.parent_path();
  check_writable(first_new);
}

/// A cure is held against so many of the plain outputs.
constexpr std::size_t kMostStoresForWhy = 4;

class Repeater {
 public:
  Repeater(Runner& runner, Baseline* baseline, Result& result)
      : runner_(runner), baseline_(baseline), options_(result.options), result_(result) {}

  Drift run_all(Console& console) {
    std::vector<Group>& groups = result_.groups;
    Drift drift;
    SecondGuard guard;
    std::map<std::string, std::size_t> places;
    const std::size_t runs = options_.all_runs();
    for (std::size_t number = 1; number <= runs; ++number) {
      console.progress(fmt::format("run {} of {}", number, runs),
                       static_cast<double>(number - 1) / static_cast<double>(runs));
      const std::size_t turn = (number - 1) % options_.runs + 1;
      runner_.choose_value((number - 1) / options_.runs);
      // With values, each one's runs span a second, or a timestamp would seem to depend on them.
      if (options_.each ? turn == options_.runs : number == runs && groups.size() == 1) guard.before_last_run();
      const Runner::Outcome outcome = at_place(
          run_name(options_, number), [&] { return number == 1 ? runner_.run_first() : runner_.run(turn, {}); });
      if (turn == 1) guard.after_first_run();
      if (options_.each) hold_against_value(turn, outcome);
      if (number == 1) check_first(outcome, console);
      seen_.add_programs(outcome.tally);
      if (!options_.only.empty() && !outcome.tally.chose_a_program)
        fail("--only {} matches no program that run {} started", excerpt(options_.only), number);
      if (!outcome.tally.clock_runner.empty()) left_out_.clock_runner = outcome.tally.clock_runner;
      if (!places.contains(outcome.digest)) places[outcome.digest] = place_for(number, outcome);
      Group& group = groups[places[outcome.digest]];
      group.runs.push_back(number);
      if (options_.each && turn == 1) result_.each.back().kind = group.kind.value_or(diff::Kind::identical);
      drift.mean_seconds += outcome.seconds / static_cast<double>(runs);
      drift.slowest_seconds = std::max(drift.slowest_seconds, outcome.seconds);
    }
    runner_.choose_value(0);
    if (!runner_.wrote_something()) {
      fail(
          "the command printed nothing and left no output that holds anything, so nothing was compared; name what it "
          "writes with --output");
    }
    check_reach(console);
    check_independence();
    // With 95% confidence. For many runs this is the rule of three, 3 / N.
    if (groups.size() == 1) result_.rate_ruled_out = 1 - std::pow(0.05, 1 / static_cast<double>(runs));
    return drift;
  }

  [[nodiscard]] const std::vector<fs::path>& stores() const { return stores_; }
  [[nodiscard]] const std::set<std::string>& kept_digests() const { return kept_digests_; }

 private:
  void check_first(const Runner::Outcome& outcome, Console& console) {
    if (outcome.tally.imported_torch) result_.torch_warnings.emplace();
    const bool is_for_any_framework = options_.presets.contains(presets::Preset::gpu_libraries) &&
                                      options_.presets.contains(presets::Preset::atomics);
    if (options_.presets.contains(presets::Preset::torch) && !outcome.tally.imported_torch && !is_for_any_framework)
      console.warn(
          "the command never imported torch under the preset; python -I, -E and -S keep the preset from loading");
    if (options_.diff.ignore.empty() && options_.diff.tolerance.named.empty()) return;
    const diff::Differences found = diff::compare_folders(outcome.store, outcome.store, options_.diff);
    if (found.unmatched) throw Error(*found.unmatched);
    left_out_.ignored = found.ignored;
  }

  void hold_against_value(std::size_t turn, const Runner::Outcome& outcome) {
    const fs::path first = runner_.retained("value");
    if (turn == 1) {
      result_.each.push_back({options_.each->masked(options_.each->values[result_.each.size()])});
      digests_of_value_.clear();
      remove_tree(first);
      fs::copy(outcome.store, first, fs::copy_options::recursive | fs::copy_options::copy_symlinks);
    }
    Value& value = result_.each.back();
    if (!digests_of_value_.insert(outcome.digest).second || ++value.distinct == 1) return;
    const diff::Differences found = diff::compare_folders(first, outcome.store, options_.diff);
    value.drift = graver(value.drift, found.kind);
    value.repeats = std::max(value.repeats, found.status);
    result_.kind = graver(result_.kind, found.kind);
    result_.repeats = std::max(result_.repeats, found.status);
  }

  void check_reach(Console& console) {
    if (!seen_.unordered.empty()) console.warn(render::some_of({seen_.unordered.begin(), seen_.unordered.end()}));
    const bool loads_library = presets::conditions_of(options_).preloads_library(protocol::kLibrary);
    const std::vector<Variable> varied = varied_by(options_);
    const bool varies = std::ranges::any_of(varied, &Variable::needs_library);
    if (const std::vector<std::string> alone(seen_.listing_alone.begin(), seen_.listing_alone.end()); !alone.empty()) {
      const std::string cause = render::some_of(alone) + ": it reads folders by nftw, fts, scandir or glob, unsorted";
      if (options_.varies(Vary::listing) && result_.repeats == Status::passed)
        fail("--vary listing cannot reach {}", cause);
      if (options_.presets.contains(presets::Preset::listing))
        console.warn("the preset listing does not reach " + cause);
    }
    std::vector<std::string>& unreached = left_out_.unreached;
    if (varies || loads_library) {
      unreached = seen_.unreached();
    } else if (!varied.empty()) {
      unreached.assign(seen_.cleared.begin(), seen_.cleared.end());
    }
    if (unreached.empty()) return;
    const std::string cause = fmt::format(
        "{}: a program that is linked statically, has privileges, is written in Go or is given a cleared environment "
        "goes past our library",
        render::some_of(unreached));
    const bool is_missed = varies || (!varied.empty() && !seen_.cleared.empty());
    if (is_missed && result_.repeats == Status::passed) fail("--vary cannot reach {}", cause);
    if (loads_library) console.warn("the presets do not reach " + cause);
  }

  /// A difference is one whatever the runs shared.
  void check_independence() {
    const std::vector<std::string> reused = runner_.reused();
    left_out_.reused = reused;
    left_out_.cached = runner_.cached();
    for (auto* names : {&left_out_.reused, &left_out_.cached})
      names->resize(std::min(names->size(), LeftOut::kMostNames));
    if (result_.repeats != Status::passed) return;
    if (!reused.empty()) {
      fail(
          "later runs read what run 1 left, so what makes that ran only once and was not checked: {}. Remove it before "
          "each run, as with --prepare 'make clean', or give --ignore for a download or a cache that you trust",
          render::some_of(reused));
    }
    if (options_.prepare.empty() && !runner_.skipped().empty()) {
      fail(
          "the command skips its work when it finds {}, so it may also skip earlier steps whose files are there. "
          "Remove those before each run, as with --prepare 'make clean'; if there are none, --prepare true says so",
          runner_.skipped());
    }
  }

  /// For bytes that no earlier run wrote.
  std::size_t place_for(std::size_t number, const Runner::Outcome& outcome) {
    Group group{{}, outcome.digest};
    if (number == 1) {
      for (const auto& [name, contents] : outcome.files)
        result_.outputs.emplace_back(valid_utf8(name) == name ? name : printable(name), contents);
    } else {
      compare_with_first(number, outcome.store, group);
      if (group.kind == diff::Kind::identical) return 0;
    }
    if (baseline_ != nullptr) baseline_->add(outcome, result_.pictures);
    if (number == 1 || !options_.keep.empty() || (options_.why && stores_.size() < kMostStoresForWhy))
      stores_.push_back(runner_.retain(outcome, fmt::format("run-{}", number)));
    if (!options_.keep.empty()) {
      group.kept = options_.keep / stores_.back().filename();
      for (const auto& [name, contents] : outcome.files) kept_digests_.insert(contents);
    }
    result_.groups.push_back(std::move(group));
    return result_.groups.size() - 1;
  }

  void compare_with_first(std::size_t number, const fs::path& store, Group& group) {
    const std::size_t pictures = result_.pictures.size();
    diff::Differences found = diff::compare_folders(stores_.front(), store, options_.diff, &result_.pictures);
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
  LeftOut& left_out_ = result_.left_out;
  std::vector<fs::path> stores_;
  presets::Tally seen_;
  std::set<std::string> kept_digests_;
  std::set<std::string> digests_of_value_;
};

Result run_and_keep(const Options& options, Baseline* baseline, Console& console) {
  const process::InterruptScope interrupts;
  Result result;
  result.options = options;
  Runner runner(options, result.left_out, console);
  Repeater repeater(runner, baseline, result);
  try {
    const Drift drift = repeater.run_all(console);
    result.machine = runner.machine();
    result.named_files = runner.named_files();
    if (options.why && result.repeats == Status::failed && options.each && result.each[0].repeats == Status::passed) {
      result.inquiry = blame_values(result);
    } else if (options.why && result.repeats == Status::failed) {
      result.inquiry = find_causes(runner, result, drift, console);
    } else if (options.why) {
      const bool has_moved = baseline != nullptr && !baseline->matches() && result.repeats == Status::passed;
      result.inquiry = has_moved ? find_causes_elsewhere(runner, result, drift, *baseline, console) : Inquiry{};
    }
  } catch (const Error& error) {
    console.error(result.error.emplace(error.what()));
  }
  if (!runner.torch_warnings().empty())
    result.torch_warnings.emplace(runner.torch_warnings().begin(), runner.torch_warnings().end());
  std::set<std::string> spare;
  if (!result.error && !process::is_interrupted()) spare = repeater.kept_digests();
  if (baseline != nullptr) spare.merge(baseline->digests());
  runner.finish(spare);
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

Result perform(const Options& given, Console& console) {
  Options options = given;
  std::optional<Update> update;
  if (given.update_baseline) {
    options.keep = update.emplace(given).staging();
    std::ranges::copy(update->files(), std::back_inserter(options.baseline_files));
  }
  std::optional<Baseline> baseline;
  if (!options.baseline.empty() && is_present(options.baseline)) baseline.emplace(options);
  if (!options.baseline.empty() && !baseline && !update)
    fail("there is no baseline {}; save it with --update-baseline", options.baseline);
  // One spec serves to update a baseline, and to check against it.
  if (baseline && !update && baseline->keeps_files_in(options.keep)) options.keep.clear();
  check_options(options);
  Result result = run_and_keep(options, baseline ? &*baseline : nullptr, console);
  mask_secrets(result.options);
  // Only now, so that we hold no GPU while the command runs.
  result.devices = hardware::of_this_machine();
  std::optional<BaselineCheck> check;
  if (baseline && !result.error) check = baseline->conclude(result);
  if (update && result.status() == Status::passed) {
    if (!check) check.emplace();
    check->updated = !baseline || !baseline->is_same_as(result) || update->adds_files();
  } else if (update) {
    console.warn(given.baseline + " was left as it was, since the runs did not pass among themselves");
  }
  if (check && check->updated) {
    update->commit(result);
  } else if (update) {
    for (Group& group : result.groups) group.kept.reset();
  }
  result.baseline = std::move(check);
  return result;
}

}  // namespace ordito::run
