// Writes meshes in each format, from the formats' specifications, for the readers to be held against.
#pragma once

#include <map>
#include <random>

#include "formats/formats.hpp"

namespace writers {

using ordito::TriangleMesh;
using Random = std::mt19937_64;

/// Distinct finite vertices of any size, each used, in the order of their first use.
[[nodiscard]] TriangleMesh random_mesh(Random& random, std::size_t faces);

/// The mesh in every format and encoding, by file name. `random` picks spellings, blanks and line endings.
[[nodiscard]] std::map<std::string, std::string> in_every_format(const TriangleMesh& mesh, Random& random);

[[nodiscard]] std::string gzipped(const std::string& bytes);

[[nodiscard]] inline ordito::Model parse(const std::string& name, const std::string& bytes,
                                         ordito::io::Reading reading) {
  return ordito::io::parse_model(ordito::Bytes::owning(bytes), name, reading);
}

[[nodiscard]] inline TriangleMesh read(const std::string& name, const std::string& bytes) {
  return ordito::io::to_mesh(parse(name, bytes, ordito::io::Reading::geometry)).mesh;
}

}  // namespace writers
