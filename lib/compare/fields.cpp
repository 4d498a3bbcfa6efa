#include "compare/fields.hpp"

#include <oneapi/tbb/parallel_for.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <set>

#include "arith/random.hpp"
#include "base/text.hpp"

namespace ordito::compare {
namespace {

/// Positions, normals and the like share a scale and a precision: a normal's x is not judged by itself.
std::string family_of(const std::string& name) {
  if (name == "x" || name == "y" || name == "z" || name.starts_with("end ")) return "position";
  if (name.starts_with("field ") || name.starts_with("column ")) return name;
  if (name.ends_with("nx") || name.ends_with("ny") || name.ends_with("nz"))
    return name.substr(0, name.size() - 1) + "*";
  if (name == "u" || name == "v" || name == "w") return "texture";
  if (name == "red" || name == "green" || name == "blue") return "colour";
  return name;
}

bool is_whole(const Column& column) {
  return column.precision == Precision::integer || column.precision == Precision::label;
}

bool all_printed_floats(const Column& column) {
  std::atomic<bool> all = true;
  tbb::parallel_for(tbb::blocked_range<std::size_t>(0, column.values.size(), 4096), [&](const auto& range) {
    for (std::size_t i = range.begin(); i < range.end() && all.load(std::memory_order_relaxed); ++i) {
      if (!is_printed_float(column.values[i])) all = false;
    }
  });
  return all;
}

/// Text against float32 is compared as float32. Two texts are, if every number in them is a printed float32.
bool fits_float32(const Column& a, const Column& b) {
  const auto either = [&](Precision precision) { return a.precision == precision || b.precision == precision; };
  if (either(Precision::float64)) return false;
  if (either(Precision::float32) && !either(Precision::integer)) return true;
  const auto fits = [](const Column& column) {
    if (column.precision != Precision::integer)
      return column.precision == Precision::float32 || all_printed_floats(column);
    return std::all_of(column.values.begin(), column.values.end(), [](double x) { return static_cast<float>(x) == x; });
  };
  return fits(a) && fits(b);
}

/// A value is a stray if it is this many times farther out than the rest.
constexpr double kStray = 100;

/// The range of a column without its few highest and lowest values.
Extent core_of(std::span<const double> values) {
  constexpr std::size_t kMostSamples = 100'000;
  std::vector<double> finite;
  for (std::size_t i = 0; i < values.size(); i += 1 + values.size() / kMostSamples) {
    if (std::isfinite(values[i])) finite.push_back(values[i]);
  }
  const std::ptrdiff_t few = 1 + std::ssize(finite) / 1000;
  if (std::ssize(finite) <= 2 * few) return {};
  std::ranges::nth_element(finite, finite.begin() + few);
  const double low = finite.begin()[few];
  std::ranges::nth_element(finite, finite.end() - few - 1);
  return {low, finite.end()[-few - 1]};
}

struct Family {
  double diagonal = 0;
  Scale scale;
  bool float32 = true;
  bool is_decimal = true;
};

/// The columns of a table that its header calls x, y and z, if it has two of them.
std::set<std::string> named_axes(const Table& table) {
  std::set<std::string> names;
  for (const Column& column : table.columns) {
    const std::string name = lower_case(column.name);
    if (name == "column x" || name == "column y" || name == "column z") names.insert(column.name);
  }
  return names.size() > 1 ? names : std::set<std::string>{};
}

Scale scale_of(const Column& a, const Column& b) {
  Scale scale;
  for (const double x : a.values) scale.add(0, x);
  for (const double x : b.values) scale.add(1, x);
  return scale;
}

}  // namespace

void Extent::add(std::span<const double> values) {
  for (const double x : values) {
    if (!std::isfinite(x)) continue;
    low = std::min(low, x);
    high = std::max(high, x);
  }
}

Fields pair_columns(Table& a, Table& b, const Tolerance& tolerance, const std::string& things, Comparison& result,
                    double least_diagonal) {
  const auto has_positions = [](const Table& table) {
    return table.columns.size() >= 3 && table.columns[0].name == "x" && table.columns[2].name == "z";
  };
  const bool has_own_box = least_diagonal == 0 && has_positions(a) && has_positions(b);
  std::vector<std::pair<Column*, Column*>> pairs;
  std::map<std::string, Family> families;
  const std::set<std::string> axes = a.rows > 1 ? named_axes(a) : std::set<std::string>{};
  const auto family_for = [&](const Column& column) {
    return axes.contains(column.name) ? "axes" : family_of(column.name);
  };
  for (Column& first : a.columns) {
    if (b.find(first.name) == nullptr) {
      result.restructure("only the first has " + excerpt(first.name) + " on its " + things);
      continue;
    }
    Column& second = b.column(first.name, first.precision);
    pairs.emplace_back(&first, &second);
    if (is_whole(first) && is_whole(second)) continue;
    const std::string name = family_for(first);
    Family& family = families[name];
    if (name != "position") {
      const Scale scale = scale_of(first, second);
      family.scale.add(scale);
      if (name == "axes") family.diagonal = std::hypot(family.diagonal, scale.range());
    } else if (!has_own_box) {
      Extent extent;
      extent.add(first.values);
      extent.add(second.values);
      family.diagonal = std::hypot(family.diagonal, extent.width());
    }
    family.float32 = family.float32 && fits_float32(first, second);
    family.is_decimal = family.is_decimal && first.precision != Precision::float32 &&
                        second.precision != Precision::float32 &&
                        (first.precision == Precision::decimal || second.precision == Precision::decimal);
  }
  for (const Column& second : b.columns) {
    if (a.find(second.name) == nullptr)
      result.restructure("only the second has " + excerpt(second.name) + " on its " + things);
  }

  if (has_own_box) families["position"].diagonal = diagonal_of(a, b);

  Fields fields;
  for (const auto& [first, second] : pairs) {
    Rule rule = Rule::exact(first->precision);
    if (!is_whole(*first) || !is_whole(*second)) {
      const std::string name = family_for(*first);
      Family& family = families[name];
      double scale = family.scale.value({steps_of(family.float32), family.is_decimal});
      if (name == "position") scale = std::max(family.diagonal, least_diagonal);
      if (name == "axes" && family.diagonal > 0) scale = family.diagonal;
      // Round numbers with a large offset look like printed floats, and rounding would hide what they differ by.
      if (family.is_decimal && step_at(family.scale.magnitude(), Steps::f32) > kDefaultShare * scale)
        family.float32 = false;
      rule = Rule(tolerance.for_field(first->name_in_file()), scale, steps_of(family.float32));
      for (std::size_t side = 0; family.float32 && side < 2; ++side) {
        for (double& x : (side == 0 ? first : second)->values) x = static_cast<float>(x);
      }
    }
    fields.push_back({first->name, first->values, second->values, rule});
  }
  return fields;
}

void compare_facts(Facts a, Facts b, Comparison& result) {
  for (const auto& [name, fact] : b) a.try_emplace(name);
  for (const auto& [name, fact] : a) {
    if (fact != b[name]) result.restructure("they differ in their " + name);
  }
}

double diagonal_of(const Table& a, const Table& b) {
  double whole = 0;
  bool share_an_end = false;
  for (std::size_t axis = 0; axis < 3; ++axis) {
    Extent ours;
    Extent theirs;
    ours.add(a.columns[axis].values);
    theirs.add(b.columns[axis].values);
    const Extent both{std::min(ours.low, theirs.low), std::max(ours.high, theirs.high)};
    if (both.width() > whole / 2) share_an_end = share_an_end || ours.low == theirs.low || ours.high == theirs.high;
    whole = std::hypot(whole, both.width());
  }
  double core = 0;
  for (std::size_t axis = 0; share_an_end && axis < 3; ++axis)
    core = std::hypot(core, std::max(core_of(a.columns[axis].values).width(), core_of(b.columns[axis].values).width()));
  return core > 0 && whole > kStray * core ? core : whole;
}

std::uint64_t row_hash(const Fields& fields, Side side, std::size_t row) {
  std::uint64_t hash = 1;
  for (const Field& field : fields) {
    const double x = (field.*side)[row];
    hash = kernels::mix(hash + std::bit_cast<std::uint64_t>(std::isnan(x) ? kAbsent : x));
  }
  return hash;
}

bool look_shuffled(const Fields& fields, std::size_t rows) {
  constexpr std::size_t kSamples = 64;
  std::size_t apart = 0;
  for (std::size_t i = 0; i < kSamples && rows > 0; ++i)
    apart += row_excess(fields, i * rows / kSamples, i * rows / kSamples) > 1 ? 1 : 0;
  return apart > kSamples / 2;
}

bool have_same_rows(const Fields& fields, std::size_t rows) {
  std::uint64_t balance = 0;
  for (std::size_t row = 0; row < rows; ++row)
    balance += row_hash(fields, &Field::a, row) - row_hash(fields, &Field::b, row);
  return balance == 0;
}

}  // namespace ordito::compare
