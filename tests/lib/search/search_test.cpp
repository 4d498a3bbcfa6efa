#include "search/search.hpp"

#include <doctest/doctest.h>

#include <algorithm>
#include <map>
#include <stdexcept>

namespace ordito::search {
namespace {

using End = Finding::End;
using presets::Preset;

bool is_under(const Experiment& experiment, std::string_view name) {
  return !experiment.is_placebo && std::ranges::count(experiment.controls, name, &presets::Control::name) > 0;
}

Observation equal_if(bool is_equal, const Experiment& experiment) {
  return is_equal ? Observation{Outcome::equal, experiment.runs, Kind::identical}
                  : Observation{Outcome::differs, 2, Kind::changed};
}

/// A program whose runs differ unless all of these hold it.
MakeTrial needing(const std::vector<std::string>& names) {
  return [names](const Experiment& experiment) {
    return equal_if(std::ranges::all_of(names, [&](const std::string& name) { return is_under(experiment, name); }),
                    experiment);
  };
}

/// Eight runs that all differ, and the search that follows them.
struct Drifting {
  Drifting() {
    evidence.groups.assign(8, {1, false, Kind::changed});
    evidence.groups[0] = {1, true};
  }

  /// The names of the cure, or nothing.
  std::string cure_of(const MakeTrial& program) {
    finding = {};
    runs.clear();
    const auto trial = [&](const Experiment& experiment) {
      Observation seen = program(experiment);
      seen.tally = tally;
      std::size_t& longest = runs[experiment.is_placebo ? "none" : list_of(experiment.controls)];
      longest = std::max(longest, seen.runs);
      return seen;
    };
    find_cure(evidence, rows_of(presets::all_presets()), presets::probes(), trial, finding);
    return finding.end == End::cured ? list_of(finding.cure.controls) : "";
  }

