#include "cuda/launch.hpp"

#include "arith/random.hpp"

namespace ordito::cuda {
namespace {

CUkernel as_kernel(CUfunction handle) { return reinterpret_cast<CUkernel>(handle); }

}  // namespace

u64 Grid::shape() const {
  u64 shape = 0;
  for (std::size_t k = 0; k < 3; ++k) shape = kernels::mix(shape + (u64{blocks[k]} << 32 | threads[k]));
  return shape;
}

bool is_function(CUfunction handle) {
  CUmodule module = nullptr;
  return DRIVER(cuFuncGetModule)(&module, handle) == CUDA_SUCCESS;
}

CUfunction function_of(CUfunction handle) {
  if (!is_function(handle)) CALL(cuKernelGetFunction, &handle, as_kernel(handle));
  return handle;
}

std::string symbol_of(CUfunction handle) {
  const char* symbol = nullptr;
  check(is_function(handle) ? DRIVER(cuFuncGetName)(&symbol, handle)
                            : DRIVER(cuKernelGetName)(&symbol, as_kernel(handle)),
        "cuFuncGetName");
  return symbol;
}

std::vector<Parameter> parameters_of(CUfunction handle) {
  const bool is_plain = is_function(handle);
  std::vector<Parameter> all;
  for (Parameter next{};; all.push_back(next)) {
    const CUresult result = is_plain
                                ? DRIVER(cuFuncGetParamInfo)(handle, all.size(), &next.offset, &next.size)
                                : DRIVER(cuKernelGetParamInfo)(as_kernel(handle), all.size(), &next.offset, &next.size);
    if (result != CUDA_SUCCESS) return all;
  }
}

LaunchCall LaunchCall::of(const CUDA_KERNEL_NODE_PARAMS& node) {
  return {node.func != nullptr ? node.func : reinterpret_cast<CUfunction>(node.kern), Grid::of(node), node.kernelParams,
          node.extra};
}

CUDA_KERNEL_NODE_PARAMS LaunchCall::as_node() const {
  return {function,        grid.blocks[0],    grid.blocks[1], grid.blocks[2], grid.threads[0], grid.threads[1],
          grid.threads[2], grid.shared_bytes, arguments,      extra,          nullptr,         nullptr};
}

std::vector<void*> LaunchCall::places(std::span<const Parameter> parameters) const {
  std::vector<void*> all;
  if (arguments != nullptr) all.assign(arguments, arguments + parameters.size());
  if (all.size() == parameters.size()) return all;
  char* buffer = nullptr;
  std::size_t size = 0;
  for (void** entry = extra; entry != nullptr && *entry != nullptr; entry += 2) {
    const auto key = reinterpret_cast<std::uintptr_t>(entry[0]);
    if (key == CU_LAUNCH_PARAM_BUFFER_POINTER_AS_INT) buffer = static_cast<char*>(entry[1]);
    if (key == CU_LAUNCH_PARAM_BUFFER_SIZE_AS_INT) size = *static_cast<std::size_t*>(entry[1]);
  }
  if (buffer == nullptr || size < parameters.back().offset + parameters.back().size)
    throw Obstacle("its launch lacks arguments");
  for (const Parameter& parameter : parameters) all.push_back(buffer + parameter.offset);
  return all;
}

CUresult LaunchCall::queue(CUstream stream) const {
  const CUlaunchConfig config{grid.blocks[0],
                              grid.blocks[1],
                              grid.blocks[2],
                              grid.threads[0],
                              grid.threads[1],
                              grid.threads[2],
                              grid.shared_bytes,
                              stream,
                              const_cast<CUlaunchAttribute*>(attributes.data()),
                              static_cast<unsigned>(attributes.size())};
  return DRIVER(cuLaunchKernelEx)(&config, function, arguments, extra);
}

SavedLaunch::SavedLaunch(const LaunchCall& call, std::span<const Parameter> parameters)
    : function(call.function), grid(call.grid), attributes(call.attributes.begin(), call.attributes.end()) {
  for (void* place : call.places(parameters))
    arguments.emplace_back(static_cast<const char*>(place), parameters[arguments.size()].size);
  if (call.arguments != nullptr || parameters.empty()) return;
  buffer_size_ = parameters.back().offset + parameters.back().size;
  buffer_.assign(static_cast<const char*>(call.places(parameters)[0]), buffer_size_);
}

LaunchCall SavedLaunch::as_given(std::vector<void*>& places) const {
  if (buffer_.empty()) return call(places);
  // NOLINTNEXTLINE(performance-no-int-to-ptr)
  places = {CU_LAUNCH_PARAM_BUFFER_POINTER, const_cast<char*>(buffer_.data()), CU_LAUNCH_PARAM_BUFFER_SIZE,
            const_cast<std::size_t*>(&buffer_size_), CU_LAUNCH_PARAM_END};
  return {function, grid, nullptr, places.data(), attributes};
}

LaunchCall SavedLaunch::call(std::vector<void*>& places) const {
  places.clear();
  for (const std::string& argument : arguments) places.push_back(const_cast<char*>(argument.data()));
  return {function, grid, places.data(), nullptr, attributes};
}

CUlaunchAttribute cooperative() {
  CUlaunchAttribute attribute{};
  attribute.id = CU_LAUNCH_ATTRIBUTE_COOPERATIVE;
  attribute.value.cooperative = 1;
  return attribute;
}

std::vector<CUlaunchAttribute> attributes_of(CUgraphNode node) {
  std::vector<CUlaunchAttribute> attributes;
  for (const CUlaunchAttributeID id : {CU_LAUNCH_ATTRIBUTE_COOPERATIVE, CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION}) {
    CUlaunchAttribute attribute{};
    attribute.id = id;
    if (DRIVER(cuGraphKernelNodeGetAttribute)(node, id, &attribute.value) != CUDA_SUCCESS) continue;
    if (id == CU_LAUNCH_ATTRIBUTE_COOPERATIVE ? attribute.value.cooperative != 0 : attribute.value.clusterDim.x > 0)
      attributes.push_back(attribute);
  }
  return attributes;
}

}  // namespace ordito::cuda
