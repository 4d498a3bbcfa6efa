// Conditions that each remove one source of differences between runs. presets.cpp has the table.
#pragma once

#include <set>

#include "base/seed.hpp"
#include "presets/tally.hpp"

namespace ordito::presets {

/// The narrow ones come before those that also hide their causes, as `random` fixes the hash seed too.
enum class Preset {
  hash_seed,
  addresses,
  threads,
  turns,
  clock,
  timezone,
  locale,
  listing,
  cpu_features,
  temp_names,
  gpu_libraries,
  torch,
  atomics,
  order,
  gpu_streams,
  random
};

[[nodiscard]] std::vector<const char*> names_of(Preset /*unused*/);

using Presets = std::set<Preset>;

/// The one name for all that makes GPU results repeat.
constexpr const char* kGpu = "gpu";
inline Presets gpu_presets() { return {Preset::gpu_libraries, Preset::torch, Preset::atomics, Preset::order}; }

constexpr Seed kDefaultSeed{1234};

/// What the user asks for.
struct Choice {
  Presets presets;
  Seed seed = kDefaultSeed;
  std::size_t cpus = 1;                   ///< That `threads` shows, and `turns` if it is more than one.
  std::string only = {};                  ///< If given, chooses the programs that the presets act on.
  std::vector<std::string> regions = {};  ///< If given, only these take turns.
  std::vector<std::string> alone = {};    ///< The regions whose threads run one at a time.
};

/// What was seen of the outputs and of the steps that drift. It only decides what is tried first, and how it is worded.
struct Clues {
  bool only_reorders = false;
  bool is_noise = false;
  bool shows_date = false;
  bool shows_pointer = false;
  bool shows_duration = false;
  bool seeds_hashes = false;  ///< It is Python or Perl.
  bool loads_torch = false;
  bool draws = false;  ///< On the random source, by more than its runtime does.
  bool is_static = false;
  std::size_t workers = 0;  ///< The most threads and forks at once, beside the first.
};

/// A guess that is worth a trial before the parallel regions are looked at.
constexpr int kLikely = 5;

/// What `--why` knows when it asks a row whether it applies.
struct Situation {
  Choice choice;        ///< The user's.
  Presets varied = {};  ///< Those that hold still what --vary changes.
  std::size_t usable_cpus = 1;
  std::optional<Tally> tally = {};  ///< Once a run has been made under all the presets.
  Clues clues = {};
};

/// A row of the table: a preset, or a probe. A probe shows a cause, but would hide a fault or could change a right
/// result, so only trials use it.
struct Control {
  const char* name;
  const char* effect = nullptr;  ///< A probe has none.
  const char* cause;             ///< The id of what is at fault if it makes runs equal.
  const char* summary;           ///< Of that cause.
  process::Conditions (*conditions)(const Choice& choice) = nullptr;
  bool (*applies)(const Situation& now) = [](const Situation&) { return true; };
  int (*likelihood)(const Clues& clues) = [](const Clues&) { return 0; };  ///< Above 0, it is tried alone first.
  const char* part_of = nullptr;      ///< The name of a wider preset that cures its cause too.
  const Control* cheaper = nullptr;   ///< A form of it that is advised if that cures too.
  const Control* hides = nullptr;     ///< A probe that has the true cause if it cures too.
  const Control* stand_in = nullptr;  ///< A probe for programs that fail under it.
  void (*adjust)(Choice& choice, const Situation& now) = nullptr;  ///< What makes it the cheaper form.
  const char* (*summary_in)(const Situation& now) = nullptr;       ///< Where a search can say more than `summary`.
  const char* caveat = nullptr;
  const char* if_noise = nullptr;    ///< Said too, if the runs differed by noise,
  const char* if_changed = nullptr;  ///< or by more than noise or order.
  bool tried_with_secret_seed = false;
  const char* of_tables = nullptr;  ///< The summary where it only reorders. The cause is then that of `hash-seed`.

  [[nodiscard]] bool is_probe() const { return effect == nullptr; }
};

using Controls = std::vector<const Control*>;

[[nodiscard]] Presets all_presets();
[[nodiscard]] const Control& info_of(Preset preset);
[[nodiscard]] Controls rows_of(const Presets& presets);
/// Those that are tried when no preset cures.
[[nodiscard]] Controls probes();
/// What authors do about the order of a hash table.
extern const char* const kSortTables;
constexpr const char* kAddressesMove =
    "Fixed addresses still move with the program's libraries, its paths and what it reads of its environment, so a "
    "baseline under them may hold in one place only.";
/// The library of `turns` is built for x86-64 alone.
[[nodiscard]] bool can_take_turns();
[[nodiscard]] process::Conditions conditions_of(const Choice& choice);
/// The words that go before a command.
[[nodiscard]] std::string exec_line(const Choice& choice);
/// As --preset takes them.
[[nodiscard]] std::string list_of(const Presets& presets);
[[nodiscard]] std::string list_of(const Controls& controls);

/// The operations that PyTorch's warnings name as having no deterministic form.
[[nodiscard]] std::set<std::string> torch_warnings(std::string_view standard_error);

}  // namespace ordito::presets
