// GCC's interface to OpenMP, which LLVM's runtime has too.
#include <optional>
#include <utility>

#include "interpose/replace.hpp"
#include "turns/openmp.hpp"

namespace ordito::turns {
namespace {

using Body = void (*)(void*);
using Unsigned = unsigned long long;
using Schedule = Loop::Schedule;

struct Start {
  Call call;
  Body body;
  void* data;
  std::optional<Loop> loop;
};

/// False if the region is not ours. One that begins with a loop or with sections is an ordinary one to the runtime.
bool run_region(const Module& scope, Body body, void* data, unsigned threads, unsigned flags,
                std::optional<Loop> loop = {}) {
  Start start{{scope, reinterpret_cast<void*>(body)}, body, data, loop};
  if (!start.call.is_ours()) return false;
  const Body on_thread = [](void* argument) {
    Start& own = *static_cast<Start*>(argument);
    Frame frame(own.call);
    if (own.loop) frame.start(*own.loop);
    own.body(own.data);
  };
  ORDITO_ENTRY(scope, GOMP_parallel, void (*)(Body, void*, unsigned, unsigned))(on_thread, &start, threads, flags);
  return true;
}

/// The body's own library has the runtime, also where the call was the last of its function.
const Module& scope_of_body(Body body) { return scope_of(reinterpret_cast<void*>(body), Entry::GOMP_parallel); }

template <class T>
Loop loop_of(bool goes_up, T begin, T end, T step, Schedule schedule, T chunk, bool is_ordered) {
  const auto stride = static_cast<std::uint64_t>(step);
  return {static_cast<std::uint64_t>(begin),
          stride,
          count_iterations(goes_up, begin, end, stride),
          schedule == Schedule::blocks && chunk > 0 ? Schedule::chunks : schedule,
          static_cast<std::uint64_t>(chunk),
          is_ordered};
}

template <class T>
bool next_chunk(Frame& frame, T* begin, T* end) {
  std::uint64_t first = 0;
  std::uint64_t last = 0;
  if (!frame.next(first, last)) return false;
  *begin = static_cast<T>(first);
  *end = static_cast<T>(last);
  return true;
}

unsigned next_section(Frame& frame) {
  unsigned section = 0;
  unsigned end = 0;
  return next_chunk(frame, &section, &end) ? section : 0;
}

void meet(const Module& scope, const Frame* frame) {
  if (frame == nullptr || !frame->meet()) ORDITO_ENTRY(scope, GOMP_barrier, void (*)())();
}

/// A loop that we did not deal out is the runtime's to end.
void end_construct(const Module& scope, Entry without_wait, bool waits) {
  Frame* frame = Frame::current(scope);
  if (frame == nullptr || !std::exchange(frame->is_in_loop, false))
    reinterpret_cast<void (*)()>(scope.entry(without_wait))();
  if (waits) meet(scope, frame);
}

}  // namespace

REPLACE(void, GOMP_parallel, (Body body, void* data, unsigned threads, unsigned flags)) {
  const Module& scope = scope_of_body(body);
  if (!run_region(scope, body, data, threads, flags)) REAL(GOMP_parallel)(body, data, threads, flags);
}

/// For schedule(auto). The body deals the loop out itself, and the compiler passes the flags in the chunk's place.
REPLACE(void, GOMP_parallel_loop_static,
        (Body body, void* data, unsigned threads, long from, long to, long step, long chunk, unsigned flags)) {
  const Module& scope = scope_of_body(body);
  if (!run_region(scope, body, data, threads, 0))
    REAL(GOMP_parallel_loop_static)(body, data, threads, from, to, step, chunk, flags);
}

REPLACE(void, GOMP_parallel_sections, (Body body, void* data, unsigned threads, unsigned count, unsigned flags)) {
  const Module& scope = scope_of_body(body);
  if (!run_region(scope, body, data, threads, flags, Loop{1, 1, count}))
    REAL(GOMP_parallel_sections)(body, data, threads, count, flags);
}

// NOLINTBEGIN(bugprone-macro-parentheses)
#define NEXT(name, T)                                                                                       \
  REPLACE(bool, name, (T * begin, T * end)) {                                                               \
    IN_FRAME(name);                                                                                         \
    return frame != nullptr && frame->is_in_loop ? next_chunk(*frame, begin, end) : REAL(name)(begin, end); \
  }

/// The runtime's own schedule has no chunk among its arguments.
#define CHUNK(T) T chunk,
#define NO_CHUNK(T)
#define PASS_CHUNK chunk,
#define PASS_NO_CHUNK
#define SIZE_CHUNK chunk
#define SIZE_NO_CHUNK 0

#define LOOP(kind, schedule, is_ordered, chunk)                                                                   \
  REPLACE(bool, GOMP_loop_##kind##_start, (long from, long to, long step, chunk(long) long* begin, long* end)) {  \
    IN_FRAME(GOMP_loop_##kind##_start);                                                                           \
    if (frame == nullptr) return REAL(GOMP_loop_##kind##_start)(from, to, step, PASS_##chunk begin, end);         \
    frame->start(loop_of<long>(step > 0, from, to, step, Schedule::schedule, SIZE_##chunk, is_ordered));          \
    return next_chunk(*frame, begin, end);                                                                        \
  }                                                                                                               \
  REPLACE(bool, GOMP_loop_ull_##kind##_start,                                                                     \
          (bool up, Unsigned from, Unsigned to, Unsigned step, chunk(Unsigned) Unsigned* begin, Unsigned* end)) { \
    IN_FRAME(GOMP_loop_ull_##kind##_start);                                                                       \
    if (frame == nullptr) return REAL(GOMP_loop_ull_##kind##_start)(up, from, to, step, PASS_##chunk begin, end); \
    frame->start(loop_of<Unsigned>(up, from, to, step, Schedule::schedule, SIZE_##chunk, is_ordered));            \
    return next_chunk(*frame, begin, end);                                                                        \
  }                                                                                                               \
  NEXT(GOMP_loop_##kind##_next, long)                                                                             \
  NEXT(GOMP_loop_ull_##kind##_next, Unsigned)

#define PARALLEL_LOOP(kind, schedule, chunk)                                                                      \
  LOOP(kind, schedule, false, chunk)                                                                              \
  REPLACE(void, GOMP_parallel_loop_##kind,                                                                        \
          (Body body, void* data, unsigned threads, long from, long to, long step, chunk(long) unsigned flags)) { \
    const Module& scope = scope_of_body(body);                                                                    \
    if (!run_region(scope, body, data, threads, flags,                                                            \
                    loop_of<long>(step > 0, from, to, step, Schedule::schedule, SIZE_##chunk, false)))            \
      REAL(GOMP_parallel_loop_##kind)(body, data, threads, from, to, step, PASS_##chunk flags);                   \
  }

#define ENDS(construct)                                                                                      \
  REPLACE(void, GOMP_##construct##_end, ()) {                                                                \
    IN_FRAME(GOMP_##construct##_end);                                                                        \
    frame != nullptr ? end_construct(scope, Entry::GOMP_##construct##_end_nowait, true)                      \
                     : REAL(GOMP_##construct##_end)();                                                       \
  }                                                                                                          \
  REPLACE(bool, GOMP_##construct##_end_cancel, ()) {                                                         \
    IN_FRAME(GOMP_##construct##_end_cancel);                                                                 \
    if (frame != nullptr) end_construct(scope, Entry::GOMP_##construct##_end_nowait, true);                  \
    return frame == nullptr && REAL(GOMP_##construct##_end_cancel)();                                        \
  }                                                                                                          \
  REPLACE(void, GOMP_##construct##_end_nowait, ()) {                                                         \
    end_construct(ORDITO_SCOPE(GOMP_##construct##_end_nowait), Entry::GOMP_##construct##_end_nowait, false); \
  }

/// The flags of a task loop have its `if` clause in this bit.
#define TASK_LOOP(name)                                                                                        \
  REPLACE(void, name,                                                                                          \
          (Body body, void* data, void* copy, long size, long align, unsigned flags, long tasks, int priority, \
           long from, long to, long step)) {                                                                   \
    constexpr unsigned kDeferred = 1U << 10;                                                                   \
    IN_FRAME(name);                                                                                            \
    if (frame != nullptr && frame->runs_task(false)) flags &= ~kDeferred;                                      \
    REAL(name)(body, data, copy, size, align, flags, tasks, priority, from, to, step);                         \
  }

#define CRITICAL(start, end, key)                    \
  REPLACE(void, start, (void* name)) {               \
    const Module& scope = ORDITO_SCOPE(start);       \
    enter_critical(key, [&] { REAL(start)(name); }); \
  }                                                  \
  REPLACE(void, end, (void* name)) {                 \
    const Module& scope = ORDITO_SCOPE(end);         \
    REAL(end)(name);                                 \
    note_critical_left(key);                         \
  }
// NOLINTEND(bugprone-macro-parentheses)

PARALLEL_LOOP(dynamic, chunks, CHUNK)
PARALLEL_LOOP(nonmonotonic_dynamic, chunks, CHUNK)
PARALLEL_LOOP(guided, guided, CHUNK)
PARALLEL_LOOP(nonmonotonic_guided, guided, CHUNK)
PARALLEL_LOOP(runtime, as_set, NO_CHUNK)
PARALLEL_LOOP(nonmonotonic_runtime, as_set, NO_CHUNK)
PARALLEL_LOOP(maybe_nonmonotonic_runtime, as_set, NO_CHUNK)
LOOP(ordered_static, blocks, true, CHUNK)
LOOP(ordered_dynamic, chunks, true, CHUNK)
LOOP(ordered_guided, guided, true, CHUNK)
LOOP(ordered_runtime, as_set, true, NO_CHUNK)
ENDS(loop)
ENDS(sections)
TASK_LOOP(GOMP_taskloop)
TASK_LOOP(GOMP_taskloop_ull)
// Those without a name take no argument, and are known by their function.
CRITICAL(GOMP_critical_start, GOMP_critical_end, scope.entry(Entry::GOMP_critical_start))
CRITICAL(GOMP_atomic_start, GOMP_atomic_end, scope.entry(Entry::GOMP_atomic_start))
CRITICAL(GOMP_critical_name_start, GOMP_critical_name_end, name)

REPLACE(void, GOMP_ordered_start, ()) {
  IN_FRAME(GOMP_ordered_start);
  frame != nullptr && frame->is_in_loop ? frame->await_earlier_chunks() : REAL(GOMP_ordered_start)();
}

REPLACE(void, GOMP_ordered_end, ()) {
  IN_FRAME(GOMP_ordered_end);
  if (frame == nullptr || !frame->is_in_loop) REAL(GOMP_ordered_end)();
}

REPLACE(void, GOMP_barrier, ()) {
  IN_FRAME(GOMP_barrier);
  meet(scope, frame);
}

REPLACE(bool, GOMP_barrier_cancel, ()) {
  IN_FRAME(GOMP_barrier_cancel);
  if (frame != nullptr) meet(scope, frame);
  return frame == nullptr && REAL(GOMP_barrier_cancel)();
}

REPLACE(unsigned, GOMP_sections_start, (unsigned count)) {
  IN_FRAME(GOMP_sections_start);
  if (frame == nullptr) return REAL(GOMP_sections_start)(count);
  frame->start({1, 1, count});
  return next_section(*frame);
}

REPLACE(unsigned, GOMP_sections_next, ()) {
  IN_FRAME(GOMP_sections_next);
  return frame != nullptr && frame->is_in_loop ? next_section(*frame) : REAL(GOMP_sections_next)();
}

REPLACE(bool, GOMP_single_start, ()) {
  IN_FRAME(GOMP_single_start);
  return frame != nullptr ? frame->number == 0 : REAL(GOMP_single_start)();
}

REPLACE(void*, GOMP_single_copy_start, ()) {
  IN_FRAME(GOMP_single_copy_start);
  if (frame == nullptr) return REAL(GOMP_single_copy_start)();
  if (frame->number == 0) return nullptr;
  meet(scope, frame);
  return frame->call.copied;
}

REPLACE(void, GOMP_single_copy_end, (void* data)) {
  IN_FRAME(GOMP_single_copy_end);
  if (frame == nullptr) return REAL(GOMP_single_copy_end)(data);
  frame->call.copied = data;
  meet(scope, frame);
}

REPLACE(void, GOMP_task,
        (Body body, void* data, void* copy, long size, long align, bool defers, unsigned flags, void** depends,
         int priority, void* event)) {
  constexpr unsigned kDetached = 1U << 13;
  IN_FRAME(GOMP_task);
  const bool is_detached = (flags & kDetached) != 0;
  if (frame != nullptr && (defers || is_detached) && frame->runs_task(is_detached)) defers = false;
  REAL(GOMP_task)(body, data, copy, size, align, defers, flags, depends, priority, event);
}

// These begin regions that are left as they are.
REPLACE(void, GOMP_parallel_start, (Body body, void* data, unsigned threads)) {
  const Module& scope = scope_of(reinterpret_cast<void*>(body), Entry::GOMP_parallel_start);
  note_file(scope, "it was built by a GCC from before 4.9, whose regions take no turns");
  REAL(GOMP_parallel_start)(body, data, threads);
}

REPLACE(unsigned, GOMP_parallel_reductions, (Body body, void* data, unsigned threads, unsigned flags)) {
  const Module& scope = scope_of_body(body);
  note_file(scope, "a region with a reduction of tasks takes no turns");
  return REAL(GOMP_parallel_reductions)(body, data, threads, flags);
}

}  // namespace ordito::turns
