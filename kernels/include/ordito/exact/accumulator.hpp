// Exact sums for your own kernels, in place of a floating-point atomicAdd.
//
//     __global__ void deposit(ordito::exact::Accumulator<float> sums, ...) { sums.add(cell, charge); }
//
//     deposit<<<blocks, threads, 0, stream>>>(sums, ...);
//     ordito::exact::round(sums, out, stream);
//
// Each result is the exact sum, rounded once: the bits of ordito::scatter, under any compiler flags. A sum takes up to
// 2 billion terms of float, double, __half or __nv_bfloat16. It needs C++17 and no library, and compiles with nvcc,
// NVRTC and host compilers.
#pragma once

#include "detail/elements.hpp"
#include "detail/window.hpp"

struct __half;         // NOLINT(bugprone-reserved-identifier): CUDA's own
struct __nv_bfloat16;  // NOLINT(bugprone-reserved-identifier)

namespace ordito::exact {

template <class T>
class BlockAccumulator;

/// Sums in a GPU's global memory, or in the host's. It only refers to them, so pass it by value.
template <class T>
class Accumulator {
  using Size = kernels::u64;
  using Element = kernels::Either<kernels::kSame<T, __half>, kernels::Half,
                                  kernels::Either<kernels::kSame<T, __nv_bfloat16>, kernels::Bfloat, T>>;
  using Rest = kernels::LongSum<Element>;

  /// Each sum has a double, a second word, and a long integer for what those cannot take. For doubles the second word
  /// holds the first one's rounding errors. For the other types it is an integer, which is the quickest to add to, for
  /// terms of the size that the last round saw.
  struct Head {
    int exponent;
    int next_exponent;
    unsigned finished_blocks;
    char padding[116];
  };

 public:
  /// About 105 bytes a sum, or 577 for doubles. Usual terms touch only 17 of them.
  [[nodiscard]] static ORDITO_HD constexpr Size bytes(Size count) {
    return sizeof(Head) + count * (16 + sizeof(Rest) + 1);
  }

  /// `memory` is aligned to 8, and all zero before its first use.
  ORDITO_HD Accumulator(void* memory, Size count) : head_(static_cast<Head*>(memory)), count_(count) {}

  [[nodiscard]] ORDITO_HD Size size() const { return count_; }

  /// Any number of threads may add at once.
  ORDITO_HD void add(Size i, T value) const {
    const auto term = kernels::bit_cast<Element>(value);
#ifdef __CUDA_ARCH__
    double x = kernels::settled(kernels::widened(term));
    if constexpr (sizeof(T) == 8) {
      if (kernels::may_overflow_sums(x)) return add_to_rest(*this, i, x);
      x = lost_in(&doubles()[count_ + i], x);
      if (!kernels::is_lost(x)) return;
    } else {
      const float narrow = kernels::working(term);
      if ((threadIdx.x | threadIdx.y | blockIdx.x % 32) == 0 && kernels::is_finite(narrow))
        atomicMax(&head_->next_exponent, kernels::biased_exponent(narrow));
      if (kernels::i64 units = 0; window().holds(narrow, units))
        return static_cast<void>(kernels::fetch_add(&integers()[i], units));
    }
    x = lost_in(&doubles()[i], x);
    if (kernels::is_lost(x)) add_to_rest(*this, i, x);
#else
    add_to_rest(*this, i, term);  // In integers alone, since a host's flags and modes can bend any float arithmetic.
#endif
  }

  /// Rounds a sum with `old` as one more term, and empties it. All its adds must have ended, as at a kernel's end.
  [[nodiscard]] ORDITO_HD T take(Size i, T old = T()) const {
    const double first = doubles()[i];
    double second = doubles()[count_ + i];
    if constexpr (sizeof(T) < 8) {
      const auto units = kernels::bit_cast<kernels::i64>(second);
      const kernels::i64 beyond =
          units >> 53 == 0 || units >> 53 == -1 ? 0 : units % 2048;  // What a double would drop.
      const double unit = kernels::power_of_two(window().unit());
      if (beyond != 0) add_to_rest(*this, i, static_cast<double>(beyond) * unit);
      second = static_cast<double>(units - beyond) * unit;
    }
    const bool has_rest = marks()[i] != 0;
    const Element sum =
        kernels::rounded_sum(second, first, has_rest ? &rests()[i] : nullptr, kernels::bit_cast<Element>(old));
    if (kernels::bit_cast<Size>(first) != 0) doubles()[i] = 0;
    doubles()[count_ + i] = 0;
    if (has_rest) {
      rests()[i] = {};
      marks()[i] = 0;
    }
    return kernels::bit_cast<T>(sum);
  }

