// Group sums of rows: the index is sorted once, and each group's rows are summed in registers. The sums are exact, so
// the order within a group does not matter, and a count does for the sort.
//
// A group of more than a chunk of rows is cut where the sorted order reaches a multiple of the chunk. The parts' sums
// are joined as a tree.
#pragma once

#include "arrays/views.hpp"

namespace ordito::kernels {

struct CountRow {
  Index index;
  i32* sizes;
  i32* ranks;  ///< Of each row in its group.
  i32* fault;

  ORDITO_HD void operator()(std::size_t row) const {
    const i64 group = index[row];
    index.has(group) ? static_cast<void>(ranks[row] = shared_add(&sizes[group], 1)) : raise_flag(fault);
  }
};

struct GroupSize {
  const i32* sizes;

  ORDITO_HD i32 operator()(std::size_t group) const { return sizes[group]; }
};

struct PlaceRow {
  Index index;
  const i32* ends;
  const i32* ranks;
  i32* order;

  ORDITO_HD void operator()(std::size_t row) const {
    if (const i64 group = index[row]; index.has(group)) order[ends[group] - 1 - ranks[row]] = static_cast<i32>(row);
  }
};

template <class T>
struct SortedRows {
  static constexpr u32 kFan = 32;

  struct Places {
    u32 begin, end;
  };

  Matrix<T> values;
  Matrix<T> out;
  Index index;
  const i32* ends;
  const i32* order;
  /// For each cut and column, two sums: of the rows before it if it is its group's first, and of those after it.
  PairSum* parts;
  u32 rows;
  u32 columns;
  u32 chunk;
  bool accumulate;

  /// Otherwise an index is bad, and nothing is written.
  [[nodiscard]] ORDITO_HD bool is_whole() const { return static_cast<u32>(ends[index.groups - 1]) == rows; }

  [[nodiscard]] ORDITO_HD Places places_of(std::size_t group) const {
    return {group == 0 ? 0 : static_cast<u32>(ends[group - 1]), static_cast<u32>(ends[group])};
  }

  [[nodiscard]] ORDITO_HD u32 cut_from(u32 place) const { return (place + chunk - 1) / chunk; }

  [[nodiscard]] ORDITO_HD PairSum& part(u32 cut, bool is_after, u32 column) const {
    return parts[(2 * std::size_t{cut} + (is_after ? 1 : 0)) * columns + column];
  }

  [[nodiscard]] ORDITO_HD T rounded(PairSum sum, Places places, u32 column, T old) const {
    if (accumulate) sum.add(widened(old));
    return sum.decides<T>() ? sum.round<T>() : summed_slowly(values, order, places, column, accumulate ? old : T{});
  }

  static ORDITO_HD_COLD T summed_slowly(Matrix<T> values, const i32* order, Places places, u32 column, T old) {
    LongSum<T> sum{};
    sum.add(old);
    for (u32 place = places.begin; place < places.end; ++place) sum.add(values.at(order[place], column));
    return sum.round();
  }
};

/// An item is a run of columns of a cut, or of a group. The cuts are the longer work, and come first.
template <class T, int kWidth>
struct SumRows {
  SortedRows<T> s;
  u32 cuts;

  ORDITO_HD void add(typename SortedRows<T>::Places places, u32 column, PairSum (&sums)[kWidth]) const {
    constexpr u32 kAtOnce = 4;
    for (u32 place = places.begin; place < places.end; place += kAtOnce) {
      Run<T, kWidth> runs[kAtOnce];
      ORDITO_UNROLL
      for (u32 k = 0; k < kAtOnce; ++k)
        runs[k] = s.values.template run_at<kWidth>(s.order[lesser(place + k, places.end - 1)], column);
      ORDITO_UNROLL
      for (u32 k = 0; k < kAtOnce; ++k) {
        if (place + k >= places.end) break;
        ORDITO_UNROLL
        for (int i = 0; i < kWidth; ++i) {
          const double x = widened(runs[k].element[i]);
          // 2^13 halves add up without rounding, and a chunk has no more.
          std::is_same_v<T, Half> ? static_cast<void>(sums[i].high += x) : sums[i].add(x);
        }
      }
    }
  }

