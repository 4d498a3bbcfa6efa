// The numbers that one atomic add has.
#pragma once

#include "atomics/shadow.hpp"
#include "ptx/statement.hpp"

namespace ordito::ptx {

constexpr unsigned kMostTermsOfGroup = 12;

inline atomics::Type type_of(const Statement& add) {
  if (add.has_any({"bf16", "bf16x2"})) return atomics::kBfloat;
  return add.has("f64") ? atomics::kDouble : add.has("f32") ? atomics::kFloat : atomics::kHalf;
}

inline unsigned count_terms(const Statement& add) { return add.bytes() >> atomics::size_bits(type_of(add)); }

}  // namespace ordito::ptx
