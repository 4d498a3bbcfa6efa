// Sparse products, whose adds are ordinary atomic ones. They are compiled only as far as PTX, and get twins like any
// other kernel.
#include "twins/sparse_product.hpp"

namespace {

using ordito::atomics::SparseProduct;
using std::int64_t;

template <class T, int kParts>
struct Number {
  T parts[kParts] = {};

  static __device__ Number made(T re, T im) {
    Number number;
    number.parts[kParts - 1] = im;
    number.parts[0] = re;
    return number;
  }
  static __device__ Number at(const void* array, int64_t i) {
    const T* first = static_cast<const T*>(array) + kParts * i;
    return made(__ldg(first), __ldg(first + kParts - 1));
  }
  static __device__ Number of(const SparseProduct::Factor& factor) {
    return factor.on_device != nullptr ? at(factor.on_device, 0) : made(factor.parts[0], factor.parts[1]);
  }
  static __device__ Number& in(const SparseProduct::Dense& dense, int64_t row, int64_t column) {
    return static_cast<Number*>(dense.values)[row * dense.row_stride + column * dense.column_stride];
  }

  __device__ T re() const { return parts[0]; }
  __device__ T im() const { return kParts == 2 ? parts[kParts - 1] : 0; }
  __device__ bool is_zero() const { return re() == 0 && im() == 0; }
  __device__ Number operator+(Number b) const { return made(re() + b.re(), im() + b.im()); }
  __device__ Number operator*(Number b) const {
    return made(kParts == 2 ? re() * b.re() - im() * b.im() : re() * b.re(), re() * b.im() + im() * b.re());
  }
  /// That whose number differs in these bits.
  __device__ Number of_lane(unsigned bits) const {
    return made(__shfl_xor_sync(~0U, re(), bits), kParts == 2 ? __shfl_xor_sync(~0U, im(), bits) : 0);
  }
  __device__ void add(Number b) {
    for (int k = 0; k < kParts; ++k) atomicAdd(&parts[k], b.parts[k]);
  }
};

__device__ int64_t index_at(const SparseProduct& p, const void* array, bool is_wide, int64_t i) {
  return (is_wide ? __ldg(static_cast<const long long*>(array) + i) : __ldg(static_cast<const int*>(array) + i)) -
         p.base;
}

__device__ int64_t start_of(const SparseProduct& p, int64_t line) {
  return index_at(p, p.lines, p.are_lines_wide, line);
}

/// It is `line` or a later one, and most often near.
__device__ int64_t line_of(const SparseProduct& p, int64_t entry, int64_t line, int64_t step) {
  if (!p.is_compressed) return start_of(p, entry);
  for (; line + step < p.line_count && start_of(p, line + step) <= entry; step *= 2) line += step;
  while ((step /= 2) > 0) line += line + step < p.line_count && start_of(p, line + step) <= entry ? step : 0;
  return line;
}

/// The same by a whole warp, among all lines.
__device__ int64_t line_of(const SparseProduct& p, int64_t entry) {
  int64_t line = 0;
  for (int64_t span = p.line_count; span > 1;) {
    const int64_t step = (span + 31) / 32;
    const int64_t ahead = threadIdx.x % 32 * step;
    const int64_t passed = (__popc(__ballot_sync(~0U, ahead < span && start_of(p, line + ahead) <= entry)) - 1) * step;
    line += passed;
    span = min(step, span - passed);
  }
  return line;
}

__device__ int64_t thread_in_row() { return int64_t{blockIdx.x} * blockDim.x + threadIdx.x; }

template <class Value>
__device__ Value entry_of(const SparseProduct& p, int64_t entry) {
  const Value a = Value::at(p.values, entry);
  return Value::made(a.re(), p.conjugates ? -a.im() : a.im());
}

/// Sums some entries of a line in a fixed order, and calls `use(column, sum)` in one lane for each column. All the
/// lanes of a warp come here, in teams of that size.
template <class Value, int kEach, class Use>
__device__ void sum_line(const SparseProduct& p, int64_t begin, int count, unsigned team, const Use& use) {
  const int64_t first = int64_t{blockIdx.y} * p.width * kEach + (threadIdx.x & (p.width - 1));
  const int shift = __ffs(p.width) - 1;
  const int rank = (threadIdx.x & (team - 1)) >> shift;
  const Value* columns[kEach];
  Value sums[kEach];
#pragma unroll
  for (int c = 0; c < kEach; ++c) columns[c] = &Value::in(p.x, 0, min(first + c * p.width, p.x.columns - 1));
#pragma unroll 4
  for (int k = rank; k < count; k += team >> shift) {
    const Value a = entry_of<Value>(p, begin + k);
    const int64_t row = index_at(p, p.indices, p.are_indices_wide, begin + k) * p.x.row_stride;
#pragma unroll
    for (int c = 0; c < kEach; ++c) sums[c] = sums[c] + a * Value::at(columns[c], row);
  }
  for (unsigned step = p.width; step < team; step *= 2) {
#pragma unroll
    for (Value& sum : sums) sum = sum + sum.of_lane(step);
  }
#pragma unroll
  for (int c = 0; c < kEach; ++c) {
    if (rank == 0 && first + c * p.width < p.y.columns) use(first + c * p.width, sums[c]);
  }
}

/// Scales y, and adds the lines that are short.
template <class Value, int kEach>
__device__ void start(const SparseProduct& p) {
  const unsigned team = p.width * p.depth;
  const int64_t row = thread_in_row() >> (__ffs(team) - 1);
  const Value alpha = Value::of(p.alpha);
  const Value beta = Value::of(p.beta);
  const bool sums = row < p.y.rows && p.piece != 0 && !alpha.is_zero();
  const int64_t begin = sums ? start_of(p, row) : 0;
  const int64_t count = sums ? start_of(p, row + 1) - begin : 0;
  sum_line<Value, kEach>(p, begin, count <= p.piece ? count : 0, team, [&](int64_t column, Value sum) {
    if (row >= p.y.rows) return;
    Value& y = Value::in(p.y, row, column);
    y = alpha * sum + (beta.is_zero() ? beta : beta * y);
  });
}

/// A warp takes a piece of all the entries. Only the lines at its ends can be long.
template <class Value, int kEach>
__device__ void add_long_lines(const SparseProduct& p) {
  const int64_t begin = thread_in_row() / 32 * p.piece;
  const int64_t end = min(begin + p.piece, p.entries);
  const Value alpha = Value::of(p.alpha);
  if (begin >= end || alpha.is_zero()) return;
  const int64_t last = line_of(p, end - 1);
#pragma unroll 1
  for (int64_t line = start_of(p, last) <= begin ? last : line_of(p, begin);; line = last) {
    const int64_t first = start_of(p, line);
    const int64_t after = start_of(p, line + 1);
    if (after - first > p.piece)
      sum_line<Value, kEach>(p, max(first, begin), min(after, end) - max(first, begin), 32,
                             [&](int64_t column, Value sum) { Value::in(p.y, line, column).add(alpha * sum); });
    if (line == last) return;
  }
}

/// For one column, where the lines are not summed as above.
template <class Value>
__device__ void add_entries(const SparseProduct& p) {
  int64_t entry = thread_in_row() * SparseProduct::kEntriesOfThread;
  const int64_t end = min(entry + SparseProduct::kEntriesOfThread, p.entries);
  const Value alpha = Value::of(p.alpha);
  if (entry >= end || alpha.is_zero()) return;
  int64_t line = line_of(p, entry, 0, int64_t{1} << (64 - __clzll(p.line_count)));
  while (entry < end) {
    Value sum;
    int64_t to = 0;
    do {
      const int64_t index = index_at(p, p.indices, p.are_indices_wide, entry);
      to = p.gathers ? line : index;
      sum = sum + entry_of<Value>(p, entry) * Value::at(p.x.values, (p.gathers ? index : line) * p.x.row_stride);
      if (++entry < end) line = line_of(p, entry, line, 1);
    } while (entry < end && p.gathers && line == to);
    Value::in(p.y, to, 0).add(alpha * sum);
  }
}

}  // namespace

/// By the columns that a lane takes, and the numbers of cudaDataType.
#define KERNEL(name, ...) \
  extern "C" __global__ void ordito_sparse_##name(SparseProduct p) { __VA_ARGS__(p); }
#define KERNELS(type, T, parts)                                    \
  KERNEL(start_1_##type, start<Number<T, parts>, 1>)               \
  KERNEL(start_4_##type, start<Number<T, parts>, 4>)               \
  KERNEL(long_lines_1_##type, add_long_lines<Number<T, parts>, 1>) \
  KERNEL(long_lines_4_##type, add_long_lines<Number<T, parts>, 4>) \
  KERNEL(entries_1_##type, add_entries<Number<T, parts>>)

KERNELS(0, float, 1)
KERNELS(1, double, 1)
KERNELS(4, float, 2)
KERNELS(5, double, 2)
