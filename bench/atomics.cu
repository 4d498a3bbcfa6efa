// Kernels as people write them, with atomicAdd. The benchmark builds this twice, once under the preset, and each build
// prints a line for each kernel: its name, the median seconds, the distinct results of 13, and the sum of their sizes.
#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <functional>
#include <ordito/exact/accumulator.hpp>
#include <random>
#include <set>
#include <string>
#include <vector>

void check(cudaError_t status) {
  if (status != cudaSuccess) std::fprintf(stderr, "%s\n", cudaGetErrorString(status)), std::exit(1);
}

template <class T>
T* upload(const std::vector<T>& values) {
  T* memory = nullptr;
  check(cudaMalloc(&memory, values.size() * sizeof(T)));
  check(cudaMemcpy(memory, values.data(), values.size() * sizeof(T), cudaMemcpyDefault));
  return memory;
}

float uniform(float low, float high) {
  static std::minstd_rand random(1);
  return std::uniform_real_distribution<float>(low, high)(random);
}

float* random_floats(std::size_t count, float low, float high) {
  std::vector<float> values(count);
  for (float& x : values) x = uniform(low, high);
  return upload(values);
}

int* random_groups(std::size_t count, int groups) {
  std::vector<int> index(count);
  for (int& group : index) group = static_cast<int>(uniform(0, groups - 1));
  return upload(index);
}

/// The time includes clearing the sums.
void measure(const char* name, std::size_t count, const std::function<void(float*)>& work) {
  std::vector<float> result(count);
  float* sums = upload(result);
  cudaEvent_t start, stop;
  check(cudaEventCreate(&start));
  check(cudaEventCreate(&stop));
  std::set<std::size_t> distinct;
  std::vector<float> times(13);
  for (float& time : times) {
    check(cudaEventRecord(start));
    check(cudaMemsetAsync(sums, 0, 4 * count));
    work(sums);
    check(cudaEventRecord(stop));
    check(cudaMemcpy(result.data(), sums, 4 * count, cudaMemcpyDefault));
    check(cudaEventElapsedTime(&time, start, stop));
    distinct.insert(std::hash<std::string_view>{}({reinterpret_cast<char*>(result.data()), 4 * count}));
  }
  std::sort(times.begin(), times.end());
  double size = 0;
  for (const float x : result) size += std::abs(x);
  std::printf("%s\t%g\t%zu\t%.9g\n", name, times[6] / 1e3, distinct.size(), size);
}

struct Splat {
  float x, y, sharpness, opacity, colour[3];
};

/// A block is a tile of 16 x 16 pixels. Each pixel walks the tile's splats, and adds nine derivatives to those that
/// cover it.
__global__ void __launch_bounds__(256)
    splat_backward(const Splat* splats, const int* lists, const int* ends, const float* upstream, float* gradients) {
  __shared__ Splat batch[256];
  __shared__ int ids[256];
  const int tile = blockIdx.y * gridDim.x + blockIdx.x;
  const float x = blockIdx.x * 16 + threadIdx.x % 16, y = blockIdx.y * 16 + threadIdx.x / 16;
  const float* mine = upstream + 3 * (tile * 256 + threadIdx.x);
  const float g[3] = {mine[0], mine[1], mine[2]};
  float light = 1;
  for (int first = ends[tile]; first < ends[tile + 1]; first += 256) {
    const int count = min(256, ends[tile + 1] - first);
    __syncthreads();
    if (threadIdx.x < count) batch[threadIdx.x] = splats[ids[threadIdx.x] = lists[first + threadIdx.x]];
    __syncthreads();
    for (int k = 0; k < count && light > 1e-4F; ++k) {
      const Splat& s = batch[k];
      const float dx = s.x - x, dy = s.y - y, bell = expf(-s.sharpness * (dx * dx + dy * dy)), alpha = s.opacity * bell;
      if (alpha < 1.0F / 255) continue;
      float* to = gradients + 9 * ids[k];
      float by_alpha = 0;
      for (int c = 0; c < 3; ++c) {
        atomicAdd(to + c, alpha * light * g[c]);
        by_alpha += s.colour[c] * light * g[c];
      }
      atomicAdd(to + 3, by_alpha * alpha * s.sharpness * dx);
      atomicAdd(to + 4, by_alpha * alpha * s.sharpness * dy);
      atomicAdd(to + 5, by_alpha * alpha * dx * dx);
      atomicAdd(to + 6, by_alpha * alpha * dx * dy);
      atomicAdd(to + 7, by_alpha * alpha * dy * dy);
      atomicAdd(to + 8, by_alpha * bell);
      light *= 1 - alpha;
    }
  }
}

