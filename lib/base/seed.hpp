#pragma once

#include <cstdint>
#include <optional>

namespace ordito {

/// Users type, and reports store, a negative number for none.
struct Seed {
  std::optional<std::uint64_t> value;

  bool operator==(const Seed&) const = default;
};

}  // namespace ordito
