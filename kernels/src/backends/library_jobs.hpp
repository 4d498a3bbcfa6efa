#pragma once

#include "layers/grid.hpp"
#include "layers/resample.hpp"

namespace ordito::kernels {

template <class Backend>
void run_layer(Backend& backend, const LayerJob& any) {
  std::visit(
      [&](const auto& job) {
        with_element_type(job.upstream.type, [&]<class T>(T /*element*/) { run_layer<T>(backend, job); });
      },
      any);
}

}  // namespace ordito::kernels
