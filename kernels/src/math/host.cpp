#include "backends/host.hpp"

#include "math/standard.hpp"

namespace ordito::kernels::math {

void evaluate_on_host(const Request& request) {
  if (!is_available(request.variant, false)) throw Error("the fast intrinsics exist only on a CUDA device");
  const IeeeScope ieee;
  with_precise_form(request, [&](auto form) {
    for (std::size_t i = 0; i < request.x.size(); ++i) request.results[i] = form.call(request.x[i], request.y[i]);
  });
}

double host_throughput(const Request& request) {
  constexpr std::size_t kCalls = std::size_t{1} << 16;
  constexpr int kRounds = 8;
  std::vector<float> x(kCalls);
  std::vector<float> y(kCalls);
  std::vector<float> results(kCalls);
  for (std::size_t i = 0; i < kCalls; ++i) {
    x[i] = request.x[i * request.x.size() / kCalls];
    y[i] = request.y[i * request.x.size() / kCalls];
  }
  const auto pass = [&] {
    evaluate_on_host({request.function, request.variant, x, y, results});
    asm volatile("" : : "r"(results.data()) : "memory");  // The results count as used.
  };
  pass();
  double best = HostBackend::time(pass);
  for (int round = 1; round < kRounds; ++round) best = lesser(best, HostBackend::time(pass));
  return kCalls / best;
}

}  // namespace ordito::kernels::math
