// Turns a random 64-bit number into a face, with a chance in proportion to its area.
#pragma once

#include "job.hpp"
#include "mesh/area.hpp"
#include "ordito/exact/detail/float_bits.hpp"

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

/// Running sums, and Chen and Asau's guide table (1974): entry j is what the least random number whose top `bits` bits
/// are j finds.
template <class T>
struct GuidedSums {
  const T* sums;
  u32 last;
  int bits;
  u32* guide;
  i32* fault;

  template <class Backend, class F>
  static GuidedSums build(Backend& backend, std::size_t count, const F& f, std::size_t samples, i32* fault) {
    const int bits = greater(bit_length(lesser(count, samples / 4)), 1);
    const std::size_t entries = (std::size_t{1} << bits) + 1;
    auto* sums = backend.template scratch<T>(count);
    const GuidedSums guided{sums, static_cast<u32>(count - 1), bits, backend.template scratch<u32>(entries), fault};
    backend.scan(count, f, sums);
    backend.for_each(entries, guided);
    return guided;
  }

  [[nodiscard]] ORDITO_HD T target(u64 random) const {
    if constexpr (kSame<T, u64>) {
      return multiply_high(random, sums[last]);
    } else {
      return static_cast<T>(random) * 0x1p-64F * sums[last];
    }
  }

  /// The first sum above the target.
  [[nodiscard]] ORDITO_HD u32 find(u64 random) const {
    const u64 entry = random >> (64 - bits);
    return first_above(sums, guide[entry], guide[entry + 1], target(random));
  }

  /// Fills an entry.
  ORDITO_HD void operator()(std::size_t j) const {
    if (j == 0 && fault != nullptr && !(sums[last] > 0)) raise_flag(fault);
    guide[j] = (j >> bits) != 0 ? last : first_above(sums, 0, last, target(u64{j} << (64 - bits)));
  }
};

template <class Element, Mode kMode>
struct FacePicker;

/// The ordinary method: a floating-point running sum of the areas, and a binary search.
template <class Element>
struct FacePicker<Element, Mode::ordinary> {
  GuidedSums<Element> areas;

  template <class Backend>
  static FacePicker build(Backend& backend, const MeshOf<Element>& mesh, std::size_t samples) {
    const FaceArea<Element, Mode::ordinary> area{mesh};
    return {GuidedSums<Element>::build(backend, mesh.face_count, area, samples, mesh.fault)};
  }

  [[nodiscard]] ORDITO_HD u32 pick(u64 random) const { return areas.find(random); }
  [[nodiscard]] ORDITO_HD bool can_pick(u32 face) const {
    return areas.sums[face] > (face == 0 ? 0 : areas.sums[face - 1]);
  }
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
template <class Element>
struct StoreWeight {
  MeshOf<Element> mesh;
  WeightTile* tiles;

  ORDITO_HD u64 operator()(std::size_t face) const {
    const double weight = face < mesh.face_count ? mesh.triangle(face).template weight<double>() : 0;
    if (kSame<Element, double> && mesh.fault != nullptr && !is_finite(weight)) raise_flag(mesh.fault);
    tiles[face / WeightTile::kFaces].weight[face % WeightTile::kFaces] = weight;
    return bit_cast<u64>(weight);
  }
};

/// The exact method: integer shares, whose running sum is the same in any order.
template <class Element>
struct FacePicker<Element, Mode::exact> {
  Shares shares;
  GuidedSums<u64> totals;

  template <class Backend>
  static FacePicker build(Backend& backend, const MeshOf<Element>& mesh, std::size_t samples) {
    const std::size_t count = divide_up(mesh.face_count, WeightTile::kFaces);
    auto* tiles = backend.template scratch<WeightTile>(count);
    auto* largest = backend.template scratch<u64>(1);
    const Shares shares{tiles, largest, 63 - bit_length(mesh.face_count)};
    backend.reduce(count * WeightTile::kFaces, StoreWeight<Element>{mesh, tiles}, Larger{}, largest);
    return {shares, GuidedSums<u64>::build(backend, count, shares, samples, mesh.fault)};
  }

  [[nodiscard]] ORDITO_HD u32 pick(u64 random) const {
    const u32 i = totals.find(random);
    const u64 target = totals.target(random) - (i > 0 ? totals.sums[i - 1] : 0);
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
