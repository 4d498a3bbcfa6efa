// The two compressions of glTF's geometry, by their libraries.
#pragma once

#include "formats/mesh/gltf_file.hpp"

namespace ordito::formats {

/// A buffer view of EXT_meshopt_compression: `count` elements of `stride` bytes.
struct MeshoptView {
  std::size_t count;
  std::size_t stride;
  std::string mode;
  std::string filter;
};

[[nodiscard]] std::string decode_meshopt(std::string_view packed, const MeshoptView& view, Allowance& allowance);

struct DracoMesh {
  Accessor corners;
  std::map<std::size_t, Accessor> attributes;  ///< By their unique ids. Integers are not normalised.
};

[[nodiscard]] DracoMesh decode_draco(std::string_view packed, Allowance& allowance);

}  // namespace ordito::formats
