// Group sums of rows: each group's rows are summed in registers. The sums are exact, so the order within a group does
// not matter.
//
// A group of more than a chunk of rows is cut where the sorted order reaches a multiple of the chunk. The parts' sums
// are joined as a tree.
#pragma once

#include "primitives/grouping.hpp"

namespace ordito::kernels {

/// Where the terms come from, and where the sums go: here, two matrices.
template <class T>
struct MatrixRows {
  using Element = T;
  using Term = T;
  static constexpr bool kMayDrop = false;  ///< Whether a row may belong to no group.
  static constexpr u32 kAbreast = 1;       ///< The groups that neighbouring threads take, before the next columns.

  Matrix<T> values;
  Matrix<T> out;
  bool accumulate;

  template <int kWidth>
  [[nodiscard]] ORDITO_HD Run<T, kWidth> terms(u32 row, u32 column) const {
    return values.template run_at<kWidth>(row, column);
  }

  /// One more term of each sum.
  template <int kWidth>
  [[nodiscard]] ORDITO_HD Run<T, kWidth> old(u32 group, u32 column) const {
    return accumulate ? out.template run_at<kWidth>(group, column) : Run<T, kWidth>{};
  }

  template <int kWidth>
  ORDITO_HD void store(u32 group, u32 column, const Run<T, kWidth>& sums) const {
    out.template run_at<kWidth>(group, column) = sums;
  }
};

struct Places {
  u32 begin, end;
};

template <class Rows>
struct SortedRows {
  using T = typename Rows::Element;
  static constexpr u32 kFan = 32;

  Rows source;
  Index index;
  const i32* ends;
  const i32* order;
  /// For each cut and column, two sums: of the rows before it if it is its group's first, and of those after it.
  PairSum* parts;
  u32 rows;
  u32 columns;
  u32 chunk;

  [[nodiscard]] ORDITO_HD u32 placed() const { return static_cast<u32>(ends[index.groups - 1]); }

  /// Otherwise an index is bad, and nothing is written.
  [[nodiscard]] ORDITO_HD bool is_whole() const { return Rows::kMayDrop || placed() == rows; }

  [[nodiscard]] ORDITO_HD bool has_cut(u32 cut) const { return !Rows::kMayDrop || cut * chunk < placed(); }
  [[nodiscard]] ORDITO_HD u32 group_at(u32 cut) const {
    return static_cast<u32>(index[order[std::size_t{cut} * chunk]]);
  }

  [[nodiscard]] ORDITO_HD Places places_of(u32 group) const {
    return {group == 0 ? 0 : static_cast<u32>(ends[group - 1]), static_cast<u32>(ends[group])};
  }

  [[nodiscard]] ORDITO_HD u32 cut_from(u32 place) const { return (place + chunk - 1) / chunk; }

  [[nodiscard]] ORDITO_HD PairSum& part(u32 cut, bool is_after, u32 column) const {
    return parts[(2 * std::size_t{cut} + (is_after ? 1 : 0)) * columns + column];
  }

  template <int kWidth>
  ORDITO_HD void finish(u32 group, Places places, u32 column, PairSum (&sums)[kWidth]) const {
    Run<T, kWidth> result = source.template old<kWidth>(group, column);
    ORDITO_UNROLL
    for (int i = 0; i < kWidth; ++i) {
      T& word = result.element[i];
      if (bit_cast<typename Format<T>::Bits>(word) != 0) sums[i].add(widened(word));
      word = sums[i].template decides<T>() ? sums[i].template round<T>()
                                           : summed_slowly(source, order, places, column + i, word);
    }
    source.template store<kWidth>(group, column, result);
  }

  static ORDITO_HD_COLD T summed_slowly(Rows source, const i32* order, Places places, u32 column, T old) {
    LongSum<T> sum{};
    sum.add(old);
    for (u32 place = places.begin; place < places.end; ++place)
      sum.add(source.template terms<1>(order[place], column).element[0]);
    return sum.round();
  }
};

/// An item is a run of columns of a cut, or of a group. The cuts are the longer work, and come first.
template <class Rows, int kWidth>
struct SumRows {
  using Term = typename Rows::Term;

  SortedRows<Rows> s;
  u32 cuts;

  ORDITO_HD void add(Places places, u32 column, PairSum (&sums)[kWidth]) const {
    constexpr u32 kAtOnce = 4;
#ifndef __CUDACC__
    if constexpr (requires { s.source.add_on_host(s.order, places, s.rows, sums); }) {
      if (s.source.add_on_host(s.order, places, s.rows, sums)) return;
    }
#endif
    for (u32 place = places.begin; place < places.end; place += kAtOnce) {
      Run<Term, kWidth> runs[kAtOnce];
      ORDITO_UNROLL
      for (u32 k = 0; k < kAtOnce; ++k)
        runs[k] = s.source.template terms<kWidth>(s.order[lesser(place + k, places.end - 1)], column);
      ORDITO_UNROLL
      for (u32 k = 0; k < kAtOnce; ++k) {
        if (place + k >= places.end) break;
        ORDITO_UNROLL
        for (int i = 0; i < kWidth; ++i) {
          const double x = widened(runs[k].element[i]);
          // 2^13 halves add up without rounding, and a chunk has no more.
          if constexpr (kSame<Term, Half>) {
            sums[i].high += x;
          } else if constexpr (kSame<Term, double>) {
            sums[i].add_wide(x);
          } else {
            sums[i].add(x);
          }
        }
      }
    }
  }

