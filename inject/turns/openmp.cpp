#include "turns/openmp.hpp"

#include <algorithm>
#include <utility>

#include "interpose/replace.hpp"

namespace ordito::turns {
namespace {

ORDITO_THREAD_LOCAL Frame* innermost = nullptr;

int ask(const Module& scope, Entry question) { return reinterpret_cast<int (*)()>(scope.entry(question))(); }

Loop as_set(Loop loop, const Module& scope) {
  constexpr int kStatic = 1, kDynamic = 2, kGuided = 3;
  int kind = 0;
  int chunk = 0;
  ORDITO_ENTRY(scope, omp_get_schedule, void (*)(int*, int*))(&kind, &chunk);
  kind &= 0xffff;
  loop.chunk = std::max(chunk, 1);
  loop.schedule = kind == kDynamic || (kind == kStatic && chunk > 0) ? Loop::Schedule::chunks
                  : kind == kGuided                                  ? Loop::Schedule::guided
                                                                     : Loop::Schedule::blocks;
  return loop;
}

}  // namespace

Call::Call(const Module& runtime, const void* body) : scope(runtime) {
  Region& region = Region::of(body, Kind::openmp);
  const bool is_nested = ask(scope, Entry::omp_get_active_level) > 0;
  if (self != nullptr) {
    const bool is_inactive =
        is_nested && ask(scope, Entry::omp_get_active_level) >= ask(scope, Entry::omp_get_max_active_levels);
    if (!is_inactive && ask(scope, Entry::omp_get_max_threads) > 1)
      region.note("it starts threads within another region");
    return;
  }
  if (region.mode == Mode::free || is_nested) return;
  if (scope.entry(Entry::omp_get_cancellation) != nullptr && ask(scope, Entry::omp_get_cancellation) != 0)
    region.note("OMP_CANCELLATION lets it end at any time");
  else
    team = &Team::take(region);
}

Call::~Call() {
  if (team != nullptr) team->give_back();
}

Frame::Frame(Call& of)
    : call(of),
      number(ask(of.scope, Entry::omp_get_thread_num)),
      size(ask(of.scope, Entry::omp_get_num_threads)),
      outer_(std::exchange(innermost, this)),
      level_(ask(of.scope, Entry::omp_get_level)) {
  note_scope(call.scope);
  if (size > Team::kMostMembers) call.team->region->note("it has over 1,024 threads");
  if (size > 1 && size <= Team::kMostMembers) call.team->enter(number, size);
}

Frame::~Frame() {
  if (self != nullptr && self->team == call.team) call.team->leave();
  innermost = outer_;
}

Frame* Frame::current(const Module& scope) {
  Frame* frame = innermost;
  const bool is_ours = frame != nullptr &&
                       scope.entry(Entry::omp_get_level) == frame->call.scope.entry(Entry::omp_get_level) &&
                       ask(scope, Entry::omp_get_level) == frame->level_;
  return is_ours ? frame : nullptr;
}

/// Its body might wait for the lock, or for what comes after it.
bool Frame::runs_task(bool is_detached) {
  constexpr std::uintptr_t kMostStack = 1 << 19;
  if (self == nullptr || call.team->is_given_up()) return false;
  const auto here = reinterpret_cast<std::uintptr_t>(__builtin_frame_address(0));
  first_task_ = std::max(first_task_, here);
  if (first_task_ - here > kMostStack) call.team->give_up("its tasks lie too deep within each other");
  if (is_detached || self->holds_locks())
    call.team->give_up(is_detached ? "it has a detached task" : "it makes a task while it holds a lock");
  call.team->region->note_sharing();
  return !call.team->is_given_up();
}

void Frame::start(const Loop& loop) {
  constexpr std::uint64_t kChunksOfThread = 8;
  if (loop_.is_ordered) earlier_ordered_chunks_ += chunks_;
  loop_ = loop.schedule == Loop::Schedule::as_set ? as_set(loop, call.scope) : loop;
  loop_.chunk = std::max<std::uint64_t>(loop_.chunk, 1);
  if (loop_.schedule == Loop::Schedule::guided)
    loop_.chunk = std::max(loop_.chunk, loop_.count / (kChunksOfThread * size));
  chunks_ = loop_.count == 0                           ? 0
            : loop_.schedule == Loop::Schedule::blocks ? std::min<std::uint64_t>(size, loop_.count)
                                                       : (loop_.count - 1) / loop_.chunk + 1;
  has_chunk_ = false;
  is_in_loop = true;
  call.team->region->note_sharing();
}

bool Frame::next(std::uint64_t& begin, std::uint64_t& end) {
  if (has_chunk_ && loop_.is_ordered) {
    await_earlier_chunks();
    ++call.ordered_chunks;
  }
  is_next_in_order_ = false;
  chunk_ = has_chunk_ ? chunk_ + size : number;
  has_chunk_ = chunk_ < chunks_;
  if (!has_chunk_) return false;
  // Blocks are those of a static schedule, which programs may count on.
  const auto start_of = [&](std::uint64_t chunk) {
    if (chunk == chunks_) return loop_.count;
    return loop_.schedule == Loop::Schedule::blocks ? chunk * (loop_.count / size) + std::min(chunk, loop_.count % size)
                                                    : chunk * loop_.chunk;
  };
  begin = loop_.first + start_of(chunk_) * loop_.step;
  end = loop_.first + start_of(chunk_ + 1) * loop_.step;
  return true;
}

void Frame::await_earlier_chunks() {
  if (std::exchange(is_next_in_order_, true)) return;
  const auto is_next = [&] { return call.ordered_chunks == earlier_ordered_chunks_ + chunk_; };
  if (self == nullptr) {
    while (!is_next()) yield();
    return;
  }
  self->take_turn_when(is_next);
  self->end_turn();
}

void enter_critical(const void* name, const std::function<void()>& enter) {
  if (self == nullptr) return enter();
  const auto in_use =
      innermost != nullptr ? std::span(innermost->call.criticals) : std::span<std::atomic<const void*>>();
  self->take_turn_when([&] { return std::ranges::none_of(in_use, [&](const auto& each) { return each == name; }); });
  enter();
  self->note_lock();
  for (std::atomic<const void*>& place : in_use) {
    if (const void* none = nullptr; place.compare_exchange_strong(none, name)) break;
  }
}

void note_critical_left(const void* name) {
  if (self == nullptr) return;
  for (std::size_t i = 0; innermost != nullptr && i < innermost->call.criticals.size(); ++i) {
    if (const void* own = name;
        innermost->call.criticals[i] == own && innermost->call.criticals[i].compare_exchange_strong(own, nullptr))
      break;
  }
  self->note_unlock();
}

// NOLINTBEGIN(bugprone-macro-parentheses)
#define LOCKS(set, test, unset)                                                   \
  REPLACE(int, test, (void* lock)) {                                              \
    const auto real = ORDITO_REAL_IN(ORDITO_SCOPE(test), test);                   \
    if (self == nullptr) return real(lock);                                       \
    self->take_turn();                                                            \
    const int depth = real(lock);                                                 \
    depth != 0 ? self->note_lock() : self->give_way();                            \
    if (depth == 0) self->end_turn();                                             \
    return depth;                                                                 \
  }                                                                               \
  REPLACE(void, set, (void* lock)) {                                              \
    const Module& scope = ORDITO_SCOPE(set);                                      \
    if (self == nullptr) return ORDITO_REAL_IN(scope, set)(lock);                 \
    self->take_turn_when([&] { return ORDITO_REAL_IN(scope, test)(lock) != 0; }); \
    self->note_lock();                                                            \
  }                                                                               \
  REPLACE(void, unset, (void* lock)) {                                            \
    ORDITO_REAL_IN(ORDITO_SCOPE(unset), unset)(lock);                             \
    if (self != nullptr) self->note_unlock();                                     \
  }
// NOLINTEND(bugprone-macro-parentheses)

LOCKS(omp_set_lock, omp_test_lock, omp_unset_lock)
LOCKS(omp_set_nest_lock, omp_test_nest_lock, omp_unset_nest_lock)
LOCKS(omp_set_lock_, omp_test_lock_, omp_unset_lock_)
LOCKS(omp_set_nest_lock_, omp_test_nest_lock_, omp_unset_nest_lock_)

}  // namespace ordito::turns
