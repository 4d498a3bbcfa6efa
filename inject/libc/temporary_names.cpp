// The C library draws temporary names from the kernel itself. These come from the thread's stream, and are still
// created exclusively, so a name that is taken gives way to the next.
#include <fcntl.h>
#include <sys/stat.h>

#include <cerrno>
#include <cstring>

#include "random.hpp"
#include "replace.hpp"
#include "settings.hpp"

namespace ordito::inject {
namespace {

bool is_on() {
  tally(protocol::event::kTemporaryName);
  return settings().fixes_temporary_names;
}

/// `create` gives a negative number for failure.
template <class Create>
int create_named(char* pattern, int suffix, const Create& create) {
  constexpr std::string_view kLetters = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789";
  constexpr int kMarks = 6;
  constexpr int kMostTries = 1 << 20;
  const auto start = static_cast<std::ptrdiff_t>(std::strlen(pattern)) - suffix - kMarks;
  if (suffix < 0 || start < 0 || std::strncmp(pattern + start, "XXXXXX", kMarks) != 0) {
    errno = EINVAL;
    return -1;
  }
  const int error = errno;
  for (int tries = 0; tries < kMostTries; ++tries) {
    std::uint64_t bits = 0;
    fill_random(&bits, sizeof bits);
    for (int i = 0; i < kMarks; ++i, bits /= kLetters.size()) pattern[start + i] = kLetters[bits % kLetters.size()];
    const int result = create();
    if (result >= 0) errno = error;
    if (result >= 0 || errno != EEXIST) return result;
  }
  return -1;
}

}  // namespace

REPLACE(int, mkostemps, (char* pattern, int suffix, int flags)) {
  if (!is_on()) return ORIGINAL(mkostemps)(pattern, suffix, flags);
  return create_named(pattern, suffix,
                      [&] { return open(pattern, (flags & ~O_ACCMODE) | O_RDWR | O_CREAT | O_EXCL, 0600); });
}

REPLACE(int, mkostemps64, (char* pattern, int suffix, int flags)) { return replaced_mkostemps(pattern, suffix, flags); }
REPLACE(int, mkstemps, (char* pattern, int suffix)) { return replaced_mkostemps(pattern, suffix, 0); }
REPLACE(int, mkstemps64, (char* pattern, int suffix)) { return replaced_mkostemps(pattern, suffix, 0); }
REPLACE(int, mkostemp, (char* pattern, int flags)) { return replaced_mkostemps(pattern, 0, flags); }
REPLACE(int, mkostemp64, (char* pattern, int flags)) { return replaced_mkostemps(pattern, 0, flags); }
REPLACE(int, mkstemp, (char* pattern)) { return replaced_mkostemps(pattern, 0, 0); }
REPLACE(int, mkstemp64, (char* pattern)) { return replaced_mkostemps(pattern, 0, 0); }

REPLACE(char*, mkdtemp, (char* pattern)) {
  if (!is_on()) return ORIGINAL(mkdtemp)(pattern);
  return create_named(pattern, 0, [&] { return mkdir(pattern, 0700); }) == 0 ? pattern : nullptr;
}

}  // namespace ordito::inject
