// For trials only: a process's own id follows from its name. It lies above every real one, so a signal that another
// process sends to it reaches nobody.
#include <sys/syscall.h>
#include <unistd.h>

#include "interpose/replace.hpp"
#include "names.hpp"
#include "settings.hpp"

/// glibc's other name for it, since allocators call it as they start.
extern "C" pid_t __getpid();

namespace ordito::inject {

REPLACE(pid_t, getpid, ()) {
  constexpr pid_t kPastRealIds = 1 << 22;  // PID_MAX_LIMIT
  return settings().fixes_process_ids ? kPastRealIds + static_cast<pid_t>(process_name() % kPastRealIds) : __getpid();
}

REPLACE(int, kill, (pid_t process, int signal)) {
  const bool is_own = settings().fixes_process_ids && process == replaced_getpid();
  return static_cast<int>(syscall(SYS_kill, is_own ? __getpid() : process, signal));
}

}  // namespace ordito::inject
