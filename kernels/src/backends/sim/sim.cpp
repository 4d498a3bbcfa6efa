// The sim back end: the GPU's blocks, run on the CPU and committed in a seeded random order.
// It adds no noise. Ordinary sums vary only because float addition depends on that order.
#include <functional>
#include <numeric>

#include "backends/cpu/host_sums.hpp"
#include "backends/device_on.hpp"
#include "primitives/group_sums.hpp"

namespace ordito::kernels {
namespace {

constexpr std::size_t kThreadBlock = 256;
constexpr std::size_t kResidentBlocks = 1056;  // An H100 holds 8 such blocks on each of 132 multiprocessors.
constexpr std::size_t kWarp = 32;
constexpr std::size_t kScanTile = 3072;
constexpr std::size_t kSharedSlots = 1024;

class Sim : public HostBackend {
 public:
  static constexpr bool kAddsAnyType = false;

  explicit Sim(u64 arrival_seed) : state_(mix(arrival_seed)) {}

  static DeviceInfo info() { return {.id = "sim", .name = "simulated GPU arrival order", .simulated = true}; }

  /// Decoupled look-back (Merrill and Garland, 2016): a tile adds up its predecessors' totals until it meets one whose
  /// running sum is already known. How far back that is depends on timing.
  template <class F, class T>
  void scan(std::size_t count, const F& f, T* out) {
    const std::span<T> totals = scan_blocks(count, kScanTile, f, out);
    const std::span<T> offsets(scratch<T>(totals.size()), totals.size());
    for (std::size_t tile = 0; tile < totals.size(); ++tile) {
      T sum{};
      if (tile > 0) {
        const std::size_t known = tile - 1 - below(lesser(tile, 2 * kWarp));
        for (std::size_t i = tile - 1; i > known; --i) sum += totals[i];
        sum += offsets[known] + totals[known];
      }
      offsets[tile] = sum;
    }
    add_offsets<T>(count, kScanTile, offsets, out);
  }

  template <Mode kMode, class F, class T>
  void sum(std::size_t count, const F& f, T* out) {
    if constexpr (kMode == Mode::ordinary) {
      *out = join_on_arrival<T>(count, std::plus{}, std::bind_front(ordinary_sum<F>, f));
    } else {
      *out = sum_in_shared_words<FloatSum>(count, [&](std::size_t begin, std::size_t end, auto shared) {
               double sum = 0;
               for (std::size_t i = begin; i < end;) {
                 float values[16];
                 for (float& x : values) x = i < end ? f(i++) : 0;
                 add_batch(sum, values, shared);
               }
               shared.add(sum);
             }).round();
    }
  }

  template <Mode kMode>
  void volume(const MeshView& mesh, float* out) {
    const std::size_t faces = mesh.face_count;
    if constexpr (kMode == Mode::ordinary) {
      *out = join_on_arrival<float>(faces, std::plus{}, [&](std::size_t begin, std::size_t end) {
        return simd::ordinary_determinants(mesh, begin, end) / 6;
      });
      return;
    }
    const auto estimate = join_on_arrival<VolumeEstimate>(faces, std::plus{}, [&](std::size_t begin, std::size_t end) {
      VolumeEstimate block{};
      for (std::size_t face = begin; face < end; ++face) block.add(mesh.triangle(face));
      return block;
    });
    if (estimate.decide(3 * block_size(faces) + divide_up(faces, block_size(faces)), *out)) return;
    *out = sum_in_shared_words<ProductSum>(faces, [&](std::size_t begin, std::size_t end, auto shared) {
             ExactDeterminants sum{};
             for (std::size_t face = begin; face < end; ++face) sum.add(mesh.triangle(face), shared);
             sum.flush(shared);
           }).template round<6>();
  }

  template <Mode kMode, class F, class T>
  void scatter_add(std::size_t count, const F& f, std::size_t slots, T* out) {
    if constexpr (kMode == Mode::ordinary) {
      std::fill_n(out, slots, T{});
      add_on_arrival(count, f, [&](u32 slot, T x) { out[slot] += x; });
    } else if (slots <= kSharedSlots) {
      scatter_in_shared_words(count, f, slots, out);
    } else {
      const GroupSums sums = plan_group_sums(count, f, slots);
      add_on_arrival(count, f, [&](u32 slot, float x) { sums.add(Terms<1>{{slot}, {x}}); });
      for_each(slots, [&](u32 slot) { out[slot] = sums.template take<T>(slot, sums.peek(slot)); });
    }
  }

