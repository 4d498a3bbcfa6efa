// What the cpu and sim back ends share: host memory, threads and the floating-point environment.
#pragma once

#include <algorithm>
#include <cfenv>
#include <chrono>
#include <new>

#include "backends/scratch.hpp"
#include "job.hpp"

namespace ordito::kernels {

/// Gives the calling thread IEEE defaults for a while. A program linked with -ffast-math flushes subnormals to zero
/// in all its threads, and any program may have changed the rounding direction.
class IeeeScope {
 public:
  IeeeScope() {
    std::fegetenv(&outer_);
    std::fesetenv(FE_DFL_ENV);
  }
  ~IeeeScope() { std::fesetenv(&outer_); }
  IeeeScope(const IeeeScope&) = delete;
  IeeeScope& operator=(const IeeeScope&) = delete;

 private:
  std::fenv_t outer_{};
};

using BlockWork = void(const void* work, std::size_t block, std::size_t begin, std::size_t end);

/// Not a template, since oneTBB's loop takes longer to compile than most of the work that it is given.
void run_blocks(std::size_t count, std::size_t size, BlockWork* call, const void* work);

/// Calls `work(block, begin, end)` for each block of `size` items, on all threads.
template <class Work>
void for_blocks(std::size_t count, std::size_t size, const Work& work) {
  const auto call = [](const void* erased, std::size_t block, std::size_t begin, std::size_t end) {
    (*static_cast<const Work*>(erased))(block, begin, end);
  };
  run_blocks(count, size, call, &work);
}

class HostBackend {
 public:
  /// Items in a block. Blocks never depend on the thread count, so float sums that follow them do not either.
  static constexpr std::size_t kBlock = 8192;
  static constexpr bool kIsGpu = false;

  [[nodiscard]] IeeeScope enter() {
    scratch_.rewind();
    return {};
  }

  /// These run alike on every back end of the host.
  void start(const LibraryJob& job);

  static Memory allocate(std::size_t bytes);

  static Memory upload(std::span<const std::byte> bytes) { return {Memory{}, const_cast<std::byte*>(bytes.data())}; }

  static void download(const void* from, std::span<std::byte> to) {
    std::copy_n(static_cast<const std::byte*>(from), to.size(), to.data());
  }

  template <class T>
  T* scratch(std::size_t count) {
    return static_cast<T*>(scratch_.take(count * sizeof(T), allocate));
  }

  template <class T>
  T* zeroed_scratch(std::size_t count) {
    T* memory = scratch<T>(count);
    for_blocks(count, 8 * kBlock,
               [&](std::size_t, std::size_t begin, std::size_t end) { std::fill(memory + begin, memory + end, T{}); });
    return memory;
  }

  [[nodiscard]] std::size_t scratch_bytes() const { return scratch_.bytes() + transient_bytes_; }

  void release_scratch() {
    scratch_ = {};
    transient_bytes_ = 0;
  }

  /// A word for kernels to set.
  i32* fault_flag(bool /*is_read*/) { return &(fault_ = 0); }
  [[nodiscard]] bool saw_fault() const { return fault_ != 0; }

  /// Sorting the index pays for wide rows, unless their sums stay in the cache.
  static constexpr bool prefers_sorting(std::size_t /*terms*/, std::size_t columns, std::size_t slots) {
    return columns >= 8 && slots > 1 << 14;
  }

  template <class Work>
  static double time(const Work& work) {
    const auto start = std::chrono::steady_clock::now();
    work();
    return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
  }

  template <class F>
  static void for_each(std::size_t count, const F& f) {
    for_blocks(count, kBlock, [&](std::size_t, std::size_t begin, std::size_t end) {
      const F own = f;  // No store can reach a copy, so its members stay in registers.
      for (std::size_t i = begin; i < end; ++i) own(i);
    });
  }

  /// `join` is associative and commutative, and a value-initialised T is its identity.
  template <class F, class Join, class T>
  void reduce(std::size_t count, const F& f, Join join, T* out) {
    *out = reduce_blocks<T>(count, kBlock, join, [&](std::size_t begin, std::size_t end) {
      T total{};
      for (std::size_t i = begin; i < end; ++i) total = join(total, f(i));
      return total;
    });
  }

  /// In input order. A back end may put an order of its own in front of this.
  template <class F, class T>
  static void scan(std::size_t count, const F& f, T* out) {
    T sum{};
    for (std::size_t i = 0; i < count; ++i) out[i] = sum += f(i);
  }

 protected:
  /// Gives `f(begin, end)` of each block, computed on all threads.
  template <class T, class F>
  std::span<T> map_blocks(std::size_t count, std::size_t size, const F& f) {
    const std::span<T> results(scratch<T>(divide_up(count, size)), divide_up(count, size));
    for_blocks(count, size, [&](std::size_t i, std::size_t begin, std::size_t end) { results[i] = f(begin, end); });
    return results;
  }

  /// Joins the blocks' results in turn.
  template <class T, class Join, class F>
  T reduce_blocks(std::size_t count, std::size_t size, Join join, const F& f) {
    T total{};
    for (const T& part : map_blocks<T>(count, size, f)) total = join(total, part);
    return total;
  }

  /// Writes each block's own running sums to `out`, and gives the blocks' totals.
  template <class F, class T>
  std::span<T> scan_blocks(std::size_t count, std::size_t size, const F& f, T* out) {
    return map_blocks<T>(count, size, [&](std::size_t begin, std::size_t end) {
      T sum{};
      for (std::size_t i = begin; i < end; ++i) out[i] = sum += f(i);
      return sum;
    });
  }

  template <class T>
  static void add_offsets(std::size_t count, std::size_t size, std::span<const T> offsets, T* out) {
    for_blocks(count, size, [&](std::size_t block, std::size_t begin, std::size_t end) {
      const T offset = offsets[block];
      for (std::size_t i = begin; i < end; ++i) out[i] += offset;
    });
  }

  /// Counts working memory that did not come from `scratch`.
  void note_transient(std::size_t bytes) { transient_bytes_ = greater(transient_bytes_, bytes); }

 private:
  Scratch scratch_;
  std::size_t transient_bytes_ = 0;
  i32 fault_ = 0;
};

}  // namespace ordito::kernels
