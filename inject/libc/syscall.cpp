// Libraries that are older than getrandom() or getcpu() make the system call themselves, and many wait on a futex.
#include <linux/futex.h>
#include <sys/syscall.h>

#include <cstdarg>

#include "interpose/replace.hpp"
#include "random.hpp"
#include "settings.hpp"
#include "waits.hpp"

namespace ordito::inject {
namespace {

/// futex(2) says which commands take a deadline. The numbers of FUTEX_LOCK_PI2 and futex_waitv are not in older
/// headers.
bool takes_deadline(long call, long command) {
  constexpr long kLockPi2 = 13;
  constexpr long kWaitOnSeveral = 449;
  return call == kWaitOnSeveral || (call == SYS_futex && (command == FUTEX_WAIT_BITSET || command == FUTEX_LOCK_PI ||
                                                          command == kLockPi2 || command == FUTEX_WAIT_REQUEUE_PI));
}

}  // namespace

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
  const auto make = [&](const timespec* time) {
    return ORIGINAL(syscall)(call, first, second, third, time, fifth, sixth);
  };
  const long command = static_cast<int>(second) & FUTEX_CMD_MASK;
  if (takes_deadline(call, command)) return wait_until(fourth, make);
  if (call == SYS_futex && command == FUTEX_WAIT)
    return wait_for(fourth, Length::reckoned, [&] { return make(fourth); });
  const long result = make(fourth);
  if (call == SYS_getrandom && result > 0 && settings().is_random) return fill_random(first, result);
  if (call == SYS_getcpu && result == 0 && first != nullptr && settings().cpus > 0)
    *static_cast<unsigned*>(first) %= settings().cpus;
  return result;
}

}  // namespace ordito::inject
