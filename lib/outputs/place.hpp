// Where an output may appear: one path, or the paths that a glob matches.
#pragma once

#include "base/files.hpp"

namespace ordito::outputs {

class Place {
 public:
  /// Exactly this path, which is absolute.
  explicit Place(fs::path path) : root_(std::move(path)) {}
  Place(fs::path root, fs::path pattern) : root_(std::move(root)), pattern_(std::move(pattern)) {}

  /// A name as the user typed it. It is a glob if it has a wildcard and no file has that name.
  [[nodiscard]] static Place named(const std::string& name, const fs::path& directory);

  /// The path, or the folder in which the glob starts. Links on the way to it were resolved when it was named.
  [[nodiscard]] const fs::path& root() const { return root_; }
  [[nodiscard]] const fs::path& pattern() const { return pattern_; }
  [[nodiscard]] bool is_glob() const { return !pattern_.empty(); }

  bool operator==(const Place&) const = default;

  /// What is there now.
  [[nodiscard]] std::vector<fs::path> matches() const;
  /// Whether a file could lie at or under both.
  [[nodiscard]] bool overlaps(const Place& other) const;

 private:
  fs::path root_;
  fs::path pattern_;
};

}  // namespace ordito::outputs
