// Whether a mesh or a cloud has only been moved, turned or scaled.
#pragma once

#include "data/model.hpp"

namespace ordito::compare {

/// A sentence on what takes each vertex of the first to the one of that number in the second. Empty if nothing does.
[[nodiscard]] std::string similarity_between(const Model& a, const Model& b);

}  // namespace ordito::compare
