// One run of the user's command after another, each from the same starting state.
#pragma once

#include <chrono>
#include <set>

#include "commands/run.hpp"
#include "process/controls.hpp"
#include "process/outputs.hpp"

namespace ordito::commands {

class Runner {
 public:
  Runner(const RunOptions& options, Console& console);

  struct Outcome {
    fs::path store;  ///< What the run wrote. The next run replaces it.
    Json files;      ///< Each file's digest, by its name in the store.
    std::string digest;
    double seconds;
  };

  /// Throws if the command fails or an output is missing. `timeout` applies where the user gave none.
  [[nodiscard]] Outcome run(std::size_t number, const process::Conditions& conditions,
                            std::optional<double> timeout = {});

  /// A folder that lasts as long as this does.
  [[nodiscard]] const fs::path& folder() const { return folder_.path(); }
  [[nodiscard]] const process::TorchPreset& preset() const { return preset_; }
  [[nodiscard]] const std::set<std::string>& torch_warnings() const { return torch_warnings_; }

  [[nodiscard]] bool wrote_something() const { return wrote_something_; }

 private:
  void collect(const fs::path& store);

  const RunOptions& options_;
  bool uses_out_folder_;
  TemporaryFolder folder_;
  process::TorchPreset preset_;
  process::Outputs outputs_;
  std::set<std::string> torch_warnings_;
  bool wrote_something_ = false;
};

/// Holds the last of a series of runs back until the clock's second has changed, so that a timestamp shows.
class SecondGuard {
 public:
  void after_first_run();
  void before_last_run() const;

 private:
  std::chrono::system_clock::time_point next_second_;
};

}  // namespace ordito::commands
