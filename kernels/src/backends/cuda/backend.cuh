// The cuda back end: chooses a kernel and a launch shape for each primitive.
#pragma once

#include <thrust/iterator/counting_iterator.h>
#include <thrust/iterator/transform_iterator.h>

#include <cub/device/device_scan.cuh>
#include <map>
#include <variant>

#include "backends/cuda/runtime.cuh"
#include "backends/cuda/scatter.cuh"
#include "backends/cuda/volume.cuh"
#include "backends/scratch.hpp"
#include "job.hpp"

namespace ordito::kernels::gpu {

class Backend {
 public:
  static constexpr bool kIsGpu = true;
  static constexpr bool kAddsAnyType = false;

  /// The device must be the current one.
  explicit Backend(int ordinal) : ordinal_(ordinal) {
    check(cudaGetDeviceProperties(&properties_, ordinal), "reading the device's properties");
  }

  /// From now on the caller's context stays current, which need not be the device's primary one.
  void use_stream(cudaStream_t stream, const ScratchAllocator* allocator, bool keeps_zeros) {
    stream_ = stream;
    allocator_ = allocator;
    keeps_zeros_ = keeps_zeros;
    is_guest_ = true;
  }

  /// A word for kernels to set. If it is to be read, it lies in the host's memory, which saves a copy.
  i32* fault_flag(bool is_read) {
    if (!flags_) flags_ = allocate_pinned(2 * sizeof(i32));
    return &(static_cast<i32*>(flags_.get())[is_read ? 0 : 1] = 0);
  }

  [[nodiscard]] bool saw_fault() const {
    check(cudaStreamSynchronize(stream_), "waiting for the check of the input");
    return *static_cast<i32*>(flags_.get()) != 0;
  }

  /// A word that fails the context at `assert_no_fault` if a kernel has set it.
  [[nodiscard]] static i32* fatal_fault_flag();
  void assert_no_fault();

  [[nodiscard]] bool fits_shared_memory(std::size_t slots) const {
    return slots * SharedSlot::kWords * sizeof(i32) <= properties_.sharedMemPerBlockOptin;
  }

  /// Sorting the index pays for wide rows, unless their sums fit in shared memory or are too few for its many launches.
  /// And a caller's scratch must be cleared for each call, which pays only if the sums have several terms each.
  [[nodiscard]] bool prefers_sorting(std::size_t terms, std::size_t columns, std::size_t slots) const {
    const bool is_small = keeps_zeros_ && terms + slots <= 1 << 19;
    return (columns >= 8 && !fits_shared_memory(slots) && !is_small) || (!keeps_zeros_ && terms < 2 * slots);
  }

  [[nodiscard]] DeviceInfo info() const {
    int driver = 0;
    check(cudaDriverGetVersion(&driver), "reading the driver's version");
    const auto version = [](int major, int minor) { return std::to_string(major) + "." + std::to_string(minor); };
    return {.id = "cuda:" + std::to_string(ordinal_),
            .name = properties_.name,
            .details = {{"compute_capability", version(properties_.major, properties_.minor)},
                        {"multiprocessors", std::to_string(properties_.multiProcessorCount)},
                        {"memory", std::to_string(properties_.totalGlobalMem >> 20) + " MiB"},
                        {"cuda_driver", version(driver / 1000, driver % 1000 / 10)},
                        {"cuda_runtime", version(CUDART_VERSION / 1000, CUDART_VERSION % 1000 / 10)}}};
  }

  std::monostate enter() {
    select();
    scratch_.rewind();
    clean_.rewind();
    return {};
  }

  void start(const LibraryJob& job);

  Memory allocate(std::size_t bytes) const {
    select();
    return gpu::allocate(bytes);
  }

  Memory upload(std::span<const std::byte> bytes) const {
    Memory memory = allocate(bytes.size());
    copy(memory.get(), bytes.data(), bytes.size());
    return memory;
  }

  void download(const void* from, std::span<std::byte> to) const {
    select();
    copy(to.data(), from, to.size());
  }

  template <class T>
  T* scratch(std::size_t count) {
    const std::size_t bytes = greater<std::size_t>(count, 1) * sizeof(T);
    return static_cast<T*>(allocator_ != nullptr ? (*allocator_)(bytes) : scratch_.take(bytes, gpu::allocate));
  }

