// The interface to OpenMP of LLVM and of Intel.
#include <cstdarg>
#include <utility>
#include <vector>

#include "basics.hpp"
#include "interpose/replace.hpp"
#include "turns/openmp.hpp"

/// Calls a function with any number of arguments of one word, but at least six.
extern "C" void ordito_call_with(void* function, void* const* arguments, std::size_t count);
asm(R"(
  .text
  .hidden ordito_call_with
  .globl ordito_call_with
ordito_call_with:
  .cfi_startproc
  push %rbp
  .cfi_def_cfa_offset 16
  .cfi_offset %rbp, -16
  mov %rsp, %rbp
  .cfi_def_cfa_register %rbp
  mov %rdi, %r11
  mov %rsi, %r10
  test $1, %dl
  jz 2f
  push %rdx
  jmp 2f
1:push -8(%r10,%rdx,8)
  dec %rdx
2:cmp $6, %rdx
  ja 1b
  mov (%r10), %rdi
  mov 8(%r10), %rsi
  mov 16(%r10), %rdx
  mov 24(%r10), %rcx
  mov 32(%r10), %r8
  mov 40(%r10), %r9
  xor %eax, %eax
  call *%r11
  leave
  .cfi_def_cfa %rsp, 8
  ret
  .cfi_endproc
)");

