#include "plain_loops.hpp"

#ifdef __x86_64__
#define FOR_EACH_PROCESSOR __attribute__((target_clones("arch=x86-64-v4", "arch=x86-64-v3", "default")))
#else
#define FOR_EACH_PROCESSOR
#endif

namespace ordito::bench {
namespace {

FOR_EACH_PROCESSOR float sum_loop(const float* values, std::size_t count) {
  float sum = 0;
  for (std::size_t i = 0; i < count; ++i) sum += values[i];
  return sum;
}

FOR_EACH_PROCESSOR float determinant_loop(const float* vertices, const std::int32_t* faces, std::size_t count) {
  float sum = 0;
  for (std::size_t i = 0; i < count; ++i) {
    const float* a = vertices + std::ptrdiff_t{3} * faces[3 * i];
    const float* b = vertices + std::ptrdiff_t{3} * faces[3 * i + 1];
    const float* c = vertices + std::ptrdiff_t{3} * faces[3 * i + 2];
    sum += a[0] * (b[1] * c[2] - b[2] * c[1]) + a[1] * (b[2] * c[0] - b[0] * c[2]) + a[2] * (b[0] * c[1] - b[1] * c[0]);
  }
  return sum;
}

}  // namespace

float plain_sum(const float* values, std::size_t count) { return sum_loop(values, count); }

float plain_determinants(const float* vertices, const std::int32_t* faces, std::size_t count) {
  return determinant_loop(vertices, faces, count);
}

}  // namespace ordito::bench
