// Numbers stored in binary.
#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <cstring>

#include "data/model.hpp"

namespace ordito {

enum class Scalar { i8, u8, i16, u16, i32, u32, i64, u64, f16, f32, f64 };

constexpr auto names_of(Scalar /*unused*/) {
  return std::array{"int8",  "uint8",  "int16",   "uint16",  "int32",  "uint32",
                    "int64", "uint64", "float16", "float32", "float64"};
}

constexpr std::size_t size_of(Scalar type) {
  constexpr std::array<std::size_t, 11> kSizes{1, 1, 2, 2, 4, 4, 8, 8, 2, 4, 8};
  return kSizes[static_cast<std::size_t>(type)];
}

constexpr Precision precision_of(Scalar type) {
  if (type < Scalar::f16) return Precision::integer;
  return type == Scalar::f64 ? Precision::float64 : Precision::float32;
}

template <class T>
T load(const char* bytes, std::endian order = std::endian::little) {
  std::array<char, sizeof(T)> copy{};
  std::memcpy(copy.data(), bytes, sizeof(T));
  if (order != std::endian::native) std::reverse(copy.begin(), copy.end());
  return std::bit_cast<T>(copy);
}

inline double half_to_double(std::uint16_t bits) {
  const int exponent = (bits >> 10) & 31;
  const int fraction = bits & 1023;
  double size = exponent == 0 ? std::ldexp(fraction, -24) : std::ldexp(1024 + fraction, exponent - 25);
  if (exponent == 31) size = fraction == 0 ? HUGE_VAL : std::nan("");
  return (bits & 0x8000) != 0 ? -size : size;
}

/// Exact, except for 64-bit integers past 2^53.
inline double load(Scalar type, const char* bytes, std::endian order = std::endian::little) {
  switch (type) {
    case Scalar::i8:
      return load<std::int8_t>(bytes, order);
    case Scalar::u8:
      return load<std::uint8_t>(bytes, order);
    case Scalar::i16:
      return load<std::int16_t>(bytes, order);
    case Scalar::u16:
      return load<std::uint16_t>(bytes, order);
    case Scalar::i32:
      return load<std::int32_t>(bytes, order);
    case Scalar::u32:
      return load<std::uint32_t>(bytes, order);
    case Scalar::i64:
      return static_cast<double>(load<std::int64_t>(bytes, order));
    case Scalar::u64:
      return static_cast<double>(load<std::uint64_t>(bytes, order));
    case Scalar::f16:
      return half_to_double(load<std::uint16_t>(bytes, order));
    case Scalar::f32:
      return load<float>(bytes, order);
    case Scalar::f64:
      break;
  }
  return load<double>(bytes, order);
}

}  // namespace ordito
