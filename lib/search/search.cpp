#include "search/search.hpp"

#include <algorithm>
#include <cmath>
#include <span>

namespace ordito::search {
namespace {

using presets::Control;
using End = Finding::End;
using Some = std::span<const Control* const>;

constexpr double kChanceToLook = 0.05;
constexpr double kChanceToTrust = 1e-4;

Controls together(Some some, Some more) {
  Controls all(some.begin(), some.end());
  all.insert(all.end(), more.begin(), more.end());
  return all;
}

/// So many runs would all pass, at the rate seen without controls, with no more than this chance.
std::size_t runs_for(double chance, const Evidence& evidence, std::optional<Kind> tolerated, std::size_t later_passes) {
  constexpr std::size_t kMost = 1000;
  std::size_t all = 0;
  std::size_t passing = 0;
  std::size_t most_alike = 0;
  for (const Evidence::Group& group : evidence.groups) {
    all += group.runs;
    if (group.passes || (tolerated && graver(group.kind.value_or(*tolerated), *tolerated) == tolerated))
      passing += group.runs;
    most_alike = std::max({most_alike, passing, group.runs});
  }
  const double rate = static_cast<double>(most_alike + later_passes + 1) / static_cast<double>(all + later_passes + 2);
  return std::min(kMost, 1 + static_cast<std::size_t>(std::ceil(std::log(chance) / std::log(rate))));
}

class Search {
 public:
  Search(const Evidence& evidence, const MakeTrial& trial, Finding& finding, double chance_to_look = kChanceToLook)
      : evidence_(evidence), trial_(trial), finding_(finding), chance_to_look_(chance_to_look) {}

  void run(const Controls& suspects, const Controls& probes) {
    suspects_ = suspects;
    probes_ = probes;
    keep_those_that_apply();
    confine();
    if (!presets_cure() && !probes_cure() && !presets_lessen()) {
      finding_.end = End::nothing_helps;
      return;
    }
    if (tolerated_) confine();
    const std::optional<Controls> cure = narrow_down();
    finding_.failing = last_.failing;
    finding_.end = cure ? confirm(*cure) : End::lead_lost;
    if (finding_.end == End::cured && only_.empty() && !evidence_.steps.empty()) look_past_steps();
  }

  bool guess(Controls guesses, int least) {
    constexpr std::size_t kMostGuesses = 4;
    suspects_ = guesses;
    const auto likelihood = [&](const Control* one) { return one->applies(now_) ? one->likelihood(now_.clues) : 0; };
    std::erase_if(guesses, [&](const Control* one) { return likelihood(one) < least; });
    std::ranges::stable_sort(guesses, std::ranges::greater{}, likelihood);
    guesses.resize(std::min(guesses.size(), kMostGuesses));
    if (only_.empty()) only_ = evidence_.steps;
    const auto cures = [&](const Control* one) {
      if (!passes({one}, to_trust())) return false;
      presets::Situation then = now_;
      then.tally = last_.tally;
      return one->applies(then);
    };
    const auto found = std::ranges::find_if(guesses, cures);
    if (found == guesses.end()) return false;
    now_.tally = finding_.tally = last_.tally;
    const auto narrower = std::ranges::find_if(suspects_, [&](const Control* one) {
      return one->part_of != nullptr && std::string_view(one->part_of) == (*found)->name && one->applies(now_) &&
             cures(one);
    });
    finding_.end = confirm({narrower == suspects_.end() ? *found : *narrower});
    return finding_.end == End::cured;
  }

 private:
  [[nodiscard]] std::size_t to_look() const { return runs_for(chance_to_look_, evidence_, tolerated_, later_passes_); }
  [[nodiscard]] std::size_t to_trust() const { return runs_for(kChanceToTrust, evidence_, tolerated_, later_passes_); }

  Outcome outcome_of(const Controls& controls, std::size_t runs) {
    last_ = trial_({controls, runs, only_, tolerated_});
    return last_.outcome;
  }

  bool passes(const Controls& controls, std::size_t runs) { return outcome_of(controls, runs) == Outcome::equal; }

  /// Controls may together make a difference rarer than the plain runs have shown. So each must earn its own runs.
  bool holds(const Controls& cure) { return passes(cure, cure.size() * to_trust()); }

  void keep_those_that_apply() {
    std::erase_if(suspects_, [&](const Control* suspect) { return !suspect->applies(now_); });
  }

  void confine() {
    if (!now_.choice.only.empty() || evidence_.steps.empty()) return;
    only_ = evidence_.steps;
    if (!passes(suspects_, to_look())) only_.clear();
  }

  /// Those under which the program fails are left out from here on.
  bool cure_together(Controls& some, const Controls& beside) {
    if (!some.empty() && outcome_of(together(beside, some), to_look()) == Outcome::not_made)
      std::erase_if(some, [&](const Control* one) {
        const bool fails = outcome_of({one}, 1) == Outcome::not_made;
        if (fails) finding_.left_out.push_back(one);
        return fails;
      });
    return !some.empty() && passes(together(beside, some), to_look());
  }

  bool presets_cure() {
    const Controls all = suspects_;
    const bool cures = cure_together(suspects_, {});
    for (const Control* one : all) {
      if (one->stand_in != nullptr && std::ranges::count(suspects_, one) == 0) probes_.push_back(one->stand_in);
    }
    if (!suspects_.empty()) least_kind_ = last_.kind;
    now_.tally = finding_.tally = last_.tally;
    keep_those_that_apply();
    return cures;
  }

