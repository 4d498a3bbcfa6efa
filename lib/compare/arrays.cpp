#include <fmt/ranges.h>

#include "compare/compare.hpp"
#include "compare/tables.hpp"

namespace ordito::compare {
namespace {

std::string place_of(std::size_t i, const std::vector<std::size_t>& shape) {
  std::vector<std::size_t> index(shape.size());
  for (std::size_t k = shape.size(); k-- > 0; i /= shape[k]) index[k] = i % shape[k];
  return fmt::format("element [{}]", fmt::join(index, ", "));
}

/// The rows of a two-dimensional array may be points, whose order can differ.
Comparison compare_as_rows(const Field& all, std::size_t rows, std::size_t width) {
  std::vector<std::vector<double>> columns(2 * width, std::vector<double>(rows));
  for (std::size_t i = 0; i < rows * width; ++i) {
    columns[i % width][i / width] = all.a[i];
    columns[width + i % width][i / width] = all.b[i];
  }
  Fields fields;
  for (std::size_t k = 0; k < width; ++k)
    fields.push_back({fmt::format("column {}", k), columns[k], columns[width + k], all.rule});
  Comparison result;
  compare_rows(fields, rows, rows, "row", result);
  result.conclude();
  return result;
}

}  // namespace

Comparison compare_arrays(Array a, Array b, const Tolerance& tolerance) {
  constexpr std::size_t kWidestRows = 64;
  Comparison result;
  if (a.shape != b.shape) {
    result.restructure(
        fmt::format("the shape is ({}) against ({})", fmt::join(a.shape, ", "), fmt::join(b.shape, ", ")));
    result.conclude();
    return result;
  }
  const std::size_t size = a.column.values.size();
  Table table_a;
  Table table_b;
  table_a.column("", a.column.precision).values = std::move(a.column.values);
  table_b.column("", b.column.precision).values = std::move(b.column.values);
  Fields fields = pair_columns(table_a, table_b, tolerance, "", result);
  if (!a.remainders.empty() || !b.remainders.empty()) {
    a.remainders.resize(size);
    b.remainders.resize(size);
    fields.push_back({"its lowest bits", a.remainders, b.remainders, Rule::exact()});
  }
  for (std::size_t i = 0; i < size; ++i) measure_row(fields, i, i, result.spread, [&] { return place_of(i, a.shape); });
  result.conclude();
  if (result.kind == Kind::metadata) return result;

  if (a.shape.size() == 2 && a.shape[1] > 1 && a.shape[1] <= kWidestRows && fields.size() == 1) {
    Comparison as_rows = compare_as_rows(fields.front(), a.shape[0], a.shape[1]);
    if (as_rows.reordered && as_rows.kind != Kind::changed) return as_rows;
  }
  if (result.kind == Kind::changed && have_same_rows(fields, size)) {
    result.notes.emplace_back("they hold the same values in other places");
  }
  return result;
}

}  // namespace ordito::compare
