// The cpu back end: oneTBB over fixed blocks, which are combined in turn.
#include <oneapi/tbb/task_arena.h>

#include <fstream>
#include <functional>
#include <numeric>
#include <utility>

#include "backends/cpu/cells.hpp"
#include "backends/cpu/host_sums.hpp"
#include "backends/device_on.hpp"
#include "primitives/group_sums.hpp"

namespace ordito::kernels {
namespace {

std::string processor_name() {
  std::ifstream cpuinfo("/proc/cpuinfo");
  for (std::string line; std::getline(cpuinfo, line);) {
    const std::size_t colon = line.find(": ");
    if (line.starts_with("model name") && colon != std::string::npos) return line.substr(colon + 2);
  }
  return "CPU";
}

std::size_t thread_count() { return static_cast<std::size_t>(tbb::this_task_arena::max_concurrency()); }

class Cpu : public HostBackend {
 public:
  static constexpr bool kAddsAnyType = true;

  static DeviceInfo info() {
    static const std::string kName = processor_name();
    return {.id = "cpu",
            .name = kName,
            .ordinary_repeats = true,
            .details = {{"threads", std::to_string(thread_count())}, {"instruction_set", simd::instruction_set()}}};
  }

  template <class F, class T>
  void scan(std::size_t count, const F& f, T* out) {
    const std::span<T> offsets = scan_blocks(count, kBlock, f, out);
    T sum{};
    for (T& offset : offsets) sum += std::exchange(offset, sum);
    add_offsets<T>(count, kBlock, offsets, out);
  }

  template <Mode kMode, class F, class T>
  void sum(std::size_t count, const F& f, T* out) {
    if constexpr (kMode == Mode::ordinary) {
      *out = reduce_blocks<T>(count, kBlock, std::plus{}, std::bind_front(ordinary_sum<F>, f));
    } else {
      using Sum = typename LongSum<T>::Wide;
      *out = reduce_blocks<Sum>(count, 8 * kBlock, MergeSums{}, [&](std::size_t begin, std::size_t end) {
               Sum sum{};
               for (std::size_t i = begin; i < end; i += kBlock) {
                 with_values(f, i, lesser(i + kBlock, end), [&](auto values) { simd::add_exactly(values, sum); });
               }
               return sum;
             }).template round<1, T>();
    }
  }

  template <Mode kMode>
  void volume(const MeshView& mesh, float* out) {
    const std::size_t faces = mesh.face_count;
    if constexpr (kMode == Mode::ordinary) {
      *out = reduce_blocks<float>(faces, kBlock, std::plus{}, std::bind_front(simd::ordinary_determinants, mesh)) / 6;
      return;
    }
    // Short stretches, joined as a tree, keep the chains of additions short and so the bound tight.
    constexpr std::size_t kStretch = 512;
    for (const auto estimate : {simd::quick_determinants, simd::estimate_determinants}) {
      const auto parts = map_blocks<VolumeEstimate>(faces, kBlock, [&](std::size_t begin, std::size_t end) {
        VolumeEstimate block{};
        for (std::size_t i = begin; i < end; i += kStretch) {
          block = block + estimate(mesh, i, lesser(i + kStretch, end));
        }
        return block;
      });
      if (join_as_tree(parts).decide((kStretch + 32) + kBlock / kStretch + 32, *out)) return;
    }
    *out = reduce_blocks<ProductSum>(faces, kBlock, MergeSums{}, [&](std::size_t begin, std::size_t end) {
             ProductSum sum{};
             simd::add_determinants(mesh, begin, end, sum);
             return sum;
           }).template round<6>();
  }

  /// A first estimate of a volume in float64, which decides most.
  LongEstimate quick_volume(const MeshOf<double>& mesh) {
    return reduce_blocks<LongEstimate>(mesh.face_count, kBlock, std::plus{},
                                       std::bind_front(simd::long_determinants, mesh));
  }

  template <Mode kMode, class F, class T>
  void scatter_add(std::size_t count, const F& f, std::size_t slots, T* out) {
    using Head = Either<kSame<T, double>, DoubleHead, FloatHead>;
    scatter_into<Either<kMode == Mode::exact, ExactCells<Head>, OrdinaryCells<T>>>(count, f, slots, out);
  }

 private:
  static VolumeEstimate join_as_tree(std::span<const VolumeEstimate> parts) {
    if (parts.size() <= 1) return parts.empty() ? VolumeEstimate{} : parts[0];
    return join_as_tree(parts.first(parts.size() / 2)) + join_as_tree(parts.subspan(parts.size() / 2));
  }

  /// Out of line, because GCC 12's vectoriser crashes on this loop inside its callers.
  template <class F, class Item>
  [[gnu::noinline]] static void make_items(const F f, std::size_t first, std::span<Item> items) {
    for (Item& item : items) item = f(first++);
  }

  /// Exact terms that take computing are made a batch at a time. Were each added at once, its many instructions would
  /// wait in the processor's queue, and keep the next items from starting. Ordinary terms are faster without that.
  template <class Cells, class F, class Add>
  static void for_terms(const F f, std::size_t begin, std::size_t end, const Add add) {
    using Item = decltype(f(0));
    const auto add_item = [&](const Item& item) {
      ORDITO_UNROLL
      for (int k = 0; k < Item::kCount; ++k) {
        if (is_to_be_added(f, item.slot[k])) add(item.slot[k], item.value[k]);
      }
    };
    if constexpr (!Cells::kIsExact) {
      for (std::size_t i = begin; i < end; ++i) add_item(f(i));
    } else if constexpr (Item::kCount == 1) {
#pragma GCC unroll 2
      for (std::size_t i = begin; i < end; ++i) add_item(f(i));
    } else {
      std::array<Item, 64> items;
      for (std::size_t first = begin; first < end; first += items.size()) {
        const std::span batch(items.data(), lesser(items.size(), end - first));
        make_items(f, first, batch);
        for (const Item& item : batch) add_item(item);
      }
    }
  }

