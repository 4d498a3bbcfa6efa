// The orders that a file's records can be put in, and the file that each gives.
#pragma once

#include <iosfwd>

#include "sort/records.hpp"

namespace ordito::sort {

using Numbers = std::vector<std::uint32_t>;

struct Order {
  std::vector<Numbers> numbers;  ///< For each pool, the new number of each record.
  Numbers faces;                 ///< The old numbers, in the new order. Sections stay together and in order.
  Numbers starts;                ///< For each face by its old number, the corner that comes first.
};

/// The same for all files that differ only in order.
[[nodiscard]] Order canonical_order(const Records& file);
/// The same on every machine for that seed.
[[nodiscard]] Order shuffled_order(const Records& file, std::uint64_t seed);
void write_records(std::ostream& out, const Records& file, const Order& order);

}  // namespace ordito::sort
