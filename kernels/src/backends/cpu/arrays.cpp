// Arrays of any type on the host.
#include "arrays/rows.hpp"
#include "arrays/total.hpp"
#include "backends/host.hpp"

namespace ordito::kernels {
namespace {

struct Host : HostBackend {
  template <class F>
  static void scan(std::size_t count, const F& f, i32* out) {
    for (std::size_t i = 0; i < count; ++i) out[i] = (i == 0 ? 0 : out[i - 1]) + f(i);
  }
};

}  // namespace

void run_on_host(const ArrayJob& job) {
  Host host;
  const IeeeScope ieee = host.enter();
  const bool is_empty = job.out.rows * job.out.columns == 0;
  i32 fault = 0;
  with_element_type(job.values, [&]<class T>(T /*element*/) {
    if (!job.index) return sum_array<T>(host, job);
    if (!is_empty) scatter_rows<T>(host, job, &fault);
  });
  if (fault != 0 || is_empty) check_index(host, job);
}

}  // namespace ordito::kernels
