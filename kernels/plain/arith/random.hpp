// Random numbers as functions of a seed and an index: a shared stream would hand them out in thread order.
#pragma once

#include "ordito/exact/detail/host_device.hpp"

namespace ordito::kernels {

struct RandomWords {
  u32 r0, r1, r2, r3;
};

/// Philox4x32-10 (Salmon, Moraes, Dror and Shaw, "Parallel random numbers: as easy as 1, 2, 3", 2011).
ORDITO_HD RandomWords philox(u64 seed, u64 index) {
  RandomWords c{static_cast<u32>(index), static_cast<u32>(index >> 32), 0, 0};
  auto key0 = static_cast<u32>(seed);
  auto key1 = static_cast<u32>(seed >> 32);
  ORDITO_UNROLL
  for (int round = 0; round < 10; ++round) {
    const u64 p = u64{0xD2511F53} * c.r0;
    const u64 q = u64{0xCD9E8D57} * c.r2;
    c = {static_cast<u32>(q >> 32) ^ c.r1 ^ key0, static_cast<u32>(q), static_cast<u32>(p >> 32) ^ c.r3 ^ key1,
         static_cast<u32>(p)};
    key0 += 0x9E3779B9;
    key1 += 0xBB67AE85;
  }
  return c;
}

/// A bijection in which every input bit reaches every output bit: the finaliser of SplitMix64.
ORDITO_HD u64 mix(u64 x) {
  x = (x ^ (x >> 30)) * 0xbf58476d1ce4e5b9;
  x = (x ^ (x >> 27)) * 0x94d049bb133111eb;
  return x ^ (x >> 31);
}

}  // namespace ordito::kernels
