#include <cuda_bf16.h>
#include <cuda_fp16.h>
#include <thrust/iterator/counting_iterator.h>
#include <thrust/iterator/transform_iterator.h>

#include <cub/block/block_reduce.cuh>
#include <cub/device/device_radix_sort.cuh>
#include <cub/device/device_reduce.cuh>
#include <cub/device/device_scan.cuh>
#include <ordito/cuda.hpp>

#include "arith/random.hpp"
#include "backends/cuda/runtime.cuh"
#include "gpu_peers.hpp"
#include "mesh/determinant.hpp"

namespace ordito::bench {

#if CUB_VERSION >= 300200
/// Hands CUB memory that exists already, so that it is not timed for allocating.
struct Preallocated {
  void* memory;

  void* allocate_sync(std::size_t, std::size_t = 0) { return memory; }
  void deallocate_sync(void*, std::size_t, std::size_t = 0) noexcept {}
  void* allocate(::cuda::stream_ref, std::size_t, std::size_t = 0) { return memory; }
  void deallocate(::cuda::stream_ref, void*, std::size_t, std::size_t = 0) noexcept {}
  bool operator==(const Preallocated&) const = default;
  friend constexpr void get_property(const Preallocated&, ::cuda::mr::device_accessible) noexcept {}
};
#endif

namespace {

using namespace kernels;
using gpu::check;

constexpr int kThreads = 256;

template <class Work>
Timed timed(Work work) {
  return [work, stopwatch = std::make_shared<gpu::Stopwatch>()] {
    return stopwatch->seconds(nullptr, [&] {
      work();
      check(cudaGetLastError(), "running a peer");
    });
  };
}

template <class T>
std::shared_ptr<T> allocate(std::size_t count) {
  return std::static_pointer_cast<T>(gpu::allocate(count * sizeof(T)));
}

void zero(float* out, std::size_t count) { check(cudaMemsetAsync(out, 0, count * sizeof(float)), "clearing"); }

const float* values_of(const Arrays& arrays) { return static_cast<const float*>(arrays.values.data); }
const i32* index_of(const Arrays& arrays) { return static_cast<const i32*>(arrays.index->data); }

struct FaceVolume {
  MeshView mesh;

