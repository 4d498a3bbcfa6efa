#include "search/regions.hpp"

#include <algorithm>
#include <span>

#include "protocol.hpp"

namespace ordito::search {
namespace {

/// A region takes turns, or its threads run one at a time.
struct Remedy {
  std::string id;
  bool is_alone = false;
};

using Remedies = std::vector<Remedy>;

Remedies first_and(const Remedies& some, std::size_t count, const Remedies& more) {
  Remedies all(some.begin(), some.begin() + static_cast<std::ptrdiff_t>(count));
  all.insert(all.end(), more.begin(), more.end());
  return all;
}

bool is_in(const Remedies& remedies, const presets::Region& region) {
  return std::ranges::count(remedies, region.is_pool ? region.id : protocol::kAllRegions, &Remedy::id) > 0;
}

class RegionSearch {
 public:
  RegionSearch(Evidence evidence, Experiment beside, const MakeTrial& trial)
      : evidence_(std::move(evidence)), beside_(std::move(beside)), trial_(trial) {}

  bool run(Finding& finding) {
    const Remedies all{{protocol::kAllRegions}};
    if (observe(under(all, 1), 1).outcome != Outcome::equal || seen_.empty()) return false;
    const Remedies pools = those([](const presets::Region& region) { return region.is_pool; });
    const bool has_runtime = pools.size() < seen_.size();

    // From the mildest cure to the strongest.
    if (has_runtime && cures(all, {}, finding)) return true;
    if (has_failed_) return false;
    const Remedies with_pools = first_and(all, 1, pools);
    if (!pools.empty() && cures(with_pools, {}, finding)) return true;
    const bool can_pools_join = !pools.empty() && !has_failed_;
    // One that is no pool of workers, such as a logger, may hold the others up for good.
    for (std::size_t i = 0; !can_pools_join && pools.size() > 1 && i < pools.size() && has_room(); ++i) {
      if (cures({all[0], pools[i]}, {}, finding)) return true;
    }
    const Remedies& in_turns = can_pools_join ? with_pools : all;
    return (has_runtime && cures(in_turns, all, finding)) || (can_pools_join && cures(in_turns, in_turns, finding));
  }

 private:
  // The search is held to 40 runs where each run differs: 8 first ones, 2 that are followed, and 1 to end plainly.
  // Trials are charged what they would take there, so a rare difference gets as many.
  static constexpr std::size_t kBudget = 29;
  static constexpr std::size_t kToDiffer = 2;
  static constexpr std::size_t kToLook = 3;
  static constexpr std::size_t kToTrust = 7;

  [[nodiscard]] std::size_t to_look() const { return runs_to_look(evidence_, beside_.tolerated); }
  [[nodiscard]] std::size_t to_trust() const { return runs_to_trust(evidence_, beside_.tolerated); }

  /// For one more trial of that charge, and then those that confirm.
  [[nodiscard]] bool has_room(std::size_t charge = kToLook) const {
    return spent_ + charge + kToTrust + kToDiffer + (one_core_seconds_ ? kToTrust : 0) <= kBudget;
  }

  template <class Holds>
  [[nodiscard]] Remedies those(const Holds& holds) const {
    Remedies some;
    for (const auto& [id, region] : seen_) {
      if (holds(region)) some.push_back({id});
    }
    return some;
  }

  [[nodiscard]] Experiment under(const Remedies& remedies, std::size_t runs) const {
    Experiment experiment = beside_;
    experiment.controls.push_back(&presets::info_of(presets::Preset::turns));
    experiment.runs = runs;
    for (const Remedy& remedy : remedies) {
      experiment.regions.insert(remedy.id);
      if (remedy.is_alone) experiment.alone.insert(remedy.id);
    }
    return experiment;
  }

  [[nodiscard]] Experiment on_one_core(std::size_t runs) const {
    Experiment experiment = beside_;
    experiment.controls.push_back(&presets::info_of(presets::Preset::threads));
    experiment.runs = runs;
    if (experiment.only.empty() && beside_.controls.empty()) experiment.only = evidence_.steps;
    return experiment;
  }

  /// Runs that agreed with nothing to cure them show that the first runs overstated how often they differ.
  void count_passes(std::size_t runs) { evidence_.groups.push_back({runs, true}); }

  Observation observe(const Experiment& experiment, std::size_t charge) {
    Observation seen = trial_(experiment);
    spent_ += seen.outcome == Outcome::equal ? charge : kToDiffer;
    has_failed_ = seen.outcome == Outcome::not_made;
    if (seen.outcome == Outcome::differs && seen.runs > kToDiffer) {
      count_passes(seen.runs - kToDiffer);
      evidence_.groups.push_back({});
    }
    presets::merge(seen_, seen.tally.regions);
    return seen;
  }

