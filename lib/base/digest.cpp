#include "base/digest.hpp"

#include <fmt/format.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

namespace ordito {

namespace {

std::string in_hexadecimal(XXH128_hash_t hash) { return fmt::format("{:016x}{:016x}", hash.high64, hash.low64); }

}  // namespace

std::string digest(std::string_view bytes) { return in_hexadecimal(XXH3_128bits(bytes.data(), bytes.size())); }

std::string digest(std::string_view bytes, const std::function<void(std::string_view)>& passed) {
  constexpr std::size_t kStretch = std::size_t{1} << 24;
  XXH3_state_t state{};
  XXH3_128bits_reset(&state);
  for (; bytes.size() > kStretch; bytes.remove_prefix(kStretch)) {
    XXH3_128bits_update(&state, bytes.data(), kStretch);
    passed(bytes.substr(0, kStretch));
  }
  XXH3_128bits_update(&state, bytes.data(), bytes.size());
  return in_hexadecimal(XXH3_128bits_digest(&state));
}

double label_of(std::string_view name) { return static_cast<double>(XXH3_64bits(name.data(), name.size()) >> 12); }

}  // namespace ordito
