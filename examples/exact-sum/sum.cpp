#include <cstdint>
#include <cstdio>
#include <ordito/exact/accumulator.hpp>
#include <vector>

int main() {
  constexpr int kCount = 1000000;
  const auto term = [](int i) { return (i % 2 == 0 ? 1.0 : -1.0) / (i + 1); };

  double reduced = 0;
#pragma omp parallel for reduction(+ : reduced)
  for (int i = 0; i < kCount; ++i) reduced += term(i);

  using Sums = ordito::exact::Accumulator<double>;
  std::vector<std::uint64_t> memory(Sums::bytes(1) / 8 + 1);
  const Sums sums(memory.data(), 1);
#pragma omp parallel for
  for (int i = 0; i < kCount; ++i) sums.add(0, term(i));

  std::printf("reduction %.17g  exact %.17g\n", reduced, sums.take(0));
}
