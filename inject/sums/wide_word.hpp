// A word of shared memory that floats are added to, as a twin keeps it: in 8 bytes, which hold the bits that were
// stored, or the exact sum of those and of the terms since, or the address of a long sum. A twin's own code handles the
// first two forms, which ptx/passes/wide_words.cpp has. GPUs run this, and tests run it on threads.
#pragma once

#include "sums/shadow.hpp"

namespace ordito::atomics {

/// A sum is finite, and these are NaN. The stored bits, or the address, lie below them.
constexpr u64 kStored = u64{0x7ff00001} << 32;
constexpr u64 kLong = u64{0xfff8} << 48;
constexpr u32 kNoSlot = ~0U;
/// Their long sums are never emptied but to be used anew, so other sums in shared memory must not find them.
constexpr u64 kWideKeys = kSharedKeys + (u64{1} << 40);

/// In a block's shared memory. Its slot gives that memory keys of its own in the shadow.
struct Tenant {
  u32 slot;
  u32 threads;  ///< That have not ended.
};

/// Of their sum. It is not if anything is infinite or NaN.
ORDITO_HD bool is_exact(double x, double y) { return (x + y) - x == y && (x + y) - y == x; }

class WideWord {
 public:
  ORDITO_HD explicit WideWord(u64* bits) : bits_(bits) {}

  /// Unless the sum would not be exact in a double.
  [[nodiscard]] ORDITO_HD bool try_to_add(double x) const {
    for (u64 seen = load_volatile(bits_);;) {
      const double old = as_double(seen);
      if (!is_exact(old, x)) return false;
      const u64 found = swap_if(bits_, seen, bit_cast<u64>(old + x));
      if (found == seen) return true;
      seen = found;
    }
  }

  /// `room` is at least the size of the block's shared memory, and a multiple of 8.
  ORDITO_HD void add(Shadow& shadow, Tenant& tenant, u32 room, u32 hint, double x) const {
    while (!try_to_add(x)) {
      const u64 seen = settled();
      if (seen > kLong) {
        at<LongSum<float>>(seen - kLong)->add_shared(x);
        return fence();
      }
      if (swap_if(bits_, seen, kLong) != seen) continue;
      const double old = as_double(seen);
      const u64 distance = reinterpret_cast<u64>(bits_) - reinterpret_cast<u64>(&tenant);
      const u64 rest = shadow.long_sum_for(kWideKeys + (2 * u64{slot_of(shadow, tenant, hint)} + 1) * room + distance);
      if (rest == 0) return publish(bits_, kStored | bit_cast<u32>(round_exact(old + x)));
      ORDITO_UNROLL_UP_TO(1)
      for (u32 k = 0; k < sizeof(LongSum<float>) / 8; ++k) store_volatile(at<u64>(rest) + k, u64{0});
      at<LongSum<float>>(rest)->add_shared(old);
      publish(bits_, kLong + rest);
    }
  }

  [[nodiscard]] ORDITO_HD float value() const {
    const u64 seen = settled();
    if (is_stored(seen)) return bit_cast<float>(static_cast<u32>(seen));
    if (seen < kLong) return narrowed(bit_cast<double>(seen));
    fence();
    return at<LongSum<float>>(seen - kLong)->round();
  }

 private:
  static ORDITO_HD bool is_stored(u64 bits) { return bits >> 32 == kStored >> 32; }
  static ORDITO_HD double as_double(u64 bits) {
    return is_stored(bits) ? widened(bit_cast<float>(static_cast<u32>(bits))) : bit_cast<double>(bits);
  }

  /// It is kLong alone while a thread makes the long sum.
  [[nodiscard]] ORDITO_HD u64 settled() const {
    u64 seen = 0;
    while ((seen = load_volatile(bits_)) == kLong) pause(100);
    return seen;
  }

  /// Most blocks never need one. There are far fewer slots than threads, so only the first to come looks for it.
  static ORDITO_HD u32 slot_of(Shadow& shadow, Tenant& tenant, u32 hint) {
    constexpr u32 kComing = kNoSlot - 1;
    if (load_volatile(&tenant.slot) == kNoSlot && swap_if(&tenant.slot, kNoSlot, kComing) == kNoSlot)
      publish(&tenant.slot, shadow.take_slot(hint));
    u32 slot = kComing;
    while ((slot = load_volatile(&tenant.slot)) == kComing) pause(100);
    return slot;
  }

  u64* bits_;
};

}  // namespace ordito::atomics
