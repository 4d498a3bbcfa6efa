#pragma once

#include <optional>

#include "data/scalar.hpp"
#include "formats/source.hpp"

namespace ordito::formats {

struct PlyProperty {
  std::string name;
  Scalar type;
  std::optional<Scalar> count_type;  ///< Of a list.
};

struct PlyElement {
  std::string name;
  std::size_t count;
  std::vector<PlyProperty> properties;
};

struct PlyHeader {
  std::optional<std::endian> order;  ///< None for text.
  std::vector<PlyElement> elements;
  std::string_view body;
};

/// Refuses counts that the body is too short for, so a reader may reserve memory by them.
[[nodiscard]] PlyHeader read_ply_header(std::string_view bytes);

}  // namespace ordito::formats
