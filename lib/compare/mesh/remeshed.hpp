// Whether two models are the same shape, meshed again.
#pragma once

#include "compare/comparison.hpp"

namespace ordito::compare {

/// The tolerance as a distance.
[[nodiscard]] double distance_limit(const Model& a, const Model& b, const Tolerance& tolerance);

/// Empty if they are. Cells that agree in their dimension and in all their attributes form a region, and each region
/// is compared with its namesake. Only the vertices and faces are looked at, not the rest of the models.
[[nodiscard]] std::string why_not_remeshed(const Model& a, const Model& b, double limit);

/// Its counts, its area and any volume. It must have faces.
[[nodiscard]] std::string size_in_words(const Model& model);

}  // namespace ordito::compare
