// Keeps a run's outputs from being removed while they may be all that is left of something.
#pragma once

#include <map>
#include <set>

#include "base/console.hpp"
#include "outputs/rescue.hpp"

namespace ordito::run {

/// Outputs are safe to remove once a run that destroyed nothing has made them. Others are kept when this ends: those
/// of a run that consumed a file, as `mv` and `gzip` do, those of the only run that worked, and those of a first run
/// that had more to work on than the others.
class LastCopies {
 public:
  LastCopies(TemporaryFolder& scratch, outputs::Rescue& rescue, Console& console)
      : scratch_(scratch), rescue_(rescue), console_(console) {}
  ~LastCopies();
  LastCopies(const LastCopies&) = delete;
  LastCopies& operator=(const LastCopies&) = delete;

  /// `loss` says what the run took away, to follow "the command"; it is empty if nothing.
  void note_run(const fs::path& store, const std::string& digest, const std::string& loss);
  /// A store that lasts as long as the scratch folder.
  void note_retained(const fs::path& store);
  void note_failure();

  /// Moves `path` to the rescue folder now, and says so.
  void keep(const fs::path& path, const std::string& loss);

 private:
  struct Held {
    fs::path store;
    std::string loss;
  };

  [[nodiscard]] bool first_stands_out() const;

  TemporaryFolder& scratch_;
  outputs::Rescue& rescue_;
  Console& console_;
  std::map<std::string, Held> held_;  ///< By digest.
  std::size_t runs_ = 0;
  fs::path first_store_;
  bool failed_after_first_ = false;
  std::string first_digest_;
  std::uintmax_t first_bytes_ = 0;
  std::set<std::string> later_digests_;
  std::uintmax_t most_later_bytes_ = 0;
};

}  // namespace ordito::run
