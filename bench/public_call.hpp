// A job, run as a program that links the library would run it.
#pragma once

#include "device.hpp"

namespace ordito::bench {

/// The job is in float32, and a gradient's has its upstream. On a GPU the work is queued on the default stream.
void call_library(const kernels::Operation& operation, const kernels::Job& job, bool on_gpu, bool validate);

}  // namespace ordito::bench
