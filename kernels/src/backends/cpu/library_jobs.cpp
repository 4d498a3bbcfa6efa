// The library's own jobs on the host. The exact scan takes the blocks' totals, and then each block from the sum of
// those before it.
#include "backends/library_jobs.hpp"

#include <algorithm>

#include "backends/host.hpp"

namespace ordito::kernels {
namespace {

/// Calls `use(first, length, stretch)`.
template <class T, class Use>
ORDITO_HD void for_stretches(const T* values, std::size_t begin, std::size_t end, const Use& use) {
  constexpr std::size_t kLength = Stretch<T>::kLength;
  for (std::size_t first = begin; first < end; first += kLength) {
    Stretch<T> stretch{};
    const std::size_t length = lesser(kLength, end - first);
    std::copy_n(values + first, length, stretch.item);
    use(first, length, stretch);
  }
}

template <class T>
void scan_in_blocks(const T* values, std::size_t count, T* out, i32* doubt) {
  constexpr std::size_t kSize = 8 * HostBackend::kBlock;
  *doubt = 0;
  std::vector<BoundedSum> before(divide_up(count, kSize));
  for_blocks((before.size() - 1) * kSize, kSize, [&](std::size_t block, std::size_t begin, std::size_t end) {
    BoundedSum total{};
    for_stretches(values, begin, end, [&](std::size_t, std::size_t, const Stretch<T>& some) { some.add_to(total); });
    before[block + 1] = total;
  });
  for (std::size_t block = 1; block < before.size(); ++block) before[block].add(before[block - 1]);
  for_blocks(count, kSize, [&](std::size_t block, std::size_t begin, std::size_t end) {
    BoundedSum sum = before[block];
    for_stretches(values, begin, end, [&](std::size_t first, std::size_t length, const Stretch<T>& some) {
      std::copy_n(some.running_sums(sum, doubt).item, length, out + first);
      some.add_to(sum);
    });
  });
}

}  // namespace

void HostBackend::start(const LibraryJob& job) {
  start_library_job(*this, job, [](auto... arguments) { scan_in_blocks(arguments...); });
}

}  // namespace ordito::kernels
