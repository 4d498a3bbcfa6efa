#include "trace/launch.hpp"

#include <cstring>

namespace ordito::inject {

KernelLaunch::KernelLaunch(const cuda::LaunchCall& call, Kernel& launched)
    : kernel(&launched), saved_(call, launched.parameters) {
  // These would let a replay start before memory is put back, or signal to the program.
  std::erase_if(saved_.attributes, [](const CUlaunchAttribute& attribute) {
    return attribute.id == CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION ||
           attribute.id == CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_EVENT ||
           attribute.id == CU_LAUNCH_ATTRIBUTE_LAUNCH_COMPLETION_EVENT;
  });
  if (!launched.is_twin) return;
  if (saved_.arguments.empty() || saved_.arguments.back().size() != sizeof *twin_)
    throw Obstacle("its exact adds are another version's");
  std::memcpy(&twin_.emplace(), saved_.arguments.back().data(), sizeof *twin_);
}

void KernelLaunch::queue(CUstream stream) const {
  std::vector<void*> places;
  cuda::check(saved_.call(places).queue(stream), "cuLaunchKernelEx");
  queue_rounding(stream);
}

void KernelLaunch::queue_rounding(CUstream stream) const {
  if (!twin_) return;
  protocol::TwinArgument twin = *twin_;
  u64 zero = 0;
  std::array<void*, 4> places{&twin.shadow, &twin.site, &zero, &zero};
  CALL(cuLaunchKernel, static_cast<CUfunction>(twin.rounder), protocol::kRounderBlocks, 1, 1, protocol::kRounderThreads,
       1, 1, 0, stream, places.data(), nullptr);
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
  protocol::TwinArgument last{memory, 0, nullptr, nullptr};
  call.function = function;
  places.back() = &last;
  cuda::check(call.queue(stream), "the launch that measures its rounding");
}

std::span<const std::string> KernelLaunch::own_arguments() const {
  return std::span(saved_.arguments).first(saved_.arguments.size() - (twin_ ? 1 : 0));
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

CUfunction KernelLaunch::original() const { return twin_ ? static_cast<CUfunction>(twin_->original) : saved_.function; }

}  // namespace ordito::inject
