#include "process/follower.hpp"

#include <linux/audit.h>
#include <linux/filter.h>
#include <linux/futex.h>
#include <linux/seccomp.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <climits>
#include <csignal>

namespace ordito::process {
namespace {

#ifdef __aarch64__
constexpr std::uint32_t kArchitecture = AUDIT_ARCH_AARCH64;
#else
constexpr std::uint32_t kArchitecture = AUDIT_ARCH_X86_64;
#endif

constexpr int kNone = -1;
constexpr std::uint32_t kCloneFile = _IOW(0x94, 9, int);  // FICLONE

/// Which arguments of a system call are the descriptors that it reads and writes.
struct Call {
  std::uint32_t number;
  int reads;
  int writes;
};

constexpr std::array kCalls{Call{SYS_read, 0, kNone},
                            Call{SYS_readv, 0, kNone},
                            Call{SYS_pread64, 0, kNone},
                            Call{SYS_preadv, 0, kNone},
                            Call{SYS_preadv2, 0, kNone},
                            Call{SYS_recvfrom, 0, kNone},
                            Call{SYS_recvmsg, 0, kNone},
                            Call{SYS_write, kNone, 0},
                            Call{SYS_writev, kNone, 0},
                            Call{SYS_pwrite64, kNone, 0},
                            Call{SYS_pwritev, kNone, 0},
                            Call{SYS_pwritev2, kNone, 0},
                            Call{SYS_vmsplice, kNone, 0},
                            Call{SYS_sendfile, 1, 0},
                            Call{SYS_splice, 0, 2},
                            Call{SYS_tee, 0, 1},
                            Call{SYS_copy_file_range, 0, 2},
                            Call{SYS_io_uring_setup, kNone, kNone},
                            Call{SYS_getrandom, kNone, kNone},
                            Call{SYS_mmap, 4, 4},
                            Call{SYS_ioctl, 2, 0}};

std::vector<sock_filter> filter(const Launch& launch) {
  const auto load = [](std::size_t offset) {
    return sock_filter{BPF_LD | BPF_W | BPF_ABS, 0, 0, static_cast<std::uint32_t>(offset)};
  };
  const auto jump = [](std::uint16_t test, std::uint32_t value, std::uint8_t if_so, std::uint8_t if_not) {
    return sock_filter{static_cast<std::uint16_t>(BPF_JMP | test), if_so, if_not, value};
  };
  const auto argument = [&](std::size_t place) { return load(offsetof(seccomp_data, args) + 8 * place); };
  const sock_filter allow{BPF_RET, 0, 0, SECCOMP_RET_ALLOW};
  const sock_filter stop{BPF_RET, 0, 0, SECCOMP_RET_TRACE};
  std::vector<sock_filter> code{load(offsetof(seccomp_data, arch)), jump(BPF_JEQ, kArchitecture, 1, 0), allow,
                                load(offsetof(seccomp_data, nr))};
  for (const std::uint32_t call : Holder::calls_for(launch.conditions.held)) {
    if (call != SYS_futex) {
      code.insert(code.end(), {jump(BPF_JEQ, call, 0, 1), stop});
      continue;
    }
    // Of its many forms, these two wait with a limit.
    const sock_filter form{BPF_ALU | BPF_AND | BPF_K, 0, 0, static_cast<std::uint32_t>(FUTEX_CMD_MASK)};
    code.insert(code.end(), {jump(BPF_JEQ, call, 0, 6), argument(1), form, jump(BPF_JEQ, FUTEX_WAIT, 2, 0),
                             jump(BPF_JEQ, FUTEX_WAIT_BITSET, 1, 0), allow, stop});
  }
  if (!launch.record.empty()) {
    // The loader maps libraries with MAP_DENYWRITE, after it has read their start.
    code.insert(code.end(),
                {jump(BPF_JEQ, SYS_mmap, 0, 4), argument(3), jump(BPF_JSET, MAP_ANONYMOUS | MAP_DENYWRITE, 0, 1), allow,
                 stop, jump(BPF_JEQ, SYS_ioctl, 0, 4), argument(1), jump(BPF_JEQ, kCloneFile, 1, 0), allow, stop});
    for (const Call& call : kCalls) code.insert(code.end(), {jump(BPF_JEQ, call.number, 0, 1), stop});
  }
  code.push_back(allow);
  return code;
}

/// 0 if the thread was killed meanwhile.
pid_t thread_in_event(pid_t thread) {
  unsigned long other = 0;
  ptrace(PTRACE_GETEVENTMSG, thread, nullptr, &other);
  return static_cast<pid_t>(other);
}

}  // namespace

Follower::Follower(const Launch& launch) : holder_(launch.conditions.held) {
  if (!launch.record.empty()) recorder_.emplace(launch);
}

bool Follower::submit(const Launch& launch) {
  // LeakSanitizer uses ptrace itself, and would fail the program.
  setenv("LSAN_OPTIONS", (environment_value("LSAN_OPTIONS") + ":detect_leaks=0").c_str(), 1);
  std::vector<sock_filter> code = filter(launch);
  const sock_fprog program{static_cast<unsigned short>(code.size()), code.data()};
  return prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0 &&
         syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, SECCOMP_FILTER_FLAG_SPEC_ALLOW, &program) == 0 &&
         Holder::submit(launch.conditions.held);
}

