#include "twins/cache.hpp"

#include <dlfcn.h>
#include <unistd.h>

#include <filesystem>
#include <fstream>
#include <sstream>

#define XXH_INLINE_ALL
#include <xxhash.h>

namespace ordito::atomics {
namespace {

namespace fs = std::filesystem;

std::string contents_or_nothing(const fs::path& path) {
  std::ostringstream all;
  all << std::ifstream(path, std::ios::binary).rdbuf();
  return all.str();
}

/// Empty if the user has no home.
fs::path place_of(const std::string& key) {
  static const std::string kBuild = [] {
    Dl_info library{};
    dladdr(reinterpret_cast<void*>(&digest_of), &library);
    return digest_of(contents_or_nothing(library.dli_fname));
  }();
  const char* cache = std::getenv("XDG_CACHE_HOME");
  const char* home = std::getenv("HOME");
  if (cache != nullptr && *cache == '/') return fs::path(cache) / "ordito/kernels" / digest_of(kBuild + key);
  return home != nullptr && *home == '/' ? fs::path(home) / ".cache/ordito/kernels" / digest_of(kBuild + key) : "";
}

/// By the times of the files alone, since the program's clock may not be the real one.
void remove_old_files(const fs::path& newest) {
  std::error_code ignored;
  const auto limit = fs::last_write_time(newest, ignored) - std::chrono::days(60);
  for (const fs::directory_entry& entry : fs::directory_iterator(newest.parent_path(), ignored)) {
    if (entry.last_write_time(ignored) < limit) fs::remove(entry, ignored);
  }
}

}  // namespace

std::string digest_of(std::string_view bytes) {
  const XXH128_hash_t hash = XXH3_128bits(bytes.data(), bytes.size());
  std::string digits(32, '0');
  std::snprintf(digits.data(), digits.size() + 1, "%016lx%016lx", hash.high64, hash.low64);
  return digits;
}

std::optional<std::string> read_cached(const std::string& key) {
  constexpr std::size_t kDigits = 32;
  const std::string stored = contents_or_nothing(place_of(key));
  if (stored.size() < kDigits || !stored.starts_with(digest_of(std::string_view(stored).substr(kDigits))))
    return std::nullopt;
  return stored.substr(kDigits);
}

void write_cached(const std::string& key, const std::string& contents) {
  const fs::path place = place_of(key);
  if (place.empty()) return;
  std::error_code error;
  fs::create_directories(place.parent_path(), error);
  std::string draft = place.string() + "-XXXXXX";
  const int file = mkstemp(draft.data());
  if (file < 0) return;
  const std::string stored = digest_of(contents) + contents;
  const bool is_whole = write(file, stored.data(), stored.size()) == std::ssize(stored);
  close(file);
  if (!is_whole || std::rename(draft.c_str(), place.c_str()) != 0) return static_cast<void>(unlink(draft.c_str()));
  [[maybe_unused]] static const bool kOnce = [&] {
    remove_old_files(place);
    return true;
  }();
}

}  // namespace ordito::atomics
