#pragma once

#include "compare/comparison.hpp"

namespace ordito::compare {

/// Brings two models to the form that both of their formats can hold, so that the format alone is no difference.
void align_formats(Model& a, Model& b, Comparison& result);

/// Drops normals, colours, texture coordinates, materials, groups and fields.
void keep_only_geometry(Model& model);

}  // namespace ordito::compare
