// A row of the table of formats, which known.cpp has.
#pragma once

#include "formats/source.hpp"

namespace ordito::formats {

/// How strictly a file is held to its name: what the name promises, from the least to the most.
enum class Strictness {
  nothing,
  result,  ///< It is not empty. If it starts as another format does, it is read as that, or as lines or bytes.
  data,
  mesh,
};

/// When a file's first bytes decide its format.
enum class Signature {
  never,
  if_unnamed,   ///< A mesh is expected, and the extension names none.
  over_name,    ///< A mesh is expected. A file that was saved under another mesh's extension is still read.
  unless_mesh,  ///< Under any name but a mesh's or an array's. Under one that promises nothing, a fault is no error.
  always,
};

enum class Holds { other, points, surface };

struct Format {
  const char* name;
  std::vector<std::string_view> extensions;
  const char* compared_as;
  Strictness strictness;
  Content (*read)(Source&);
  Holds holds = Holds::other;
  Signature decides = Signature::never;
  bool (*starts)(std::string_view) = nullptr;
  bool starts_freely = false;  ///< Its own first bytes may be anything, so no other mesh's signature counts.
  std::vector<Reference> (*references)(const Source&) = nullptr;
  bool is_plain_text = false;
};

[[nodiscard]] std::span<const Format> known_formats();
/// For a file that no row names.
[[nodiscard]] const Format& other_format(bool has_extension);

}  // namespace ordito::formats
