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

/// Its operand for each of them, or for each pair of halves.
inline std::vector<std::string> operands_of_terms(const Statement& add) {
  std::string list = add.operands.at(add.is("atom") ? 2 : 1);
  std::erase_if(list, [](char c) { return c == '{' || c == '}'; });
  return split(list, ',');
}

/// Puts what an access has in brackets into a register of 64 bits. `copy` is the instruction that takes its base.
inline std::string address_into(const std::string& to, const std::string& address, const std::string& copy) {
  const std::size_t sign = std::min(address.find_first_of("+-", 1), address.size());
  const std::string text = copy + " " + to + ", " + address.substr(0, sign) + ";\n";
  if (sign == address.size()) return text;
  return text + "add.s64 " + to + ", " + to + ", " + address.substr(sign + (address[sign] == '+' ? 1 : 0)) + ";\n";
}

}  // namespace ordito::ptx
