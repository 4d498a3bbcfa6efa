#include "compare/fields.hpp"

#include <oneapi/tbb/parallel_for.h>

#include <algorithm>
#include <array>
#include <atomic>

#include "arith/random.hpp"
#include "base/text.hpp"

namespace ordito::compare {
namespace {

/// The vector that readers mean by their own names for columns, if any. Its parts share a spread and a precision.
std::string_view vector_of(std::string_view name) {
  if (name == "x" || name == "y" || name == "z" || name.starts_with("end ")) return "position";
  if (name.starts_with("facet ")) name.remove_prefix(name.find(' ') + 1);
  if (name == "nx" || name == "ny" || name == "nz") return "normal";
  if (name == "u" || name == "v") return "texture";
  return name == "red" || name == "green" || name == "blue" ? "colour" : "";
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
  std::map<std::string, std::vector<std::array<Column*, 2>>> vectors;
  const auto key_of = [](const Column& column) {
    return vector_of(column.name).empty() ? "/" + column.name : std::string(vector_of(column.name));
  };
  Fields fields;
  std::map<const Column*, std::size_t> places;
  for (Column& first : a.columns) {
    if (b.find(first.name) == nullptr) {
      result.restructure("only the first has " + excerpt(first.name) + " on its " + things);
      continue;
    }
    Column& second = b.column(first.name, first.precision);
    places[&first] = fields.size();
    fields.push_back({first.name, first.values, second.values, Rule::exact(first.precision), first.name_in_file()});
    if (!is_whole(first) || !is_whole(second)) vectors[key_of(first)].push_back({&first, &second});
  }
  for (const Column& second : b.columns) {
    if (a.find(second.name) == nullptr)
      result.restructure("only the second has " + excerpt(second.name) + " on its " + things);
  }
  for (const auto& [key, parts] : vectors) {
    std::vector<Sample> samples;
    bool float32 = true;
    bool is_stored_narrow = false;
    for (const auto& [first, second] : parts) {
      samples.emplace_back(first->values, second->values, fields.size());
      float32 = float32 && fits_float32(*first, *second);
      is_stored_narrow =
          is_stored_narrow || first->precision == Precision::float32 || second->precision == Precision::float32;
    }
    // Round numbers with a large offset look like printed floats, and rounding would hide what they differ by.
    float32 = float32 && (is_stored_narrow || std::ranges::all_of(samples, &Sample::count_as_floats));
    const double spread = key.starts_with('/') ? 0
                          : key == "position"  ? std::max(Sample::diagonal(samples), least_diagonal)
                                               : 1;
    if (spread > 0) result.spread.least_scale = std::min(result.spread.least_scale, spread);
    for (std::size_t k = 0; k < parts.size(); ++k) {
      Field& field = fields[places[parts[k][0]]];
      field.rule = Rule(tolerance.for_field(field.name_in_file),
                        samples[k].scale(float32 && !is_stored_narrow ? samples[k].steps() : steps_of(float32), spread),
                        steps_of(float32));
      for (std::size_t side = 0; float32 && side < 2; ++side) {
        for (double& x : parts[k][side]->values) x = static_cast<float>(x);
      }
    }
  }
  return fields;
}

void Meter::finish() {
  std::map<std::string, Worst> by_name;
  for (std::size_t k = 0; k < fields_.size(); ++k) {
    if (worst_[k].excess > 1 && !fields_[k].name.empty()) spread_.note_moved(fields_[k].name, worst_[k].excess);
    Worst& worst = by_name[fields_[k].name_in_file];
    worst = {std::max(worst.excess, worst_[k].excess), std::max(worst.gap, worst_[k].gap)};
  }
  for (const auto& [name, worst] : by_name) {
    if (worst.excess > 1) spread_.note_need(name, worst.gap);
  }
}

void compare_facts(Facts a, Facts b, Comparison& result) {
  for (const auto& [name, fact] : b) a.try_emplace(name);
  for (const auto& [name, fact] : a) {
    if (fact != b[name]) result.restructure("they differ in their " + name);
  }
}

double diagonal_of(const Table& a, const Table& b) {
  const auto sample = [&](std::size_t axis) { return Sample(a.columns[axis].values, b.columns[axis].values); };
  return Sample::diagonal(std::array{sample(0), sample(1), sample(2)});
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
