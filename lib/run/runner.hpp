// One run of the user's command after another, each from the same starting state.
#pragma once

#include <chrono>
#include <set>
#include <variant>

#include "base/error.hpp"
#include "outputs/folder_watch.hpp"
#include "outputs/leftovers.hpp"
#include "outputs/outputs.hpp"
#include "presets/tally.hpp"
#include "process/child.hpp"
#include "run/input.hpp"
#include "run/run.hpp"

namespace ordito::run {

constexpr std::string_view kOut = "{out}";

class Runner {
 public:
  /// `left_out` is told what the runs leave out of the comparison.
  Runner(const Options& options, LeftOut& left_out, Console& console);
  ~Runner();
  Runner(const Runner&) = delete;
  Runner& operator=(const Runner&) = delete;

  struct Outcome {
    fs::path store;              ///< What the run wrote. The next run replaces it.
    Members<std::string> files;  ///< Each file's name in the store, and its digest.
    std::string digest;
    std::string lossy_digest;  ///< What the first release stores: blind to bytes of names that are not UTF-8.
    double seconds = 0;
    presets::Tally tally = {};

    [[nodiscard]] bool has_digest(const std::string& saved) const { return saved == digest || saved == lossy_digest; }
  };

  /// Throws if the command fails or an output is missing. Only a trial has a `timeout`, which applies where the user
  /// gave none. A Record of the steps is left in the new folder `record`, if that is given.
  [[nodiscard]] Outcome run(std::size_t number, const process::Conditions& conditions,
                            std::optional<double> timeout = {}, const fs::path& record = {});

  /// Where the last run left a file of its store.
  [[nodiscard]] fs::path original_of(const Outcome& outcome, const fs::path& name) const;
  /// For a report: from the working folder, or from {out}.
  [[nodiscard]] std::string name_of(const fs::path& path) const;

  [[nodiscard]] Input& input() { return input_; }
  [[nodiscard]] Machine machine() const;
  /// For the runs from now on: the place of a value of --each.
  void choose_value(std::size_t value) { value_ = value; }
  /// After the runs: a digest of each file that the command names, and that it has not written.
  [[nodiscard]] std::map<std::string, std::string> named_files() const;

  /// Run 1, after which it is settled which of the user's files at the outputs' places the runs get.
  [[nodiscard]] Outcome run_first();

  /// Moves the last run's store to where later runs leave it alone.
  [[nodiscard]] fs::path retain(const Outcome& outcome, const std::string& name);
  [[nodiscard]] fs::path retained(const std::string& name) const;

  /// An old result that the command took for done without reading it, as `make` does; or nothing.
  [[nodiscard]] const std::string& skipped() const { return skipped_; }

  /// The files that run 1 left and that the runs since have read, by their paths from the working folder.
  [[nodiscard]] std::vector<std::string> reused();

  /// Likewise for files that appeared outside the watched folders, where any program may have made and read them.
  [[nodiscard]] std::vector<std::string> cached();
  /// With --why: the files that --prepare did not write alike before each run.
  [[nodiscard]] const std::set<std::string>& prepared_otherwise() const { return prepared_otherwise_; }

  /// Puts the user's files back. `spare` has the digests of files that are stored elsewhere.
  void finish(const std::set<std::string>& spare);

  [[nodiscard]] const std::set<std::string>& torch_warnings() const { return torch_warnings_; }

  [[nodiscard]] bool wrote_something() const { return wrote_something_; }

 private:
  [[nodiscard]] fs::path out() const { return folder_.path() / "out"; }
  /// The same folder, by a path that a shell takes as one plain word.
  [[nodiscard]] fs::path named_out() const { return link_ ? link_->path() / "to/out" : out(); }
  [[nodiscard]] fs::path named_in() const {
    return named_out().parent_path() / "in" / fs::path(options_.input).filename();
  }
  [[nodiscard]] process::Launch launch_of(std::size_t number, std::optional<double> timeout) const;
  void clear();
  void prepare(std::size_t number);
  void run_preparation(std::size_t number);
  [[nodiscard]] std::map<fs::path, outputs::Stamp> left_by_runs() const;
  [[nodiscard]] std::string from_directory(const fs::path& path) const;
  void check(const process::Ending& ending);
  void collect_side_files(const fs::path& original, const fs::path& copy, const fs::path& store);
  void collect(const outputs::Snapshot& before, const fs::path& store);
  void unname_out(const fs::path& file) const;
  void note_loss();
  [[nodiscard]] std::variant<Outcome, Error> attempt_first();

  const Options& options_;
  LeftOut& left_out_;
  Console& console_;
  bool uses_out_folder_ = options_.command_has(kOut);
  Input input_{options_};
  TemporaryFolder folder_;
  std::optional<TemporaryFolder> link_;
  outputs::Taken taken_;
  std::unique_ptr<outputs::Outputs> outputs_;
  std::unique_ptr<outputs::FolderWatch> watch_;
  std::optional<std::map<fs::path, outputs::Stamp>> prepared_;  ///< What --prepare wrote before run 1.
  std::map<std::string, std::string> prepared_digests_;
  std::set<std::string> prepared_otherwise_;
  std::optional<outputs::Leftovers> leftovers_;
  std::optional<outputs::Leftovers> caches_;
  std::int64_t started_ = outputs::next_file_time();
  std::set<fs::path> withheld_;     ///< Old results at the outputs' places, which keep the command from its work.
  std::set<fs::path> read_by_run_;  ///< Of the user's files there, while run 1 is tried.
  std::string skipped_;
  bool has_succeeded_ = false;  ///< The command, in the last run.
  std::size_t attempts_ = 0;
  bool is_trying_first_ = false;
  std::set<std::string> torch_warnings_;
  std::set<fs::path> side_files_;
  std::map<fs::path, fs::path> copies_;  ///< Of the last run's outputs.
  std::size_t value_ = 0;
  LibraryWatch libraries_;
  bool wrote_something_ = false;
  double first_seconds_ = 0;
};

/// The names and digests of what is compared in a store.
[[nodiscard]] Runner::Outcome outcome_of(const fs::path& store, const diff::Ignore& ignore);

/// The user's command, with the placeholders filled in.
[[nodiscard]] std::vector<std::string> command_for(const Options& options, std::size_t number, const std::string& out,
                                                   const std::string& in, std::size_t value = 0);

/// Holds the last of a series of runs back until the clock's second has changed, so that a timestamp shows.
class SecondGuard {
 public:
  void after_first_run();
  void before_last_run() const;

 private:
  std::chrono::steady_clock::time_point next_second_;  ///< The time of day may be set back meanwhile.
};

}  // namespace ordito::run
