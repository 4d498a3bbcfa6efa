// Arrays of any type on the host.
#include "backends/host.hpp"
#include "primitives/sorted_sums.hpp"
#include "primitives/total.hpp"

namespace ordito::kernels {

void run_on_host(const ArrayJob& job) {
  ArrayHost host;
  const IeeeScope ieee = host.enter();
  const bool is_empty = job.out.rows * job.out.columns == 0;
  i32 fault = 0;
  with_element_type(job.values.type, [&]<class T>(T /*element*/) {
    if (!job.index) return sum_array<T>(host, job);
    if (!is_empty) scatter_rows<T>(host, job, &fault);
  });
  if (fault != 0 || is_empty) check_index(host, job);
}

}  // namespace ordito::kernels
