#include <tiny_obj_loader.h>

#include <istream>

#include "base/text.hpp"
#include "formats/readers.hpp"

namespace ordito::formats {
namespace {

/// A stream over bytes that are already in memory.
struct ViewBuffer : std::streambuf {
  explicit ViewBuffer(std::string_view bytes) {
    char* start = const_cast<char*>(bytes.data());
    setg(start, start, start + bytes.size());
  }
};

}  // namespace

Model read_obj_with_tinyobjloader(Source& source) {
  ViewBuffer buffer(source.view());
  std::istream stream(&buffer);
  tinyobj::attrib_t attributes;
  std::vector<tinyobj::shape_t> shapes;
  std::vector<tinyobj::material_t> materials;
  std::string warning;
  std::string error;
  if (!tinyobj::LoadObj(&attributes, &shapes, &materials, &warning, &error, &stream)) {
    fail("tinyobjloader refuses it: {}", trimmed(error));
  }

  Model model;
  if (!warning.empty()) model.warnings.push_back("tinyobjloader says " + excerpt(trimmed(warning), 200));
  model.positions = std::move(attributes.vertices);
  for (std::size_t i = 0; i < model.positions.size(); ++i) {
    const float x = model.positions[i];
    if (!std::isfinite(x))
      fail("as tinyobjloader reads it, a coordinate of vertex {} {}", i / 3 + 1, coordinate_fault(x));
  }
  std::vector<std::int32_t> corners;
  for (const tinyobj::shape_t& shape : shapes) {
    for (const tinyobj::index_t& index : shape.mesh.indices) {
      if (static_cast<std::size_t>(index.vertex_index) >= model.positions.size() / 3) {
        fail("as tinyobjloader reads it, vertex index {} of face {} is out of range",
             std::int64_t{index.vertex_index} + 1, corners.size() / 3 + 1);
      }
      corners.push_back(index.vertex_index);
    }
  }
  model.faces.set_triangles(std::move(corners));
  return model;
}

}  // namespace ordito::formats