bool Follower::attach(pid_t child) {
  constexpr long kOptions = PTRACE_O_TRACESECCOMP | PTRACE_O_TRACESYSGOOD | PTRACE_O_TRACEFORK | PTRACE_O_TRACEVFORK |
                            PTRACE_O_TRACECLONE | PTRACE_O_TRACEEXEC | PTRACE_O_EXITKILL;
  // We hold each file that a running step has written.
  rlimit files{};
  getrlimit(RLIMIT_NOFILE, &files);
  files.rlim_cur = files.rlim_max;
  setrlimit(RLIMIT_NOFILE, &files);
  if (ptrace(PTRACE_SEIZE, child, nullptr, kOptions) != 0) return false;
  adopt(child, {});
  return true;
}

void Follower::adopt(pid_t child, const Thread& thread) {
  threads_[child] = thread;
  if (thread.step && recorder_) recorder_->note_living(*thread.step, ++living_[*thread.step]);
  if (const auto early = early_.extract(child)) handle(child, early.mapped());
}

void Follower::drop(pid_t thread) {
  const auto gone = threads_.extract(thread);
  const std::optional<std::size_t> step = gone ? gone.mapped().step : std::nullopt;
  if (step && recorder_ && --living_[*step] == 0) recorder_->end_step(*step);
}

void Follower::note_exec(pid_t id) {
  const pid_t former = thread_in_event(id);  // Its id before, if it was not the first thread.
  Thread thread = threads_.at(threads_.contains(former) ? former : id);
  drop(former);
  drop(id);
  if (recorder_) thread.step = recorder_->start_step(id, thread.step);
  thread.writing.reset();
  holder_.start_program(id, thread.held);
  adopt(id, thread);
}

