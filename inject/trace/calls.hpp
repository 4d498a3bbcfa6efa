// What each call into the driver means for the trace.
#pragma once

#include <string_view>

#include "trace/tracer.hpp"

namespace ordito::inject {

struct Call {
  const void* parameters;  ///< As CUPTI lays them out.
  CUcontext context;
  bool has_own_default_stream;  ///< Stream 0 is the thread's own.
};

struct Handler {
  void (*before)(Tracer&, const Call&) = nullptr;
  void (*after)(Tracer&, const Call&) = nullptr;  ///< Only if it succeeded.
  std::optional<Sample> (*launches)(Tracer&, const Call&) = nullptr;
  bool after_failure_too = false;
};

/// None for a function that may run during a replay. One that only has to wait for it has an empty handler.
[[nodiscard]] std::optional<Handler> handler_of(std::string_view name);

}  // namespace ordito::inject
