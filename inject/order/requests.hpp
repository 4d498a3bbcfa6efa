// The arithmetic of atomics: what several of them do to a word, one after another.
#pragma once

#include "order/stops.hpp"
#include "ordito/exact/detail/host_device.hpp"

// Unrolled loops would take registers from the twin.
#ifdef __CUDA_ARCH__
#define ORDITO_KEEP_ROLLED _Pragma("unroll 1")
#else
#define ORDITO_KEEP_ROLLED
#endif

namespace ordito::order {

/// A word and what is asked of it. Requests that have the same can be served together.
class Key {
 public:
  ORDITO_HD Key(u64 bits, u32 traits) : bits_(bits), traits_(traits) {}
  ORDITO_HD Key(u64 address, u32 call, u32 traits) : Key(address << 6 | (call >> kOperationShift & 63), traits) {}

  [[nodiscard]] ORDITO_HD u64 bits() const { return bits_; }
  [[nodiscard]] ORDITO_HD u64 address() const { return bits_ >> 6; }
  [[nodiscard]] ORDITO_HD u32 operation() const { return static_cast<u32>(bits_) & 15; }

  template <class... Operations>
  [[nodiscard]] ORDITO_HD bool is(Operations... operations) const {
    return is_among(operation(), ((1U << operations) | ...), ~traits_ & kAllOperations);
  }
  /// The logarithm of its word's bytes is that.
  [[nodiscard]] ORDITO_HD bool has_size(u32 size) const {
    return is_among(static_cast<u32>(bits_) >> 4 & 3, 1U << size, (~traits_ & kAllSizes) / kNeverByte);
  }
  [[nodiscard]] ORDITO_HD bool is_wide() const { return has_size(3); }
  [[nodiscard]] ORDITO_HD u32 size() const { return is_wide() ? 3 : has_size(2) ? 2 : has_size(1) ? 1 : 0; }
  [[nodiscard]] ORDITO_HD bool merges() const { return !is(kFloatAdd, kCompareAndSwap, kLoad); }
  /// A run of any request that the twin makes has one value of 32 bits, and no rank but that of its lanes.
  [[nodiscard]] ORDITO_HD bool are_runs_short() const {
    constexpr u32 kLong =
        1U << kIncrement | 1U << kDecrement | 1U << kFloatAdd | 1U << kCompareAndSwap | 8 * kNeverByte;
    return (traits_ & kLong) == kLong;
  }
  [[nodiscard]] ORDITO_HD bool has_limit() const { return is(kIncrement, kDecrement); }

 private:
  /// Often the traits alone tell.
  ORDITO_HD static bool is_among(u32 number, u32 wanted, u32 possible) {
    return (possible & ~wanted) == 0 || ((possible & wanted) != 0 && (wanted >> number & 1) != 0);
  }

  u64 bits_;
  u32 traits_;
};

ORDITO_HD u64 float_sum(Key key, u64 x, u64 y) {
  using kernels::bit_cast;
  if (key.is_wide()) return bit_cast<u64>(bit_cast<double>(x) + bit_cast<double>(y));
  return bit_cast<u32>(bit_cast<float>(static_cast<u32>(x)) + bit_cast<float>(static_cast<u32>(y)));
}

/// `y` after `x`. Above a narrow word's size, a sum may have any bits.
ORDITO_HD u64 folded(Key key, u64 x, u64 y) {
  if (key.is(kMinSigned, kMin, kMaxSigned, kMax)) {
    const u64 sign = key.is(kMin, kMax) ? 0 : u64{1} << (key.is_wide() ? 63 : 31);
    return ((x ^ sign) < (y ^ sign)) == key.is(kMinSigned, kMin) ? x : y;
  }
  if (key.is(kAnd)) return x & y;
  if (key.is(kOr)) return x | y;
  if (key.is(kXor)) return x ^ y;
  if (key.is(kFloatSum)) return float_sum(key, x, y);
  return key.is(kAdd, kIncrement, kDecrement) ? x + y : y;
}

/// In the order of their ranks. Of those that do not merge, only the higher is left.
ORDITO_HD Run joined(Key key, Run x, Run y) {
  if (x.rank == 0 || y.rank == 0) return x.rank == 0 ? y : x;
  const Run first = x.rank < y.rank ? x : y;
  const Run last = x.rank < y.rank ? y : x;
  return {last.rank, folded(key, first.value, last.value), last.other};
}

/// The word after a run that has no add of floats whose value is used.
ORDITO_HD u64 applied(Key key, u64 old, Run run) {
  if (run.rank == 0) return old;
  if (key.is(kCompareAndSwap)) return old == run.value ? run.other : old;
  if (!key.has_limit()) return folded(key, old, run.value);
  // Both count round from 0 to the limit, and a word above it goes to the start.
  const auto limit = static_cast<u32>(run.other);
  const auto word = static_cast<u32>(old);
  const auto count = static_cast<u32>(run.value);
  const u32 steps = limit == ~0U ? count : count % (limit + 1);
  if (key.is(kDecrement)) {
    const u32 from = word > limit ? 0 : word;
    return from >= steps ? from - steps : from - steps + limit + 1;
  }
  const u32 from = word > limit ? limit : word;
  return limit - from >= steps ? from + steps : from + steps - limit - 1;
}

}  // namespace ordito::order
