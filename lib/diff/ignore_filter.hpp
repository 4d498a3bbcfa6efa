// Leaves out the files, fields and lines that the user asked to ignore, and remembers which.
#pragma once

#include <set>

#include "data/content.hpp"

namespace re2 {
class RE2;
}

namespace ordito::diff {

struct Ignore {
  std::vector<std::string> files;   ///< Globs.
  std::vector<std::string> fields;  ///< Regular expressions, as are the lines.
  std::vector<std::string> lines;

  [[nodiscard]] bool empty() const { return files.empty() && fields.empty() && lines.empty(); }
};

/// Throws unless it is a regular expression.
void check_pattern(const std::string& pattern);

struct Ignored {
  std::vector<std::string> files;
  std::vector<std::string> fields;
  std::uint64_t lines = 0;
  bool is_everything = false;

  [[nodiscard]] bool empty() const { return files.empty() && fields.empty() && lines == 0; }
};

class IgnoreFilter {
 public:
  explicit IgnoreFilter(const Ignore& ignore);

  /// One with the same patterns that remembers nothing yet.
  [[nodiscard]] IgnoreFilter fresh() const;

  /// `name` is relative to the folder or archive.
  [[nodiscard]] bool skips(const fs::path& name);

  /// A file's unpacked contents. Only plain text loses lines.
  [[nodiscard]] Bytes without_lines(const Bytes& bytes, const fs::path& path);

  [[nodiscard]] bool has_globs() const { return !globs_.empty(); }
  [[nodiscard]] bool has_lines() const { return !lines_.empty(); }
  [[nodiscard]] bool has_fields() const { return !fields_.empty(); }
  /// Gives a digest of what it took, which is 0 for nothing. The x, y and z of a mesh stay.
  std::uint64_t drop_fields(Content& content);

  /// To be told of each file that has something left to compare.
  void note_kept() { kept_something_ = true; }

  /// Lines are counted over all the calls, in which two files stood for one.
  [[nodiscard]] Ignored ignored() const;

 private:
  using Patterns = std::vector<std::shared_ptr<const re2::RE2>>;

  [[nodiscard]] bool takes_field(const std::string& name);
  [[nodiscard]] bool takes_key(const std::string& key);
  [[nodiscard]] bool takes_step(const std::string& name);
  std::uint64_t drop_from(Tree& tree, const std::string& path);
  std::uint64_t drop_from(Parts& parts);
  std::uint64_t drop_from(Table& table, std::size_t first_column);

  std::vector<std::string> globs_;
  Patterns fields_;
  Patterns lines_;
  std::set<std::string> skipped_;
  std::set<std::string> dropped_;
  std::uint64_t dropped_lines_ = 0;
  bool kept_something_ = false;
};

/// Whether anything but empty containers is left.
[[nodiscard]] bool holds_values(const Content& content);

}  // namespace ordito::diff
