// The sums of a scatter on the CPU. A cell has one owner at a time; different cells may be used at once.
#pragma once

#include <oneapi/tbb/concurrent_vector.h>

#include "arith/two_sum.hpp"
#include "arith/wide_sum.hpp"
#include "backends/host.hpp"

namespace ordito::kernels {

class OrdinaryCells {
 public:
  OrdinaryCells(HostBackend& backend, std::size_t count) : sums_(backend.zeroed_scratch<float>(count)) {}

  void add(std::size_t cell, float x) { sums_[cell] += x; }
  void merge(std::size_t cell, std::size_t from) { sums_[cell] += sums_[from]; }
  [[nodiscard]] float round(std::size_t cell) const { return sums_[cell]; }
  [[nodiscard]] static std::size_t transient_bytes() { return 0; }

 private:
  float* sums_;
};

/// A double for each cell, and a FloatSum for those few whose double has had to round.
class ExactCells {
 public:
  ExactCells(HostBackend& backend, std::size_t count)
      : sums_(backend.zeroed_scratch<double>(count)), tickets_(backend.zeroed_scratch<u32>(count)) {}

  void add(std::size_t cell, double x) { add_exactly(sums_[cell], x, Rest{*this, cell}); }

  void merge(std::size_t cell, std::size_t from) {
    add(cell, sums_[from]);
    if (tickets_[from] != 0) rest(cell).merge(rest(from));
  }

  [[nodiscard]] float round(std::size_t cell) {
    if (tickets_[cell] == 0) return round_exact(sums_[cell]);
    FloatSum sum = rest(cell);
    sum.add(sums_[cell]);
    return sum.round();
  }

  [[nodiscard]] std::size_t transient_bytes() const { return rests_.size() * sizeof(FloatSum); }

 private:
  struct Rest {
    ExactCells& cells;
    std::size_t cell;

    ORDITO_HD_COLD void add(double x) const { cells.rest(cell).add(x); }
  };

  FloatSum& rest(std::size_t cell) {
    u32& ticket = tickets_[cell];
    if (ticket == 0) {
      const auto added = rests_.push_back(FloatSum{});
      ticket = static_cast<u32>(added - rests_.begin()) + 1;
    }
    return rests_[ticket - 1];
  }

  double* sums_;
  u32* tickets_;
  tbb::concurrent_vector<FloatSum> rests_;
};

}  // namespace ordito::kernels
