// What `ordito math` found.
#pragma once

#include "hardware/devices.hpp"
#include "math_forms.hpp"

namespace ordito::math {

using kernels::math::Variant;

/// The ways in which a result can be wrong that are no matter of ULPs.
enum class Special { flushed, infinity, nan, zero_sign };

constexpr auto names_of(Special /*unused*/) { return std::array{"flushed", "infinity", "nan", "zero_sign"}; }

/// The largest gaps among the points at which a gap can be measured.
struct Gaps {
  std::uint64_t ulps = 0;
  double absolute = 0;
  double relative = 0;
};

struct Worst {
  float x, value, correct;
};

/// One way of evaluating the function, against the correctly rounded values.
struct FormResult {
  std::string device;
  Variant variant = Variant::standard;
  std::string name;
  std::optional<float> value = {};  ///< At one point.
  std::optional<Gaps> error = {};   ///< None if the only point is special.
  std::map<Special, std::size_t> special = {};
  std::optional<Worst> worst = {};
  std::optional<std::size_t> beyond_tolerance = {};
  Status status = Status::passed;
  std::optional<std::string> documented = {};
  double per_second = 0;
};

struct Pair {
  std::string a;
  std::string b;
  std::size_t differing = 0;
  std::size_t not_finite = 0;
  std::optional<Gaps> apart = {};  ///< None if they differ at every point by a value that is not finite.
};

struct SpecialValue {
  struct Given {
    std::string form;
    float value;
    std::optional<Special> wrong;
  };

  float x;
  std::optional<float> y;
  float correct;
  std::vector<Given> results = {};
};

struct Point {
  float x, correct;
};

struct Sweep {
  float low, high;
  std::size_t points;
  bool exhaustive;
};

struct Result {
  Status status = Status::passed;
  std::string function;
  hardware::Devices devices;
  std::optional<std::string> not_run;  ///< Why no GPU was used.
  std::optional<Point> point;
  std::optional<Sweep> sweep;
  std::optional<float> y;
  bool gated = false;
  std::vector<FormResult> forms;
  std::vector<Pair> pairs;
  std::vector<SpecialValue> special_values;
};

}  // namespace ordito::math
