// What every subcommand has: settings, a way to run, and places for its report.
#pragma once

#include <memory>

#include "base/console.hpp"
#include "base/share.hpp"
#include "bindings.hpp"
#include "render/report.hpp"
#include "terminal.hpp"

namespace ordito::app {

using render::Report;

class Command {
 public:
  Command(std::string name, std::string summary, std::string examples);
  virtual ~Command() = default;
  Command(const Command&) = delete;
  Command& operator=(const Command&) = delete;

  const std::string name;
  const std::string summary;
  const std::string examples;
  Settings settings;
  std::string operands_name;  ///< One word, for --help; empty if it takes none.
  std::string operands_help;
  Values operands;
  int* error_code = nullptr;  ///< Where --error-code goes.

  /// Resolves the settings, checks the outputs, runs, and writes the reports. `tail` is what followed "--".
  [[nodiscard]] Status execute(const std::optional<Values>& tail, Terminal& terminal);
  /// For a command line that cannot be run: sees that no earlier report passes for this one's.
  void give_up(Terminal& terminal);

  /// How `check` has it run.
  struct AsJob {
    fs::path baseline;  ///< Empty for none.
    bool updates;
    bool pictures;
  };

  /// Its settings have been applied.
  [[nodiscard]] Report run_as_job(const AsJob& job, Console& console);

 protected:
  using Type = Setting::Type;

  /// Adds -e and --results-dir, and lets operands be key=value. The other operands go to the setting `operands_key`.
  void take_specs(const std::string& operands_key);
  void take_results_folder();
  void take_threads();
  void take_shard(std::optional<Share>& shard, const char* items);
  void take_error_code();

  virtual Report run(Console& console) = 0;
  /// The files that the command reads or writes itself, which no report may replace.
  [[nodiscard]] virtual Values own_files() const { return operands; }
  /// A folder that it makes with those above it, so that a report may go into one of them.
  [[nodiscard]] virtual std::string own_folder() const { return ""; }

  [[nodiscard]] const std::optional<AsJob>& as_job() const { return as_job_; }
  [[nodiscard]] bool wants_pictures() const;
  [[nodiscard]] fs::path in_results(const std::string& stem, const std::string& extension) const;
  [[nodiscard]] bool has_results_folder() const { return !results_folder_.empty(); }

 private:
  void resolve(const std::optional<Values>& tail);
  void divert_writes();
  void check_not_own(const std::vector<fs::path>& outputs) const;
  void retire_results() const;
  void prepare_outputs();
  [[nodiscard]] Report checked_run(const std::optional<Values>& tail, Terminal& terminal);

  std::string operands_key_;
  std::string spec_;
  std::string results_folder_;
  std::string results_suffix_;  ///< What tells a shard's files in the results folder from those of the others.
  std::optional<AsJob> as_job_;
  std::vector<fs::path> outputs_;
  bool json_ = false;
  std::optional<std::size_t> threads_;
  bool applied_ = false;
};

/// `audit`, and one for each operation.
[[nodiscard]] std::vector<std::unique_ptr<Command>> audit_commands();
[[nodiscard]] std::unique_ptr<Command> diff_command();
[[nodiscard]] std::unique_ptr<Command> sort_command();
[[nodiscard]] std::unique_ptr<Command> run_command();
[[nodiscard]] std::unique_ptr<Command> check_command();
[[nodiscard]] std::unique_ptr<Command> exec_command();
[[nodiscard]] std::unique_ptr<Command> trace_command();
[[nodiscard]] std::unique_ptr<Command> formats_command();
[[nodiscard]] std::unique_ptr<Command> presets_command();
[[nodiscard]] std::unique_ptr<Command> math_command();
[[nodiscard]] std::unique_ptr<Command> merge_command();
[[nodiscard]] std::unique_ptr<Command> docs_command();
[[nodiscard]] std::unique_ptr<Command> ops_command();
[[nodiscard]] std::unique_ptr<Command> devices_command();

/// The paths, and the files under those that are folders.
[[nodiscard]] Values with_files_under(const Values& paths);

}  // namespace ordito::app
