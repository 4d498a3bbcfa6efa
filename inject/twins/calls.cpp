// libordito_atomics.so: what each of the driver's calls means for the exact adds. The calls for a kernel's attributes
// and occupancy go to the kernel itself, so the program never sees a twin.
#include <optional>

#include "cuda/hooks.hpp"
#include "twins/graphs.hpp"
#include "twins/idle.hpp"
#include "twins/notes.hpp"

namespace ordito::atomics {
namespace {

using cuda::LaunchCall;

/// Whatever goes wrong with our own bookkeeping, the program's call has been made.
template <class Work>
CUresult after(CUresult result, const Work& work) {
  try {
    if (result == CUDA_SUCCESS) work();
  } catch (const std::exception& error) {
    note("a call of CUDA", protocol::note_of(error));
  }
  return result;
}

// ---- Modules

cuda::Modules& modules() { return Kernels::all().modules; }

CUresult loaded(CUresult result, CUmodule* module, const void* image) {
  return after(result, [&] { modules().note_data(*module, image, cuda::current_context()); });
}

// ---- Launches

bool is_captured(CUstream stream) {
  CUstreamCaptureStatus status = CU_STREAM_CAPTURE_STATUS_NONE;
  return DRIVER(cuStreamIsCapturing)(stream, &status) != CUDA_SUCCESS || status != CU_STREAM_CAPTURE_STATUS_NONE;
}

/// None if the kernel itself is to be launched.
std::optional<CUresult> launch_twin(const LaunchCall& call, CUstream stream) {
  if (is_captured(stream)) return std::nullopt;
  CUcontext of_stream = nullptr;
  CALL(cuStreamGetCtx, stream, &of_stream);
  const cuda::InContext context(of_stream);
  const std::shared_ptr<const Twin> twin = Kernels::all().twin_for(call);
  if (twin == nullptr) return std::nullopt;
  const auto [pool, lock] = Pools::of_current_context().for_stream(stream);
  return Replacement(twin.get(), call, *pool).queue(stream, *pool);
}

template <class Own>
CUresult launch(const LaunchCall& call, CUstream stream, CUstream default_stream, const Own& own) {
  if (Kernels::all().is_plain(call.function)) return own();
  Note why;
  try {
    if (const std::optional<CUresult> result = launch_twin(call, stream != nullptr ? stream : default_stream))
      return *result;
  } catch (const std::exception& error) {
    why = protocol::note_of(error);
  }
  // If the kernel itself cannot be launched either, the program gets the usual error.
  return after(own(), [&] {
    if (why.reason != Reason::none) note(cuda::symbol_of(call.function), why);
  });
}

// ---- Captures

template <class Own>
CUresult begin_capture(const Own& own) {
  count_captures(1);
  const CUresult result = own();
  if (result != CUDA_SUCCESS) count_captures(-1);
  return result;
}

template <class Own>
CUresult end_capture(CUstream stream, const Own& own) {
  const bool was_captured = is_captured(stream);
  const CUresult result = own();
  if (was_captured && !is_captured(stream)) count_captures(-1);
  return result;
}

// ---- Graphs

/// `work` makes the program's call through its argument.
template <class Work>
CUresult around(const Graphs::Call& own, const Work& work) {
  std::optional<CUresult> result;
  try {
    return work([&] { return *(result = own()); });
  } catch (const std::exception& error) {
    return after(result ? *result : own(), [&] { note("a CUDA graph", protocol::note_of(error)); });
  }
}

CUresult instantiate(const CUgraphExec* made, CUgraph graph, const Graphs::Call& own) {
  return around(own, [&](const Graphs::Call& call) { return Graphs::all().instantiate(made, graph, call); });
}

CUresult update(CUgraphExec executable, CUgraphNode child, CUgraph graph, const Graphs::Call& own,
                std::initializer_list<CUgraphNode*> faulty = {}) {
  return around(own,
                [&](const Graphs::Call& call) { return Graphs::all().update(executable, child, graph, call, faulty); });
}

/// From any version of the structure. The first has no CUkernel.
template <class Given>
CUresult update_kernel(CUgraphExec executable, CUgraphNode node, const Given* given, const Graphs::Call& own) {
  if (given == nullptr) return own();
  CUDA_KERNEL_NODE_PARAMS kernel =
      LaunchCall{given->func, cuda::Grid::of(*given), given->kernelParams, given->extra}.as_node();
  if constexpr (requires { given->kern; }) {
    kernel.kern = given->kern;
    kernel.ctx = given->ctx;
  }
  return around(own,
                [&](const Graphs::Call& call) { return Graphs::all().update_kernel(executable, node, kernel, call); });
}

// ---- Memory

template <class Own>
CUresult allocate(const Own& own) {
  const CUresult result = own();
  bool has_freed = false;
  if (result == CUDA_ERROR_OUT_OF_MEMORY) after(CUDA_SUCCESS, [&] { has_freed = Pools::give_back_all(); });
  return has_freed ? own() : result;
}

}  // namespace

// clang-format off
#define DIMENSIONS unsigned a, unsigned b, unsigned c, unsigned x, unsigned y, unsigned z, unsigned shared

/// The forms of a call for the legacy default stream, and for each thread's own.
#define STREAM_HOOKS(suffix, default_stream, kernel_version)                                                           \
  HOOK(cuLaunchKernel##suffix, "cuLaunchKernel", kernel_version,                                                       \
       (CUfunction f, DIMENSIONS, CUstream stream, void** arguments, void** extra)) {                                  \
    return launch({f, {{a, b, c}, {x, y, z}, shared}, arguments, extra}, stream, default_stream, [&] {                 \
      return UNHOOKED(cuLaunchKernel##suffix)(f, a, b, c, x, y, z, shared, stream, arguments, extra);                  \
    });                                                                                                                \
  }                                                                                                                    \
  HOOK(cuLaunchCooperativeKernel##suffix, "cuLaunchCooperativeKernel", 9000,                                           \
       (CUfunction f, DIMENSIONS, CUstream stream, void** arguments)) {                                                \
    const CUlaunchAttribute together = cuda::cooperative();                                                            \
    return launch({f, {{a, b, c}, {x, y, z}, shared}, arguments, nullptr, {&together, 1}}, stream, default_stream, [&] { \
      return UNHOOKED(cuLaunchCooperativeKernel##suffix)(f, a, b, c, x, y, z, shared, stream, arguments);              \
    });                                                                                                                \
  }                                                                                                                    \
  HOOK(cuLaunchKernelEx##suffix, "cuLaunchKernelEx", 11060,                                                            \
       (const CUlaunchConfig* config, CUfunction f, void** arguments, void** extra)) {                                 \
    const auto own = [&] { return UNHOOKED(cuLaunchKernelEx##suffix)(config, f, arguments, extra); };                  \
    if (config == nullptr) return own();                                                                               \
    const LaunchCall call{f, cuda::Grid::of(*config), arguments, extra, {config->attrs, config->numAttrs}};            \
    return launch(call, config->hStream, default_stream, own);                                                         \
  }                                                                                                                    \
  HOOK(cuStreamBeginCapture_v2##suffix, "cuStreamBeginCapture", 10010, (CUstream stream, CUstreamCaptureMode mode)) {  \
    return begin_capture([&] { return UNHOOKED(cuStreamBeginCapture_v2##suffix)(stream, mode); });                     \
  }                                                                                                                    \
  HOOK(cuStreamBeginCaptureToGraph##suffix, "cuStreamBeginCaptureToGraph", 12030,                                      \
       (CUstream s, CUgraph g, const CUgraphNode* n, const CUgraphEdgeData* e, size_t count, CUstreamCaptureMode m)) { \
    return begin_capture([&] { return UNHOOKED(cuStreamBeginCaptureToGraph##suffix)(s, g, n, e, count, m); });         \
  }                                                                                                                    \
  HOOK(cuStreamEndCapture##suffix, "cuStreamEndCapture", 10000, (CUstream stream, CUgraph* graph)) {                   \
    return end_capture(stream != nullptr ? stream : (default_stream),                                                  \
                       [&] { return UNHOOKED(cuStreamEndCapture##suffix)(stream, graph); });                           \
  }                                                                                                                    \
  HOOK(cuGraphInstantiateWithParams##suffix, "cuGraphInstantiateWithParams", 12000,                                    \
       (CUgraphExec* made, CUgraph graph, CUDA_GRAPH_INSTANTIATE_PARAMS* how)) {                                       \
    return instantiate(made, graph, [&] { return UNHOOKED(cuGraphInstantiateWithParams##suffix)(made, graph, how); }); \
  }                                                                                                                    \
  HOOK(cuMemAllocAsync##suffix, "cuMemAllocAsync", 11020, (CUdeviceptr* made, size_t bytes, CUstream stream)) {        \
    return allocate([&] { return UNHOOKED(cuMemAllocAsync##suffix)(made, bytes, stream); });                           \
  }                                                                                                                    \
  HOOK(cuMemAllocFromPoolAsync##suffix, "cuMemAllocFromPoolAsync", 11020,                                              \
       (CUdeviceptr* made, size_t bytes, CUmemoryPool pool, CUstream stream)) {                                        \
    return allocate([&] { return UNHOOKED(cuMemAllocFromPoolAsync##suffix)(made, bytes, pool, stream); });             \
  }

// NOLINTBEGIN(performance-no-int-to-ptr)
STREAM_HOOKS(, CU_STREAM_LEGACY, 4000)
STREAM_HOOKS(_ptsz, CU_STREAM_PER_THREAD, 7000)
// NOLINTEND(performance-no-int-to-ptr)
// clang-format on

HOOK(cuModuleLoad, "cuModuleLoad", 2000, (CUmodule * module, const char* path)) {
  return after(UNHOOKED(cuModuleLoad)(module, path),
               [&] { modules().note_file(*module, path, cuda::current_context()); });
}

HOOK(cuModuleLoadData, "cuModuleLoadData", 2000, (CUmodule * module, const void* image)) {
  return loaded(UNHOOKED(cuModuleLoadData)(module, image), module, image);
}

HOOK(cuModuleLoadDataEx, "cuModuleLoadDataEx", 2010,
     (CUmodule * module, const void* image, unsigned count, CUjit_option* options, void** values)) {
  return loaded(UNHOOKED(cuModuleLoadDataEx)(module, image, count, options, values), module, image);
}

HOOK(cuModuleLoadFatBinary, "cuModuleLoadFatBinary", 2000, (CUmodule * module, const void* image)) {
  return loaded(UNHOOKED(cuModuleLoadFatBinary)(module, image), module, image);
}

HOOK(cuLibraryLoadData, "cuLibraryLoadData", 12000,
     (CUlibrary * library, const void* image, CUjit_option* options, void** values, unsigned count,
      CUlibraryOption* own_options, void** own_values, unsigned own_count)) {
  return after(
      UNHOOKED(cuLibraryLoadData)(library, image, options, values, count, own_options, own_values, own_count),
      [&] { modules().note_data(*library, image, nullptr, cuda::is_preserved(own_options, own_values, own_count)); });
}

HOOK(cuLibraryLoadFromFile, "cuLibraryLoadFromFile", 12000,
     (CUlibrary * library, const char* path, CUjit_option* options, void** values, unsigned count,
      CUlibraryOption* own_options, void** own_values, unsigned own_count)) {
  return after(
      UNHOOKED(cuLibraryLoadFromFile)(library, path, options, values, count, own_options, own_values, own_count),
      [&] { modules().note_file(*library, path, nullptr); });
}

HOOK(cuLibraryGetModule, "cuLibraryGetModule", 12000, (CUmodule * module, CUlibrary library)) {
  return after(UNHOOKED(cuLibraryGetModule)(module, library), [&] { modules().note_instance(*module, library); });
}

HOOK(cuKernelGetFunction, "cuKernelGetFunction", 12000, (CUfunction * function, CUkernel kernel)) {
  return after(UNHOOKED(cuKernelGetFunction)(function, kernel), [&] {
    CUmodule module = nullptr;
    CUlibrary library = nullptr;
    CALL(cuFuncGetModule, &module, *function);
    CALL(cuKernelGetLibrary, &library, kernel);
    modules().note_instance(module, library);
  });
}

// Another thread may get the same handles as soon as the driver has let them go.
HOOK(cuModuleUnload, "cuModuleUnload", 2000, (CUmodule module)) {
  after(CUDA_SUCCESS, [&] { Kernels::all().forget(module); });
  return UNHOOKED(cuModuleUnload)(module);
}

HOOK(cuLibraryUnload, "cuLibraryUnload", 12000, (CUlibrary library)) {
  after(CUDA_SUCCESS, [&] { Kernels::all().forget(library); });
  return UNHOOKED(cuLibraryUnload)(library);
}

HOOK(cuStreamDestroy_v2, "cuStreamDestroy", 4000, (CUstream stream)) {
  const bool is_own = stream != nullptr && stream != CU_STREAM_LEGACY && stream != CU_STREAM_PER_THREAD;
  return is_own && Pools::takes_over(stream) ? CUDA_SUCCESS : UNHOOKED(cuStreamDestroy_v2)(stream);
}

HOOK(cuCtxDestroy_v2, "cuCtxDestroy", 4000, (CUcontext context)) {
  after(CUDA_SUCCESS, [&] {
    const cuda::InContext ending(context);
    static_cast<void>(Pools::give_back_all());
  });
  return after(UNHOOKED(cuCtxDestroy_v2)(context), [] { Kernels::all().forget(nullptr); });
}

HOOK(cuDevicePrimaryCtxReset_v2, "cuDevicePrimaryCtxReset", 11000, (CUdevice device)) {
  after(CUDA_SUCCESS, [] { static_cast<void>(Pools::give_back_all()); });
  return after(UNHOOKED(cuDevicePrimaryCtxReset_v2)(device), [] { Kernels::all().forget(nullptr); });
}

HOOK(cuDevicePrimaryCtxRelease_v2, "cuDevicePrimaryCtxRelease", 11000, (CUdevice device)) {
  return after(UNHOOKED(cuDevicePrimaryCtxRelease_v2)(device), [&] {
    unsigned flags = 0;
    int is_active = 0;
    if (DRIVER(cuDevicePrimaryCtxGetState)(device, &flags, &is_active) != CUDA_SUCCESS || is_active == 0)
      Kernels::all().forget(nullptr);
  });
}

HOOK(cuGraphInstantiate, "cuGraphInstantiate", 10000,
     (CUgraphExec * made, CUgraph graph, CUgraphNode* faulty, char* log, size_t size)) {
  return instantiate(made, graph, [&] { return UNHOOKED(cuGraphInstantiate)(made, graph, faulty, log, size); });
}

HOOK(cuGraphInstantiate_v2, "cuGraphInstantiate", 11000,
     (CUgraphExec * made, CUgraph graph, CUgraphNode* faulty, char* log, size_t size)) {
  return instantiate(made, graph, [&] { return UNHOOKED(cuGraphInstantiate_v2)(made, graph, faulty, log, size); });
}

HOOK(cuGraphInstantiateWithFlags, "cuGraphInstantiateWithFlags", 11040,
     (CUgraphExec * made, CUgraph graph, unsigned long long flags)) {
  return instantiate(made, graph, [&] { return UNHOOKED(cuGraphInstantiateWithFlags)(made, graph, flags); });
}

HOOK(cuGraphExecUpdate, "cuGraphExecUpdate", 10020,
     (CUgraphExec executable, CUgraph graph, CUgraphNode* faulty, CUgraphExecUpdateResult* why)) {
  return update(executable, nullptr, graph, [&] { return UNHOOKED(cuGraphExecUpdate)(executable, graph, faulty, why); },
                {faulty});
}

HOOK(cuGraphExecUpdate_v2, "cuGraphExecUpdate", 12000,
     (CUgraphExec executable, CUgraph graph, CUgraphExecUpdateResultInfo* why)) {
  const auto own = [&] { return UNHOOKED(cuGraphExecUpdate_v2)(executable, graph, why); };
  return why == nullptr ? own() : update(executable, nullptr, graph, own, {&why->errorNode, &why->errorFromNode});
}

HOOK(cuGraphExecChildGraphNodeSetParams, "cuGraphExecChildGraphNodeSetParams", 11010,
     (CUgraphExec executable, CUgraphNode node, CUgraph child)) {
  return update(executable, node, child,
                [&] { return UNHOOKED(cuGraphExecChildGraphNodeSetParams)(executable, node, child); });
}

HOOK(cuGraphExecKernelNodeSetParams, "cuGraphExecKernelNodeSetParams", 10010,
     (CUgraphExec executable, CUgraphNode node, const CUDA_KERNEL_NODE_PARAMS_v1* kernel)) {
  return update_kernel(executable, node, kernel,
                       [&] { return UNHOOKED(cuGraphExecKernelNodeSetParams)(executable, node, kernel); });
}

HOOK(cuGraphExecKernelNodeSetParams_v2, "cuGraphExecKernelNodeSetParams", 12000,
     (CUgraphExec executable, CUgraphNode node, const CUDA_KERNEL_NODE_PARAMS_v2* kernel)) {
  return update_kernel(executable, node, kernel,
                       [&] { return UNHOOKED(cuGraphExecKernelNodeSetParams_v2)(executable, node, kernel); });
}

HOOK(cuGraphExecNodeSetParams, "cuGraphExecNodeSetParams", 12020,
     (CUgraphExec executable, CUgraphNode node, CUgraphNodeParams* given)) {
  const auto own = [&] { return UNHOOKED(cuGraphExecNodeSetParams)(executable, node, given); };
  if (given != nullptr && given->type == CU_GRAPH_NODE_TYPE_KERNEL)
    return update_kernel(executable, node, &given->kernel, own);
  return given != nullptr && given->type == CU_GRAPH_NODE_TYPE_GRAPH ? update(executable, node, given->graph.graph, own)
                                                                     : own();
}

HOOK(cuGraphExecDestroy, "cuGraphExecDestroy", 10000, (CUgraphExec executable)) {
  Graphs::all().forget(executable);
  return UNHOOKED(cuGraphExecDestroy)(executable);
}

HOOK(cuGraphAddNode, "cuGraphAddNode", 12020,
     (CUgraphNode * node, CUgraph graph, const CUgraphNode* before, size_t count, CUgraphNodeParams* given)) {
  return after(UNHOOKED(cuGraphAddNode)(node, graph, before, count, given),
               [&] { Graphs::all().inner.note_node(*node, *given); });
}

HOOK(cuGraphAddNode_v2, "cuGraphAddNode", 12030,
     (CUgraphNode * node, CUgraph graph, const CUgraphNode* before, const CUgraphEdgeData* edges, size_t count,
      CUgraphNodeParams* given)) {
  return after(UNHOOKED(cuGraphAddNode_v2)(node, graph, before, edges, count, given),
               [&] { Graphs::all().inner.note_node(*node, *given); });
}

HOOK(cuMemAlloc_v2, "cuMemAlloc", 3020, (CUdeviceptr * made, size_t bytes)) {
  return allocate([&] { return UNHOOKED(cuMemAlloc_v2)(made, bytes); });
}

HOOK(cuMemAllocPitch_v2, "cuMemAllocPitch", 3020,
     (CUdeviceptr * made, size_t* pitch, size_t width, size_t height, unsigned item)) {
  return allocate([&] { return UNHOOKED(cuMemAllocPitch_v2)(made, pitch, width, height, item); });
}

HOOK(cuMemCreate, "cuMemCreate", 10020,
     (CUmemGenericAllocationHandle * made, size_t bytes, const CUmemAllocationProp* kind, unsigned long long flags)) {
  return allocate([&] { return UNHOOKED(cuMemCreate)(made, bytes, kind, flags); });
}

HOOK(cuMemFree_v2, "cuMemFree", 3020, (CUdeviceptr memory)) {
  constexpr std::size_t kLeastBytes = 1 << 20;
  std::size_t bytes = 0;
  if (memory != 0) DRIVER(cuMemGetAddressRange)(nullptr, &bytes, memory);
  return after(UNHOOKED(cuMemFree_v2)(memory), [&] {
    if (bytes >= kLeastBytes) Pools::give_back({memory, bytes});
  });
}

}  // namespace ordito::atomics

/// A program that was built under the preset calls this as it starts.
extern "C" __attribute__((visibility("default"))) void ordito_atomics_attach() { ordito::cuda::attach_late(); }
