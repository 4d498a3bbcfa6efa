// What ordinary float32 code does to a mesh, found by running such code.
#pragma once

#include <optional>

#include "geometry/defects.hpp"

namespace ordito::audit {

struct Fragility {
  static constexpr int kDigits = 7;  ///< Of a float32.

  struct Volume {
    int digits = kDigits;
    int digits_centred = kDigits;
    double distance = 0;  ///< From the origin to the middle of the bounding box, in its diagonals.
  };

  std::optional<Volume> volume;     ///< If the mesh has one.
  std::uint64_t starved_faces = 0;  ///< Their area does not change the running sum of those before.
  double starved_area = 0;          ///< As a share of the whole.
};

/// `marks` may be null.
template <class T>
[[nodiscard]] Fragility fragility_of(std::span<const T> vertices, std::span<const std::int32_t> faces,
                                     bool encloses_volume, Marks* marks);

}  // namespace ordito::audit
