#include "backends/host.hpp"

#include <oneapi/tbb/parallel_for.h>
#include <oneapi/tbb/task_arena.h>
#include <sys/mman.h>

namespace ordito::kernels {

Memory HostBackend::allocate(std::size_t bytes) {
  // Fresh memory costs more in page faults than most sums do, unless its pages are huge.
  constexpr std::size_t kHugePage = 2 << 20;
  const std::size_t alignment = bytes >= 2 * kHugePage ? kHugePage : 64;
  void* const memory = std::aligned_alloc(alignment, divide_up(bytes + 1, alignment) * alignment);
  if (memory == nullptr) throw OutOfMemory("out of host memory: cannot allocate " + std::to_string(bytes) + " bytes");
  if (alignment == kHugePage) madvise(memory, bytes, MADV_HUGEPAGE);
  return {memory, std::free};
}

void run_blocks(std::size_t count, std::size_t size, BlockWork* call, const void* work) {
  using Blocks = tbb::blocked_range<std::size_t>;
  const auto run = [&](const Blocks& blocks) {
    const IeeeScope ieee;
    for (std::size_t i = blocks.begin(); i < blocks.end(); ++i) call(work, i, i * size, lesser(count, (i + 1) * size));
  };
  const Blocks all(0, divide_up(count, size));
  if (all.size() <= 1) return run(all);
  // We may be inside a caller's task. Its cancellation must not cut our loop short, and while this thread waits for
  // ours it must not take up the caller's other tasks, which would see its DeterministicScope and rounding mode.
  tbb::task_group_context own(tbb::task_group_context::isolated);
  tbb::this_task_arena::isolate([&] { tbb::parallel_for(all, run, own); });
}

}  // namespace ordito::kernels
