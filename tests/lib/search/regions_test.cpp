#include "search/regions.hpp"

#include <doctest/doctest.h>
#include <fmt/format.h>

#include <algorithm>
#include <random>

namespace ordito::search {
namespace {

using Ids = std::set<std::string>;

/// A program of parallel regions, and eight runs of it that all differ.
struct Threaded {
  enum class Fault { none, order, race, stalls };

  Threaded() {
    evidence.groups.assign(8, {1, false, Kind::changed});
    evidence.groups[0] = {1, true};
  }

  void add(const std::string& id, Fault fault, bool shares = true, bool is_pool = false) {
    regions[id] = {.id = id, .is_pool = is_pool, .shares = shares};
    faults[id] = fault;
  }

  Observation observe(const Experiment& it) {
    const bool has_one_core = it.controls.back() == &info_of(presets::Preset::threads);
    Observation seen{.outcome = Outcome::equal, .runs = 1, .seconds = has_one_core ? one_core_seconds : 1};
    if (has_one_core) seen.tally.threads = threads_on_one_core;
    bool varies = has_other_cause;
    for (auto [id, region] : has_one_core ? presets::Regions{} : regions) {
      const auto is_in = [&](const Ids& list) {
        return list.contains(region.is_pool ? id : "all") || list.contains(id);
      };
      const bool in_turns = is_in(it.regions);
      if (faults[id] == Fault::stalls && in_turns) return {};
      varies = varies || (faults[id] == Fault::order && !in_turns) || (faults[id] == Fault::race && !is_in(it.alone));
      region.shares = region.shares && in_turns;
      seen.tally.regions[id] = region;
    }
    for (; seen.runs < it.runs && seen.outcome == Outcome::equal; ++seen.runs) {
      if (varies && random() % 100 < percent_differing) seen.outcome = Outcome::differs;
    }
    return seen;
  }

  /// The regions that were shown to vary.
  Ids search() {
    finding = {};
    runs = 8 + 2 + 1;  // The first runs, those that are followed, and the last.
    const auto trial = [&](const Experiment& it) {
      Observation seen = observe(it);
      runs += seen.runs;
      return seen;
    };
    const bool is_cured = find_regions(evidence, {}, trial, finding);
    CHECK(is_cured == (finding.end == Finding::End::cured));
    Ids found;
    for (const VaryingRegion& each : finding.regions) {
      if (each.is_needed) found.insert(each.region.id);
    }
    return found;
  }

  presets::Regions regions;
  std::map<std::string, Fault> faults;
  bool has_other_cause = false;
  double one_core_seconds = 4;
  std::size_t threads_on_one_core = 0;
  unsigned percent_differing = 100;
  std::mt19937 random{1};  // NOLINT(*-random-generator-seed,cert-msc*)
  Evidence evidence;
  Finding finding;
  std::size_t runs = 0;
};

TEST_CASE_FIXTURE(Threaded, "a program without regions costs one run") {
  has_other_cause = true;
  CHECK(search().empty());
  CHECK(runs == 12);
}

TEST_CASE_FIXTURE(Threaded, "regions are not blamed for another cause") {
  add("sum", Fault::order);
  add("pool", Fault::none, true, true);
  has_other_cause = true;
  CHECK(search().empty());
  CHECK(runs <= 20);
}

TEST_CASE_FIXTURE(Threaded, "one region of many is named within 40 runs, wherever it stands") {
  for (const Fault fault : {Fault::order, Fault::race}) {
    for (int guilty = 0; guilty < 16; ++guilty) {
      for (int i = 0; i < 16; ++i)
        add(fmt::format("{:02}", i), i == guilty ? fault : Fault::none, fault == Fault::order);
      const Ids expected{fmt::format("{:02}", guilty)};
      CHECK(search() == expected);
      CHECK(finding.in_turns.value().regions == expected);
      CHECK(finding.cure.regions == (fault == Fault::race ? expected : Ids{"all"}));
      CHECK(finding.cure.alone == (fault == Fault::race ? expected : Ids{}));
      CHECK(runs <= 40);
    }
  }
}

TEST_CASE_FIXTURE(Threaded, "a race runs alone, and a sum beside it only takes turns") {
  add("race", Fault::race);
  add("sum", Fault::order);
  add("copy", Fault::none, false);
  CHECK(search() == Ids{"race", "sum"});
  CHECK(finding.cure.alone == Ids{"race"});
}

TEST_CASE_FIXTURE(Threaded, "when the runs are spent the cure holds, and only the guilty are called so") {
  for (int program = 0; program < 300; ++program) {
    regions.clear();
    add("sum", Fault::order);
    for (auto count = random() % 60; count > 0; --count) {
      const Fault fault = random() % 5 > 0 ? Fault::none : random() % 3 > 0 ? Fault::order : Fault::race;
      add(std::to_string(count), fault, fault == Fault::order || random() % 3 == 0, random() % 10 == 0);
    }
    one_core_seconds = program % 2 == 0 ? 0.5 : 4;
    for (const std::string& id : search())
      CHECK(faults[id] == (finding.in_turns.value().alone.contains(id) ? Fault::race : Fault::order));
    CHECK(observe(finding.in_turns.value()).outcome == Outcome::equal);
    CHECK(runs <= 40);
  }
}

TEST_CASE_FIXTURE(Threaded, "a pool joins by its id, and a logger that stalls it is left out") {
  add("pool", Fault::order, true, true);
  CHECK(search() == Ids{"pool"});
  add("logger", Fault::stalls, true, true);
  CHECK(search() == Ids{"pool"});
  CHECK(finding.cure.regions == Ids{"pool"});
}

TEST_CASE_FIXTURE(Threaded, "one core is advised only if it was faster") {
  add("sum", Fault::order);
  for (const double seconds : {0.5, 2.0}) {
    one_core_seconds = seconds;
    CHECK(search() == Ids{"sum"});
    CHECK(list_of(finding.cure.controls) == (seconds < 1 ? "threads" : "turns"));
  }
}

TEST_CASE_FIXTURE(Threaded, "one core is not advised for threads that share it") {
  add("sum", Fault::order);
  one_core_seconds = 0.5;
  threads_on_one_core = 3;
  CHECK(search() == Ids{"sum"});
  CHECK(list_of(finding.cure.controls) == "turns");
}

TEST_CASE_FIXTURE(Threaded, "a race that seldom shows is not laid on another region") {
  for (const char* id : {"a", "b", "c", "d"}) add(id, *id == 'c' ? Fault::race : Fault::none, false);
  evidence.groups = {{6, true}, {1, false, Kind::changed}, {1, false, Kind::changed}};
  percent_differing = 20;
  int found = 0;
  for (int again = 0; again < 200; ++again) {
    const Ids named = search();
    CHECK((named.empty() || named == Ids{"c"}));
    found += named.empty() ? 0 : 1;
  }
  CHECK(found >= 190);
}

}  // namespace
}  // namespace ordito::search
