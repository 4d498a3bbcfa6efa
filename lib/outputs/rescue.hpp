// Where a file goes that is in the way and may be the only copy.
#pragma once

#include "base/files.hpp"

namespace ordito::outputs {

/// A visible folder that is made when first needed, and never removed.
class Rescue {
 public:
  explicit Rescue(fs::path parent) : parent_(std::move(parent)) {}

  /// Moves `path` in as `name`, or a numbered form of it if that is taken, and gives where it is.
  fs::path take(const fs::path& path, const fs::path& name);

  /// Empty until it has taken something.
  [[nodiscard]] const fs::path& folder() const { return folder_; }

 private:
  fs::path parent_;
  fs::path folder_;
};

/// Renames, or copies and then removes where that crosses file systems.
void move_path(const fs::path& from, const fs::path& to);

}  // namespace ordito::outputs
