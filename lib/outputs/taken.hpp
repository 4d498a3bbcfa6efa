// What ordito takes from the outputs' places. The system does not say who wrote a file, nor whether the command could
// make it again. So only bytes that a later run has made again are removed, and all else goes to one folder.
#pragma once

#include <map>
#include <set>

#include "base/console.hpp"
#include "base/files.hpp"

namespace ordito::outputs {

class Taken {
 public:
  /// Files wait in `scratch`. `directory` is the working folder.
  Taken(TemporaryFolder& scratch, fs::path directory, Console& console)
      : scratch_(scratch), directory_(std::move(directory)), console_(console) {}
  /// Keeps what no later run has made again, and says where.
  ~Taken();
  Taken(const Taken&) = delete;
  Taken& operator=(const Taken&) = delete;

  /// What is taken from now on is a new run's.
  void start_run() { ++run_; }
  /// It was not interrupted.
  void note_end() { ended_.insert(run_); }
  /// The runs so far had other files to work on than those to come.
  void forget_runs() { ended_.clear(); }
  /// The run removed or emptied this file of the user's, so it has not shown that its outputs can be made again.
  void note_loss(const std::string& name) { losses_.emplace(run_, name); }
  /// Bytes that the user has elsewhere, as in a baseline.
  void note_spare(const std::string& digest) { spare_.insert(digest); }

  /// Takes a file, a link or all in a folder out of its place, but for files that a program still has open to write
  /// and those that `stay`. `name` is the one under which it is kept.
  void take(const fs::path& path, const fs::path& name, const std::function<bool(const fs::path&)>& stays = {});

 private:
  using Runs = std::set<std::size_t>;
  struct Version {
    std::string digest;
    std::size_t run;
    std::uintmax_t size;
    fs::path held;  ///< Empty once it has been given up.
  };
  struct File {
    Runs runs;
    std::vector<Version> versions;
  };

  void take_file(const fs::path& path, const fs::path& name);
  [[nodiscard]] bool is_in_every_run(const File& file) const;
  [[nodiscard]] bool can_be_removed(const Version& version) const;
  void settle();

  TemporaryFolder& scratch_;
  fs::path directory_;
  Console& console_;
  std::size_t run_ = 0;
  Runs ended_;
  std::map<std::size_t, std::string> losses_;
  std::set<std::string> spare_;
  std::map<fs::path, File> files_;
  std::map<std::string, Runs> runs_by_digest_;
  std::size_t held_ = 0;
  std::uintmax_t bytes_between_ = 0;
};

}  // namespace ordito::outputs