  bool probes_cure() {
    const bool cures = cure_together(probes_, suspects_);
    finding_.all_was_held = last_.outcome == Outcome::differs;
    if (!cures) return false;
    suspects_ = together(suspects_, probes_);
    return true;
  }

  /// What takes `changed` down to `metadata` has found a cause, though not the last one.
  bool presets_lessen() {
    if (!least_kind_ || graver(*least_kind_, evidence_.kind) == least_kind_ || *least_kind_ > evidence_.kind)
      return false;
    tolerated_ = least_kind_;
    return passes(suspects_, to_look());
  }

  /// Finds the last suspect that is needed by halving, and goes on among those before it until no more is.
  std::optional<Controls> narrow_down() {
    Controls needed;
    for (Some rest = suspects_; !rest.empty();) {
      std::size_t too_few = 0;
      std::size_t enough = rest.size();
      while (enough - too_few > 1) {
        const std::size_t middle = (too_few + enough) / 2;
        // If the first alone passes, it is the answer.
        const bool is_enough = passes(together(rest.first(middle), needed), middle == 1 ? to_trust() : to_look());
        (is_enough ? enough : too_few) = middle;
      }
      needed.insert(needed.begin(), rest[too_few]);
      if (holds(needed)) return needed;
      rest = rest.first(too_few);
    }
    return std::nullopt;
  }

  /// Takes the form of each control that `other` points to, if that cures too. Says whether one was seen not to.
  bool prefer(Controls& cure, const Control* Control::*other) {
    bool differs = false;
    for (std::size_t i = 0; i < cure.size(); ++i) {
      Controls changed = cure;
      changed[i] = cure[i]->*other;
      if (changed[i] == nullptr || !changed[i]->applies(now_)) continue;
      if (holds(changed)) cure = changed;
      differs = differs || last_.outcome == Outcome::differs;
    }
    return differs;
  }

  End confirm(Controls cure) {
    // Runs that differ under a probe alone have differed again without the cure.
    const bool has_differed = prefer(cure, &Control::hides) && cure.size() == 1;
    prefer(cure, &Control::cheaper);
    finding_.cure = {cure, to_trust(), only_, tolerated_};
    if (has_differed) return End::cured;

    // A difference that comes and goes would make anything look like a cure. So would one that settles when any
    // library is loaded, as an order by address may.
    const Observation without = trial_({cure, 2 * to_trust(), only_, tolerated_, true});
    if (without.outcome != Outcome::differs)
      return without.outcome == Outcome::equal ? End::passes_without : End::lead_lost;
    // If it took long to differ, the first runs have overstated how often they do.
    if (without.runs > runs_to_look(evidence_, tolerated_)) later_passes_ = without.runs - 2;
    return holds(cure) ? End::cured : End::passed_briefly;
  }

  /// The cure works on the whole command, and not on the steps that were named.
  void look_past_steps() {
    // Only the presets have been tried on those.
    only_ = evidence_.steps;
    if (std::ranges::any_of(finding_.cure.controls, &Control::is_probe) && passes(finding_.cure.controls, to_look()))
      return;
    for (std::size_t heir = 0; heir < evidence_.heirs.size(); ++heir) {
      only_ = evidence_.heirs[heir];
      if (only_.empty() || !passes(finding_.cure.controls, to_trust())) continue;
      finding_.cure.only = only_;
      finding_.heir = heir;
      return;
    }
    finding_.misses_steps = true;
  }

  const Evidence& evidence_;
  const MakeTrial& trial_;
  Finding& finding_;
  double chance_to_look_;
  presets::Situation now_ = evidence_.situation;
  std::string only_ = now_.choice.only;
  Controls suspects_;
  Controls probes_;
  Observation last_;
  std::size_t later_passes_ = 0;    ///< Of runs without a cure.
  std::optional<Kind> least_kind_;  ///< Under all the presets.
  std::optional<Kind> tolerated_;   ///< Where nothing removes it.
};

}  // namespace

std::size_t runs_to_trust(const Evidence& evidence, std::optional<Kind> tolerated) {
  return runs_for(kChanceToTrust, evidence, tolerated, 0);
}

std::size_t runs_to_look(const Evidence& evidence, std::optional<Kind> tolerated) {
  return runs_for(kChanceToLook, evidence, tolerated, 0);
}

bool guess_cure(const Evidence& evidence, const Controls& candidates, int least, const MakeTrial& trial,
                Finding& finding) {
  // What --vary changes leaves no clue.
  if (evidence.situation.varied.empty() && Search(evidence, trial, finding).guess(candidates, least)) return true;
  finding = {};
  return false;
}

void find_cure(const Evidence& evidence, const Controls& suspects, const Controls& probes, const MakeTrial& trial,
               Finding& finding) {
  // Where a short trial has passed by chance, the search starts again with long ones.
  for (const double chance : {kChanceToLook, kChanceToTrust}) {
    finding = {};
    Search(evidence, trial, finding, chance).run(suspects, probes);
    if (finding.end != End::lead_lost) return;
  }
}

}  // namespace ordito::search
