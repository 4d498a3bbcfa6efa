#include "backends/host.hpp"
#include "backends/library_jobs.hpp"

namespace ordito::kernels {

void run_on_host(const LayerJob& job) {
  ArrayHost host;
  const IeeeScope ieee = host.enter();
  run_layer(host, job);
}

}  // namespace ordito::kernels
