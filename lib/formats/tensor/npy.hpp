// NumPy's .npy files, versions 1 to 3, in either byte order and either layout.
#pragma once

#include <optional>

#include "formats/numbers.hpp"

namespace ordito::formats {

/// Such as "<f4". None for anything but numbers and truths.
[[nodiscard]] std::optional<ElementType> numpy_type(std::string_view code);

/// A tensor, or parts for records and for pickled objects. Throws Unsupported for anything else.
[[nodiscard]] Value read_npy(Source& source);
/// Throws for anything but plain integers or floats.
[[nodiscard]] Tensor read_plain_npy(Source& source);

void write_npy(std::ostream& out, kernels::Dtype dtype, std::string_view values, const std::vector<std::size_t>& shape);

}  // namespace ordito::formats
