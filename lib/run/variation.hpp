// --vary: what each run is given in place of this machine's own conditions.
#pragma once

#include "run/options.hpp"

namespace ordito::run {

struct Variable {
  Vary what;
  std::optional<presets::Preset> preset;  ///< That holds it still.
  const char* plural;
  bool needs_library;
  process::Conditions (*conditions)(std::size_t run);  ///< Run 1 has the machine's own.
  /// Why this machine cannot vary it; null if it can.
  const char* (*obstacle)() = nullptr;
  /// A sentence on what it does not reach here; null if nothing.
  const char* (*limit)() = nullptr;

  [[nodiscard]] bool is_held_by(const Options& options) const { return preset && options.presets.contains(*preset); }
};

[[nodiscard]] std::span<const Variable> variables();
/// Those that --vary names, and that this machine can vary. Throws for one that it cannot, unless `all` brought it.
[[nodiscard]] std::vector<Variable> varied_by(const Options& options);
/// Sentences for the verdict, on what --vary has left out.
[[nodiscard]] std::vector<std::string> limits_of_variation(const Options& options);

}  // namespace ordito::run
