// The other files that belong to a result: a glTF's buffers, the pieces of a .pvtu, the steps of a .pvd.
#pragma once

#include "formats/source.hpp"

namespace ordito::formats {

struct SideFiles {
  std::vector<fs::path> names;  ///< From the file's folder. Some may be missing.
  std::string digest;           ///< Empty if there are none.
};

/// What the file refers to, and what those files do. The source is unpacked.
[[nodiscard]] SideFiles side_files(const Source& source, bool with_digest = true);
/// Errors name the file.
[[nodiscard]] std::vector<fs::path> side_names(const fs::path& path);

/// A digest of a file's bytes, and of the side files that `needs_side_files` speaks of. Errors name the file.
[[nodiscard]] std::string content_digest(const fs::path& path);

/// Makes members of the side files that the content does not hold, and notes those that were not followed. They are
/// named so that each pairs with the one that `partner` mentions in its place.
void add_side_files(const Source& source, const Source& partner, Content& content);

/// What a reader puts for the names of side files, which are metadata.
class SideLabels {
 public:
  explicit SideLabels(const Source& source) : source_(source) {}

  /// A number in the order of first mention, or the name of one that is not followed.
  [[nodiscard]] std::string operator()(const std::string& name);

 private:
  const Source& source_;
  std::map<fs::path, std::size_t> numbers_;
};

}  // namespace ordito::formats
