// Float loops as anyone would write them, vectorised by the compiler for the processor at hand.
#pragma once

#include <cstddef>
#include <cstdint>

namespace ordito::bench {

[[nodiscard]] float plain_sum(const float* values, std::size_t count);
[[nodiscard]] float plain_determinants(const float* vertices, const std::int32_t* faces, std::size_t count);

}  // namespace ordito::bench