  template <class T>
  T* zeroed_scratch(std::size_t count) {
    T* memory = scratch<T>(count);
    zero(memory, count * sizeof(T));
    return memory;
  }

  [[nodiscard]] std::size_t scratch_bytes() const { return scratch_.bytes() + clean_.bytes(); }

  void release_scratch() {
    scratch_ = {};
    clean_ = {};
  }

  template <class Work>
  double time(const Work& work) {
    return stopwatch_.seconds(stream_, work);
  }

  template <class F>
  void for_each(std::size_t count, const F& f) {
    if (count > 0) launch(for_each_kernel<F>, {divide_up(count, kThreads), kThreads}, count, f);
  }

  template <class F, class Join, class T>
  void reduce(std::size_t count, const F& f, Join join, T* out) {
    const auto kernel = reduce_kernel<F, Join, T>;
    const Grid grid = resident(kernel, kThreads, count);
    launch(kernel, grid, count, f, join, scratch<T>(grid.blocks), clean<unsigned>(1), out);
  }

  template <class F, class T>
  void scan(std::size_t count, const F& f, T* out) {
    const auto items = thrust::make_transform_iterator(thrust::counting_iterator<u32>(0), f);
    const auto size = static_cast<int>(count);
    std::size_t bytes = 0;
    check(cub::DeviceScan::InclusiveSum(nullptr, bytes, items, out, size, stream_), "sizing a scan");
    check(cub::DeviceScan::InclusiveSum(scratch<std::byte>(bytes), bytes, items, out, size, stream_), "scanning");
  }

  template <Mode kMode, class F, class T>
  void sum(std::size_t count, const F& f, T* out) {
    if constexpr (kMode == Mode::ordinary) {
      ordinary_sum(count, f, T{1}, out);
    } else {
      const auto kernel = exact_sum_kernel<F>;
      launch(kernel, resident(kernel, kWideThreads, divide_up(count, kUnroll<F>)), count, f, clean<FloatSum>(1),
             clean<unsigned>(1), out);
    }
  }

  template <Mode kMode>
  void volume(const MeshView& mesh, float* out) {
    if (kMode == Mode::ordinary) return ordinary_sum(mesh.face_count, OrdinaryDeterminant{mesh}, 1.0F / 6, out);
    Grid grid = resident(exact_volume_kernel<MeshView>, kVolumeThreads, divide_up(mesh.face_count, kVolumeUnroll));
    grid.blocks = lesser<std::size_t>(grid.blocks, kVolumeThreads);
    grid.cooperative = true;
    launch(exact_volume_kernel<MeshView>, grid, mesh, volume_additions(mesh.face_count, grid.blocks),
           clean<Mailbox>(grid.blocks * grid.blocks), clean<ProductSum>(1), clean<unsigned>(1), out);
  }

  template <Mode kMode, class F, class T>
  void scatter_add(std::size_t count, const F& f, std::size_t slots, T* out) {
    [[maybe_unused]] const std::size_t shared_bytes = slots * SharedSlot::kWords * sizeof(i32);
    if constexpr (kMode == Mode::ordinary) {
      zero(out, slots * sizeof(T));
      for_each(divide_up(count, kWarp) * kWarp, AddAtomically<F, T>{f, count, out});
    } else if (count == 0 || slots == 0) {
      zero(out, slots * sizeof(T));
    } else if (fits_shared_memory(slots)) {
      const auto kernel = few_groups_kernel<F, T>;
      launch(kernel, resident(kernel, kScatterThreads, divide_up(count, kScatterUnroll<F>), shared_bytes), count, f,
             static_cast<u32>(slots), clean<FloatSum>(slots), clean<unsigned>(1), out);
    } else {
      scatter_many(count, f, slots, out);
    }
  }

  struct Grid {
    std::size_t blocks;
    unsigned threads;
    std::size_t shared_bytes = 0;
    bool cooperative = false;
  };

  /// Enough blocks for a thread an item, but no more than the device runs at once.
  template <class Kernel>
  Grid resident(Kernel* kernel, unsigned threads, std::size_t items, std::size_t shared_bytes = 0) {
    int& each = blocks_each_[{reinterpret_cast<void*>(kernel), shared_bytes}];
    if (each == 0) {
      if (shared_bytes > 0) {
        cudaFuncAttributes own{};
        check(cudaFuncGetAttributes(&own, kernel), "sizing a launch");
        check(cudaFuncSetAttribute(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize,
                                   static_cast<int>(properties_.sharedMemPerBlockOptin - own.sharedSizeBytes)),
              "reserving shared memory");
      }
      check(cudaOccupancyMaxActiveBlocksPerMultiprocessor(&each, kernel, threads, shared_bytes), "sizing a launch");
    }
    const auto most = static_cast<std::size_t>(each * properties_.multiProcessorCount);
    return {greater<std::size_t>(lesser(most, divide_up(items, threads)), 1), threads, shared_bytes};
  }

