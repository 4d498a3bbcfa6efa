#include "trace/launch.hpp"

#include <cstring>

#include "cuda/helpers.hpp"

namespace ordito::inject {

KernelLaunch::KernelLaunch(const cuda::LaunchCall& call, Kernel& launched)
    : kernel(&launched), saved_(call, launched.parameters), original_(call.function) {
  // These would let a replay start before memory is put back, or signal to the program.
  std::erase_if(saved_.attributes, [](const CUlaunchAttribute& attribute) {
    return attribute.id == CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION ||
           attribute.id == CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_EVENT ||
           attribute.id == CU_LAUNCH_ATTRIBUTE_LAUNCH_COMPLETION_EVENT;
  });
  if (!launched.is_twin) return;
  protocol::TwinArgument twin{};
  if (saved_.arguments.empty() || saved_.arguments.back().size() != sizeof twin)
    throw Obstacle("its exact adds are another version's");
  std::memcpy(&twin, saved_.arguments.back().data(), sizeof twin);
  runs_in_rounds_ = twin.blocks[0] != 0;
  original_ = static_cast<CUfunction>(twin.company->original);
  before_.assign(twin.company->before.begin(), twin.company->before.end());
  after_.assign(twin.company->after.begin(), twin.company->after.end());
}

void KernelLaunch::queue(CUstream stream) const {
  std::vector<void*> places;
  cuda::check(cuda::queue_helpers(before_, stream), "cuLaunchKernelEx");
  cuda::check(saved_.call(places).queue(stream), "cuLaunchKernelEx");
  queue_helpers_after(stream);
}

void KernelLaunch::queue_helpers_after(CUstream stream) const {
  cuda::check(cuda::queue_helpers(after_, stream), "cuLaunchKernelEx");
}

void KernelLaunch::queue_original(CUstream stream) const {
  std::vector<void*> places;
  cuda::LaunchCall call = saved_.call(places);
  call.function = original();
  cuda::check(call.queue(stream), "the launch of the kernel itself");
}

void KernelLaunch::queue_in_its_place(CUfunction function, u64 memory, CUstream stream) const {
  std::vector<void*> places;
  cuda::LaunchCall call = saved_.call(places);
  protocol::TwinArgument last{memory, 0, nullptr};
  call.function = function;
  places.back() = &last;
  cuda::check(call.queue(stream), "the launch that measures its rounding");
}

std::span<const std::string> KernelLaunch::own_arguments() const {
  return std::span(saved_.arguments).first(saved_.arguments.size() - (kernel->is_twin ? 1 : 0));
}

void KernelLaunch::add_words(std::vector<u64>& words) const {
  for (const std::string& argument : own_arguments()) {
    for (std::size_t at = 0; at + 8 <= argument.size(); at += 8) std::memcpy(&words.emplace_back(), &argument[at], 8);
  }
}

std::vector<u64> KernelLaunch::whole_words() const {
  std::vector<u64> words;
  for (const std::string& argument : own_arguments()) {
    if (argument.size() == 8) std::memcpy(&words.emplace_back(), argument.data(), 8);
  }
  return words;
}

}  // namespace ordito::inject