void measure_splats(const char* name, int count, float radius) {
  constexpr int kAcross = 80, kDown = 45;
  std::vector<Splat> splats(count);
  std::vector<std::vector<int>> tiles(kAcross * kDown);
  for (int id = 0; id < count; ++id) {
    const float r = radius * uniform(0.5F, 1.5F);
    const Splat s = splats[id] = {uniform(0, 16 * kAcross),
                                  uniform(0, 16 * kDown),
                                  4.5F / (r * r),
                                  uniform(0.05F, 0.5F),
                                  {uniform(0, 1), uniform(0, 1), uniform(0, 1)}};
    for (int y = std::max(0.0F, s.y - r) / 16; y < kDown && 16 * y <= s.y + r; ++y) {
      for (int x = std::max(0.0F, s.x - r) / 16; x < kAcross && 16 * x <= s.x + r; ++x)
        tiles[y * kAcross + x].push_back(id);
    }
  }
  std::vector<int> lists, ends{0};
  for (const auto& tile : tiles) lists.insert(lists.end(), tile.begin(), tile.end()), ends.push_back(lists.size());
  measure(name, 9 * count,
          [a = upload(splats), b = upload(lists), c = upload(ends), d = random_floats(3 * 256 * tiles.size(), -1, 1)](
              float* sums) { splat_backward<<<dim3(kAcross, kDown), 256>>>(a, b, c, d, sums); });
}

constexpr int kQueries = 17821, kHeads = 8, kChannels = 32, kTaps = 16;

/// A block is a head of a query, and a thread a channel. There are four points on each of four levels.
__global__ void attention_backward(const float* values, const float* places, const float* upstream, float* by_place,
                                   float* gradients) {
  __shared__ float slopes[kChannels];
  const int head = blockIdx.x % kHeads, image = blockIdx.x / kHeads / kQueries;
  const float g = upstream[blockIdx.x * kChannels + threadIdx.x];
  for (int tap = 0, first = 0, width = 134, height = 100; tap < kTaps; ++tap) {
    const float* place = places + 2 * (blockIdx.x * kTaps + tap);
    const float x = place[0] * width - 0.5F, y = place[1] * height - 0.5F;
    float slope = 0;
    for (int corner = 0; corner < 4; ++corner) {
      const int column = static_cast<int>(floorf(x)) + corner % 2, row = static_cast<int>(floorf(y)) + corner / 2;
      if (column < 0 || column >= width || row < 0 || row >= height) continue;
      const int at = ((image * kQueries + first + row * width + column) * kHeads + head) * kChannels + threadIdx.x;
      slope += values[at] * (1 - fabsf(y - row)) * (corner % 2 ? g : -g);
      atomicAdd(gradients + at, (1 - fabsf(x - column)) * (1 - fabsf(y - row)) * g);
    }
    slopes[threadIdx.x] = slope;
    __syncthreads();
    if (threadIdx.x == 0) {
      for (int c = 1; c < kChannels; ++c) slope += slopes[c];
      by_place[blockIdx.x * kTaps + tap] = slope;
    }
    __syncthreads();
    if (tap % 4 == 3) first += width * height, width = (width + 1) / 2, height = (height + 1) / 2;
  }
}

constexpr int kSide = 128;

