#include "compare/fields.hpp"

#include <oneapi/tbb/parallel_for.h>

#include <algorithm>
#include <array>
#include <atomic>

#include "arith/random.hpp"
#include "base/text.hpp"

namespace ordito::compare {
namespace {

/// Columns that are parts of one vector share a scale and a precision: a normal's x is not judged by itself.
std::string family_of(const std::string& name) {
  if (name == "x" || name == "y" || name == "z" || name.starts_with("end ")) return "position";
  if (name.ends_with("nx") || name.ends_with("ny") || name.ends_with("nz"))
    return name.substr(0, name.size() - 1) + "*";
  if (name == "u" || name == "v" || name == "w") return "texture";
  if (name == "red" || name == "green" || name == "blue") return "colour";
  return name.substr(0, name.find('['));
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

struct Family {
  double diagonal = 0;
  double magnitude = 0;
  bool float32 = true;
};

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
  std::vector<std::pair<Column*, Column*>> pairs;
  std::map<std::string, Family> families;
  for (Column& first : a.columns) {
    if (b.find(first.name) == nullptr) {
      result.restructure("only the first has " + excerpt(first.name) + " on its " + things);
      continue;
    }
    Column& second = b.column(first.name, first.precision);
    pairs.emplace_back(&first, &second);
    if (is_whole(first) && is_whole(second)) continue;
    Extent extent;
    extent.add(first.values);
    extent.add(second.values);
    Family& family = families[family_of(first.name)];
    family.diagonal = std::hypot(family.diagonal, extent.width());
    family.magnitude = std::max(family.magnitude, extent.magnitude());
    family.float32 = family.float32 && fits_float32(first, second);
  }
  for (const Column& second : b.columns) {
    if (a.find(second.name) == nullptr)
      result.restructure("only the second has " + excerpt(second.name) + " on its " + things);
  }

  Fields fields;
  for (const auto& [first, second] : pairs) {
    Rule rule = Rule::exact(first->precision);
    if (!is_whole(*first) || !is_whole(*second)) {
      const std::string name = family_of(first->name);
      const Family& family = families[name];
      const double scale = name == "position" ? std::max(family.diagonal, least_diagonal) : family.magnitude;
      rule = Rule(tolerance, scale, family.float32);
      for (std::size_t side = 0; family.float32 && side < 2; ++side) {
        for (double& x : (side == 0 ? first : second)->values) x = static_cast<float>(x);
      }
    }
    fields.push_back({first->name, first->values, second->values, rule});
  }
  return fields;
}

double diagonal_of(const Table& a, const Table& b) {
  std::array<Extent, 3> extents;
  for (std::size_t axis = 0; axis < 3; ++axis) {
    extents[axis].add(a.columns[axis].values);
    extents[axis].add(b.columns[axis].values);
  }
  return std::hypot(extents[0].width(), extents[1].width(), extents[2].width());
}

std::uint64_t row_hash(const Fields& fields, Side side, std::size_t row) {
  std::uint64_t hash = 1;
  for (const Field& field : fields) {
    const double x = (field.*side)[row];
    hash = kernels::mix(hash + std::bit_cast<std::uint64_t>(std::isnan(x) ? kAbsent : x));
  }
  return hash;
}

bool have_same_rows(const Fields& fields, std::size_t rows) {
  std::uint64_t balance = 0;
  for (std::size_t row = 0; row < rows; ++row)
    balance += row_hash(fields, &Field::a, row) - row_hash(fields, &Field::b, row);
  return balance == 0;
}

}  // namespace ordito::compare
