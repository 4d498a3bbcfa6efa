// Writes meshes in each format, from the formats' specifications, for the readers to be held against.
#pragma once

#include <map>
#include <random>

#include "formats/archive/gzip.hpp"
#include "formats/load.hpp"
#include "formats/tensor/npy.hpp"

namespace writers {

using ordito::TriangleMesh;
using Random = std::mt19937_64;

/// Distinct finite vertices of any size, each used, in the order of their first use.
[[nodiscard]] TriangleMesh random_mesh(Random& random, std::size_t faces);

/// The mesh in every format and encoding, by file name. `random` picks spellings, blanks and line endings.
[[nodiscard]] std::map<std::string, std::string> in_every_format(const TriangleMesh& mesh, Random& random);

[[nodiscard]] std::string as_obj(const TriangleMesh& mesh, Random& random);

[[nodiscard]] std::string gzipped(const std::string& bytes);

[[nodiscard]] inline ordito::Model parse(const std::string& name, const std::string& bytes,
                                         ordito::formats::Reading reading) {
  return ordito::formats::read_model({ordito::Bytes::owning(bytes), name, reading});
}

[[nodiscard]] inline ordito::Tensor parse_npy(const std::string& bytes) {
  ordito::formats::Source source(ordito::Bytes::owning(bytes), "a.npy", ordito::formats::Reading::details);
  return ordito::formats::read_plain_npy(source);
}

[[nodiscard]] inline TriangleMesh read(const std::string& name, const std::string& bytes) {
  return ordito::formats::to_mesh(parse(name, bytes, ordito::formats::Reading::geometry)).mesh;
}

}  // namespace writers

inline std::string gunzipped(const std::string& bytes) {
  ordito::formats::Allowance allowance(bytes.size());
  return std::string(ordito::formats::gunzip(ordito::Bytes::owning(bytes), allowance).view());
}
