// Answers for the system's random source from the stream that ORDITO_RANDOM names. Each thread and process that is
// started gets a stream of its own, made from its parent's and from how many that has started before.
#include "arith/random.hpp"

#include <fcntl.h>
#include <pthread.h>
#include <spawn.h>
#include <sys/random.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdio>
#include <cstdlib>
#include <cstring>

#include "replace.hpp"

extern "C" ssize_t __read(int file, void* bytes, std::size_t size);

namespace ordito::inject {
namespace {

constexpr std::size_t kDigits = 16;

struct Stream {
  bool is_set;
  std::uint64_t key;
  std::uint64_t words;
  std::uint64_t children;
};

bool is_on() { return settings().random != nullptr; }

Stream& stream() {
  thread_local Stream own;
  if (!own.is_set) own = {true, is_on() ? std::strtoull(settings().random, nullptr, 16) : 0, 0, 0};
  return own;
}

std::uint32_t random_word() {
  std::uint32_t word = 0;
  fill_random(&word, sizeof word);
  return word;
}

void write_next_stream(char* digits) {
  const std::uint64_t next = next_stream();
  for (std::size_t i = 0; i < kDigits; ++i) digits[i] = "0123456789abcdef"[next >> (60 - 4 * i) & 15];
}

/// For a program that is started with our own environment.
void hand_on() {
  if (is_on()) write_next_stream(settings().random);
}

/// Calls `start` with a copy of the environment that names the next stream. It is on the stack, since vfork allows no
/// more.
template <class Start>
int handing_on(char* const* environment, const Start& start) {
  if (!is_on() || environment == nullptr) return start(environment);
  char ours[] = "ORDITO_RANDOM=0123456789abcdef";
  const std::size_t name = sizeof ours - 1 - kDigits;
  std::size_t count = 0;
  while (environment[count] != nullptr) ++count;
  auto** copy = static_cast<char**>(alloca((count + 1) * sizeof(char*)));
  for (std::size_t i = 0; i <= count; ++i)
    copy[i] = i < count && std::strncmp(environment[i], ours, name) == 0 ? ours : environment[i];
  write_next_stream(ours + name);
  return start(copy);
}

bool is_random_device(int file) {
  struct stat status {};
  const int error = errno;
  const bool is = is_on() && fstat(file, &status) == 0 && S_ISCHR(status.st_mode) &&
                  (status.st_rdev == makedev(1, 8) || status.st_rdev == makedev(1, 9));
  errno = error;
  return is;
}

/// stdio reads without going through read().
FILE* seeded(FILE* file) {
  if (file == nullptr || !is_random_device(fileno(file))) return file;
  const auto fill = [](void* /*file*/, char* bytes, std::size_t size) {
    return fill_random(bytes, size), static_cast<ssize_t>(size);
  };
  FILE* ours = fopencookie(file, "r",
                           {fill, nullptr, nullptr, [](void* real) { return std::fclose(static_cast<FILE*>(real)); }});
  if (ours == nullptr) return file;
  ours->_fileno = fileno(file);  // C++ streams ask for it, and read from that.
  return ours;
}

__attribute__((constructor)) void start_streams() {
  if (!is_on()) return;
  stream();
  stdin = seeded(stdin);
  static thread_local std::uint64_t of_child;
  pthread_atfork([] { of_child = next_stream(); }, nullptr, [] { adopt_stream(of_child), hand_on(); });
}

}  // namespace

void fill_random(void* bytes, std::size_t size) {
  Stream& own = stream();
  for (std::size_t at = 0; at < size; at += sizeof(kernels::RandomWords)) {
    const kernels::RandomWords words = kernels::philox(own.key, own.words++);
    std::memcpy(static_cast<char*>(bytes) + at, &words, std::min(sizeof words, size - at));
  }
}

std::uint64_t next_stream() { return kernels::mix(kernels::mix(stream().key) + ++stream().children); }

void adopt_stream(std::uint64_t key) { stream() = {true, key, 0, 0}; }

REPLACE(ssize_t, getrandom, (void* bytes, std::size_t size, unsigned flags)) {
  return is_on() ? (fill_random(bytes, size), static_cast<ssize_t>(size)) : ORIGINAL(getrandom)(bytes, size, flags);
}

REPLACE(int, getentropy, (void* bytes, std::size_t size)) {
  return is_on() ? (fill_random(bytes, size), 0) : ORIGINAL(getentropy)(bytes, size);
}

REPLACE(ssize_t, read, (int file, void* bytes, std::size_t size)) {
  return is_random_device(file) ? replaced_getrandom(bytes, size, 0) : __read(file, bytes, size);
}

REPLACE(ssize_t, __read_chk, (int file, void* bytes, std::size_t size, std::size_t room)) {
  if (size > room) std::abort();
  return replaced_read(file, bytes, size);
}

REPLACE(FILE*, fopen, (const char* path, const char* mode)) { return seeded(ORIGINAL(fopen)(path, mode)); }

REPLACE(FILE*, fopen64, (const char* path, const char* mode)) { return seeded(ORIGINAL(fopen64)(path, mode)); }

REPLACE(FILE*, fdopen, (int file, const char* mode)) { return seeded(ORIGINAL(fdopen)(file, mode)); }

#if __GLIBC_PREREQ(2, 36)
REPLACE(std::uint32_t, arc4random, ()) { return is_on() ? random_word() : ORIGINAL(arc4random)(); }

REPLACE(void, arc4random_buf, (void* bytes, std::size_t size)) {
  is_on() ? fill_random(bytes, size) : ORIGINAL(arc4random_buf)(bytes, size);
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

REPLACE(int, execve, (const char* path, char* const* arguments, char* const* environment)) {
  return handing_on(environment, [&](char* const* copy) { return ORIGINAL(execve)(path, arguments, copy); });
}

REPLACE(int, execvpe, (const char* name, char* const* arguments, char* const* environment)) {
  return handing_on(environment, [&](char* const* copy) { return ORIGINAL(execvpe)(name, arguments, copy); });
}

REPLACE(int, execv, (const char* path, char* const* arguments)) { return replaced_execve(path, arguments, environ); }

REPLACE(int, execvp, (const char* name, char* const* arguments)) { return replaced_execvpe(name, arguments, environ); }

REPLACE(int, posix_spawn,
        (pid_t * child, const char* path, const posix_spawn_file_actions_t* actions, const posix_spawnattr_t* form,
         char* const* arguments, char* const* environment)) {
  return handing_on(environment, [&](char* const* copy) {
    return ORIGINAL(posix_spawn)(child, path, actions, form, arguments, copy);
  });
}

REPLACE(int, posix_spawnp,
        (pid_t * child, const char* name, const posix_spawn_file_actions_t* actions, const posix_spawnattr_t* form,
         char* const* arguments, char* const* environment)) {
  return handing_on(environment, [&](char* const* copy) {
    return ORIGINAL(posix_spawnp)(child, name, actions, form, arguments, copy);
  });
}

REPLACE(int, system, (const char* command)) { return hand_on(), ORIGINAL(system)(command); }

REPLACE(FILE*, popen, (const char* command, const char* mode)) { return hand_on(), ORIGINAL(popen)(command, mode); }

}  // namespace ordito::inject
