// What all the parts that speak of a device's memory share.
#pragma once

#include <stdexcept>

#include "ordito/exact/detail/formats.hpp"

namespace ordito::inject {

using kernels::u64;

struct Span {
  u64 address;
  u64 bytes;
};

template <class T>
ORDITO_HD T* at(u64 address) {
  return reinterpret_cast<T*>(address);  // NOLINT(performance-no-int-to-ptr)
}

/// Why a launch cannot be replayed or cured, in words for its user.
struct Obstacle : std::runtime_error {
  using std::runtime_error::runtime_error;
};

}  // namespace ordito::inject
