// The functions of the runtimes that we call or replace.
#pragma once

#include <algorithm>
#include <array>
#include <string_view>

namespace ordito::turns {

// clang-format off
#define ORDITO_LOOP(ROW, kind) \
  ROW(GOMP_loop_##kind##_start) ROW(GOMP_loop_##kind##_next) ROW(GOMP_loop_ull_##kind##_start) ROW(GOMP_loop_ull_##kind##_next)
#define ORDITO_PARALLEL_LOOP(ROW, kind) ORDITO_LOOP(ROW, kind) ROW(GOMP_parallel_loop_##kind)
#define ORDITO_ENDS(ROW, name) ROW(GOMP_##name##_end) ROW(GOMP_##name##_end_nowait) ROW(GOMP_##name##_end_cancel)
#define ORDITO_LOCKS(ROW, name) ROW(omp_set_##name) ROW(omp_test_##name) ROW(omp_unset_##name)
#define ORDITO_DISPATCH(ROW, size) ROW(__kmpc_dispatch_init_##size) ROW(__kmpc_dispatch_next_##size) ROW(__kmpc_dispatch_fini_##size)

#define ORDITO_OPENMP_ENTRIES(ROW) \
  ROW(omp_get_thread_num) ROW(omp_get_num_threads) ROW(omp_get_max_threads) ROW(omp_get_level) ROW(omp_get_active_level) \
  ROW(omp_get_max_active_levels) ROW(omp_get_cancellation) ROW(omp_get_schedule) \
  ORDITO_LOCKS(ROW, lock) ORDITO_LOCKS(ROW, nest_lock) ORDITO_LOCKS(ROW, lock_) ORDITO_LOCKS(ROW, nest_lock_) \
  ROW(GOMP_parallel) ROW(GOMP_parallel_sections) ROW(GOMP_parallel_loop_static) ROW(GOMP_parallel_start) ROW(GOMP_parallel_reductions) \
  ORDITO_PARALLEL_LOOP(ROW, dynamic) ORDITO_PARALLEL_LOOP(ROW, nonmonotonic_dynamic) ORDITO_PARALLEL_LOOP(ROW, guided) \
  ORDITO_PARALLEL_LOOP(ROW, nonmonotonic_guided) ORDITO_PARALLEL_LOOP(ROW, runtime) \
  ORDITO_PARALLEL_LOOP(ROW, nonmonotonic_runtime) ORDITO_PARALLEL_LOOP(ROW, maybe_nonmonotonic_runtime) \
  ORDITO_LOOP(ROW, ordered_static) ORDITO_LOOP(ROW, ordered_dynamic) ORDITO_LOOP(ROW, ordered_guided) ORDITO_LOOP(ROW, ordered_runtime) \
  ORDITO_ENDS(ROW, loop) ORDITO_ENDS(ROW, sections) ROW(GOMP_sections_start) ROW(GOMP_sections_next) \
  ROW(GOMP_ordered_start) ROW(GOMP_ordered_end) ROW(GOMP_barrier) ROW(GOMP_barrier_cancel) \
  ROW(GOMP_single_start) ROW(GOMP_single_copy_start) ROW(GOMP_single_copy_end) ROW(GOMP_task) ROW(GOMP_taskloop) ROW(GOMP_taskloop_ull) \
  ROW(GOMP_critical_start) ROW(GOMP_critical_end) ROW(GOMP_critical_name_start) ROW(GOMP_critical_name_end) \
  ROW(GOMP_atomic_start) ROW(GOMP_atomic_end) \
  ROW(__kmpc_fork_call) ROW(__kmpc_barrier) ROW(__kmpc_cancel_barrier) ROW(__kmpc_single) ROW(__kmpc_end_single) ROW(__kmpc_copyprivate) \
  ROW(__kmpc_critical) ROW(__kmpc_critical_with_hint) ROW(__kmpc_end_critical) ROW(__kmpc_ordered) ROW(__kmpc_end_ordered) \
  ROW(__kmpc_reduce) ROW(__kmpc_end_reduce) ROW(__kmpc_reduce_nowait) ROW(__kmpc_end_reduce_nowait) \
  ORDITO_DISPATCH(ROW, 4) ORDITO_DISPATCH(ROW, 4u) ORDITO_DISPATCH(ROW, 8) ORDITO_DISPATCH(ROW, 8u) \
  ROW(__kmpc_omp_task_alloc) ROW(__kmpc_omp_task) ROW(__kmpc_omp_task_with_deps) ROW(__kmpc_taskloop) \
  ROW(__kmpc_omp_task_begin_if0) ROW(__kmpc_omp_task_complete_if0)

#define ORDITO_TBB_execute_and_wait "_ZN3tbb6detail2r116execute_and_waitERNS0_2d14taskERNS2_18task_group_contextERNS2_12wait_contextES6_"
#define ORDITO_TBB_wait "_ZN3tbb6detail2r14waitERNS0_2d112wait_contextERNS2_18task_group_contextE"
#define ORDITO_TBB_spawn "_ZN3tbb6detail2r15spawnERNS0_2d14taskERNS2_18task_group_contextE"
#define ORDITO_TBB_spawn_in_slot "_ZN3tbb6detail2r15spawnERNS0_2d14taskERNS2_18task_group_contextEt"
#define ORDITO_TBB_execution_slot "_ZN3tbb6detail2r114execution_slotEPKNS0_2d114execution_dataE"
#define ORDITO_TBB_current_context "_ZN3tbb6detail2r115current_contextEv"
#define ORDITO_TBB_max_concurrency "_ZN3tbb6detail2r115max_concurrencyEPKNS0_2d115task_arena_baseE"
#define ORDITO_TBB_active_value "_ZN3tbb6detail2r127global_control_active_valueEi"
#define ORDITO_TBB_is_cancelled "_ZN3tbb6detail2r128is_group_execution_cancelledERNS0_2d118task_group_contextE"
#define ORDITO_TBB_cancel "_ZN3tbb6detail2r122cancel_group_executionERNS0_2d118task_group_contextE"
#define ORDITO_TBB_allocate "_ZN3tbb6detail2r18allocateERPNS0_2d117small_object_poolEm"
#define ORDITO_TBB_allocate_in_task "_ZN3tbb6detail2r18allocateERPNS0_2d117small_object_poolEmRKNS2_14execution_dataE"
#define ORDITO_TBB_deallocate "_ZN3tbb6detail2r110deallocateERNS0_2d117small_object_poolEPvm"
#define ORDITO_TBB_deallocate_in_task "_ZN3tbb6detail2r110deallocateERNS0_2d117small_object_poolEPvmRKNS2_14execution_dataE"
#define ORDITO_TBB_execute_in_arena "_ZN3tbb6detail2r17executeERNS0_2d115task_arena_baseERNS2_13delegate_baseE"
#define ORDITO_TBB_submit "_ZN3tbb6detail2r16submitERNS0_2d14taskERNS2_18task_group_contextEPNS1_5arenaEm"
#define ORDITO_TBB_enqueue "_ZN3tbb6detail2r17enqueueERNS0_2d14taskEPNS2_15task_arena_baseE"
#define ORDITO_TBB_enqueue_in_group "_ZN3tbb6detail2r17enqueueERNS0_2d14taskERNS2_18task_group_contextEPNS2_15task_arena_baseE"
#define ORDITO_TBB_finalize "_ZN3tbb6detail2r18finalizeERNS0_2d121task_scheduler_handleEl"

#define ORDITO_TBB_ENTRIES(ROW) \
  ROW(execute_and_wait) ROW(wait) ROW(spawn) ROW(spawn_in_slot) ROW(execution_slot) ROW(current_context) ROW(max_concurrency) \
  ROW(active_value) ROW(is_cancelled) ROW(cancel) ROW(allocate) ROW(allocate_in_task) ROW(deallocate) ROW(deallocate_in_task) \
  ROW(execute_in_arena) ROW(submit) ROW(enqueue) ROW(enqueue_in_group) ROW(finalize)
// clang-format on

#define ORDITO_AS_NAME(name) name,
#define ORDITO_AS_TEXT(name) #name,
#define ORDITO_AS_SYMBOL(name) ORDITO_TBB_##name,
// NOLINTNEXTLINE(bugprone-reserved-identifier)
enum class Entry { ORDITO_OPENMP_ENTRIES(ORDITO_AS_NAME) ORDITO_TBB_ENTRIES(ORDITO_AS_NAME) };
constexpr auto kEntries =
    std::to_array<const char*>({ORDITO_OPENMP_ENTRIES(ORDITO_AS_TEXT) ORDITO_TBB_ENTRIES(ORDITO_AS_SYMBOL)});

enum class Kind { openmp, tbb, threads };

enum class Import {
  known,
  unordered,  ///< What it does keeps its own order.
  forbids,    ///< It would not work in a task that we run.
};

/// For a symbol that a module with that kind of region takes from others.
inline Import judge_import(std::string_view symbol, Kind kind) {
  const auto has_any = [&](std::initializer_list<std::string_view> parts) {
    return std::ranges::any_of(parts,
                               [&](std::string_view part) { return symbol.find(part) != std::string_view::npos; });
  };
  if (has_any({"GOMP_", "__kmpc_", "_ZN3tbb"}) && std::ranges::find(kEntries, symbol) != kEntries.end())
    return Import::known;
  if (has_any({"__atomic_compare", "__atomic_exchange", "__atomic_fetch", "_timedlock", "_clocklock"}) ||
      symbol == "sem_wait")
    return Import::unordered;
  if (kind == Kind::threads) return symbol == "pthread_cancel" ? Import::forbids : Import::known;
  if (kind == Kind::tbb) {
    const bool is_of_tbb = symbol.starts_with("_ZN3tbb6detail2r1");
    return is_of_tbb && has_any({"execution_data", "7suspend", "7observe"}) ? Import::forbids : Import::known;
  }
  if (has_any({"GOMP_target", "GOMP_loop_static_next"})) return Import::forbids;
  const bool is_harmless = has_any({"_static",         "taskwait",   "taskyield", "taskgroup",  "taskred",
                                    "task_reduction",  "wait_deps",  "master",    "masked",     "flush",
                                    "cancel",          "thread_num", "push_",     "serialized", "threadprivate",
                                    "dispatch_deinit", "_alloc",     "_free",     "kmpc_begin", "ok_to_fork"}) ||
                           symbol == "__kmpc_end";
  const bool is_of_openmp = symbol.starts_with("GOMP_") || symbol.starts_with("__kmpc_");
  return is_of_openmp && (!is_harmless || has_any({"doacross"})) ? Import::unordered : Import::known;
}

}  // namespace ordito::turns