 private:
  std::size_t below(std::size_t limit) { return multiply_high(mix(state_ += 0x9e3779b97f4a7c15), limit); }

  /// Blocks start in order, `resident` at a time, and any running one may finish next.
  std::vector<u32> arrival_order(std::size_t count, std::size_t resident) {
    std::vector<u32> order(count);
    std::iota(order.begin(), order.end(), 0);
    for (std::size_t i = 0; i < count; ++i) std::swap(order[i], order[i + below(lesser(resident, count - i))]);
    return order;
  }

  static std::size_t block_size(std::size_t count) {
    return lesser(kThreadBlock * divide_up(count + 1, kThreadBlock * kResidentBlocks), kBlock);
  }

  template <class T, class Join, class F>
  T join_on_arrival(std::size_t count, Join join, const F& f) {
    const std::span<T> parts = map_blocks<T>(count, block_size(count), f);
    T total{};
    for (const u32 block : arrival_order(parts.size(), kResidentBlocks)) total = join(total, parts[block]);
    return total;
  }

  template <class Sum, class F>
  Sum sum_in_shared_words(std::size_t count, const F& f) {
    return join_on_arrival<Sum>(count, MergeSums{}, [&](std::size_t begin, std::size_t end) {
      using Shared = NarrowSum<Sum, 1>;
      std::array<i32, Shared::kWords> words{};
      const Shared shared{words.data()};
      f(begin, end, shared);
      Sum sum{};
      for (int k = 0; k < Shared::kWords; ++k) shared.flush(k, sum);
      return sum;
    });
  }

  /// One atomic a term: warps arrive in any order.
  template <class F, class Add>
  void add_on_arrival(std::size_t count, const F& f, const Add& add) {
    for (const std::size_t warp : arrival_order(divide_up(count, kWarp), kResidentBlocks * kThreadBlock / kWarp)) {
      for (std::size_t i = warp * kWarp; i < lesser(count, (warp + 1) * kWarp); ++i) {
        const auto terms = f(i);
        ORDITO_UNROLL
        for (int k = 0; k < terms.kCount; ++k) {
          if (is_to_be_added(f, terms.slot[k])) add(terms.slot[k], terms.value[k]);
        }
      }
    }
  }

  template <class F, class T>
  void scatter_in_shared_words(std::size_t count, const F& f, std::size_t slots, T* out) {
    using Shared = NarrowSum<FloatSum, 1>;
    i32* words = zeroed_scratch<i32>(slots * Shared::kWords);
    const auto shared = [&](std::size_t slot) { return Shared{words + slot * Shared::kWords}; };
    add_on_arrival(count, f, [&](u32 slot, float x) { shared(slot).add(x); });
    for (std::size_t slot = 0; slot < slots; ++slot) {
      FloatSum sum{};
      for (int k = 0; k < Shared::kWords; ++k) shared(slot).flush(k, sum);
      out[slot] = sum.round<1, T>();
    }
  }

  template <class F>
  GroupSums plan_group_sums(std::size_t count, const F& f, std::size_t slots) {
    const std::size_t sampled = lesser(count, kThreadBlock);
    int largest = 0;
    for (std::size_t i = 0; i < sampled; ++i) largest = greater(largest, largest_exponent(f(i * count / sampled)));
    const Window window(largest, count * decltype(f(0))::kCount);
    int outside = 0;
    int far_below = 0;
    for (std::size_t i = 0; i < sampled; ++i) {
      const SampleFit fit(f(i * count / sampled), window, largest);
      outside += fit.outside_window ? 1 : 0;
      far_below += fit.far_below ? 1 : 0;
    }
    // Pages of the FloatSums that no term reaches are never touched, and take no memory.
    rests_.reset(static_cast<FloatSum*>(std::calloc(slots, sizeof(FloatSum))));
    if (!rests_) throw Error("out of host memory for " + std::to_string(slots) + " simulated sums");
    note_transient(slots * sizeof(FloatSum));
    groups_ = {zeroed_scratch<Word>(slots), zeroed_scratch<std::uint8_t>(slots), rests_.get(), nullptr, 0, nullptr};
    return {&groups_, window, choose_word(static_cast<int>(sampled), outside, far_below)};
  }

  u64 state_;
  GroupMemory groups_{};
  std::unique_ptr<FloatSum, decltype(&std::free)> rests_{nullptr, std::free};
};

}  // namespace

std::unique_ptr<Device> open_sim(u64 arrival_seed) { return std::make_unique<DeviceOn<Sim>>(arrival_seed); }

}  // namespace ordito::kernels
