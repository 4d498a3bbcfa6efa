// The rows of each group, found by counting. The order within a group is whatever the threads' was.
#pragma once

#include "primitives/views.hpp"

namespace ordito::kernels {

/// It lies in a back end's scratch, and serves any number of sums over the same index.
struct Grouping {
  Index index;
  const i32* ends;   ///< Of each group, in `order`.
  const i32* order;  ///< The rows.
  u32 rows;
  u32 largest;  ///< No group has more rows.
};

struct CountRow {
  Index index;
  i32* sizes;
  i32* ranks;  ///< Of each row in its group.
  i32* fault;

  ORDITO_HD void operator()(std::size_t row) const {
    const i64 group = index[row];
    if (index.has(group)) {
      ranks[row] = shared_add(&sizes[group], 1);
    } else if (fault != nullptr) {
      raise_flag(fault);
    }
  }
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

/// There is a group. A row with a bad index is left out, and sets `*fault` unless that is null.
template <class Backend>
Grouping group_rows(Backend& backend, const Index& index, u32 rows, i32* fault) {
  i32* sizes = backend.template zeroed_scratch<i32>(index.groups);
  i32* ranks = backend.template scratch<i32>(2 * std::size_t{rows} + index.groups);
  i32* order = ranks + rows;
  i32* ends = order + rows;
  backend.for_each(rows, CountRow{index, sizes, ranks, fault});
  backend.scan(index.groups, Stored<i32>{sizes}, ends);
  backend.for_each(rows, PlaceRow{index, ends, ranks, order});
  return {index, ends, order, rows, rows};
}

}  // namespace ordito::kernels
