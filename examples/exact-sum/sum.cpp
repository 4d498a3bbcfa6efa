#include <cstdio>
#include <ordito/exact/sum.hpp>

int main() {
  constexpr int kCount = 1000000;
  const auto term = [](int i) { return (i % 2 == 0 ? 1.0 : -1.0) / (i + 1); };

  double reduced = 0;
#pragma omp parallel for reduction(+ : reduced)
  for (int i = 0; i < kCount; ++i) reduced += term(i);

  ordito::exact::Sum<double> exact;
#pragma omp parallel for reduction(+ : exact)
  for (int i = 0; i < kCount; ++i) exact += term(i);

  std::printf("reduction %.17g  exact %.17g\n", reduced, exact.value());
}
