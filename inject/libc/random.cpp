// Answers for the system's random source. Each thread and process has a stream of its own, by its name.
#include "random.hpp"

#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <sys/uio.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdio>
#include <cstring>

#include "arith/random.hpp"
#include "interpose/replace.hpp"
#include "names.hpp"
#include "settings.hpp"

extern "C" ssize_t __read(int file, void* bytes, std::size_t size);

namespace ordito::inject {
namespace {

bool is_on() { return settings().is_random; }

std::uint32_t random_word() {
  std::uint32_t word = 0;
  fill_random(&word, sizeof word);
  return word;
}

bool is_random_device(int file) {
  if (!is_on()) return false;
  const struct stat status = status_of(file);
  return S_ISCHR(status.st_mode) && (status.st_rdev == makedev(1, 8) || status.st_rdev == makedev(1, 9));
}

/// The kernel has checked the call, and read so many bytes. Those of a random device are drawn again.
ssize_t drawn_again(int file, const iovec* parts, ssize_t size) {
  if (size <= 0 || !is_random_device(file)) return size;
  for (std::size_t left = size; left > 0; ++parts) left -= fill_random(parts->iov_base, std::min(left, parts->iov_len));
  return size;
}

ssize_t drawn_again(int file, void* bytes, ssize_t size) {
  const iovec part{bytes, static_cast<std::size_t>(size)};
  return drawn_again(file, &part, size);
}

/// stdio reads without going through read().
FILE* seeded(FILE* file) {
  if (file == nullptr || !is_random_device(fileno(file))) return file;
  const auto fill = [](void* /*file*/, char* bytes, std::size_t size) { return fill_random(bytes, size); };
  FILE* ours = fopencookie(file, "r",
                           {fill, nullptr, nullptr, [](void* real) { return std::fclose(static_cast<FILE*>(real)); }});
  if (ours == nullptr) return file;
  ours->_fileno = fileno(file);  // C++ streams ask for it, and read from that.
  return ours;
}

__attribute__((constructor)) void seed_standard_input() { stdin = seeded(stdin); }

}  // namespace

ssize_t fill_random(void* bytes, std::size_t size) {
  constexpr std::size_t kStep = sizeof(kernels::RandomWords);
  const Stretch stretch = take_from_stream((size + kStep - 1) / kStep);
  for (std::size_t at = 0; at < size; at += kStep) {
    const kernels::RandomWords words = kernels::philox(settings().seed ^ stretch.stream, stretch.first + at / kStep);
    std::memcpy(static_cast<char*>(bytes) + at, &words, std::min(kStep, size - at));
  }
  return static_cast<ssize_t>(size);
}

REPLACE(ssize_t, getrandom, (void* bytes, std::size_t size, unsigned flags)) {
  const ssize_t drawn = ORIGINAL(getrandom)(bytes, size, flags);  // The kernel checks the call.
  return drawn > 0 && is_on() ? fill_random(bytes, drawn) : drawn;
}

REPLACE(int, getentropy, (void* bytes, std::size_t size)) {
  const int result = ORIGINAL(getentropy)(bytes, size);
  if (result == 0 && is_on()) fill_random(bytes, size);
  return result;
}

REPLACE(ssize_t, read, (int file, void* bytes, std::size_t size)) {
  return drawn_again(file, bytes, __read(file, bytes, size));
}

// NOLINTBEGIN(bugprone-macro-parentheses)
#define READS(name, parameters, arguments) \
  REPLACE(ssize_t, name, parameters) { return drawn_again(file, into, ORIGINAL(name) arguments); }
// NOLINTEND(bugprone-macro-parentheses)

// clang-format off
READS(__read_chk, (int file, void* into, size_t size, size_t room), (file, into, size, room))
READS(pread, (int file, void* into, size_t size, off_t at), (file, into, size, at))
READS(pread64, (int file, void* into, size_t size, off_t at), (file, into, size, at))
READS(__pread_chk, (int file, void* into, size_t size, off_t at, size_t room), (file, into, size, at, room))
READS(__pread64_chk, (int file, void* into, size_t size, off_t at, size_t room), (file, into, size, at, room))
READS(readv, (int file, const iovec* into, int count), (file, into, count))
READS(preadv, (int file, const iovec* into, int count, off_t at), (file, into, count, at))
READS(preadv64, (int file, const iovec* into, int count, off_t at), (file, into, count, at))
READS(preadv2, (int file, const iovec* into, int count, off_t at, int flags), (file, into, count, at, flags))
READS(preadv64v2, (int file, const iovec* into, int count, off_t at, int flags), (file, into, count, at, flags))
// clang-format on

REPLACE(FILE*, fopen, (const char* path, const char* mode)) { return seeded(ORIGINAL(fopen)(path, mode)); }

REPLACE(FILE*, fopen64, (const char* path, const char* mode)) { return seeded(ORIGINAL(fopen64)(path, mode)); }

REPLACE(FILE*, fdopen, (int file, const char* mode)) { return seeded(ORIGINAL(fdopen)(file, mode)); }

#if __GLIBC_PREREQ(2, 36)
REPLACE(std::uint32_t, arc4random, ()) { return is_on() ? random_word() : ORIGINAL(arc4random)(); }

REPLACE(void, arc4random_buf, (void* bytes, std::size_t size)) {
  if (!is_on()) return ORIGINAL(arc4random_buf)(bytes, size);
  fill_random(bytes, size);
}

REPLACE(std::uint32_t, arc4random_uniform, (std::uint32_t bound)) {
  return is_on() ? (std::uint64_t{random_word()} * bound) >> 32 : ORIGINAL(arc4random_uniform)(bound);
}
#endif

// std::random_device, which asks the processor where it can. Its library may be out of dlsym's sight, so without the
// preset this asks the system.
REPLACE(unsigned, _ZNSt13random_device9_M_getvalEv, (void* /*device*/)) {
  unsigned word = 0;
  while (replaced_getrandom(&word, sizeof word, 0) < 0 && errno == EINTR) continue;
  return word;
}

}  // namespace ordito::inject
