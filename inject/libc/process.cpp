// Settings, and the start of threads and processes.
#include <fcntl.h>
#include <linux/futex.h>
#include <pthread.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <cstdarg>
#include <cstdio>
#include <cstdlib>
#include <cstring>

#include "replace.hpp"

namespace ordito::inject {
namespace {

/// Not getenv, which bash replaces with its own.
char* variable(const char* start) {
  for (char** entry = environ; entry != nullptr && *entry != nullptr; ++entry) {
    if (std::strncmp(*entry, start, std::strlen(start)) == 0) return *entry + std::strlen(start);
  }
  return nullptr;
}

std::int64_t number(const char* start) {
  const char* text = variable(start);
  return text == nullptr ? 0 : std::strtoll(text, nullptr, 10);
}

void tally(const char* kind) {
  if (settings().tally == nullptr) return;
  const int error = errno;
  if (const int file = open(settings().tally, O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC, 0600); file >= 0) {
    std::array<char, 32> line{};
    const int length = std::snprintf(line.data(), line.size(), "%s %d\n", kind, getpid());
    [[maybe_unused]] const ssize_t written = write(file, line.data(), length);
    close(file);
  }
  errno = error;
}

__attribute__((constructor)) void start_process() {
  tally("process");
  pthread_atfork(nullptr, nullptr, [] { tally("process"); });
}

struct ThreadStart {
  void* (*function)(void*);
  void* argument;
  std::uint64_t stream;
};

void* start_thread(void* given) {
  const ThreadStart start = *static_cast<ThreadStart*>(given);
  std::free(given);
  adopt_stream(start.stream);
  return start.function(start.argument);
}

}  // namespace

const Settings& settings() {
  // The constructor gets here before there is a second thread.
  static Settings read;
  static bool is_read = false;
  if (!is_read) {
    read = {static_cast<int>(number("ORDITO_CPUS=")), number("ORDITO_CLOCK_AT="), number("ORDITO_CLOCK_SHIFT="),
            variable("ORDITO_RANDOM="), variable("ORDITO_TALLY=")};
    if (read.random != nullptr && std::strlen(read.random) != 16) read.random = nullptr;
    is_read = environ != nullptr;
  }
  return read;
}

REPLACE(int, pthread_create,
        (pthread_t * thread, const pthread_attr_t* form, void* (*function)(void*), void* argument)) {
  tally("thread");
  if (settings().random == nullptr) return ORIGINAL(pthread_create)(thread, form, function, argument);
  auto* start = static_cast<ThreadStart*>(std::malloc(sizeof(ThreadStart)));
  if (start == nullptr) return EAGAIN;
  *start = {function, argument, next_stream()};
  const int error = ORIGINAL(pthread_create)(thread, form, start_thread, start);
  if (error != 0) std::free(start);
  return error;
}

// Libraries that are older than getrandom() make the system call, and some wait for a time of day on a futex.
REPLACE(long, syscall, (long call, ...)) {
  va_list list;
  va_start(list, call);
  void* first = va_arg(list, void*);
  const long second = va_arg(list, long);
  const long third = va_arg(list, long);
  const timespec* fourth = va_arg(list, const timespec*);
  const long fifth = va_arg(list, long);
  const long sixth = va_arg(list, long);
  va_end(list);
  if (call == SYS_getrandom && settings().random != nullptr) return fill_random(first, second), second;
  timespec deadline{};
  if (call == SYS_futex && (second & FUTEX_CLOCK_REALTIME) != 0 && (second & FUTEX_CMD_MASK) == FUTEX_WAIT_BITSET &&
      fourth != nullptr)
    fourth = &(deadline = on_real_clock(*fourth));
  return ORIGINAL(syscall)(call, first, second, third, fourth, fifth, sixth);
}

}  // namespace ordito::inject