/// Each point spreads its mass and momentum over 27 nodes of a grid, by quadratic weights.
template <int kUnrolled>
__global__ void points_to_grid(const float* places, const float* velocities, float* grid) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  int first[3];
  float weights[3][3];
  for (int axis = 0; axis < 3; ++axis) {
    first[axis] = static_cast<int>(places[3 * i + axis] - 0.5F);
    const float f = places[3 * i + axis] - first[axis];
    weights[axis][0] = 0.5F * (1.5F - f) * (1.5F - f);
    weights[axis][1] = 0.75F - (f - 1) * (f - 1);
    weights[axis][2] = 0.5F * (f - 0.5F) * (f - 0.5F);
  }
  const float v[3] = {velocities[3 * i], velocities[3 * i + 1], velocities[3 * i + 2]};
#pragma unroll kUnrolled
  for (int k = 0; k < 27; ++k) {
    const float weight = weights[0][k / 9] * weights[1][k / 3 % 3] * weights[2][k % 3];
    float* node = grid + 4 * (((first[0] + k / 9) * kSide + first[1] + k / 3 % 3) * kSide + first[2] + k % 3);
    for (int axis = 0; axis < 3; ++axis) atomicAdd(node + axis, weight * v[axis]);
    atomicAdd(node + 3, weight);
  }
}

/// Each charge goes to four nodes, by linear weights.
__global__ void deposit_charges(const float* places, const float* charges, double* grid) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  const double x = 2.4 * (places[3 * i] - 40), y = 2.4 * (places[3 * i + 1] - 40), u = x - floor(x), v = y - floor(y);
  double* node = grid + static_cast<int>(x) * kSide + static_cast<int>(y);
  for (int k = 0; k < 4; ++k)
    atomicAdd(node + k / 2 * kSide + k % 2, charges[i] * (k / 2 ? u : 1 - u) * (k % 2 ? v : 1 - v));
}

__global__ void take_charges(double* grid, float* out) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  out[i] = grid[i];
  grid[i] = 0;
}

__global__ void add_in_bins(const float* places, const float* values, int count, float* sums) {
  __shared__ float bins[256];
  bins[threadIdx.x] = 0;
  __syncthreads();
  for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < 3 * count; i += gridDim.x * blockDim.x)
    atomicAdd(&bins[static_cast<int>(5 * (places[i] - 40))], values[i]);
  __syncthreads();
  atomicAdd(&sums[threadIdx.x], bins[threadIdx.x]);
}

__global__ void add_groups(const float* values, const int* groups, float* sums) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  atomicAdd(&sums[groups[i]], values[i]);
}

__global__ void accumulate_groups(const float* values, const int* groups, ordito::exact::Accumulator<float> sums) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  sums.add(groups[i], values[i]);
}

// Whole steps. Their kernels loop over a grid, as those of Warp do.
#define FOR_EACH(i, count) for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < (count); i += gridDim.x * blockDim.x)

__device__ void add(float3* to, float weight, float3 x) {
  atomicAdd(&to->x, weight * x.x), atomicAdd(&to->y, weight * x.y), atomicAdd(&to->z, weight * x.z);
}

/// The step is captured once, and its graph is timed.
void measure_step(const char* name, std::size_t count, const std::function<void(float*, cudaStream_t)>& step) {
  cudaGraphExec_t ready = nullptr;
  measure(name, count, [&](float* result) {
    if (ready == nullptr) {
      cudaGraph_t graph;
      check(cudaStreamBeginCapture(cudaStreamPerThread, cudaStreamCaptureModeRelaxed));
      step(result, cudaStreamPerThread);
      check(cudaStreamEndCapture(cudaStreamPerThread, &graph));
      check(cudaGraphInstantiate(&ready, graph, 0));
    }
    check(cudaGraphLaunch(ready, nullptr));
  });
}

