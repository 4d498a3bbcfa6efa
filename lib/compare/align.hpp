#pragma once

#include "compare/comparison.hpp"

namespace ordito::compare {

/// Brings two models to the form that both of their formats can hold, so that the format alone is no difference.
void align_formats(Model& a, Model& b, Comparison& result);

}  // namespace ordito::compare
