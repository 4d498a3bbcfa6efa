#include "trace/launch.hpp"

#include <cstring>

#include "atomics/abi.hpp"

namespace ordito::inject {

u64 Grid::shape() const {
  u64 shape = 0;
  for (std::size_t k = 0; k < 3; ++k) shape = kernels::mix(shape + (u64{blocks[k]} << 32 | threads[k]));
  return shape;
}

KernelLaunch::KernelLaunch(const LaunchCall& call, Kernel& launched)
    : function(call.function), kernel(&launched), grid(call.grid) {
  for (const CUlaunchAttribute& attribute : call.attributes) {
    // These would let a replay start before memory is put back, or signal to the program.
    if (attribute.id != CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION &&
        attribute.id != CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_EVENT &&
        attribute.id != CU_LAUNCH_ATTRIBUTE_LAUNCH_COMPLETION_EVENT)
      attributes_.push_back(attribute);
  }
  for (std::size_t i = 0; call.arguments != nullptr && i < launched.argument_sizes.size(); ++i)
    arguments_.emplace_back(static_cast<const char*>(call.arguments[i]), launched.argument_sizes[i]);
  if (call.arguments != nullptr || call.extra == nullptr) return;
  const char* buffer = nullptr;
  std::size_t size = 0;
  for (void** entry = call.extra; *entry != nullptr; entry += 2) {
    const auto key = reinterpret_cast<std::uintptr_t>(entry[0]);
    if (key == CU_LAUNCH_PARAM_BUFFER_POINTER_AS_INT) buffer = static_cast<const char*>(entry[1]);
    if (key == CU_LAUNCH_PARAM_BUFFER_SIZE_AS_INT) size = *static_cast<std::size_t*>(entry[1]);
  }
  is_packed_ = buffer != nullptr;
  if (is_packed_) arguments_.emplace_back(buffer, size);
}

void KernelLaunch::queue(CUstream stream) const {
  const CUlaunchConfig config{grid.blocks[0],
                              grid.blocks[1],
                              grid.blocks[2],
                              grid.threads[0],
                              grid.threads[1],
                              grid.threads[2],
                              grid.shared_bytes,
                              stream,
                              const_cast<CUlaunchAttribute*>(attributes_.data()),
                              static_cast<unsigned>(attributes_.size())};
  std::vector<void*> places(arguments_.size());
  for (std::size_t i = 0; i < places.size(); ++i) places[i] = const_cast<char*>(arguments_[i].data());
  if (!is_packed_) {
    CALL(cuLaunchKernelEx, &config, function, places.data(), nullptr);
    return queue_rounding(stream);
  }
  std::size_t size = arguments_[0].size();
  std::array<void*, 5> extra{replay::at<void>(CU_LAUNCH_PARAM_BUFFER_POINTER_AS_INT), places[0],
                             replay::at<void>(CU_LAUNCH_PARAM_BUFFER_SIZE_AS_INT), &size, nullptr};
  CALL(cuLaunchKernelEx, &config, function, nullptr, extra.data());
}

void KernelLaunch::queue_rounding(CUstream stream) const {
  if (atomics::original_of(kernel->symbol) == kernel->symbol) return;
  atomics::TwinArgument twin{};
  if (arguments_.empty() || arguments_.back().size() != sizeof twin)
    throw Obstacle("its exact adds are another version's");
  std::memcpy(&twin, arguments_.back().data(), sizeof twin);
  atomics::Report* report = nullptr;
  bool measures = false;
  std::array<void*, 3> places{&twin.shadow, &report, &measures};
  CALL(cuLaunchKernel, static_cast<CUfunction>(twin.rounder), twin.rounder_blocks, 1, 1, atomics::kRounderThreads, 1, 1,
       0, stream, places.data(), nullptr);
}

void KernelLaunch::add_words(std::vector<u64>& words) const {
  for (const std::string& argument : arguments_) {
    for (std::size_t at = 0; at + 8 <= argument.size(); at += 8) std::memcpy(&words.emplace_back(), &argument[at], 8);
  }
}

}  // namespace ordito::inject