  /// Takes every sum into `out`, whose old values count if `accumulate`. On a GPU all the threads of a kernel, with one
  /// dimension, call it together.
  ORDITO_HD void round(T* out, bool accumulate = false) const {
#ifdef __CUDA_ARCH__
    for (Size i = Size{blockIdx.x} * blockDim.x + threadIdx.x; i < count_; i += Size{gridDim.x} * blockDim.x)
      out[i] = take(i, accumulate ? out[i] : T());
    __syncthreads();
    const int last = static_cast<int>(gridDim.x - 1);
    if (threadIdx.x == 0 && kernels::in_any_order(static_cast<int>(atomicInc(&head_->finished_blocks, last))) == last) {
      head_->exponent = head_->next_exponent;
      head_->next_exponent = 0;
    }
#else
    for (Size i = 0; i < count_; ++i) out[i] = take(i, accumulate ? out[i] : T());
#endif
  }

 private:
  friend class BlockAccumulator<T>;

#ifdef __CUDACC__
  /// Adds, and gives the rounding error.
  static __device__ double lost_in(double* word, double x) {
    const double old = kernels::in_any_order(atomicAdd(word, x));
    return kernels::rounding_error(old, x, old + x);
  }
#endif

  [[nodiscard]] ORDITO_HD kernels::Window window() const { return {head_->exponent, 2'000'000'000}; }
  [[nodiscard]] ORDITO_HD double* doubles() const { return reinterpret_cast<double*>(head_ + 1); }
  [[nodiscard]] ORDITO_HD kernels::i64* integers() const { return reinterpret_cast<kernels::i64*>(doubles() + count_); }
  [[nodiscard]] ORDITO_HD Rest* rests() const { return reinterpret_cast<Rest*>(doubles() + 2 * count_); }
  [[nodiscard]] ORDITO_HD kernels::u8* marks() const { return reinterpret_cast<kernels::u8*>(rests() + count_); }

  template <class Term>
  static ORDITO_HD_COLD void add_to_rest(Accumulator sums, Size i, Term term) {
    kernels::raise_flag(&sums.marks()[i]);
    sums.rests()[i].add_shared(term);
  }

  Head* head_;
  Size count_;
};

#ifdef __CUDACC__

/// Sums in a block's shared memory. All its threads construct it, and call `round` or `flush`, together.
template <class T>
class BlockAccumulator {
  using Element = typename Accumulator<T>::Element;
  using Wide = typename Accumulator<T>::Rest::Wide;
  using Words = kernels::NarrowSum<Wide, 1>;

 public:
  /// 44 bytes a sum, or 280 for doubles.
  [[nodiscard]] static ORDITO_HD constexpr unsigned bytes(unsigned count) { return count * Words::kWords * 4; }

  /// Clears `memory`, which is aligned to 4.
  __device__ BlockAccumulator(void* memory, unsigned count) : words_(static_cast<int*>(memory)), count_(count) {
    share(count_ * Words::kWords, [&](unsigned k) { words_[k] = 0; });
  }

  __device__ void add(unsigned i, T value) const {
    words_of(i).add(kernels::working(kernels::bit_cast<Element>(value)));
  }

  /// Rounds every sum into `out`, and empties it.
  __device__ void round(T* out) const {
    share(count_, [&](unsigned i) {
      Wide sum{};
      for (int k = 0; k < Wide::kLimbs; ++k) sum.limb[k] = words_of(i).words[k];
      sum.specials = words_of(i).words[Wide::kLimbs];
      for (int k = 0; k < Words::kWords; ++k) words_of(i).words[k] = 0;
      out[i] = kernels::bit_cast<T>(sum.template round<1, Element>());
    });
  }

  /// Adds the sums, unrounded, to those of `total` from `first` on, and empties them.
  __device__ void flush(const Accumulator<T>& total, kernels::u64 first = 0) const {
    share(count_ * Words::kWords, [&](unsigned k) {
      if (words_[k] == 0) return;
      const unsigned i = k / Words::kWords;
      kernels::raise_flag(&total.marks()[first + i]);
      words_of(i).flush(k % Words::kWords, total.rests()[first + i].wide);
      words_[k] = 0;
    });
  }

 private:
  [[nodiscard]] __device__ Words words_of(unsigned i) const { return {words_ + i * Words::kWords}; }

  template <class Work>
  static __device__ void share(unsigned count, const Work& work) {
    __syncthreads();
    const unsigned thread = (threadIdx.z * blockDim.y + threadIdx.y) * blockDim.x + threadIdx.x;
    for (unsigned i = thread; i < count; i += blockDim.x * blockDim.y * blockDim.z) work(i);
    __syncthreads();
  }

  int* words_;
  unsigned count_;
};

template <class T>
__global__ void round_kernel(Accumulator<T> sums, T* out, bool accumulate) {
  sums.round(out, accumulate);
}

#ifndef __CUDACC_RTC__
/// Queues the rounding of every sum into `out`, whose old values count if `accumulate`.
template <class T>
cudaError_t round(Accumulator<T> sums, T* out, cudaStream_t stream = nullptr, bool accumulate = false) {
  void* arguments[] = {&sums, &out, &accumulate};
  const auto blocks = static_cast<unsigned>(kernels::lesser<kernels::u64>(sums.size() / 256 + 1, 1024));
  return cudaLaunchKernel(round_kernel<T>, blocks, 256, arguments, 0, stream);
}
#endif
#endif

}  // namespace ordito::exact
