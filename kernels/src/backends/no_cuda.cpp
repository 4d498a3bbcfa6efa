// Takes the place of the CUDA sources in a build without the CUDA Toolkit.
#include "device.hpp"
#include "math_forms.hpp"

namespace ordito::kernels {
namespace {

constexpr const char* kReason = "this build has no CUDA support";

[[noreturn]] void refuse(int ordinal) {
  throw Error("cannot use cuda:" + std::to_string(ordinal) + ": " + kReason +
              "; try --device sim, or rebuild with the CUDA Toolkit");
}

}  // namespace

CudaStatus cuda_status() { return {0, kReason}; }

std::unique_ptr<Device> open_cuda(int ordinal) { refuse(ordinal); }

void start_on_stream(const Task& /*task*/, cuda::Stream /*stream*/, const ScratchAllocator& /*allocator*/) {
  throw Error(kReason);
}

void release_stream_scratch() {}

void math::evaluate_on_cuda(int ordinal, const Request& /*request*/) { refuse(ordinal); }

double math::cuda_throughput(int ordinal, const Request& /*request*/) { refuse(ordinal); }

}  // namespace ordito::kernels
