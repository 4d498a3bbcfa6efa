#include "mesh/gather.hpp"

#include "backends/host.hpp"

namespace ordito::kernels {

void run_on_host(const GatherJob& job) {
  ArrayHost host;
  const IeeeScope ieee = host.enter();
  run_gather(host, job);
}

void run_on_host(const TopologyJob& job) {
  ArrayHost host;
  make_topology(host, job);
}

}  // namespace ordito::kernels
