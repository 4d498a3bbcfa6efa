// NumPy's .npy files, versions 1 to 3, in either byte order and either layout.
#pragma once

#include "data/tensor.hpp"
#include "formats/source.hpp"

namespace ordito::formats {

/// Throws Unsupported for an array of something other than plain numbers.
[[nodiscard]] Tensor read_npy(Source& source);

void write_npy(std::ostream& out, std::span<const float> values, const std::vector<std::size_t>& shape);

}  // namespace ordito::formats