namespace ordito::turns {
namespace {

struct Fork {
  Call call;
  void* body;
  std::span<void* const> shared;
};

void call_after(void* function, std::initializer_list<void*> first, std::span<void* const> rest) {
  std::vector<void*> all(first);
  all.insert(all.end(), rest.begin(), rest.end());
  all.resize(std::max<std::size_t>(all.size(), 6));
  ordito_call_with(function, all.data(), all.size());
}

void run_fork(int* global, int* bound, Fork* fork) {
  const Frame frame(fork->call);
  call_after(fork->body, {global, bound}, fork->shared);
}

void meet(const Module& scope, const Frame* frame, void* where, int thread) {
  if (frame == nullptr || !frame->meet()) ORDITO_ENTRY(scope, __kmpc_barrier, void (*)(void*, int))(where, thread);
}

/// By the runtime's numbers for schedules. Those of ordered loops are 32 more. False for one that is not known.
template <class T>
bool start_loop(Frame& frame, int number, T first, T last, std::int64_t step, std::int64_t chunk) {
  using enum Loop::Schedule;
  constexpr int kFirst = 33, kOrdered = 32;
  constexpr std::array kSchedules{chunks, blocks, chunks, guided, as_set, blocks};
  number &= 0xffff;
  const bool is_ordered = number >= kFirst + kOrdered;
  const auto place = static_cast<std::size_t>(number - kFirst - (is_ordered ? kOrdered : 0));
  if (place >= kSchedules.size()) {
    frame.call.team->region->note("it has a schedule that is not known");
    return frame.is_in_loop = false;
  }
  const bool is_empty = step > 0 ? last < first : last > first;
  const std::uint64_t count =
      is_empty ? 0
               : (step > 0 ? static_cast<std::uint64_t>(last) - first : static_cast<std::uint64_t>(first) - last) /
                         std::abs(step) +
                     1;
  frame.start({static_cast<std::uint64_t>(first), static_cast<std::uint64_t>(step), count, kSchedules[place],
               static_cast<std::uint64_t>(std::max<std::int64_t>(chunk, 1)), is_ordered});
  return true;
}

struct Task {
  void* shared;
  int (*run)(int thread, Task* task);
};

/// An untied task goes on by putting itself into the queue again.
ORDITO_THREAD_LOCAL Task* running_task = nullptr;
ORDITO_THREAD_LOCAL bool goes_on = false;

bool has_run(const Module& scope, Frame* frame, void* where, int thread, Task* task) {
  if (task == running_task) return goes_on = true;
  if (frame == nullptr || !frame->runs_task(false)) return false;
  using Mark = void (*)(void*, int, Task*);
  ORDITO_ENTRY(scope, __kmpc_omp_task_begin_if0, Mark)(where, thread, task);
  Task* const outer = std::exchange(running_task, task);
  do task->run(thread, task);
  while (std::exchange(goes_on, false));
  running_task = outer;
  ORDITO_ENTRY(scope, __kmpc_omp_task_complete_if0, Mark)(where, thread, task);
  return true;
}

}  // namespace

REPLACE(void, __kmpc_fork_call, (void* where, int count, void* body, ...)) {
  std::vector<void*> shared(count);
  va_list list;
  va_start(list, body);
  for (void*& each : shared) each = va_arg(list, void*);
  va_end(list);
  const Module& scope = scope_of(body, Entry::__kmpc_fork_call);
  Fork fork{{scope, body}, body, shared};
  if (fork.call.is_ours()) return REAL(__kmpc_fork_call)(where, 1, reinterpret_cast<void*>(run_fork), &fork);
  call_after(scope.entry(Entry::__kmpc_fork_call), {where, inject::at<void>(count), body}, shared);
}

REPLACE(void, __kmpc_barrier, (void* where, int thread)) {
  IN_FRAME(__kmpc_barrier);
  meet(scope, frame, where, thread);
}

REPLACE(int, __kmpc_cancel_barrier, (void* where, int thread)) {
  IN_FRAME(__kmpc_cancel_barrier);
  return frame != nullptr && frame->meet() ? 0 : REAL(__kmpc_cancel_barrier)(where, thread);
}

REPLACE(int, __kmpc_single, (void* where, int thread)) {
  IN_FRAME(__kmpc_single);
  return frame != nullptr ? static_cast<int>(frame->number == 0) : REAL(__kmpc_single)(where, thread);
}

REPLACE(void, __kmpc_end_single, (void* where, int thread)) {
  IN_FRAME(__kmpc_end_single);
  if (frame == nullptr) REAL(__kmpc_end_single)(where, thread);
}

REPLACE(void, __kmpc_copyprivate,
        (void* where, int thread, std::size_t size, void* data, void (*copy)(void*, void*), int is_source)) {
  IN_FRAME(__kmpc_copyprivate);
  if (frame == nullptr) return REAL(__kmpc_copyprivate)(where, thread, size, data, copy, is_source);
  if (is_source != 0) frame->call.copied = data;
  meet(scope, frame, where, thread);
  if (is_source == 0) copy(data, frame->call.copied);
  meet(scope, frame, where, thread);
}

REPLACE(void, __kmpc_critical, (void* where, int thread, void* name)) {
  const Module& scope = ORDITO_SCOPE(__kmpc_critical);
  enter_critical(name, [&] { REAL(__kmpc_critical)(where, thread, name); });
}

REPLACE(void, __kmpc_critical_with_hint, (void* where, int thread, void* name, unsigned hint)) {
  const Module& scope = ORDITO_SCOPE(__kmpc_critical_with_hint);
  enter_critical(name, [&] { REAL(__kmpc_critical_with_hint)(where, thread, name, hint); });
}

REPLACE(void, __kmpc_end_critical, (void* where, int thread, void* name)) {
  ORDITO_REAL_IN(ORDITO_SCOPE(__kmpc_end_critical), __kmpc_end_critical)(where, thread, name);
  note_critical_left(name);
}

// NOLINTBEGIN(bugprone-macro-parentheses)
/// The answer 1 has the compiler's code add the thread's part by plain instructions.
#define REDUCTION(start, end, waits)                                                                               \
  REPLACE(int, start, (void* where, int thread, int count, std::size_t size, void* data, void* add, void* name)) { \
    IN_FRAME(start);                                                                                               \
    if (frame == nullptr) return REAL(start)(where, thread, count, size, data, add, name);                         \
    if (self == nullptr) frame->call.reducing.lock();                                                              \
    if (self != nullptr) self->take_turn_when([&] { return frame->call.reducing.try_lock(); });                    \
    if (self != nullptr) self->note_lock();                                                                        \
    return 1;                                                                                                      \
  }                                                                                                                \
  REPLACE(void, end, (void* where, int thread, void* name)) {                                                      \
    IN_FRAME(end);                                                                                                 \
    if (frame == nullptr) return REAL(end)(where, thread, name);                                                   \
    frame->call.reducing.unlock();                                                                                 \
    if (self != nullptr) self->note_unlock();                                                                      \
    if (waits) meet(scope, frame, where, thread);                                                                  \
  }

#define DISPATCH(size, T, Step)                                                                                       \
  REPLACE(void, __kmpc_dispatch_init_##size,                                                                          \
          (void* where, int thread, int schedule, T first, T last, Step step, Step chunk)) {                          \
    IN_FRAME(__kmpc_dispatch_init_##size);                                                                            \
    if (frame == nullptr || !start_loop(*frame, schedule, first, last, step, chunk))                                  \
      REAL(__kmpc_dispatch_init_##size)(where, thread, schedule, first, last, step, chunk);                           \
  }                                                                                                                   \
  REPLACE(int, __kmpc_dispatch_next_##size, (void* where, int thread, int* is_last, T* first, T* last, Step* step)) { \
    IN_FRAME(__kmpc_dispatch_next_##size);                                                                            \
    if (frame == nullptr || !frame->is_in_loop)                                                                       \
      return REAL(__kmpc_dispatch_next_##size)(where, thread, is_last, first, last, step);                            \
    std::uint64_t begin = 0;                                                                                          \
    std::uint64_t end = 0;                                                                                            \
    if (!(frame->is_in_loop = frame->next(begin, end))) return 0;                                                     \
    *first = static_cast<T>(begin);                                                                                   \
    *last = static_cast<T>(end - frame->loop().step);                                                                 \
    if (step != nullptr) *step = static_cast<Step>(frame->loop().step);                                               \
    if (is_last != nullptr) *is_last = frame->has_last_chunk() ? 1 : 0;                                               \
    return 1;                                                                                                         \
  }                                                                                                                   \
  UNLESS_DEALT(__kmpc_dispatch_fini_##size)

#define UNLESS_DEALT(name)                                                 \
  REPLACE(void, name, (void* where, int thread)) {                         \
    IN_FRAME(name);                                                        \
    if (frame == nullptr || !frame->is_in_loop) REAL(name)(where, thread); \
  }
// NOLINTEND(bugprone-macro-parentheses)

REDUCTION(__kmpc_reduce, __kmpc_end_reduce, true)
REDUCTION(__kmpc_reduce_nowait, __kmpc_end_reduce_nowait, false)
DISPATCH(4, std::int32_t, std::int32_t)
DISPATCH(4u, std::uint32_t, std::int32_t)
DISPATCH(8, std::int64_t, std::int64_t)
DISPATCH(8u, std::uint64_t, std::int64_t)
UNLESS_DEALT(__kmpc_end_ordered)

REPLACE(void, __kmpc_ordered, (void* where, int thread)) {
  IN_FRAME(__kmpc_ordered);
  frame != nullptr && frame->is_in_loop ? frame->await_earlier_chunks() : REAL(__kmpc_ordered)(where, thread);
}

REPLACE(Task*, __kmpc_omp_task_alloc,
        (void* where, int thread, unsigned flags, std::size_t size, std::size_t shared, void* run)) {
  constexpr unsigned kDetached = 0x40;
  IN_FRAME(__kmpc_omp_task_alloc);
  if (frame != nullptr && (flags & kDetached) != 0) static_cast<void>(frame->runs_task(true));
  return REAL(__kmpc_omp_task_alloc)(where, thread, flags, size, shared, run);
}

REPLACE(int, __kmpc_omp_task, (void* where, int thread, Task* task)) {
  IN_FRAME(__kmpc_omp_task);
  return has_run(scope, frame, where, thread, task) ? 0 : REAL(__kmpc_omp_task)(where, thread, task);
}

/// All that it could depend on have run.
REPLACE(int, __kmpc_omp_task_with_deps,
        (void* where, int thread, Task* task, int count, void* list, int more, void* others)) {
  IN_FRAME(__kmpc_omp_task_with_deps);
  return has_run(scope, frame, where, thread, task)
             ? 0
             : REAL(__kmpc_omp_task_with_deps)(where, thread, task, count, list, more, others);
}

REPLACE(void, __kmpc_taskloop,
        (void* where, int thread, Task* task, int defers, void* first, void* last, long step, int has_no_group,
         int schedule, long grain, void* copy)) {
  IN_FRAME(__kmpc_taskloop);
  if (frame != nullptr && defers != 0 && frame->runs_task(false)) defers = 0;
  REAL(__kmpc_taskloop)(where, thread, task, defers, first, last, step, has_no_group, schedule, grain, copy);
}

}  // namespace ordito::turns
