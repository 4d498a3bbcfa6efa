#include <limits>
#include <map>
#include <set>

#include "arith/random.hpp"
#include "harness.hpp"

namespace {

using namespace harness;

constexpr float kLargest = std::numeric_limits<float>::max();
constexpr float kLeast = std::numeric_limits<float>::denorm_min();

std::vector<float> random_floats(std::uint64_t seed, std::size_t count, unsigned low, unsigned high) {
  Random random(seed);
  std::vector<float> values(count);
  for (float& x : values) x = random_float(random, low, high);
  return values;
}

std::map<std::string, std::vector<float>> hard_values() {
  std::map<std::string, std::vector<float>> cases{{"alike", random_floats(1, 150'001, 124, 128)},
                                                  {"forty exponents", random_floats(2, 70'000, 100, 140)},
                                                  {"every exponent", random_floats(3, 70'000, 0, 240)},
                                                  {"subnormal", random_floats(4, 5000, 0, 2)},
                                                  {"near overflow", random_floats(5, 5000, 250, 254)},
                                                  {"one sign, to carry often", std::vector(90'000, 0x1.fffffep10F)}};
  std::vector<float>& cancelling = cases["all but the least cancels"] = random_floats(6, 30'000, 0, 254);
  for (std::size_t i = 0; i < 30'000; ++i) cancelling.push_back(-cancelling[i]);
  cancelling.push_back(kLeast);
  std::vector<float>& outliers = cases["alike but for a few"] = random_floats(7, 70'000, 126, 127);
  for (std::size_t i = 1; i < outliers.size(); i += 997) outliers[i] *= i % 2 == 0 ? 1e20F : 1e-20F;
  std::vector<float>& special = cases["with infinities and NaN"] = random_floats(8, 5000, 120, 130);
  special[7] = special[4000] = INFINITY;
  special[99] = -INFINITY;
  special[3001] = -NAN;
  return cases;
}

/// The group counts lie on both sides of each back end's change of method. With `hot`, half of the values share a
/// group.
template <class OnDevices>
void check_hard_sums(const OnDevices& on_devices) {
  for (const auto& named : hard_values()) {
    INFO(named.first);
    const std::vector<float>& values = named.second;
    const Bits total = bits(reference::sum(values));
    on_devices([&](Device& device) { CHECK(run(device, "sum", values, {}, 1) == total); });
    for (const auto& shape :
         {std::pair{1, false}, {16, false}, {1000, true}, {5000, false}, {40'000, false}, {40'000, true}}) {
      const auto groups = static_cast<std::size_t>(shape.first);
      CAPTURE(groups);
      Random random(groups);
      std::vector<std::int32_t> index(values.size());
      for (std::int32_t& group : index)
        group = shape.second && random() % 2 == 0 ? 3 : static_cast<std::int32_t>(random() % groups);
      const Bits sums = bits(reference::scatter(values, index, groups));
      on_devices([&](Device& device) { CHECK(run(device, "scatter", values, index, groups) == sums); });
    }
  }
}

template <class OnDevices>
void check_edges(const OnDevices& on_devices) {
  const std::vector<std::pair<std::vector<float>, std::uint32_t>> edges{
      {{}, 0},
      {{-0.0F}, 0},
      {{1, -1}, 0},
      {{1, 0x1p-24F}, 0x3f800000},
      {{1, 0x1p-24F, kLeast}, 0x3f800001},
      {{0x1.000002p0F, 0x1p-24F}, 0x3f800002},
      {{0x1.000002p0F, 0x1p-24F, -kLeast}, 0x3f800001},
      {{kLargest, kLargest, -kLargest}, 0x7f7fffff},
      {{kLargest, 0x1p103F}, 0x7f800000},
      {{kLargest, 0x1p103F, -kLeast}, 0x7f7fffff},
      {{kLargest, -kLeast, -kLargest}, 0x80000001},
      {{0x1p-126F, -kLeast}, 0x007fffff},
      {{-INFINITY, kLargest}, 0xff800000},
      {{INFINITY, -INFINITY}, 0x7fc00000},
      {{-NAN, 1}, 0x7fc00000}};
  for (const auto& edge : edges) {
    CAPTURE(edge.second);
    const std::vector<std::int32_t> index(edge.first.size(), 1);
    on_devices([&](Device& device) {
      CHECK(run(device, "sum", edge.first, {}, 1) == Bits{edge.second});
      CHECK(run(device, "scatter", edge.first, index, 2) == Bits{0, edge.second});
      CHECK(run(device, "scatter", edge.first, index, 9000)[1] == edge.second);
    });
  }
}

const auto kOnHost = [](const auto& check) { on_host_devices(check); };
const auto kOnGpu = [](const auto& check) { on_gpu(check); };

}  // namespace

TEST_CASE("exact sums are MPFR's on every thread count, instruction set and arrival order") {
  check_hard_sums(kOnHost);
}

TEST_CASE("ties, zeros, overflow and special values round as IEEE 754 says") { check_edges(kOnHost); }

TEST_CASE("exact sums are MPFR's on the GPU" * doctest::test_suite("gpu")) {
  if (!has_gpu()) return;
  check_hard_sums(kOnGpu);
  check_edges(kOnGpu);
}

TEST_CASE("the order of the values changes an ordinary sum and not an exact one") {
  std::vector<float> values = random_floats(9, 50'000, 110, 140);
  const auto cpu = ordito::kernels::open_cpu();
  std::set<Bits> exact;
  std::set<Bits> ordinary;
  for (std::uint64_t seed = 0; seed < 8; ++seed) {
    std::shuffle(values.begin(), values.end(), Random(seed));
    exact.insert(run(*cpu, "sum", values, {}, 1));
    ordinary.insert(run(*cpu, "sum", values, {}, 1, Mode::ordinary));
  }
  CHECK(exact.size() == 1);
  CHECK(ordinary.size() > 1);
}

TEST_CASE("Philox gives the known answer that its authors publish") {
  const auto words = ordito::kernels::philox(0, 0);
  CHECK(Bits{words.r0, words.r1, words.r2, words.r3} == Bits{0x6627e8d5, 0xe169c58d, 0xbc57ac4c, 0x9b00dbd8});
}