  Evidence evidence;
  presets::Tally tally;
  Finding finding;
  std::map<std::string, std::size_t> runs;  ///< By trial.
};

TEST_CASE_FIXTURE(Drifting, "one cause is found within 31 runs") {
  for (const char* name : {"hash-seed", "addresses", "threads", "clock", "gpu-libraries", "gpu-streams", "random"}) {
    CHECK(cure_of(needing({name})) == name);
    // The first runs, those that are followed, and one to end plainly if no trial did.
    std::size_t all = 8 + 2 + (runs.contains("none") ? 0 : 1);
    for (const auto& [trial, count] : runs) all += count;
    CHECK(all <= 31);
  }
}

TEST_CASE_FIXTURE(Drifting, "causes that act together are all found") {
  CHECK(cure_of(needing({"hash-seed", "clock", "random"})) == "hash-seed,clock,random");
  CHECK(cure_of(needing({"clock", "fixed-ids"})) == "clock,fixed-ids");
}

TEST_CASE_FIXTURE(Drifting, "a narrow preset is preferred to one that hides its cause") {
  CHECK(cure_of([](const Experiment& it) {
          return equal_if(is_under(it, "hash-seed") || is_under(it, "random"), it);
        }) == "hash-seed");
  CHECK(cure_of([](const Experiment& it) {
          return equal_if(is_under(it, "addresses") || is_under(it, "filled-heap"), it);
        }) == "filled-heap");
}

TEST_CASE_FIXTURE(Drifting, "a preset is blamed only where its row applies") {
  for (const char* name : {"timezone", "listing", "torch", "atomics"}) CHECK(cure_of(needing({name})).empty());
  evidence.situation.varied = {Preset::timezone};
  tally.listed_folders = tally.imported_torch = true;
  for (const char* name : {"timezone", "listing", "torch"}) CHECK(cure_of(needing({name})) == name);
  evidence.situation.choice.seed = {};
  CHECK(cure_of(needing({"random"})).empty());
  CHECK(finding.end == End::nothing_helps);
}

TEST_CASE_FIXTURE(Drifting, "the cheaper form is advised if it applies and cures") {
  const presets::Control* full = &info_of(Preset::threads);
  const auto form_for = [&](const MakeTrial& program) {
    return cure_of(program).empty() ? nullptr : finding.cure.controls[0];
  };
  evidence.situation.usable_cpus = 4;
  CHECK(form_for(needing({"threads"})) == full);
  evidence.situation.varied = {Preset::threads};
  CHECK(form_for(needing({"threads"})) == full->cheaper);
  CHECK(form_for([&](const Experiment& it) {
          return equal_if(is_under(it, "threads") && it.controls[0] != full->cheaper, it);
        }) == full);
}

TEST_CASE_FIXTURE(Drifting, "a probe stands in for a preset under which the program fails") {
  CHECK(cure_of([](const Experiment& it) {
          return is_under(it, "clock") ? Observation{} : needing({"ticking-clock"})(it);
        }) == "ticking-clock");
}

TEST_CASE_FIXTURE(Drifting, "what passes without the cure too has no cause") {
  CHECK(cure_of([](const Experiment& it) { return equal_if(true, it); }).empty());
  CHECK(finding.end == End::passes_without);
}

TEST_CASE_FIXTURE(Drifting, "the search is not fooled by a coin") {
  evidence.groups = {{12, true}, {12, false, Kind::changed}};
  CHECK(runs_to_trust(evidence) == 15);  // 14 runs match the first once in 16,384 trials.
  const auto lucky = [](const Experiment& it) { return equal_if(it.runs < 15, it); };
  CHECK(cure_of(lucky).empty());
}

TEST_CASE_FIXTURE(Drifting, "the search goes on where a short trial has passed by chance") {
  const std::size_t trusted = runs_to_trust(evidence);
  const auto rare_under = [&](const std::string& calming, const std::string& cure) {
    return [=](const Experiment& it) {
      return equal_if(is_under(it, cure) || (is_under(it, calming) && it.runs < trusted), it);
    };
  };
  CHECK(cure_of(rare_under("threads", "fixed-ids")) == "fixed-ids");
  CHECK(cure_of(rare_under("steady-timers", "nothing")).empty());
  CHECK(finding.end == End::nothing_helps);
  CHECK(finding.all_was_held);
}

TEST_CASE_FIXTURE(Drifting, "controls that together make a difference rare are not its causes") {
  const std::size_t trusted = runs_to_trust(evidence);
  const auto rare = [&](const Experiment& it) {
    return equal_if(is_under(it, "addresses") && is_under(it, "steady-timers") && it.runs <= trusted, it);
  };
  CHECK(cure_of(rare).empty());
}

TEST_CASE_FIXTURE(Drifting, "a difference that is slow to return needs a longer trial") {
  const std::size_t usual = runs_to_trust(evidence);
  const auto rare = [&](const Experiment& it) {
    return it.is_placebo ? Observation{Outcome::differs, 2 * usual} : equal_if(it.runs <= usual, it);
  };
  CHECK(cure_of(rare).empty());
  CHECK(finding.end == End::passed_briefly);

  // Likewise once the search has started again, here since any short trial of `threads` passes.
  const auto late = [&](const Experiment& it) {
    if (it.is_placebo) return Observation{Outcome::differs, usual};
    return equal_if((is_under(it, "threads") && it.runs < usual) || (is_under(it, "fixed-ids") && it.runs <= usual),
                    it);
  };
  CHECK(cure_of(late).empty());
  CHECK(finding.end == End::passed_briefly);
}

TEST_CASE_FIXTURE(Drifting, "presets that only lessen a difference have found a cause") {
  const auto stamped = [](const Experiment& it) {
    if (!is_under(it, "hash-seed")) return equal_if(false, it);
    return Observation{it.tolerated ? Outcome::equal : Outcome::differs, 2, Kind::metadata, {}, {"log"}};
  };
  CHECK(cure_of(stamped) == "hash-seed");
  CHECK(finding.cure.tolerated == Kind::metadata);
  CHECK(finding.failing.contains("log"));
}

TEST_CASE_FIXTURE(Drifting, "a cure is confined to the step that needs it") {
  evidence.steps = "named";
  evidence.heirs = {"", "first", "second"};
  for (const std::string step : {"named", "second", "unseen"}) {
    CHECK(cure_of([&](const Experiment& it) {
            return equal_if(is_under(it, "clock") && (it.only.empty() || it.only == step), it);
          }) == "clock");
    CHECK(finding.cure.only == (step == "unseen" ? "" : step));
    CHECK((finding.heir == 2U) == (step == "second"));
    CHECK(finding.misses_steps == (step == "unseen"));
  }
}

TEST_CASE_FIXTURE(Drifting, "an interrupted search keeps a cure that was certain") {
  evidence.steps = "named";
  evidence.heirs = {"heir"};
  const auto interrupted = [](const Experiment& it) {
    if (it.only == "heir") throw std::runtime_error("interrupted");
    return equal_if(is_under(it, "clock") && it.only.empty(), it);
  };
  CHECK_THROWS(cure_of(interrupted));
  CHECK(finding.end == End::cured);
}

TEST_CASE_FIXTURE(Drifting, "the likeliest cause is tried first, and a wrong guess is no cure") {
  std::vector<std::string> tried;
  const auto guesses = [&](const char* cause) {
    tried.clear();
    const auto trial = [&](const Experiment& it) {
      tried.push_back(list_of(it.controls));
      return needing({cause})(it);
    };
    return guess_cure(evidence, rows_of(presets::all_presets()), 1, trial, finding);
  };
  evidence.situation.clues.shows_date = true;
  CHECK(guesses("clock"));
  CHECK(tried[0] == "clock");
  CHECK(guesses("addresses"));
  CHECK(list_of(finding.cure.controls) == "addresses");
  CHECK_FALSE(guesses("gpu-streams"));
  CHECK(finding.end == End::unfinished);
}

}  // namespace
}  // namespace ordito::search
