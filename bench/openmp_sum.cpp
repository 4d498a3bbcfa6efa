// An OpenMP loop that adds to a plain number and to an exact sum. It prints a line of JSON for each.
#include <omp.h>

#include <algorithm>
#include <cstdio>
#include <ordito/exact/sum.hpp>
#include <random>
#include <vector>

namespace {

template <class Total, class T>
[[gnu::noinline]] Total total_of(const std::vector<T>& values) {
  Total total{};
#pragma omp parallel for reduction(+ : total)
  for (const T value : values) total += value;
  return total;
}

template <class Total, class T>
void time_loop(const char* type, const char* method, const std::vector<T>& values) {
  std::vector<double> times(11);
  for (double& time : times) {
    const double start = omp_get_wtime();
    const Total total = total_of<Total>(values);
    asm volatile("" : : "r"(&total) : "memory");
    time = omp_get_wtime() - start;
  }
  std::sort(times.begin(), times.end());
  std::printf("{\"work\": \"OpenMP sum, %s\", \"method\": \"%s\", \"seconds\": %g, \"bytes\": 0}\n", type, method,
              times[times.size() / 2]);
}

template <class T>
void time_both(const char* type) {
  std::mt19937 random(1);
  std::normal_distribution<T> normal;
  std::vector<T> values(10'000'000);
  for (T& value : values) value = normal(random);
  time_loop<ordito::exact::Sum<T>>(type, "ordito", values);
  time_loop<T>(type, "reduction(+)", values);
}

}  // namespace

int main() {
  time_both<float>("float32");
  time_both<double>("float64");
}