__global__ void pull_springs(const int2* springs, int count, const float3* points, float3* moves) {
  FOR_EACH(i, count) {
    const int2 ends = springs[i];
    const float3 a = points[ends.x], b = points[ends.y], along{b.x - a.x, b.y - a.y, b.z - a.z};
    const float pull = 0.1F * (1 - rnorm3df(along.x, along.y, along.z));
    add(moves + ends.x, pull, along);
    add(moves + ends.y, -pull, along);
  }
}

__global__ void move_points(float* points, float* moves, int count) {
  FOR_EACH(i, count) points[i] += moves[i], moves[i] = 0;
}

/// Forty Jacobi iterations over the springs of a square.
void measure_cloth(const char* name, int side) {
  std::vector<float> points;
  std::vector<int2> springs;
  for (int i = 0; i < side * side; ++i) {
    points.insert(points.end(), {1.2F * (i % side), 1.2F * (i / side), uniform(0, 0.2F)});
    if (i % side > 0) springs.push_back({i - 1, i});
    if (i >= side) springs.push_back({i - side, i});
  }
  const int words = points.size(), count = springs.size();
  measure_step(name, words,
               [=, start = upload(points), ends = upload(springs), moves = upload(std::vector<float>(words))](
                   float* now, cudaStream_t stream) {
                 check(cudaMemcpyAsync(now, start, 4 * words, cudaMemcpyDefault, stream));
                 for (int k = 0; k < 40; ++k) {
                   pull_springs<<<count / 256 + 1, 256, 0, stream>>>(ends, count, reinterpret_cast<float3*>(now),
                                                                     reinterpret_cast<float3*>(moves));
                   move_points<<<words / 256 + 1, 256, 0, stream>>>(now, moves, words);
                 }
               });
}

constexpr int kCells = 32, kNodes = (kCells + 1) * (kCells + 1) * (kCells + 1);

/// A cell takes the divergence out of its corners' velocities. Cells of one colour share none.
__global__ void relax_cells(int colour, const float* lightness, float3* velocities) {
  constexpr int kHalf = kCells / 2, kRow = kCells + 1;
  const auto offset = [](int k) { return (k / 4 * kRow + k / 2 % 2) * kRow + k % 2; };
  const auto outward = [](int k) { return float3{k / 4 - 0.5F, k / 2 % 2 - 0.5F, k % 2 - 0.5F}; };
  FOR_EACH(i, kHalf * kHalf * kHalf) {
    const int first = 2 * ((i / kHalf / kHalf * kRow + i / kHalf % kHalf) * kRow + i % kHalf) + offset(colour);
    float divergence = 0;
    for (int k = 0; k < 8; ++k) {
      const float3 v = velocities[first + offset(k)], n = outward(k);
      divergence += v.x * n.x + v.y * n.y + v.z * n.z;
    }
    for (int k = 0; k < 8; ++k)
      add(velocities + first + offset(k), -divergence / 6 * lightness[first + offset(k)], outward(k));
  }
}

constexpr int kPixels = 8 * 512 * 512;

/// The lanes of one triangle gather their terms in a shared word, and the first passes the total on to a corner.
__global__ void shade_backward(const int* triangles, const float* weights, const float* upstream, float* by_corner) {
  __shared__ float totals[64];
  const int pixel = blockIdx.x * 64 + threadIdx.x, triangle = triangles[pixel];
  const unsigned peers = __match_any_sync(~0U, triangle), first = threadIdx.x / 32 * 32 + __ffs(peers) - 1;
#pragma unroll 1
  for (int channel = 0; channel < 3; ++channel) {
    for (int corner = 0; corner < 3; ++corner) {
      const float term = upstream[3 * pixel + channel] * weights[3 * pixel + corner];
      if (threadIdx.x == first) totals[first] = 0;
      __syncwarp();
      atomicAdd(totals + first, term);
      __syncwarp();
      if (threadIdx.x == first) atomicAdd(by_corner + 3 * (triangle / 2 + corner) + channel, totals[first]);
    }
  }
}

