#include "compare/match/cells.hpp"

#include <oneapi/tbb/parallel_for.h>

#include "arith/random.hpp"

namespace ordito::compare {

Cells::Cells(std::size_t rows, std::size_t axes, const std::function<double(std::size_t, std::size_t)>& key)
    : entries_(rows) {
  constexpr double kCellWidth = 16;
  tbb::parallel_for(std::size_t{0}, rows, [&](std::size_t row) {
    std::uint64_t hash = 1;
    for (std::size_t axis = 0; axis < axes; ++axis)
      hash = kernels::mix(hash + std::bit_cast<std::uint64_t>(std::round(key(row, axis) / kCellWidth) + 0.0));
    entries_[row] = {static_cast<std::uint32_t>(hash), static_cast<Row>(row)};
  });
  sort_by_key(entries_);
}

void Cells::for_each_shared(const Cells& other, const std::function<void(Rows, Rows)>& visit) const {
  constexpr int kSliceBits = 24;
  tbb::parallel_for(std::uint32_t{0}, std::uint32_t{1} << (32 - kSliceBits), [&](std::uint32_t slice) {
    auto i = std::ranges::lower_bound(entries_, slice << kSliceBits, {}, &Keyed::key);
    auto j = std::ranges::lower_bound(other.entries_, slice << kSliceBits, {}, &Keyed::key);
    while (i != entries_.end() && i->key >> kSliceBits == slice) {
      const auto is_past = [cell = i->key](Keyed entry) { return entry.key > cell; };
      while (j != other.entries_.end() && j->key < i->key) ++j;
      const Rows ours(i, std::find_if(i, entries_.end(), is_past));
      const Rows theirs(j, std::find_if(j, other.entries_.end(), is_past));
      if (!theirs.empty()) visit(ours, theirs);
      i += std::ssize(ours);
    }
  });
}

}  // namespace ordito::compare
