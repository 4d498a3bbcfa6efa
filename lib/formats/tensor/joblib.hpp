// joblib's files: a pickle with the bytes of each array between its opcodes, perhaps in a zlib stream.
#pragma once

#include "formats/tensor/pickle.hpp"

namespace ordito::formats {

/// For an object that has just been given its state. If that describes an array, this takes the array from `rest` and
/// makes the object what NumPy would have pickled.
void take_joblib_array(Pickled& object, std::string_view& rest, Unpickler& unpickler);

[[nodiscard]] bool is_zlib(std::string_view bytes);
[[nodiscard]] Bytes inflated(std::string_view bytes, Allowance& allowance);

}  // namespace ordito::formats
