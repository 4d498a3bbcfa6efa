// Shows the program a machine with ORDITO_CPUS processors, numbered from 0, whatever it really runs on.
#include <pthread.h>
#include <sched.h>
#include <sys/syscall.h>
#include <sys/sysinfo.h>
#include <unistd.h>

#include "interpose/replace.hpp"
#include "settings.hpp"

/// glibc's other name for it. Allocators call sysconf as they start, when dlsym may not be called.
extern "C" long __sysconf(int name);

namespace ordito::inject {
namespace {

bool is_on() { return settings().cpus > 0; }

int fill(std::size_t size, cpu_set_t* set) {
  CPU_ZERO_S(size, set);
  for (int cpu = 0; cpu < settings().cpus; ++cpu) CPU_SET_S(cpu, size, set);
  return 0;
}

}  // namespace

REPLACE(long, sysconf, (int name)) {
  return is_on() && (name == _SC_NPROCESSORS_ONLN || name == _SC_NPROCESSORS_CONF) ? settings().cpus : __sysconf(name);
}

REPLACE(int, get_nprocs, ()) { return static_cast<int>(replaced_sysconf(_SC_NPROCESSORS_ONLN)); }

REPLACE(int, get_nprocs_conf, ()) { return static_cast<int>(replaced_sysconf(_SC_NPROCESSORS_CONF)); }

REPLACE(int, sched_getcpu, ()) {
  const int cpu = ORIGINAL(sched_getcpu)();
  return is_on() ? cpu % settings().cpus : cpu;
}

REPLACE(int, getcpu, (unsigned* cpu, unsigned* node)) {
  return static_cast<int>(is_on() ? syscall(SYS_getcpu, cpu, node, nullptr) : ORIGINAL(getcpu)(cpu, node));
}

REPLACE(int, sched_getaffinity, (pid_t process, std::size_t size, cpu_set_t* set)) {
  return is_on() ? fill(size, set) : ORIGINAL(sched_getaffinity)(process, size, set);
}

REPLACE(int, pthread_getaffinity_np, (pthread_t thread, std::size_t size, cpu_set_t* set)) {
  return is_on() ? fill(size, set) : ORIGINAL(pthread_getaffinity_np)(thread, size, set);
}

// The processors that it was shown may not exist.
REPLACE(int, sched_setaffinity, (pid_t process, std::size_t size, const cpu_set_t* set)) {
  return is_on() ? 0 : ORIGINAL(sched_setaffinity)(process, size, set);
}

REPLACE(int, pthread_setaffinity_np, (pthread_t thread, std::size_t size, const cpu_set_t* set)) {
  return is_on() ? 0 : ORIGINAL(pthread_setaffinity_np)(thread, size, set);
}

REPLACE(int, pthread_attr_setaffinity_np, (pthread_attr_t * form, std::size_t size, const cpu_set_t* set)) {
  return is_on() ? 0 : ORIGINAL(pthread_attr_setaffinity_np)(form, size, set);
}

}  // namespace ordito::inject