void Follower::handle(pid_t thread, int status) {
  const auto known = threads_.find(thread);
  if (known == threads_.end()) {
    // An orphan's end is told twice: to us as its tracer, and as its new parent.
    if (WIFSTOPPED(status) || early_.contains(thread)) early_[thread] = status;
    return;
  }
  if (!WIFSTOPPED(status)) return drop(thread);
  Thread& state = known->second;
  int signal = 0;
  switch (status >> 16) {
    case PTRACE_EVENT_SECCOMP:
      if (recorder_) enter_call(thread, state, *recorder_);
      holder_.enter_call(thread, state.held);
      break;
    case PTRACE_EVENT_CLONE:
      if (recorder_) recorder_->note_thread();
      [[fallthrough]];
    case PTRACE_EVENT_FORK:
    case PTRACE_EVENT_VFORK:
      if (const pid_t child = thread_in_event(thread); child > 0)
        adopt(child, {state.step, {}, holder_.child_of(state.held)});
      break;
    case PTRACE_EVENT_EXEC:
      note_exec(thread);
      break;
    case PTRACE_EVENT_STOP:
      if (WSTOPSIG(status) != SIGTRAP) return static_cast<void>(ptrace(PTRACE_LISTEN, thread, nullptr, nullptr));
      break;
    default:
      if (WSTOPSIG(status) == (SIGTRAP | 0x80)) {
        if (recorder_) leave_call(thread, state, *recorder_);
        holder_.leave_call(thread, state.held);
      } else if (WSTOPSIG(status) != SIGSEGV || !holder_.answer_fault(thread, state.held)) {
        tracee::hide_ignored_signal(thread, signal = WSTOPSIG(status));
      }
  }
  const bool awaits_end = threads_.at(thread).writing || threads_.at(thread).held.call;
  ptrace(awaits_end ? PTRACE_SYSCALL : PTRACE_CONT, thread, nullptr, long{signal});
}

void Follower::enter_call(pid_t id, Thread& thread, Recorder& recorder) {
  const auto seen = tracee::call_of(id).seccomp;
  const auto* call = std::ranges::find(kCalls, seen.nr, &Call::number);
  if (!thread.step || call == kCalls.end()) return;
  const auto use = [&](int place) { return Recorder::Use{*thread.step, id, static_cast<int>(seen.args[place])}; };
  if (call->number == SYS_io_uring_setup) recorder.note_hidden_input(*thread.step);
  if (call->number == SYS_getrandom) recorder.note_draw(*thread.step, seen.args[1]);
  if (call->reads != kNone) recorder.read(use(call->reads));
  const bool only_reads =
      call->number == SYS_mmap && ((seen.args[2] & PROT_WRITE) == 0 || (seen.args[3] & MAP_SHARED) == 0);
  if (call->writes == kNone || only_reads) return;
  const bool is_vector = call->number == SYS_writev;
  if (const auto product = recorder.write(use(call->writes), call->number == SYS_write || is_vector))
    thread.writing = {*product, seen.args[1], is_vector ? std::min<std::uint64_t>(seen.args[2], IOV_MAX) : 0};
}

void Follower::leave_call(pid_t id, Thread& thread, Recorder& recorder) {
  const std::optional<Writing> writing = std::exchange(thread.writing, std::nullopt);
  const std::int64_t written = tracee::call_of(id).exit.rval;
  if (!writing || written <= 0) return;
  std::vector<std::array<std::uint64_t, 2>> pieces{
      {writing->address, static_cast<std::uint64_t>(written)}};  // As iovec.
  if (writing->vectors > 0) {
    pieces.resize(writing->vectors);
    tracee::read(id, writing->address, pieces.data(), pieces.size() * sizeof pieces[0]);
  }
  std::string bytes(written, '\0');
  for (std::size_t done = 0; const auto& [address, size] : pieces) {
    const std::size_t part = std::min<std::size_t>(size, bytes.size() - done);
    tracee::read(id, address, bytes.data() + done, part);
    done += part;
  }
  recorder.append(writing->product, bytes);
}

void Follower::finish() {
  for (const auto& [id, thread] : threads_) kill(id, SIGKILL);
  for (const auto& [id, status] : early_) {
    if (WIFSTOPPED(status)) kill(id, SIGKILL);
  }
  int status = 0;
  for (pid_t id = 0; (id = waitpid(-1, &status, __WALL)) > 0;) {
    if (WIFSTOPPED(status)) kill(id, SIGKILL);
  }
  if (recorder_) recorder_->finish();
}

}  // namespace ordito::process