  ORDITO_HD void operator()(std::size_t item) const {
    if (!s.is_whole()) return;
    const u32 runs = requires { Rows::kIsOneRun; }
    ? 1 : s.columns / kWidth;
    const u32 rank = static_cast<u32>(item) / Rows::kAbreast;
    const u32 owner = rank / runs * Rows::kAbreast + static_cast<u32>(item) % Rows::kAbreast;
    const u32 column = rank % runs * kWidth;
    const bool is_cut = owner < cuts;
    if (is_cut ? !s.has_cut(owner) : owner - cuts >= s.index.groups) return;
    const u32 group = is_cut ? s.group_at(owner) : owner - cuts;
    Places places = s.places_of(group);
    const bool is_large = places.end - places.begin > s.chunk;
    if (is_cut && !is_large) return;
    const u32 cut = is_cut ? owner : is_large ? s.cut_from(places.begin) : 0;
    if (is_large)
      places = {is_cut ? cut * s.chunk : places.begin,
                is_cut ? lesser((cut + 1) * s.chunk, places.end) : cut * s.chunk};
    PairSum sums[kWidth] = {};
    add(places, column, sums);
    if (!is_large) return s.finish(group, places, column, sums);
    ORDITO_UNROLL
    for (int i = 0; i < kWidth; ++i) s.part(cut, is_cut, column + i) = sums[i];
  }
};

/// One level of the tree, whose branches lie `step` cuts apart. An item is a run of columns of a cut.
template <class Rows, int kWidth>
struct JoinParts {
  SortedRows<Rows> s;
  u32 step;

  ORDITO_HD void operator()(std::size_t item) const {
    const u32 runs = s.columns / kWidth;
    const u32 cut = static_cast<u32>(item) / runs;
    const u32 column = static_cast<u32>(item) % runs * kWidth;
    if (!s.is_whole() || !s.has_cut(cut)) return;
    const u32 group = s.group_at(cut);
    const Places places = s.places_of(group);
    if (places.end - places.begin <= s.chunk) return;
    const u32 first = s.cut_from(places.begin);
    const u32 count = s.cut_from(places.end) - first;
    const u32 span = step * SortedRows<Rows>::kFan;
    if ((step > 1 && count <= step) || (cut - first) % span != 0) return;
    PairSum sums[kWidth] = {};
    ORDITO_UNROLL
    for (int i = 0; i < kWidth; ++i) {
      for (u32 next = cut; next < lesser(cut + span, first + count); next += step)
        sums[i].add(s.part(next, true, column + i));
      if (count > span) {
        s.part(cut, true, column + i) = sums[i];
      } else {
        sums[i].add(s.part(cut, false, column + i));
      }
    }
    if (count <= span) s.finish(group, places, column, sums);
  }
};

/// `kWidth` divides the columns.
template <int kWidth, class Rows, class Backend>
void sum_groups(Backend& backend, const Rows& source, const Grouping& grouping, u32 columns) {
  const auto [index, ends, order, rows, largest] = grouping;
  const std::size_t groups = index.groups;
  // Short chunks share the work out best, and the parts may take the output's size and 8 bytes a row.
  const std::size_t room = groups * columns * sizeof(typename Rows::Element) + 8 * std::size_t{rows};
  const auto chunk = static_cast<u32>(
      lesser<std::size_t>(greater<std::size_t>(divide_up(2 * sizeof(PairSum) * rows * columns, room), 64), 1 << 13));
  const auto abreast = [](std::size_t count) { return divide_up(count, Rows::kAbreast) * Rows::kAbreast; };
  const auto cuts = static_cast<u32>(largest > chunk ? abreast(divide_up(rows, chunk)) : 0);
  const SortedRows<Rows> sorted{
      source, index,   ends, order, backend.template scratch<PairSum>(2 * std::size_t{cuts} * columns),
      rows,   columns, chunk};
  backend.for_each((cuts + abreast(groups)) * (columns / kWidth), SumRows<Rows, kWidth>{sorted, cuts});
  // A row of three is a vector, whose sums are stored together.
  constexpr int kJoined = kWidth == 3 ? 3 : 1;
  for (u32 step = 1; step < cuts; step *= SortedRows<Rows>::kFan)
    backend.for_each(std::size_t{cuts} * columns / kJoined, JoinParts<Rows, kJoined>{sorted, step});
}

/// Sets `*fault` for a bad index, and then leaves the output alone. The output must not be empty.
template <class T, class Backend>
void scatter_by_sorting(Backend& backend, const Arrays& arrays, i32* fault) {
  const MatrixRows<T> source{Matrix<T>(arrays.values), Matrix<T>(arrays.out), arrays.accumulate};
  const Grouping grouping = group_rows(backend, Index(arrays), static_cast<u32>(arrays.values.rows), fault);
  const auto columns = static_cast<u32>(arrays.values.columns);
  if (has_wide_runs<T>(arrays.values) && has_wide_runs<T>(arrays.out))
    return sum_groups<kWidest<T>>(backend, source, grouping, columns);
  sum_groups<1>(backend, source, grouping, columns);
}

}  // namespace ordito::kernels
