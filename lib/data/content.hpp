// What a file holds, whatever its format. Readers give it, and `compare` takes it.
#pragma once

#include <variant>

#include "data/model.hpp"
#include "data/tensor.hpp"

namespace ordito {

struct Content;

/// Bytes with no structure that we know.
struct Opaque {};

/// The bytes are lines of words and numbers.
struct Text {
  std::string_view comment = {};  ///< Lines that start so are metadata. Empty if there are none.
};

/// Contents that are known by their names, in whatever order: the members of an archive, or of a mapping.
struct Parts {
  std::vector<std::string> names;
  std::vector<Content> contents;
};

/// Contents that are known by their positions. With `Parts`, and texts and tensors for leaves, it makes a tree.
struct Sequence {
  std::vector<Content> contents;
};

struct Content {
  std::string name;  ///< Of the file or part, for errors.
  Bytes bytes;       ///< What it was read from, unpacked.
  std::variant<Opaque, Text, Tensor, Table, Model, Parts, Sequence> value;
};

/// As Git decides it: no zero byte near the start.
[[nodiscard]] inline bool is_text(std::string_view bytes) {
  return bytes.substr(0, 8000).find('\0') == std::string_view::npos;
}

}  // namespace ordito