  __host__ __device__ float operator()(u32 face) const {
    return ordinary_determinant(mesh.triangle(face)) * (1.0F / 6);
  }
};

__global__ void block_atomics(MeshView mesh, float* out) {
  using Reduce = cub::BlockReduce<float, kThreads>;
  __shared__ typename Reduce::TempStorage storage;
  const u32 face = blockIdx.x * kThreads + threadIdx.x;
  const float sum = Reduce(storage).Sum(face < mesh.face_count ? FaceVolume{mesh}(face) : 0);
  if (threadIdx.x == 0) atomicAdd(out, sum);
}

__global__ void shared_atomics(const float* values, const i32* index, u32 rows, u32 groups, float* out) {
  extern __shared__ float sums[];
  for (u32 g = threadIdx.x; g < groups; g += blockDim.x) sums[g] = 0;
  __syncthreads();
#pragma unroll 4
  for (u32 i = blockIdx.x * blockDim.x + threadIdx.x; i < rows; i += gridDim.x * blockDim.x) {
    atomicAdd(&sums[__ldg(index + i)], __ldg(values + i));
  }
  __syncthreads();
  for (u32 g = threadIdx.x; g < groups; g += blockDim.x) atomicAdd(&out[g], sums[g]);
}

__global__ void corner_areas(MeshView mesh, float* areas) {
  const u32 face = blockIdx.x * kThreads + threadIdx.x;
  if (face >= mesh.face_count) return;
  const float third = mesh.triangle(face).weight<float>() / 6;
  store_row(areas, face, {third, third, third});
}

template <int kColumns>
__global__ void face_terms(MeshView mesh, float* terms) {
  const u32 face = blockIdx.x * kThreads + threadIdx.x;
  if (face >= mesh.face_count) return;
  if (kColumns == 1) terms[face] = mesh.triangle(face).weight<float>() / 6;
  if (kColumns == 3) store_row(terms, face, mesh.triangle(face).normal<float>());
}

template <int kColumns>
__global__ void gather_terms(const float* terms, const i32* ends, const i32* corners, u32 vertices, float* out) {
  const u32 vertex = blockIdx.x * kThreads + threadIdx.x;
  if (vertex >= vertices) return;
  float sums[3] = {};
#pragma unroll 4
  for (i32 place = vertex == 0 ? 0 : ends[vertex - 1], end = ends[vertex]; place < end; ++place) {
    for (int k = 0; k < kColumns; ++k) sums[k] += __ldg(terms + u32(__ldg(corners + place)) / 3 * kColumns + k);
  }
  const float size = kColumns == 3 ? length(load_row(sums, 0)) : 1;
  for (int k = 0; k < kColumns; ++k) out[vertex * kColumns + k] = size == 0 ? 0 : sums[k] / size;
}

__global__ void place_sums(const i32* keys, const float* sums, const i32* count, float* out) {
  if (const i32 i = blockIdx.x * kThreads + threadIdx.x; i < *count) out[keys[i]] = sums[i];
}

#if CUB_VERSION >= 300200
template <class Items>
Timed reduce_gpu_to_gpu(Items items, std::size_t count, float* out) {
  return timed([=, memory = gpu::allocate(std::size_t{64} << 20)] {
    namespace execution = ::cuda::std::execution;
    const execution::env environment{::cuda::execution::require(::cuda::execution::determinism::gpu_to_gpu),
                                     execution::prop{::cuda::mr::get_memory_resource, Preallocated{memory.get()}}};
    check(cub::DeviceReduce::Sum(items, out, static_cast<int>(count), environment), "reducing");
  });
}
#else
template <class Items>
Timed reduce_gpu_to_gpu(Items, std::size_t, float*) {
  return {};
}
#endif

template <class T>
__global__ void fill_randomly(T* values) {
  const std::size_t i = std::size_t{blockIdx.x} * kThreads + threadIdx.x;
  values[i] = static_cast<T>(static_cast<double>(static_cast<i64>(mix(i))) * 0x1p-64);
}

struct AddWidened {
  template <class A, class B>
  __host__ __device__ auto operator()(A a, B b) const {
    using Wide = Either<sizeof(B) == 8, double, float>;
    return static_cast<Wide>(a) + static_cast<Wide>(b);
  }
};

template <class T>
float download(const T* from) {
  T value{};
  check(cudaMemcpy(&value, from, sizeof value, cudaMemcpyDefault), "copying");
  return static_cast<float>(value);
}

template <class T>
TypedSums typed_sums_of(std::size_t bytes) {
  constexpr std::size_t kScratch = 1 << 20;
  const std::size_t count = bytes / sizeof(T);
  const auto values = allocate<T>(count);
  const auto out = allocate<T>(1);
  fill_randomly<<<count / kThreads, kThreads>>>(values.get());
  return {timed([=] { cuda::sum(std::span(values.get(), count), out.get(), nullptr); }),
          timed([=, memory = gpu::allocate(kScratch)] {
            std::size_t size = kScratch;
            check(cub::DeviceReduce::Reduce(memory.get(), size, values.get(), out.get(), static_cast<int>(count),
                                            AddWidened{}, 0.0F),
                  "reducing");
          }),
          [=] { return download(out.get()); }};
}

template <class T>
TypedSums typed_scans_of(std::size_t count) {
  constexpr std::size_t kScratch = 1 << 24;
  const auto values = allocate<T>(count);
  const auto out = allocate<T>(count);
  fill_randomly<<<count / kThreads, kThreads>>>(values.get());
  return {timed([=] { cuda::cumsum(std::span(values.get(), count), std::span(out.get(), count), nullptr); }),
          timed([=, memory = gpu::allocate(kScratch)] {
            std::size_t size = kScratch;
            check(cub::DeviceScan::InclusiveSum(memory.get(), size, values.get(), out.get(), static_cast<int>(count)),
                  "scanning");
          }),
          [=] { return download(out.get() + count - 1); }};
}

}  // namespace

double device_seconds(const std::function<void()>& work) { return gpu::Stopwatch().seconds(nullptr, work); }

TypedSums typed_sums(ordito_type type, std::size_t bytes) {
  return (type == ORDITO_FLOAT16    ? typed_sums_of<__half>
          : type == ORDITO_BFLOAT16 ? typed_sums_of<__nv_bfloat16>
                                    : typed_sums_of<double>)(bytes);
}

TypedSums typed_scans(ordito_type type, std::size_t count) {
  return (type == ORDITO_FLOAT32 ? typed_scans_of<float> : typed_scans_of<double>)(count);
}

MadeTopology topology_of(const Job& job) {
  const MeshView mesh = job.mesh_of<float>();
  const std::size_t words = Topology::words_for(mesh.face_count, mesh.vertex_count);
  const auto memory = allocate<i32>(words);
  const auto make = [&] {
    return cuda::topology(std::span(mesh.faces, 3 * mesh.face_count), mesh.vertex_count, {memory.get(), words},
                          nullptr);
  };
  MadeTopology made{memory, make(), 0};
  made.seconds = device_seconds([&] { made.topology = make(); });
  return made;
}

Timed gather_in_float32(const Job& job, const MadeTopology& made, std::size_t columns) {
  const MeshView mesh = job.mesh_of<float>();
  const i32* ends = made.memory.get() + 3 * mesh.face_count;
  return timed([=, terms = allocate<float>(columns * mesh.face_count)] {
    (columns == 1 ? face_terms<1> : face_terms<3>)<<<divide_up(mesh.face_count, kThreads), kThreads>>>(mesh,
                                                                                                       terms.get());
    (columns == 1 ? gather_terms<1> : gather_terms<3>)<<<divide_up(mesh.vertex_count, kThreads), kThreads>>>(
        terms.get(), ends, ends + mesh.vertex_count, mesh.vertex_count, job.out_as<float>());
  });
}

Timed device_copy(std::size_t bytes) {
  return timed([bytes, from = gpu::allocate(bytes), to = gpu::allocate(bytes)] {
    check(cudaMemcpyAsync(to.get(), from.get(), bytes, cudaMemcpyDeviceToDevice), "copying");
  });
}

Timed volume_by_block_atomics(const Job& job) {
  return timed([job] {
    zero(job.out_as<float>(), 1);
    block_atomics<<<divide_up(job.mesh.face_count, kThreads), kThreads>>>(job.mesh_of<float>(), job.out_as<float>());
  });
}

Timed cub_sum(const Job& job) {
  const auto count = static_cast<int>(job.arrays.count());
  std::size_t bytes = 0;
  check(cub::DeviceReduce::Sum(nullptr, bytes, values_of(job.arrays), job.out_as<float>(), count), "sizing");
  return timed([=, memory = gpu::allocate(bytes)] {
    std::size_t size = bytes;
    check(cub::DeviceReduce::Sum(memory.get(), size, values_of(job.arrays), job.out_as<float>(), count), "reducing");
  });
}

Timed cub_gpu_to_gpu(const Job& job) {
  if (job.on_arrays) return reduce_gpu_to_gpu(values_of(job.arrays), job.arrays.count(), job.out_as<float>());
  return reduce_gpu_to_gpu(
      thrust::make_transform_iterator(thrust::counting_iterator<u32>(0), FaceVolume{job.mesh_of<float>()}),
      job.mesh.face_count, job.out_as<float>());
}

Timed scatter_by_shared_atomics(const Job& job) {
  if (job.arrays.slots() > 12'000) return {};
  int multiprocessors = 0;
  check(cudaDeviceGetAttribute(&multiprocessors, cudaDevAttrMultiProcessorCount, 0), "counting multiprocessors");
  const std::size_t blocks = lesser<std::size_t>(2 * multiprocessors, divide_up(job.arrays.count(), 1024));
  return timed([=] {
    zero(job.out_as<float>(), job.arrays.slots());
    shared_atomics<<<blocks, 1024, job.arrays.slots() * sizeof(float)>>>(
        values_of(job.arrays), index_of(job.arrays), job.arrays.count(), job.arrays.slots(), job.out_as<float>());
  });
}

Timed scatter_by_sorting(const Job& job) {
  const auto count = static_cast<int>(job.on_arrays ? job.arrays.count() : 3 * job.mesh.face_count);
  const std::size_t groups = job.on_arrays ? job.arrays.slots() : job.mesh.vertex_count;
  const auto keys = allocate<i32>(count + groups + 1);
  const auto floats = allocate<float>(2 * std::size_t(count) + groups);
  const std::size_t bytes = 16 * std::size_t(count) + (1 << 20);
  return timed([=, memory = gpu::allocate(bytes)] {
    i32* unique = keys.get() + count;
    float* areas = floats.get() + count;
    float* sums = areas + count;
    if (!job.on_arrays)
      corner_areas<<<divide_up(job.mesh.face_count, kThreads), kThreads>>>(job.mesh_of<float>(), areas);
    std::size_t size = bytes;
    check(cub::DeviceRadixSort::SortPairs(memory.get(), size, job.on_arrays ? index_of(job.arrays) : job.mesh.faces,
                                          keys.get(), job.on_arrays ? values_of(job.arrays) : areas, floats.get(),
                                          count, 0, bit_length(groups - 1)),
          "sorting");
    check(cub::DeviceReduce::ReduceByKey(memory.get(), size, keys.get(), unique, floats.get(), sums, unique + groups,
                                         ::cuda::std::plus<>{}, count),
          "reducing by key");
    zero(job.out_as<float>(), groups);
    place_sums<<<divide_up(groups, kThreads), kThreads>>>(unique, sums, unique + groups, job.out_as<float>());
  });
}

}  // namespace ordito::bench
