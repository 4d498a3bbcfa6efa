// Turns a random 64-bit number into a face, with a chance in proportion to its area.
#pragma once

#include "arith/float_bits.hpp"
#include "job.hpp"
#include "ops/area.hpp"

namespace ordito::kernels {

/// The first i in [low, high) with `sums[i] > target`, or `high`.
template <class T>
ORDITO_HD u32 first_above(const T* sums, u32 low, u32 high, T target) {
  while (low < high) {
    const u32 middle = (low + high) / 2;
    if (sums[middle] > target) {
      high = middle;
    } else {
      low = middle + 1;
    }
  }
  return low;
}

struct Larger {
  ORDITO_HD u64 operator()(u64 a, u64 b) const { return greater(a, b); }
};

template <Mode kMode>
struct FacePicker;

/// The ordinary method: a float32 running sum of the areas, and a binary search.
template <>
struct FacePicker<Mode::ordinary> {
  const float* sums;
  u32 last;

  template <class Backend>
  static FacePicker build(Backend& backend, const MeshView& mesh, std::size_t /*samples*/) {
    auto* sums = backend.template scratch<float>(mesh.face_count);
    backend.scan(mesh.face_count, FaceArea<float, Mode::ordinary>{mesh}, sums);
    return {sums, static_cast<u32>(mesh.face_count - 1)};
  }

  [[nodiscard]] ORDITO_HD u32 pick(u64 random) const {
    return first_above(sums, 0, last, static_cast<float>(random) * 0x1p-64F * sums[last]);
  }

  [[nodiscard]] ORDITO_HD bool can_pick(u32 face) const { return sums[face] > (face == 0 ? 0 : sums[face - 1]); }
};

/// The weights of four faces: one memory sector of a GPU. Only the tiles' running sums are stored.
struct alignas(32) WeightTile {
  static constexpr u32 kFaces = 4;
  double weight[kFaces];
};

/// The exact method's integer share of each face.
struct Shares {
  const WeightTile* tiles;
  const u64* largest_weight;  ///< Its bits.
  int share_bits;

  [[nodiscard]] ORDITO_HD double scale() const {
    const int exponent = biased_exponent(bit_cast<double>(*largest_weight));
    return exponent == 0 ? 0 : power_of_two(share_bits - (exponent - 1022));
  }

  static ORDITO_HD u64 share(double weight, double scale) { return static_cast<u64>(static_cast<i64>(weight * scale)); }

  /// The total of a tile.
  ORDITO_HD u64 operator()(std::size_t i) const {
    const WeightTile tile = tiles[i];
    const double factor = scale();
    u64 total = 0;
    for (const double weight : tile.weight) total += share(weight, factor);
    return total;
  }
};

/// Stores a face's weight and returns its bits, which order as the weights do.
struct StoreWeight {
  MeshView mesh;
  WeightTile* tiles;

  ORDITO_HD u64 operator()(std::size_t face) const {
    const double weight = face < mesh.face_count ? mesh.triangle(face).weight<double>() : 0;
    tiles[face / WeightTile::kFaces].weight[face % WeightTile::kFaces] = weight;
    return bit_cast<u64>(weight);
  }
};

/// Entry j is the tile of the least random number whose top `bits` bits are j (Chen and Asau's guide table, 1974).
struct FillGuide {
  const u64* sums;
  u32 last;
  int bits;
  u32* guide;

  ORDITO_HD void operator()(std::size_t j) const {
    guide[j] = (j >> bits) != 0 ? last : first_above(sums, 0, last, multiply_high(u64{j} << (64 - bits), sums[last]));
  }
};

/// The exact method: integer shares, whose running sum is the same in any order.
template <>
struct FacePicker<Mode::exact> {
  Shares shares;
  const u64* sums;
  const u32* guide;
  int guide_bits;
  u32 last;

  template <class Backend>
  static FacePicker build(Backend& backend, const MeshView& mesh, std::size_t samples) {
    const std::size_t count = divide_up(mesh.face_count, WeightTile::kFaces);
    const int bits = greater(bit_length(lesser(count, samples / 4)), 1);
    const std::size_t entries = (std::size_t{1} << bits) + 1;
    auto* tiles = backend.template scratch<WeightTile>(count);
    auto* largest = backend.template scratch<u64>(1);
    auto* sums = backend.template scratch<u64>(count);
    auto* guide = backend.template scratch<u32>(entries);
    const Shares shares{tiles, largest, 63 - bit_length(mesh.face_count)};
    const auto last = static_cast<u32>(count - 1);

    backend.reduce(count * WeightTile::kFaces, StoreWeight{mesh, tiles}, Larger{}, largest);
    backend.scan(count, shares, sums);
    backend.for_each(entries, FillGuide{sums, last, bits, guide});
    return {shares, sums, guide, bits, last};
  }

  [[nodiscard]] ORDITO_HD u32 pick(u64 random) const {
    u64 target = multiply_high(random, sums[last]);
    const u64 entry = random >> (64 - guide_bits);
    const u32 i = first_above(sums, guide[entry], guide[entry + 1], target);
    if (i > 0) target -= sums[i - 1];
    const WeightTile tile = shares.tiles[i];
    const double scale = shares.scale();
    u32 face = i * WeightTile::kFaces;
    u64 sum = 0;
    ORDITO_UNROLL
    for (u32 k = 0; k + 1 < WeightTile::kFaces; ++k) {
      sum += Shares::share(tile.weight[k], scale);
      face += sum <= target ? 1 : 0;
    }
    return face;
  }

  [[nodiscard]] ORDITO_HD bool can_pick(u32 face) const {
    return Shares::share(shares.tiles[face / WeightTile::kFaces].weight[face % WeightTile::kFaces], shares.scale()) !=
           0;
  }
};

}  // namespace ordito::kernels
