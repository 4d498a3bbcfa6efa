// What kind of difference lies between two results of a kernel, of which only the bytes are known.
#pragma once

#include <array>
#include <cstdint>
#include <string_view>

namespace ordito::replay {

enum class Kind { noise, reordered, changed, unknown };

constexpr auto names_of(Kind /*unused*/) { return std::array{"noise", "reordered", "changed", "unknown"}; }

struct Difference {
  Kind kind = Kind::unknown;  ///< Unknown if two different results could not be caught again to look at.
  std::uint64_t words = 0;    ///< Of 32 bits.
  const char* type = "";      ///< For noise, the floating-point type that it fits.
  double size = 0;            ///< For noise, the largest difference over the largest value that differs.
  bool are_counts = false;    ///< All of those words are small integers, whatever else they may be part of.
  bool is_partial = false;    ///< More may differ than was looked at.
};

/// A way to read bytes as floating-point numbers.
struct FloatType {
  const char* name;
  std::size_t bytes;
  double noise;  ///< Of the largest value: about what a few thousand roundings add up to, or for the short types a few
                 ///< dozen.
  double (*read)(const char* at);
};

/// In the order of atomics::Type.
[[nodiscard]] const std::array<FloatType, 4>& float_types();

/// The two are equally long, and start at multiples of 8 bytes in the device's memory.
[[nodiscard]] Difference classify(std::string_view a, std::string_view b);

}  // namespace ordito::replay
