// Rows sorted into the cells of a grid. A cell is many tolerances wide, so most partners share theirs.
#pragma once

#include <functional>

#include "compare/match/keyed.hpp"

namespace ordito::compare {

class Cells {
 public:
  /// A key is a cell's hash, so a few rows of other cells may come along.
  using Rows = std::span<const Keyed>;

  /// `key` gives a row's place on an axis, in tolerances.
  Cells(std::size_t rows, std::size_t axes, const std::function<double(std::size_t row, std::size_t axis)>& key);

  /// Visits the cells that both have, several at a time.
  void for_each_shared(const Cells& other, const std::function<void(Rows ours, Rows theirs)>& visit) const;

 private:
  std::vector<Keyed> entries_;
};

}  // namespace ordito::compare