  ORDITO_HD void operator()(std::size_t item) const {
    if (!s.is_whole()) return;
    const u32 runs = s.columns / kWidth;
    const u32 owner = static_cast<u32>(item) / runs;
    const u32 column = static_cast<u32>(item) % runs * kWidth;
    const bool is_cut = owner < cuts;
    const std::size_t group = is_cut ? s.index[s.order[owner * s.chunk]] : owner - cuts;
    auto places = s.places_of(group);
    const bool is_large = places.end - places.begin > s.chunk;
    if (is_cut && !is_large) return;
    const u32 cut = is_cut ? owner : is_large ? s.cut_from(places.begin) : 0;
    if (is_large)
      places = {is_cut ? cut * s.chunk : places.begin,
                is_cut ? lesser((cut + 1) * s.chunk, places.end) : cut * s.chunk};
    PairSum sums[kWidth] = {};
    add(places, column, sums);
    if (is_large) {
      ORDITO_UNROLL
      for (int i = 0; i < kWidth; ++i) s.part(cut, is_cut, column + i) = sums[i];
      return;
    }
    Run<T, kWidth>& out = s.out.template run_at<kWidth>(group, column);
    Run<T, kWidth> result{};
    if (s.accumulate) result = out;
    ORDITO_UNROLL
    for (int i = 0; i < kWidth; ++i) result.element[i] = s.rounded(sums[i], places, column + i, result.element[i]);
    out = result;
  }
};

/// One level of the tree, whose branches lie `step` cuts apart. An item is a column of a cut.
template <class T>
struct JoinParts {
  SortedRows<T> s;
  u32 step;

  ORDITO_HD void operator()(std::size_t item) const {
    if (!s.is_whole()) return;
    const u32 cut = static_cast<u32>(item) / s.columns;
    const u32 column = static_cast<u32>(item) % s.columns;
    const std::size_t group = s.index[s.order[cut * s.chunk]];
    const auto places = s.places_of(group);
    if (places.end - places.begin <= s.chunk) return;
    const u32 first = s.cut_from(places.begin);
    const u32 count = s.cut_from(places.end) - first;
    const u32 span = step * SortedRows<T>::kFan;
    if ((step > 1 && count <= step) || (cut - first) % span != 0) return;
    PairSum sum{};
    for (u32 next = cut; next < lesser(cut + span, first + count); next += step) sum.add(s.part(next, true, column));
    if (count > span) {
      s.part(cut, true, column) = sum;
      return;
    }
    sum.add(s.part(cut, false, column));
    s.out.at(group, column) = s.rounded(sum, places, column, s.accumulate ? s.out.at(group, column) : T{});
  }
};

/// Sets `*fault` for a bad index, and then leaves the output alone. The output must not be empty.
template <class T, class Backend>
void scatter_rows(Backend& backend, const ArrayJob& job, i32* fault) {
  const auto rows = static_cast<u32>(job.values.rows);
  const auto columns = static_cast<u32>(job.values.columns);
  const auto groups = static_cast<std::size_t>(job.out.rows);
  const Index index(*job.index, groups);
  i32* sizes = backend.template zeroed_scratch<i32>(groups);
  i32* ranks = backend.template scratch<i32>(rows);
  i32* ends = backend.template scratch<i32>(groups);
  i32* order = backend.template scratch<i32>(rows);
  backend.for_each(rows, CountRow{index, sizes, ranks, fault});
  backend.scan(groups, GroupSize{sizes}, ends);
  backend.for_each(rows, PlaceRow{index, ends, ranks, order});

  // Short chunks share the work out best, and the parts may take the output's size and 8 bytes a row.
  const std::size_t room = groups * columns * sizeof(T) + 8 * std::size_t{rows};
  const auto chunk = static_cast<u32>(
      lesser<std::size_t>(greater<std::size_t>(divide_up(2 * sizeof(PairSum) * rows * columns, room), 64), 1 << 13));
  const auto cuts = static_cast<u32>(rows > chunk ? divide_up(rows, chunk) : 0);
  const SortedRows<T> sorted{Matrix<T>(job.values),
                             Matrix<T>(job.out),
                             index,
                             ends,
                             order,
                             backend.template scratch<PairSum>(2 * std::size_t{cuts} * columns),
                             rows,
                             columns,
                             chunk,
                             job.accumulate};
  if (has_wide_runs<T>(job.values) && has_wide_runs<T>(job.out)) {
    backend.for_each((cuts + groups) * (columns / kWidest<T>), SumRows<T, kWidest<T>>{sorted, cuts});
  } else {
    backend.for_each((cuts + groups) * columns, SumRows<T, 1>{sorted, cuts});
  }
  for (u32 step = 1; step < cuts; step *= SortedRows<T>::kFan)
    backend.for_each(std::size_t{cuts} * columns, JoinParts<T>{sorted, step});
}

}  // namespace ordito::kernels
