// The numbers that one atomic add has.
#pragma once

#include "ptx/flow.hpp"
#include "sums/shadow.hpp"

namespace ordito::ptx {

constexpr unsigned kMostTermsOfGroup = 12;

inline atomics::Type type_of(const Statement& add) {
  if (add.has_any({"bf16", "bf16x2"})) return atomics::kBfloat;
  return add.has("f64") ? atomics::kDouble : add.has("f32") ? atomics::kFloat : atomics::kHalf;
}

inline unsigned count_terms(const Statement& add) { return add.bytes() >> atomics::size_bits(type_of(add)); }

/// Its operand for each of them, or for each pair of halves.
inline std::vector<std::string> operands_of_terms(const Statement& add) {
  std::string list = add.term();
  std::erase_if(list, [](char c) { return c == '{' || c == '}'; });
  return split(list, ',');
}

/// Puts an access's address into a register of 64 bits.
inline std::string generic_address(const std::string& to, const Statement& access, const Values& values) {
  const std::string address = access.address();
  const std::size_t sign = std::min(address.find_first_of("+-", 1), address.size());
  const std::string base = address.substr(0, sign);
  const bool is_shared = access.space == Space::shared;
  // A register with a shared address may have 32 bits or 64, and cvt takes both.
  std::string text =
      (is_shared && !values.writers_of(base).empty() ? "cvt.u64.u32 " : "mov.u64 ") + to + ", " + base + ";\n";
  if (sign < address.size())
    text += "add.s64 " + to + ", " + to + ", " + address.substr(sign + (address[sign] == '+' ? 1 : 0)) + ";\n";
  return is_shared ? text + "and.b64 " + to + ", " + to + ", 0xffffffff;\ncvta.shared.u64 " + to + ", " + to + ";\n"
                   : text;
}

}  // namespace ordito::ptx
