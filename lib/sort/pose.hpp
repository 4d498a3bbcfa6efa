// A mesh file in another place, with all else as it was.
#pragma once

#include "sort/records.hpp"

namespace ordito::sort {

/// A turn by right angles, which rounds nothing, and then a move.
struct Pose {
  std::array<std::size_t, 3> axes{0, 1, 2};  ///< The old axis that each new one has.
  std::array<double, 3> signs{1, 1, 1};
  std::array<double, 3> move{};

  /// One of the 23 turns that are no rest.
  [[nodiscard]] static Pose turn(std::size_t number);
  [[nodiscard]] Pose inverse() const;
};

/// Normals are turned too. Throws for a file that `read_records` refuses.
[[nodiscard]] std::string posed(const fs::path& path, std::string_view bytes, const Pose& pose);

}  // namespace ordito::sort