void measure_steps() {
  measure_cloth("a step of cloth, 4k points", 64);
  measure_cloth("a step of cloth, 260k points", 512);
  measure_step("a step of Gauss-Seidel, 33k cells", 3 * kNodes,
               [start = random_floats(3 * kNodes, -1, 1), lightness = random_floats(kNodes, 0.5F, 1)](
                   float* now, cudaStream_t stream) {
                 check(cudaMemcpyAsync(now, start, 12 * kNodes, cudaMemcpyDefault, stream));
                 for (int k = 0; k < 80; ++k)
                   relax_cells<<<128, 32, 0, stream>>>(k % 8, lightness, reinterpret_cast<float3*>(now));
               });
  std::vector<int> triangles(kPixels);
  for (int pixel = 0; pixel < kPixels; ++pixel)
    triangles[pixel] = (pixel / 32 * 3 + static_cast<int>(uniform(0, 5))) % 6000;
  measure("shading backward, by shared words", 3 * 3003,
          [a = upload(triangles), b = random_floats(3 * kPixels, 0, 1), c = random_floats(3 * kPixels, -1, 1)](
              float* sums) { shade_backward<<<kPixels / 64, 64>>>(a, b, c, sums); });
}

int main() {
  measure_splats("splatting, 1M small splats", 1'000'000, 3);
  measure_splats("splatting, 200k large splats", 200'000, 20);

  constexpr int kBlocks = 2 * kQueries * kHeads;
  measure("deformable attention", kBlocks * kChannels,
          [a = random_floats(kBlocks * kChannels, -1, 1), b = random_floats(2 * kBlocks * kTaps, 0, 1),
           c = random_floats(kBlocks * kChannels, -1, 1), d = random_floats(kBlocks * kTaps, 0, 1)](float* sums) {
            attention_backward<<<kBlocks, kChannels>>>(a, b, c, d, sums);
          });

  constexpr int kPoints = 1 << 20;
  const float* places = random_floats(3 * kPoints, 40, 90);
  const float* velocities = random_floats(3 * kPoints, -1, 1);
  measure("material points to a grid", 4 * kSide * kSide * kSide,
          [&](float* sums) { points_to_grid<1><<<kPoints / 256, 256>>>(places, velocities, sums); });
  measure("material points, unrolled", 4 * kSide * kSide * kSide,
          [&](float* sums) { points_to_grid<27><<<kPoints / 256, 256>>>(places, velocities, sums); });
  measure("charges to a grid, float64", kSide * kSide,
          [&, grid = upload(std::vector<double>(kSide * kSide))](float* sums) {
            deposit_charges<<<kPoints / 256, 256>>>(places, velocities, grid);
            take_charges<<<kSide, kSide>>>(grid, sums);
          });
  measure("bins in shared memory", 256,
          [&](float* sums) { add_in_bins<<<528, 256>>>(places, velocities, kPoints, sums); });

  constexpr int kValues = 10'000'128, kGroups = 1'000'000, kFewGroups = 1 << 16;
  const float* values = random_floats(kValues, -1, 1);
  const int* few = random_groups(1 << 20, kFewGroups);
  measure("65k into 65k", kFewGroups, [&](float* sums) { add_groups<<<256, 256>>>(values, few, sums); });
  measure("1M into 65k", kFewGroups, [&](float* sums) { add_groups<<<4096, 256>>>(values, few, sums); });
  const int* groups = random_groups(kValues, kGroups);
  measure("10M into 1M, unedited", kGroups,
          [&](float* sums) { add_groups<<<kValues / 256, 256>>>(values, groups, sums); });
  const ordito::exact::Accumulator<float> exact(
      upload(std::vector<char>(ordito::exact::Accumulator<float>::bytes(kGroups))), kGroups);
  measure("10M into 1M, accumulator", kGroups, [&](float* sums) {
    accumulate_groups<<<kValues / 256, 256>>>(values, groups, exact);
    check(ordito::exact::round(exact, sums));
  });

  measure_steps();
}
