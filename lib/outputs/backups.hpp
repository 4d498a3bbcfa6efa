// What links among the outputs lead to. That may be the system's or another job's, so it is copied and not moved.
#pragma once

#include "outputs/snapshot.hpp"
#include "outputs/taken.hpp"

namespace ordito::outputs {

class Backups {
 public:
  /// Copies into `folder` the files at or under the `targets` that this user can write, the smallest first, up to 1
  /// GiB.
  Backups(const std::vector<fs::path>& targets, const fs::path& folder);

  /// Gives back its contents to each file that was written, once `taken` has what it holds. Throws for one that has no
  /// copy.
  void restore(Taken& taken);

 private:
  std::map<fs::path, fs::path> copies_;  ///< Empty for a file that has none.
  Snapshot state_;
};

}  // namespace ordito::outputs