  /// Corner areas are made a vector of faces at a time, in either mode.
  template <class Cells, Mode kMode, class Add>
  static void for_terms(const CornerAreas<float, kMode> f, std::size_t begin, std::size_t end, const Add add) {
    std::array<float, 256> thirds;
    for (std::size_t first = begin; first < end; first += thirds.size()) {
      const std::size_t last = lesser(first + thirds.size(), end);
      (kMode == Mode::exact ? simd::exact_thirds : simd::ordinary_thirds)(f.mesh, first, last, thirds.data());
      for (std::size_t face = first; face < last; ++face) {
        const Corners at = f.mesh.corners(face);
        const float third = thirds[face - first];
        add(at.x, third);
        add(at.y, third);
        add(at.z, third);
      }
    }
  }

  /// With few slots each block of items has its own copy of them. With many, each slot takes its terms in input order,
  /// whether one thread or several do the work. The choice between the two does not depend on the thread count.
  template <class Cells, class F, class T>
  void scatter_into(std::size_t count, const F& f, std::size_t slots, T* out) {
    constexpr std::size_t kMostCopies = 64;
    constexpr bool kIsOfArray = ChecksIndex<F> && decltype(f(0))::kCount == 1;
    constexpr std::size_t kCached = 1 << 17;
    const std::size_t stride = divide_up(slots + 1, 16) * 16;  // Copies share no cache line.
    std::size_t copies = lesser(kMostCopies, count / greater(kBlock, 4 * stride));
    if (copies < 8) copies = 1;

    Cells cells(*this, copies * stride);
    if (copies == 1 && count > 8 * kBlock && thread_count() > 3) {
      add_by_owner(count, f, cells);
    } else if (kIsOfArray && slots > kCached && copies == 1) {
      if constexpr (kIsOfArray) add_ahead(count, f, cells, slots);
    } else if (count > 0) {
      for_blocks(count, divide_up(count, copies), [&](std::size_t copy, std::size_t begin, std::size_t end) {
        for_terms<Cells>(f, begin, end, cells.adder(copy * stride));
      });
    }
    for_blocks(slots, kBlock / copies, [&](std::size_t, std::size_t begin, std::size_t end) {
      for (std::size_t slot = begin; slot < end; ++slot) {
        for (std::size_t copy = 1; copy < copies; ++copy) cells.merge(slot, copy * stride + slot);
        cells.round(slot, out[slot]);
      }
    });
    if constexpr (Cells::kIsExact)
      note_transient(cells.settle(slots, out, [&](const auto& add) { for_terms<OrdinaryCells<T>>(f, 0, count, add); }));
  }

  /// An exact add has so many instructions that the processor would wait for few cells at a time. So each is asked for
  /// early.
  template <class Cells, class F>
  static void add_ahead(std::size_t count, const F f, Cells& cells, std::size_t slots) {
    constexpr std::size_t kAhead = 48;
    const auto add = cells.adder(0);
    for (std::size_t i = 0; i < count; ++i) {
      if (i + kAhead < count) __builtin_prefetch(cells.address_of(lesser<std::size_t>(f(i + kAhead).slot[0], slots)));
      if (const auto item = f(i); is_to_be_added(f, item.slot[0])) add(item.slot[0], item.value[0]);
    }
  }

  /// In rounds: threads sort blocks of terms by the owner of their slot, then each owner adds what it was sent.
  template <class Cells, class F>
  void add_by_owner(std::size_t count, const F& f, Cells& cells) {
    struct Term {
      u32 slot;
      typename Cells::Value value;
    };
    constexpr std::size_t kOwners = 64;
    constexpr std::size_t kTermsPerItem = decltype(f(0))::kCount;
    constexpr std::size_t kItems = 2 * kBlock / kTermsPerItem;
    using Ends = std::array<u32, kOwners>;
    const auto owner_of = [](u32 slot) { return (slot >> 10) % kOwners; };

    const std::size_t blocks = 4 * thread_count();
    auto* sorted = scratch<Term>(blocks * 2 * kBlock);
    auto* ends = scratch<Ends>(blocks);
    for (std::size_t first = 0; first < count; first += blocks * kItems) {
      const std::size_t items = lesser(blocks * kItems, count - first);
      for_blocks(items, kItems, [&](std::size_t block, std::size_t begin, std::size_t end) {
        std::array<Term, 2 * kBlock> terms;
        std::size_t size = 0;
        Ends next{};
        for_terms<Cells>(f, first + begin, first + end, [&](u32 slot, typename Cells::Value x) {
          terms[size++] = {slot, x};
          ++next[owner_of(slot)];
        });
        std::exclusive_scan(next.begin(), next.end(), next.begin(), u32{0});
        for (std::size_t i = 0; i < size; ++i) sorted[block * 2 * kBlock + next[owner_of(terms[i].slot)]++] = terms[i];
        ends[block] = next;
      });
      for_blocks(kOwners, 1, [&](std::size_t owner, std::size_t, std::size_t) {
        const auto add = cells.adder(0);
        for (std::size_t block = 0; block < divide_up(items, kItems); ++block) {
          const Term* terms = sorted + block * 2 * kBlock;
          const u32 end = ends[block][owner];
          for (u32 i = owner == 0 ? 0 : ends[block][owner - 1]; i < end; ++i) add(terms[i].slot, terms[i].value);
        }
      });
    }
  }
};

}  // namespace

std::unique_ptr<Device> open_cpu() { return std::make_unique<DeviceOn<Cpu>>(); }

}  // namespace ordito::kernels
