// Looks for the fewest controls under which runs pass. It starts no program, and knows a control only by its row.
#pragma once

#include <functional>

#include "compare/comparison.hpp"
#include "presets/presets.hpp"

namespace ordito::search {

using compare::Kind;
using presets::Controls;

/// What is known before the first trial.
struct Evidence {
  /// Runs that wrote the same bytes, against the first group.
  struct Group {
    std::size_t runs = 1;
    bool passes = false;
    std::optional<Kind> kind = {};
  };

  presets::Situation situation;
  std::vector<Group> groups = {};
  Kind kind = Kind::changed;
  std::string steps = {};               ///< Chooses the steps that drift; empty for the whole command.
  std::vector<std::string> heirs = {};  ///< Each chooses a step whose input differed as well.
};

struct Experiment {
  Controls controls = {};
  std::size_t runs = 0;
  std::string only = {};               ///< What the controls are confined to.
  std::optional<Kind> tolerated = {};  ///< A run passes also if it differs by no graver kind.
  bool is_placebo = false;             ///< What the controls would load is loaded, and does nothing.
  std::set<std::string> regions = {};  ///< Those that take turns under that preset. If there is none, it only watches.
  std::set<std::string> alone = {};
};

enum class Outcome { equal, differs, not_made };

constexpr auto names_of(Outcome /*unused*/) { return std::array{"equal", "differs", "not made"}; }

struct Observation {
  Outcome outcome = Outcome::not_made;
  std::size_t runs = 0;
  std::optional<Kind> kind = {};  ///< The gravest that remained.
  presets::Tally tally = {};
  std::set<std::string> failing = {};  ///< The files that failed the user's gate.
  double seconds = 0;                  ///< Of a run.
  bool changes_result = false;         ///< The runs pass, but with another result than the plain ones.
};

struct VaryingRegion {
  presets::Region region;
  bool is_alone = false;   ///< Turns were not enough, or it shares nothing that they order.
  bool is_needed = false;  ///< The runs were seen to differ without its cure.
};

struct Finding {
  enum class End { unfinished, nothing_helps, lead_lost, passes_without, passed_briefly, cured };

  End end = End::unfinished;
  Experiment cure = {};                  ///< For the last three ends.
  std::set<std::string> failing = {};    ///< What the cure leaves, if it tolerates a kind.
  std::optional<std::size_t> heir = {};  ///< The one on which alone the cure works.
  bool misses_steps = false;             ///< It works on the whole command, and on no step that was named.
  presets::Tally tally = {};             ///< Under all the presets.
  bool all_was_held = false;  ///< The runs differed under all the presets and probes that they can run under.
  Controls left_out = {};     ///< Those that they cannot.
  std::vector<VaryingRegion> regions = {};
  std::optional<Experiment> in_turns = {};  ///< What cures those, also where `cure` is a cheaper one.
};

/// A trial stops at its first run that fails. It may be asked for again, and should then answer from memory unless it
/// has to be longer, or another kind is tolerated.
using MakeTrial = std::function<Observation(const Experiment&)>;

/// So many runs would all pass by chance less than once in 10,000 trials.
[[nodiscard]] std::size_t runs_to_trust(const Evidence& evidence, std::optional<Kind> tolerated = {});
/// Likewise, once in 20.
[[nodiscard]] std::size_t runs_to_look(const Evidence& evidence, std::optional<Kind> tolerated = {});

/// Tries those alone that the clues make at least so likely, the likeliest first. Says whether one cures.
[[nodiscard]] bool guess_cure(const Evidence& evidence, const Controls& candidates, int least, const MakeTrial& trial,
                              Finding& finding);

/// Earlier `suspects` are preferred, and `probes` are tried if those do not cure. If a trial throws, `finding` has what
/// was known by then.
void find_cure(const Evidence& evidence, const Controls& suspects, const Controls& probes, const MakeTrial& trial,
               Finding& finding);

}  // namespace ordito::search
