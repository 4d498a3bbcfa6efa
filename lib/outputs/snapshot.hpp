// Tells the files that were written since some moment from those that were already there.
#pragma once

#include <array>
#include <map>

#include "base/files.hpp"

namespace ordito::outputs {

class Snapshot {
 public:
  Snapshot() = default;
  /// Of these files, and of all under those that are folders. No link is followed.
  explicit Snapshot(const std::vector<fs::path>& paths);

  /// Whether it was there, and nothing has been done to it, or to the file that it is a link to.
  [[nodiscard]] bool has(const fs::path& file) const;

  /// Copies a file or a folder, as far as it has been written since.
  void copy_written(const fs::path& from, const fs::path& to) const;

 private:
  using Mark = std::array<std::int64_t, 4>;

  [[nodiscard]] static Mark mark_of(const fs::path& file);

  std::map<fs::path, Mark> marks_;
  std::int64_t time_ = 0;
};

/// Copies a file or a folder. A link stands for what it leads to, which the next run may change.
void copy_through_links(const fs::path& from, const fs::path& to);

}  // namespace ordito::outputs
