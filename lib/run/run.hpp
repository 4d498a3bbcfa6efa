// `ordito run`: the same command in fresh processes, and how its outputs differ.
#pragma once

#include "base/console.hpp"
#include "diff/diff.hpp"

namespace ordito::commands {

struct RunOptions {
  std::vector<std::string> command;
  std::vector<std::string> outputs;
  std::string directory = ".";
  std::size_t runs = 8;
  bool no_stdout = false;
  std::optional<double> timeout;
  /// Seconds to wait for processes that outlive the command. Unless it is given, a job that must be stopped is an
  /// error.
  std::optional<double> linger;
  static constexpr double kLinger = 5;
  bool why = false;
  std::string preset;
  std::int64_t seed = 1234;  ///< For the preset.
  std::string keep;
  std::string baseline;
  DiffOptions diff;
};

[[nodiscard]] Report run(const RunOptions& options, Console& console);

}  // namespace ordito::commands
