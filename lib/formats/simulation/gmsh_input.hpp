// The sections, numbers and tags of Gmsh's files, in text or in binary.
#pragma once

#include <optional>
#include <unordered_map>

#include "formats/numbers.hpp"

namespace ordito::formats {

class GmshInput {
 public:
  /// Reads $MeshFormat. Throws Unsupported for a version other than 2.x and 4.1.
  explicit GmshInput(const Source& source);

  [[nodiscard]] bool is_version_2() const { return version_2_; }
  [[nodiscard]] bool is_binary() const { return binary_; }

  /// The name of the next section, without its $. Empty at the end.
  [[nodiscard]] std::string next_section();
  void end_section(const std::string& name);
  /// All of a section that is not read, and its end.
  [[nodiscard]] std::string_view skip_section(const std::string& name);

  /// Sections start in text. From here on the numbers are in the file's own encoding.
  void start_data();
  /// The next line that is not empty.
  [[nodiscard]] std::string_view line();
  [[nodiscard]] bool take_word(std::string_view wanted);

  [[nodiscard]] std::int64_t integer(const char* what);
  /// As wide as the writer's size_t in version 4.
  [[nodiscard]] std::int64_t tag(const char* what);
  /// Refuses more than the rest of the file could hold.
  [[nodiscard]] std::size_t count(const char* things);
  [[nodiscard]] double real(const char* what);

  [[noreturn]] void fail_here(const std::string& message) const;

 private:
  template <class T>
  T take(const char* what);

  const Source& source_;
  Scanner scanner_;
  bool version_2_ = false;
  bool binary_ = false;
  bool in_binary_ = false;
  bool has_wide_tags_ = true;
  std::endian order_ = std::endian::little;
};

/// The places of nodes or elements, by their tags.
class GmshTags {
 public:
  /// False if it has been given before.
  [[nodiscard]] bool add(std::int64_t tag);
  [[nodiscard]] std::optional<std::size_t> find(std::int64_t tag) const;
  [[nodiscard]] const std::vector<std::int64_t>& all() const { return tags_; }

 private:
  std::vector<std::int64_t> tags_;
  std::unordered_map<std::int64_t, std::size_t> places_;  ///< Empty while each tag is one more than the last.
};

struct GmshType {
  CellType type;
  std::size_t nodes;
};

/// Throws Unsupported for a number that we do not know.
[[nodiscard]] GmshType gmsh_type(std::int64_t number);

}  // namespace ordito::formats
