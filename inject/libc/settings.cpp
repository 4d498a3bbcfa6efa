#include "settings.hpp"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cinttypes>
#include <cstdio>
#include <cstdlib>
#include <cstring>

#include "arith/random.hpp"

namespace ordito::inject {
namespace {

std::int64_t number(const char* name) {
  const char* text = value_in(environ, name);
  return text == nullptr ? 0 : std::strtoll(text, nullptr, 10);
}

/// The descriptor, or the process, may have become another by now.
protocol::Job* map_job(int file, std::uint64_t stamp) {
  const struct stat status = status_of(file);
  std::uint64_t found = 0;
  if (!S_ISREG(status.st_mode) || status.st_size != sizeof(protocol::Job)) return nullptr;
  if (pread(file, &found, sizeof found, 0) != sizeof found || found != stamp) return nullptr;
  void* memory = mmap(nullptr, sizeof(protocol::Job), PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
  return memory == MAP_FAILED ? nullptr : static_cast<protocol::Job*>(memory);
}

protocol::Job* find_job() {
  const char* place = value_in(environ, protocol::kJob);
  int process = 0;
  int descriptor = 0;
  std::uint64_t stamp = 0;
  if (place == nullptr || std::sscanf(place, "%d:%d:%" SCNu64, &process, &descriptor, &stamp) != 3) return nullptr;
  if (protocol::Job* inherited = map_job(descriptor, stamp)) return inherited;
  std::array<char, 64> path{};
  std::snprintf(path.data(), path.size(), "/proc/%d/fd/%d", process, descriptor);
  if (status_of(AT_FDCWD, path.data()).st_size != sizeof(protocol::Job)) return nullptr;
  const int file = open(path.data(), O_RDWR | O_CLOEXEC);
  if (file < 0) return nullptr;
  protocol::Job* job = map_job(file, stamp);
  close(file);
  return job;
}

}  // namespace

char* value_in(char* const* environment, const char* name) {
  const std::size_t length = std::strlen(name);
  for (char* const* entry = environment; entry != nullptr && *entry != nullptr; ++entry) {
    if (std::strncmp(*entry, name, length) == 0 && (*entry)[length] == '=') return *entry + length + 1;
  }
  return nullptr;
}

struct stat status_of(int file, const char* path) {
  struct stat status {};
  const int error = errno;
  syscall(SYS_newfstatat, file, path, &status, AT_EMPTY_PATH);
  errno = error;
  return status;
}

const Settings& settings() {
  // A constructor gets here before there is a second thread.
  static Settings read;
  static bool is_read = false;
  if (!is_read) {
    const char* seed = value_in(environ, protocol::kRandom);
    char* name = value_in(environ, protocol::kName);
    if (name != nullptr && std::strlen(name) != std::strlen(protocol::kFirstName)) name = nullptr;
    read = {.cpus = static_cast<int>(number(protocol::kCpus)),
            .clock_at = number(protocol::kClockAt),
            .clock_shift = number(protocol::kClockShift),
            .is_random = seed != nullptr && name != nullptr,
            .seed = seed == nullptr ? 0 : std::strtoull(seed, nullptr, 16),
            .name = name,
            .tally = value_in(environ, protocol::kTally),
            .listing = static_cast<std::uint64_t>(number(protocol::kListing)),
            .fixes_temporary_names = name != nullptr && (seed != nullptr || number(protocol::kTemporaryNames) != 0),
            .fixes_process_ids = name != nullptr && number(protocol::kProcessIds) != 0,
            .clock_ticks = number(protocol::kClockTicks) != 0};
    is_read = environ != nullptr;
  }
  return read;
}

protocol::Job* shared_job() {
  static protocol::Job* job = nullptr;
  static bool has_looked = false;
  if (!has_looked) {
    const int error = errno;
    has_looked = environ != nullptr;
    job = find_job();
    errno = error;
  }
  return job;
}

void tally(const char* event) {
  if (settings().tally == nullptr) return;
  std::array<char, 16> process{};
  std::snprintf(process.data(), process.size(), "%d", getpid());
  tally(event, process.data());
}

void tally(const char* event, std::string_view program) {
  if (settings().tally == nullptr) return;
  const int error = errno;
  if (const int file = open(settings().tally, O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC, 0600); file >= 0) {
    std::array<char, 300> line{};
    const int shown = static_cast<int>(std::min<std::size_t>({program.size(), program.find_first_of("\r\n"), 255}));
    const int length = std::snprintf(line.data(), line.size(), "%s %.*s\n", event, shown, program.data());
    [[maybe_unused]] const ssize_t written = write(file, line.data(), length);
    close(file);
  }
  errno = error;
}

std::string_view without_folder(const char* path) {
  if (path == nullptr) return "";
  const char* slash = std::strrchr(path, '/');
  return slash == nullptr ? path : slash + 1;
}

std::uint64_t hash_of(std::string_view text) {
  std::uint64_t hash = 0;
  for (const unsigned char byte : text) hash = kernels::mix(hash + byte + 1);
  return hash;
}

}  // namespace ordito::inject
