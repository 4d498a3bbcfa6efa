// Any program may save a file under an --output glob or folder while a run goes on, and the system does not say which
// did. So a file there is removed only once the runs have shown that it is the command's, and is kept otherwise.
#pragma once

#include <map>
#include <set>

#include "base/console.hpp"
#include "outputs/rescue.hpp"

namespace ordito::outputs {

class Authorship {
 public:
  /// Files wait in the folder `holding`. Those that are kept are named by their paths from `directory`.
  Authorship(fs::path holding, fs::path directory, Rescue& rescue, Console& console)
      : holding_(std::move(holding)), directory_(std::move(directory)), rescue_(rescue), console_(console) {}

  void start_run() { ++run_; }
  /// The run ended in order, so what it did not write is not what the command always writes.
  void note_success() { successes_.insert(run_); }
  /// Bytes that the user has elsewhere, as in a baseline.
  void note_spare(const std::string& digest) { spare_.insert(digest); }

  /// Takes a file or a link out of its place, unless a program still has it open to write.
  void take(const fs::path& file);

  /// Keeps what is not known to be the command's, and says where.
  void settle();

 private:
  using Runs = std::set<std::size_t>;
  struct Version {
    fs::path home;
    std::string digest;
    fs::path held;  ///< Empty once it has been given up.
    std::uintmax_t size;
  };

  [[nodiscard]] bool is_always(const Runs& runs) const;
  [[nodiscard]] bool is_known(const Version& version) const;
  void give_up_if_large(Version& version);
  [[nodiscard]] fs::path name_of(const Version& version) const;

  fs::path holding_;
  fs::path directory_;
  Rescue& rescue_;
  Console& console_;
  std::size_t run_ = 0;
  Runs successes_;
  std::set<std::string> spare_;
  std::map<fs::path, Runs> runs_by_home_;
  std::map<std::string, Runs> runs_by_digest_;
  std::map<fs::path, std::vector<Version>> versions_;
  std::size_t held_ = 0;
  std::uintmax_t earlier_bytes_ = 0;
};

}  // namespace ordito::outputs
