#include "formats/spool.hpp"

#include <unistd.h>

#include <cstring>

#include "base/error.hpp"

namespace ordito::formats {
namespace {

constexpr std::size_t kMiB = std::size_t{1} << 20;

}  // namespace

Allowance::Allowance(std::size_t stored_bytes) : limit_(std::max(1024 * kMiB, 100 * stored_bytes)) {}

void Allowance::check(std::size_t bytes) const {
  if (bytes > limit_ || taken_ + bytes > limit_)
    fail("the file is past the limit: it unpacks to over 1 GiB and over 100 times its size");
}

void Allowance::take(std::size_t bytes) {
  check(bytes);
  taken_ += bytes;
}

bool Allowance::hold(std::size_t bytes) { return (held_ += bytes) <= 32 * kMiB; }

void Spool::append(std::string_view bytes) {
  allowance_.take(bytes.size());
  // A process may map only some 65,000 files, so small ones stay in memory.
  if (file_.number() < 0 && !allowance_.hold(bytes.size()) && held_.size() + bytes.size() >= kMiB / 2) {
    std::error_code ignored;
    std::string name = fs::temp_directory_path(ignored) / "ordito-XXXXXX";
    if (!ignored) file_ = Descriptor(mkstemp(name.data()));
    if (file_.number() >= 0) {
      unlink(name.c_str());
      write(std::exchange(held_, {}));
    }
  }
  file_.number() < 0 ? static_cast<void>(held_ += bytes) : write(bytes);
}

void Spool::write(std::string_view bytes) const {
  while (!bytes.empty()) {
    const ssize_t count = ::write(file_.number(), bytes.data(), bytes.size());
    if (count < 0) fail("cannot unpack into {}: {}", fs::temp_directory_path().string(), std::strerror(errno));
    bytes.remove_prefix(static_cast<std::size_t>(count));
  }
}

Bytes Spool::finish() { return file_.number() < 0 ? Bytes::owning(std::move(held_)) : Bytes(file_); }

}  // namespace ordito::formats
