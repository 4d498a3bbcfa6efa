// Numbers stored in binary.
#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <cstring>

#include "data/model.hpp"

namespace ordito {

enum class Scalar { i8, u8, i16, u16, i32, u32, i64, u64, boolean, f16, f32, f64, bf16, e4m3, e5m2 };

constexpr auto names_of(Scalar /*unused*/) {
  return std::array{"int8", "uint8",   "int16",   "uint16",  "int32",    "uint32",        "int64",      "uint64",
                    "bool", "float16", "float32", "float64", "bfloat16", "float8_e4m3fn", "float8_e5m2"};
}

constexpr std::size_t size_of(Scalar type) {
  constexpr std::array<std::size_t, 15> kSizes{1, 1, 2, 2, 4, 4, 8, 8, 1, 2, 4, 8, 2, 1, 1};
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
  const std::uint64_t rest = bits & 0x7fffU;
  double size = rest < 1024 ? static_cast<double>(rest) * 0x1p-24 : std::bit_cast<double>((rest + (1008 << 10)) << 42);
  if (rest >= 0x7c00) size = rest == 0x7c00 ? HUGE_VAL : kAbsent;
  return (bits & 0x8000) != 0 ? -size : size;
}

/// It has no infinity, and one NaN of each sign.
inline double e4m3_to_double(std::uint8_t bits) {
  if ((bits & 0x7f) == 0x7f) return kAbsent;
  return 256 * half_to_double(static_cast<std::uint16_t>((bits & 0x80) << 8 | (bits & 0x7f) << 7));
}

/// Exact, except for 64-bit integers past 2^53.
inline double load(Scalar type, const char* bytes, std::endian order = std::endian::little) {
  switch (type) {
    case Scalar::i8:
      return load<std::int8_t>(bytes, order);
    case Scalar::u8:
    case Scalar::boolean:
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
    case Scalar::bf16:
      return std::bit_cast<float>(std::uint32_t{load<std::uint16_t>(bytes, order)} << 16);
    case Scalar::e4m3:
      return e4m3_to_double(load<std::uint8_t>(bytes));
    case Scalar::e5m2:
      return half_to_double(static_cast<std::uint16_t>(load<std::uint8_t>(bytes) << 8));
    case Scalar::f64:
      break;
  }
  return load<double>(bytes, order);
}

}  // namespace ordito
