// The columns of two tables, paired by name, each pair with its rule.
#pragma once

#include "compare/rule.hpp"

namespace ordito::compare {

using Row = std::uint32_t;
constexpr Row kNoRow = ~Row{0};

struct Field {
  std::string name;
  std::span<const double> a;
  std::span<const double> b;
  Rule rule;
  std::string name_in_file = {};
};

using Fields = std::vector<Field>;

/// `&Field::a` or `&Field::b`.
using Side = std::span<const double> Field::*;

/// The range of the finite values seen.
struct Extent {
  double low = std::numeric_limits<double>::infinity();
  double high = -std::numeric_limits<double>::infinity();

  void add(std::span<const double> values);
  [[nodiscard]] double width() const { return low > high ? 0 : high - low; }
};

/// The values at `rows`, in that order.
template <class Index>
[[nodiscard]] std::vector<double> gathered(std::span<const double> values, const std::vector<Index>& rows) {
  std::vector<double> result(rows.size());
  for (std::size_t i = 0; i < rows.size(); ++i) result[i] = values[rows[i]];
  return result;
}

/// Owns the columns of fields that have been cut down to some rows.
class Copies {
 public:
  /// Points one side of `fields` at copies of those rows.
  void gather(Fields& fields, Side side, const std::vector<Row>& rows) {
    for (Field& field : fields) field.*side = columns_.emplace_back(gathered(field.*side, rows));
  }

 private:
  std::vector<std::vector<double>> columns_;
};

/// Pairs the columns, and rounds those to float32 in place that both sides hold in no more than that.
/// A column that one table lacks is a change of structure, which is noted in `result` as one of `things`.
/// Positions are judged by their diagonal, or by `least_diagonal` where they are part of something larger.
[[nodiscard]] Fields pair_columns(Table& a, Table& b, const Tolerance& tolerance, const std::string& things,
                                  Comparison& result, double least_diagonal = 0);

using Facts = std::map<std::string, std::string>;

/// Notes each that differs, or that one side lacks, as a change of structure.
void compare_facts(Facts a, Facts b, Comparison& result);

/// The size of two tables whose first columns are x, y and z.
[[nodiscard]] double diagonal_of(const Table& a, const Table& b);

/// The worst of the fields' excesses between two rows.
[[nodiscard]] inline double row_excess(const Fields& fields, std::size_t a, std::size_t b) {
  double worst = 0;
  for (const Field& field : fields) worst = std::max(worst, field.rule.excess(field.a[a], field.b[b]));
  return worst;
}

/// Asks for the partner of a row that comes soon, which may lie anywhere in memory. Each row has `width` values.
/// GCC drops a call that does nothing but prefetch, so it must be inlined.
[[gnu::always_inline]] inline void prefetch_partner(const Fields& fields, std::span<const Row> in_b, std::size_t a,
                                                    std::size_t width = 1) {
  constexpr std::size_t kAhead = 24;
  if (a + kAhead >= in_b.size() || in_b[a + kAhead] == kNoRow) return;
  for (const Field& field : fields) __builtin_prefetch(&field.b[width * in_b[a + kAhead]]);
}

/// Whether most of a few rows are beyond the tolerance from the row of the same number.
[[nodiscard]] bool look_shuffled(const Fields& fields, std::size_t rows);

/// Adds pairs of rows to a spread.
class Meter {
 public:
  Meter(const Fields& fields, Spread& spread) : fields_(fields), spread_(spread), worst_(fields.size()) {}

  /// Gives their excess. `place()` names the row of the first table.
  template <class Place>
  double add(std::size_t a, std::size_t b, const Place& place) {
    double excess = 0;
    for (std::size_t k = 0; k < fields_.size(); ++k) {
      const Field& field = fields_[k];
      const auto named = [&] { return field.name.empty() ? place() : place() + ", " + field.name; };
      const double own = field.rule.measure(field.a[a], field.b[b], spread_, named);
      if (own > 0)
        worst_[k] = {std::max(worst_[k].excess, own), std::max(worst_[k].gap, std::abs(field.a[a] - field.b[b]))};
      excess = std::max(excess, own);
    }
    return excess;
  }

  /// Names the fields that are beyond their tolerance.
  void finish();

 private:
  struct Worst {
    double excess = 0;
    double gap = 0;
  };

  const Fields& fields_;
  Spread& spread_;
  std::vector<Worst> worst_;
};

/// A hash of a row of one side. Rows that are the same have the same hash.
[[nodiscard]] std::uint64_t row_hash(const Fields& fields, Side side, std::size_t row);

/// Whether two tables of `rows` rows hold the same rows, in some order.
[[nodiscard]] bool have_same_rows(const Fields& fields, std::size_t rows);

}  // namespace ordito::compare
