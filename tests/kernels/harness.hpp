// Runs operations on any device, and makes seeded inputs.
#pragma once

#include <doctest/doctest.h>
#include <hwy/targets.h>
#include <oneapi/tbb/global_control.h>
#include <oneapi/tbb/task_arena.h>

#include <algorithm>
#include <bit>
#include <cmath>
#include <iostream>
#include <random>

#include "device.hpp"
#include "reference.hpp"

namespace harness {

using ordito::kernels::Device;
using ordito::kernels::Job;
using ordito::kernels::Mode;
using Bits = std::vector<std::uint32_t>;
using Random = std::mt19937_64;

inline Bits bits(std::span<const float> values) {
  Bits result(values.size());
  std::transform(values.begin(), values.end(), result.begin(), [](float x) { return std::bit_cast<std::uint32_t>(x); });
  return result;
}

inline Bits bits(float value) { return bits({&value, 1}); }

/// Runs a job that points at `floats` and `integers` once they are on the device. The output starts as garbage.
template <class Point>
Bits run(Device& device, const char* name, std::span<const float> floats, std::span<const std::int32_t> integers,
         Job job, Point point) {
  const auto device_floats = device.upload(std::as_bytes(floats));
  const auto device_integers = device.upload(std::as_bytes(integers));
  point(job, static_cast<const float*>(device_floats.get()), static_cast<const std::int32_t*>(device_integers.get()));
  const auto& operation = ordito::kernels::operation_named(name);
  std::vector<float> out(operation.shape(job).size(), 1234.5F);
  const auto device_out = device.upload(std::as_bytes(std::span(out)));
  job.out = static_cast<float*>(device_out.get());
  device.run(operation, job);
  std::vector<float> result(out.size());
  device.download(job.out, std::as_writable_bytes(std::span(result)));
  return bits(result);
}

inline Bits run(Device& device, const char* name, const reference::Mesh& mesh, const Job& settings = {}) {
  return run(device, name, mesh.vertices, mesh.faces, settings,
             [&](Job& job, const float* vertices, const std::int32_t* faces) {
               job.mesh = {vertices, faces, mesh.vertices.size() / 3, mesh.faces.size() / 3};
             });
}

inline Bits run(Device& device, const char* name, std::span<const float> values, std::span<const std::int32_t> index,
                std::size_t groups, Mode mode = Mode::exact) {
  return run(device, name, values, index, {}, [&](Job& job, const float* floats, const std::int32_t* integers) {
    job.on_arrays = true;
    job.mode = mode;
    job.arrays = ordito::kernels::dense_arrays(floats, integers, values.size(), 1, groups);
  });
}

template <class Work>
void on_threads(int threads, const Work& work) {
  const tbb::global_control limit(tbb::global_control::max_allowed_parallelism, static_cast<std::size_t>(threads));
  tbb::task_arena(threads).execute(work);
}

/// Calls `check` with the cpu on several thread counts and every instruction set, and with two arrival orders of sim.
template <class Check>
void on_host_devices(const Check& check) {
  for (const int threads : {1, 2, 7}) {
    CAPTURE(threads);
    on_threads(threads, [&] { check(*ordito::kernels::open_cpu()); });
  }
  hwy::SetSupportedTargetsForTest(0);
  for (std::int64_t targets = hwy::SupportedTargets() & HWY_TARGETS; targets != 0; targets &= targets - 1) {
    const std::string target = hwy::TargetName(targets & -targets);
    CAPTURE(target);
    hwy::SetSupportedTargetsForTest(targets & -targets);
    const auto cpu = ordito::kernels::open_cpu();
    REQUIRE(cpu->info().details.at(1).second == target);
    check(*cpu);
    hwy::SetSupportedTargetsForTest(0);
  }
  for (const std::uint64_t arrival : {1, 2}) {
    CAPTURE(arrival);
    check(*ordito::kernels::open_sim(arrival));
  }
}

inline bool has_gpu() {
  const auto status = ordito::kernels::cuda_status();
  if (status.devices == 0) std::cout << "SKIPPED: this test needs a GPU, and " << status.reason << '\n';
  return status.devices > 0;
}

/// One device for all the cases, twice each, so that scratch left dirty by one run would show in the next.
template <class Check>
void on_gpu(const Check& check) {
  static Device* const gpu = ordito::kernels::open_cuda(0).release();
  check(*gpu);
  check(*gpu);
}

/// A float of random sign and mantissa, with a biased exponent from `low` to `high`.
inline float random_float(Random& random, unsigned low, unsigned high) {
  const auto exponent = static_cast<std::uint32_t>(low + random() % (high - low + 1));
  return std::bit_cast<float>((static_cast<std::uint32_t>(random()) & 0x807fffff) | exponent << 23);
}

/// A closed torus with rough vertices.
inline reference::Mesh rough_torus(int side) {
  Random random(5);
  reference::Mesh mesh;
  const auto at = [&](int i, int j) { return i % side * side + j % side; };
  for (int i = 0; i < side; ++i) {
    for (int j = 0; j < side; ++j) {
      const double u = 6.283185 * i / side, v = 6.283185 * j / side, tube = 1 + random_float(random, 118, 121);
      for (const double x :
           {(3 + tube * std::cos(v)) * std::cos(u), (3 + tube * std::cos(v)) * std::sin(u), tube * std::sin(v)}) {
        mesh.vertices.push_back(static_cast<float>(x));
      }
      mesh.faces.insert(mesh.faces.end(),
                        {at(i, j), at(i + 1, j), at(i + 1, j + 1), at(i, j), at(i + 1, j + 1), at(i, j + 1)});
    }
  }
  return mesh;
}

}  // namespace harness
