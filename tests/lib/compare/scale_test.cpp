#include "compare/scale.hpp"

#include <doctest/doctest.h>
#include <fmt/format.h>

#include <random>

TEST_CASE("a number of any size is a printed float just if its nearest float prints as it does") {
  std::mt19937_64 random(5);
  for (int exponent = -44; exponent <= 37; ++exponent) {
    for (int decimals = 0; decimals <= 10; ++decimals) {
      const std::string text = fmt::format("{:.{}f}{}e{}", 1 + 8e-6 * static_cast<double>(random() % 1'000'000),
                                           decimals + 1, 1 + random() % 9, exponent);
      const double x = std::stod(text);
      const double again = std::stod(fmt::format("{:.{}e}", static_cast<double>(static_cast<float>(x)), decimals + 2));
      CHECK_MESSAGE(ordito::compare::is_printed_float(x) == (again == x), text);
      CHECK_MESSAGE(ordito::compare::is_printed_float(-x) == (again == x), text);
    }
  }
}