  template <class... Parameters, class... Arguments>
  void launch(void (*kernel)(Parameters...), const Grid& grid, const Arguments&... arguments) const {
    cudaLaunchAttribute cooperative{};
    cooperative.id = cudaLaunchAttributeCooperative;
    cooperative.val.cooperative = 1;
    const cudaLaunchConfig_t config{
        static_cast<unsigned>(grid.blocks), grid.threads, grid.shared_bytes, stream_, &cooperative, grid.cooperative};
    check(cudaLaunchKernelEx(&config, kernel, arguments...), "launching a kernel");
  }

 private:
  void select() const {
    if (!is_guest_) check(cudaSetDevice(ordinal_), "selecting the device");
  }

  void copy(void* to, const void* from, std::size_t bytes) const {
    check(cudaMemcpyAsync(to, from, bytes, cudaMemcpyDefault, stream_), "copying");
    check(cudaStreamSynchronize(stream_), "waiting for a copy");
  }

  void zero(void* memory, std::size_t bytes) const { check(cudaMemsetAsync(memory, 0, bytes, stream_), "clearing"); }

  /// Scratch that is all zero. Every kernel leaves it so, which saves each run a launch to clear it.
  template <class T>
  T* clean(std::size_t count) {
    if (!keeps_zeros_) return zeroed_scratch<T>(count);
    try {
      return static_cast<T*>(clean_.take(count * sizeof(T), [&](std::size_t bytes) {
        Memory memory = gpu::allocate(bytes);
        zero(memory.get(), bytes);
        return memory;
      }));
    } catch (const OutOfMemory&) {
      if (allocator_ == nullptr) throw;
      return zeroed_scratch<T>(count);  // The caller's pool may hold what the device lacks.
    }
  }

  template <class F, class T>
  void ordinary_sum(std::size_t count, const F& f, T factor, T* out) {
    const auto kernel = ordinary_sum_kernel<F, T>;
    const Grid grid = resident(kernel, kThreads, divide_up(count, kUnroll<F>));
    zero(out, sizeof(T));
    launch(kernel, grid, count, f, factor, out);
  }

  /// A slot takes 9 bytes of scratch, and a FloatSum 92. Beyond 4 million slots only one in eight has one, and all
  /// together get under a tenth of the device.
  template <class F, class T>
  void scatter_many(std::size_t count, const F& f, std::size_t slots, T* out) {
    const std::size_t capacity = divide_up(slots, divide_up(slots, properties_.totalGlobalMem / 256));
    const std::size_t rests =
        lesser(capacity, greater(capacity / 8, lesser<std::size_t>(properties_.totalGlobalMem / 2048, 1 << 22)));
    GroupMemory memory{clean<Word>(capacity),   clean<std::uint8_t>(capacity),
                       clean<FloatSum>(rests),  nullptr,
                       static_cast<u32>(rests), nullptr};
    if (rests < capacity) {
      memory.owners = clean<u32>(rests);
      memory.ran_out = clean<i32>(1);
    }
    const auto cached = static_cast<u32>(properties_.l2CacheSize * 3.0 / 8 / sizeof(FloatSum));
    const auto kernel = many_groups_kernel<F, T>;
    Grid grid = resident(kernel, kScatterThreads, greater(count, capacity), table_bytes<F>());
    grid.cooperative = true;
    launch(kernel, grid, count, f, static_cast<u32>(slots), memory, static_cast<u32>(capacity), cached, out);
  }

  int ordinal_;
  cudaDeviceProp properties_{};
  cudaStream_t stream_ = nullptr;
  const ScratchAllocator* allocator_ = nullptr;
  bool is_guest_ = false;
  bool keeps_zeros_ = true;
  Memory flags_;
  Stopwatch stopwatch_;
  Scratch scratch_;
  Scratch clean_;
  std::map<std::pair<void*, std::size_t>, int> blocks_each_;
};

}  // namespace ordito::kernels::gpu