  bool cures(Remedies wide, const Remedies& alone, Finding& finding) {
    for (const Remedy& remedy : alone) wide.push_back({remedy.id, true});
    // A short trial may pass by chance, and then long ones follow.
    for (const bool is_long : {false, true}) {
      const Observation seen = observe(under(wide, is_long ? to_trust() : to_look()), kToLook);
      if (seen.outcome != Outcome::equal) return false;
      // Where threads have shared nothing, turns change nothing.
      Remedies suspects = those([&](const presets::Region& region) { return region.shares && is_in(wide, region); });
      const std::size_t too_few = alone.empty() ? 0 : suspects.size();
      for (const Remedy& remedy : those([&](const presets::Region& region) { return is_in(alone, region); }))
        suspects.push_back({remedy.id, true});
      if (suspects.empty()) {
        count_passes(seen.runs - 1);
        return false;
      }
      time_one_core(seen.seconds);
      if (is_long) spent_ = 0;
      if (!narrow_down(suspects, too_few, is_long)) continue;
      if (!confirm(finding)) return false;
      // The preset as it comes needs no id, and also cures a region that varies too seldom to have shown.
      if (wide.size() == 1 && !one_core_seconds_) finding.cure = under(wide, seen.runs);
      return true;
    }
    return false;
  }

  void time_one_core(double seconds_in_turns) {
    if (std::exchange(has_timed_, true) || evidence_.situation.choice.presets.contains(presets::Preset::threads))
      return;
    const Observation seen = observe(on_one_core(1), 1);
    // Threads that share the one core still race, though so seldom that a trial would pass.
    if (seen.outcome == Outcome::equal && seen.tally.threads == 0 && seen.seconds < seconds_in_turns)
      one_core_seconds_ = seen.seconds;
  }

  bool holds(const Remedies& cure) {
    cured_ = observe(under(cure, to_trust()), kToTrust);
    return cured_.outcome == Outcome::equal;
  }

  /// Finds the last remedy that is needed by halving, and goes on among those before it until no more is. When the
  /// runs are spent, those that are left stay in the cure.
  bool narrow_down(Remedies rest, std::size_t too_few, bool is_long) {
    needed_.clear();
    left_.clear();
    while (!rest.empty()) {
      std::size_t enough = rest.size();
      while (enough - too_few > 1 && has_room()) {
        const std::size_t middle = (too_few + enough) / 2;
        const Experiment half = under(first_and(rest, middle, needed_), is_long ? to_trust() : to_look());
        (observe(half, kToLook).outcome == Outcome::equal ? enough : too_few) = middle;
      }
      if (enough - too_few == 1) {
        const Remedy last = rest[--enough];
        needed_.insert(needed_.begin(), last);
        rest.resize(enough);
        std::erase_if(rest, [&](const Remedy& other) { return other.id == last.id; });
        if (rest.empty()) return holds(needed_);
        if (has_room(kToDiffer)) {
          if (holds(needed_)) return true;
          too_few = 0;
          continue;
        }
      }
      left_ = first_and(rest, std::min(enough, rest.size()), {});
      return holds(first_and(left_, left_.size(), needed_));
    }
    return false;
  }

  bool confirm(Finding& finding) {
    const Remedies cure = first_and(left_, left_.size(), needed_);
    const std::size_t confirmed = to_trust();
    // With no region named, the library only watches. The difference must then come back.
    if (observe(under({}, 2 * confirmed), 0).outcome != Outcome::differs) return false;
    if (to_trust() > confirmed && !holds(cure)) return false;

    finding = {.end = Finding::End::cured, .cure = under(cure, cured_.runs), .failing = cured_.failing};
    finding.in_turns = finding.cure;
    for (const std::string& id : finding.cure.regions) {
      const bool is_needed = std::ranges::count(needed_, id, &Remedy::id) > 0;
      finding.regions.push_back({seen_.at(id), finding.cure.alone.contains(id), is_needed});
    }
    if (!one_core_seconds_ || *one_core_seconds_ >= cured_.seconds) return true;
    const Experiment one_core = on_one_core(to_trust());
    const Observation seen = trial_(one_core);
    if (seen.outcome == Outcome::equal && !seen.changes_result && seen.seconds < cured_.seconds)
      finding.cure = one_core;
    return true;
  }

  Evidence evidence_;
  Experiment beside_;
  const MakeTrial& trial_;
  presets::Regions seen_;
  std::size_t spent_ = 0;
  bool has_failed_ = false;  ///< The program did, in the last trial.
  bool has_timed_ = false;
  std::optional<double> one_core_seconds_;  ///< If they are fewer than in turns.
  Remedies needed_;
  Remedies left_;  ///< Neither shown to be needed nor ruled out.
  Observation cured_;
};

}  // namespace

bool find_regions(const Evidence& evidence, const Experiment& beside, const MakeTrial& trial, Finding& finding) {
  return RegionSearch(evidence, beside, trial).run(finding);
}

}  // namespace ordito::search
