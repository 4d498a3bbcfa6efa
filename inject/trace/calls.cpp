#include "trace/calls.hpp"

#include <cupti.h>

#include <algorithm>

namespace ordito::inject {
namespace {

using replay::Memory;

/// Forms of a function that differ in their version or default stream share the parameters that are read here.
template <class Parameters>
const Parameters& as(const Call& call) {
  return *static_cast<const Parameters*>(call.parameters);
}

CUstream stream_of(const Call& call, CUstream stream) {
  return stream == nullptr && call.has_own_default_stream ? CU_STREAM_PER_THREAD : stream;
}

u64 address_of(const void* pointer) { return reinterpret_cast<u64>(pointer); }

// ---- Memory

void make_room(Tracer& tracer, u64 bytes) {
  if (Gpu* gpu = tracer.current_gpu()) gpu->make_room(bytes);
}

void add(Tracer& tracer, CUcontext owner, Span span, Memory memory) {
  int device = 0;
  DRIVER(cuPointerGetAttribute)(&device, CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL, span.address);
  tracer.map.add({span, memory, device, owner});
}

void add_pinned(Tracer& tracer, const Call& call, void* pointer, u64 bytes) {
  add(tracer, call.context, {address_of(pointer), bytes}, Memory::pinned);
}

template <class Parameters>
Handler from_pool() {
  return {[](Tracer& t, const Call& c) { make_room(t, as<Parameters>(c).bytesize); },
          [](Tracer& t, const Call& c) {
            // What is allocated in a capture exists only while its graph runs.
            const Parameters& p = as<Parameters>(c);
            if (!t.is_captured(stream_of(c, p.hStream))) add(t, nullptr, {*p.dptr, p.bytesize}, Memory::device);
          }};
}

void add_imported(Tracer& tracer, const Call& call) {
  const CUdeviceptr address = *as<cuIpcOpenMemHandle_v2_params>(call).pdptr;
  std::size_t bytes = 0;
  CALL(cuMemGetAddressRange, nullptr, &bytes, address);
  add(tracer, call.context, {address, bytes}, Memory::shared);
}

void share_handle(Tracer& tracer, u64 handle) {
  tracer.shared_handles.insert(handle);
  for (auto [each, end] = tracer.mappings.equal_range(handle); each != end; ++each) tracer.map.share(each->second);
}

void map_handle(Tracer& tracer, const Call& call) {
  const auto& p = as<cuMemMap_params>(call);
  tracer.mappings.emplace(p.handle, p.ptr);
  tracer.map.add({{p.ptr, p.size}, tracer.shared_handles.contains(p.handle) ? Memory::shared : Memory::closed});
}

void set_access(Tracer& tracer, const Call& call) {
  const auto& p = as<cuMemSetAccess_params>(call);
  for (const CUmemAccessDesc& access : std::span(p.desc, p.count)) {
    if (access.location.type == CU_MEM_LOCATION_TYPE_DEVICE && access.flags != CU_MEM_ACCESS_FLAGS_PROT_NONE)
      tracer.map.open({p.ptr, p.size}, access.location.id);
  }
}

void forget_levels(Tracer& tracer, const Call& call) {
  CUmipmappedArray whole = as<cuMipmappedArrayDestroy_params>(call).hMipmappedArray;
  CUarray array = nullptr;
  for (unsigned level = 0; DRIVER(cuMipmappedArrayGetLevel)(&array, whole, level) == CUDA_SUCCESS; ++level)
    tracer.arrays.forget(array);
}

const Handler kFree{[](Tracer& t, const Call& c) { t.map.remove(as<cuMemFree_v2_params>(c).dptr); }};

// ---- Modules. Each of these calls has the handle first, and then the image or its path.

const Handler kUnload{[](Tracer& t, const Call& c) {
  t.kernels.forget_modules();
  t.modules.forget(as<cuModuleUnload_params>(c).hmod);
}};

const Handler kLoadModule{.after = [](Tracer& t, const Call& c) {
  const auto& p = as<cuModuleLoadData_params>(c);
  t.modules.note_data(*p.module, p.image, c.context);
}};

const Handler kLoadLibrary{.after = [](Tracer& t, const Call& c) {
  const auto& p = as<cuLibraryLoadData_params>(c);
  t.modules.note_data(*p.library, p.code, nullptr,
                      cuda::is_preserved(p.libraryOptions, p.libraryOptionValues, p.numLibraryOptions));
}};

template <bool kIsLibrary>
const Handler kLoadFile{.after = [](Tracer& t, const Call& c) {
  const auto& p = as<cuModuleLoad_params>(c);
  t.modules.note_file(*p.module, p.fname, kIsLibrary ? nullptr : c.context);
}};

const Handler kTiming{.after = [](Tracer& t, const Call&) { t.note_timing(); }};

// ---- Launches

std::optional<Sample> launch_kernel(Tracer& tracer, const Call& call) {
  const auto& p = as<cuLaunchKernel_params>(call);
  return tracer.note_launch({p.f, cuda::Grid::of(p), p.kernelParams, p.extra}, stream_of(call, p.hStream));
}

std::optional<Sample> launch_cooperative(Tracer& tracer, const Call& call) {
  const auto& p = as<cuLaunchCooperativeKernel_params>(call);
  const CUlaunchAttribute attribute = cuda::cooperative();
  return tracer.note_launch({p.f, cuda::Grid::of(p), p.kernelParams, nullptr, {&attribute, 1}},
                            stream_of(call, p.hStream));
}

std::optional<Sample> launch_with_attributes(Tracer& tracer, const Call& call) {
  const auto& p = as<cuLaunchKernelEx_params>(call);
  const CUlaunchConfig& c = *p.config;
  return tracer.note_launch({p.f, cuda::Grid::of(c), p.kernelParams, p.extra, {c.attrs, c.numAttrs}},
                            stream_of(call, c.hStream));
}

std::optional<Sample> launch_graph(Tracer& tracer, const Call& call) {
  return tracer.note_launch(as<cuGraphLaunch_params>(call).hGraph,
                            stream_of(call, as<cuGraphLaunch_params>(call).hStream));
}

const Handler kOldLaunch{.after = [](Tracer&, const Call&) {
  throw Obstacle("the program launches kernels through a call that was retired with CUDA 11");
}};

// ---- Graphs

const Handler kInstantiate{.after = [](Tracer& t, const Call& c) {
  const auto& p = as<cuGraphInstantiateWithFlags_params>(c);
  t.graphs.insert_or_assign(*p.phGraphExec, Graph(p.hGraph, t.kernels, t.inner_graphs, t.conditions));
}};

template <class Parameters>
Handler adding_node() {
  return {.after = [](Tracer& t, const Call& c) {
    const Parameters& p = as<Parameters>(c);
    t.inner_graphs.note_node(*p.phGraphNode, *p.nodeParams);
    t.conditions.note_node(p.hGraph, *p.phGraphNode, *p.nodeParams);
  }};
}

void add_condition(Tracer& tracer, const Call& call) {
  const auto& p = as<cuGraphConditionalHandleCreate_params>(call);
  tracer.conditions.note_handle(p.hGraph, *p.pHandle_out, p.defaultLaunchValue);
}

void map_graph_memory(Tracer& tracer, const Call& call) {
  const auto known = tracer.graphs.find(as<cuGraphLaunch_params>(call).hGraph);
  if (known == tracer.graphs.end()) return;
  for (const u64 address : known->second.freed) tracer.map.remove(address);
  for (const Allocation& allocation : known->second.kept) tracer.map.add(allocation);
}

/// Every call that changes an executable graph has it first.
template <void (*kChange)(Graph&, const Call&)>
Handler changing_graph() {
  return {.after = [](Tracer& t, const Call& c) {
    const auto known = t.graphs.find(as<cuGraphExecDestroy_params>(c).hGraphExec);
    if (known == t.graphs.end()) return;
    try {
      kChange(known->second, c);
      known->second.note_steps();
    } catch (const Obstacle& obstacle) {
      known->second.obstacle = obstacle.what();
    }
  }};
}

void update_whole(Graph& graph, const Call& call) { graph.update(as<cuGraphExecUpdate_v2_params>(call).hGraph); }

template <class Parameters, auto kMember>
void update_node(Graph& graph, const Call& call) {
  graph.update(as<Parameters>(call).hNode, *(as<Parameters>(call).*kMember));
}

void update_child(Graph& graph, const Call& call) {
  const auto& p = as<cuGraphExecChildGraphNodeSetParams_params>(call);
  graph.update(p.hNode, p.childGraph);
}

void lose_track(Graph& /*graph*/, const Call& /*call*/) {
  throw Obstacle("its graph was changed in a way that the trace does not follow");
}

using SetKernel = cuGraphExecKernelNodeSetParams_v2_params;
using SetCopy = cuGraphExecMemcpyNodeSetParams_params;
using SetFill = cuGraphExecMemsetNodeSetParams_params;

const Handler kBeginCapture{.after = [](Tracer& t, const Call&) { ++t.captures; }};

const std::map<std::string_view, Handler>& handlers() {
  // clang-format off
  static const std::map<std::string_view, Handler> kHandlers{
    {"cuMemAlloc_v2", {
      [](Tracer& t, const Call& c) { make_room(t, as<cuMemAlloc_v2_params>(c).bytesize); },
      [](Tracer& t, const Call& c) {
        const auto& p = as<cuMemAlloc_v2_params>(c);
        add(t, c.context, {*p.dptr, p.bytesize}, Memory::device);
      }}},
    {"cuMemAllocPitch_v2", {
      [](Tracer& t, const Call& c) {
        make_room(t, as<cuMemAllocPitch_v2_params>(c).WidthInBytes * as<cuMemAllocPitch_v2_params>(c).Height);
      },
      [](Tracer& t, const Call& c) {
        const auto& p = as<cuMemAllocPitch_v2_params>(c);
        add(t, c.context, {*p.dptr, *p.pPitch * p.Height}, Memory::device);
      }}},
    {"cuMemAllocManaged", {.after = [](Tracer& t, const Call& c) {
      const auto& p = as<cuMemAllocManaged_params>(c);
      add(t, c.context, {*p.dptr, p.bytesize}, Memory::managed);
    }}},
    {"cuMemAllocAsync", from_pool<cuMemAllocAsync_params>()},
    {"cuMemAllocFromPoolAsync", from_pool<cuMemAllocFromPoolAsync_params>()},
    {"cuMemHostAlloc", {.after = [](Tracer& t, const Call& c) {
      add_pinned(t, c, *as<cuMemHostAlloc_params>(c).pp, as<cuMemHostAlloc_params>(c).bytesize);
    }}},
    {"cuMemAllocHost_v2", {.after = [](Tracer& t, const Call& c) {
      add_pinned(t, c, *as<cuMemAllocHost_v2_params>(c).pp, as<cuMemAllocHost_v2_params>(c).bytesize);
    }}},
    {"cuMemHostRegister_v2", {.after = [](Tracer& t, const Call& c) {
      add_pinned(t, c, as<cuMemHostRegister_v2_params>(c).p, as<cuMemHostRegister_v2_params>(c).bytesize);
    }}},
    {"cuMemCreate", {
      [](Tracer& t, const Call& c) { make_room(t, as<cuMemCreate_params>(c).size); },
      [](Tracer& t, const Call& c) {
        t.shared_handles.erase(*as<cuMemCreate_params>(c).handle);
        t.mappings.erase(*as<cuMemCreate_params>(c).handle);
      }}},
    {"cuMemMap", {.after = map_handle}},
    {"cuMemSetAccess", {.after = set_access}},
    {"cuMemUnmap", {[](Tracer& t, const Call& c) {
      t.map.remove(Span{as<cuMemUnmap_params>(c).ptr, as<cuMemUnmap_params>(c).size});
    }}},
    {"cuMemExportToShareableHandle", {.after = [](Tracer& t, const Call& c) {
      share_handle(t, as<cuMemExportToShareableHandle_params>(c).handle);
    }}},
    {"cuMemImportFromShareableHandle", {.after = [](Tracer& t, const Call& c) {
      share_handle(t, *as<cuMemImportFromShareableHandle_params>(c).handle);
    }}},
    {"cuIpcGetMemHandle", {.after = [](Tracer& t, const Call& c) { t.map.share(as<cuIpcGetMemHandle_params>(c).dptr); }}},
    {"cuIpcOpenMemHandle_v2", {.after = add_imported}},
    {"cuMemFree_v2", kFree}, {"cuMemFreeAsync", kFree}, {"cuMemFreeHost", kFree}, {"cuMemHostUnregister", kFree},
    {"cuIpcCloseMemHandle", kFree},
    // The program should plan as it would without our copies.
    {"cuMemGetInfo_v2", {.after = [](Tracer& t, const Call& c) {
      std::size_t* free = as<cuMemGetInfo_v2_params>(c).free;
      if (const Gpu* gpu = t.current_gpu(); gpu != nullptr && free != nullptr) *free += gpu->held();
    }}},
    {"cuSurfObjectCreate", {.after = [](Tracer& t, const Call& c) {
      t.arrays.watch(as<cuSurfObjectCreate_params>(c).pResDesc->res.array.hArray, c.context);
    }}},
    {"cuSurfRefSetArray", {.after = [](Tracer& t, const Call& c) { t.arrays.watch(as<cuSurfRefSetArray_params>(c).hArray, c.context); }}},
    {"cuArrayDestroy", {[](Tracer& t, const Call& c) { t.arrays.forget(as<cuArrayDestroy_params>(c).hArray); }}},
    {"cuMipmappedArrayDestroy", {forget_levels}},
    {"cuModuleUnload", kUnload}, {"cuLibraryUnload", kUnload},
    {"cuModuleLoadData", kLoadModule}, {"cuModuleLoadDataEx", kLoadModule},
    {"cuModuleLoadFatBinary", kLoadModule}, {"cuLibraryLoadData", kLoadLibrary},
    {"cuModuleLoad", kLoadFile<false>}, {"cuLibraryLoadFromFile", kLoadFile<true>},
    {"cuEventElapsedTime", kTiming}, {"cuEventElapsedTime_v2", kTiming},

    {"cuLaunchKernel", {.launches = launch_kernel}},
    {"cuLaunchKernelEx", {.launches = launch_with_attributes}},
    {"cuLaunchCooperativeKernel", {.launches = launch_cooperative}},
    {"cuGraphLaunch", {.after = map_graph_memory, .launches = launch_graph}},
    {"cuLaunch", kOldLaunch}, {"cuLaunchGrid", kOldLaunch}, {"cuLaunchGridAsync", kOldLaunch},
    {"cuLaunchCooperativeKernelMultiDevice", kOldLaunch},

    {"cuStreamBeginCapture", kBeginCapture}, {"cuStreamBeginCapture_v2", kBeginCapture},
    {"cuStreamBeginCaptureToGraph", kBeginCapture},
    {"cuStreamEndCapture", {.after = [](Tracer& t, const Call&) { t.captures = std::max(t.captures - 1, 0); },
                            .after_failure_too = true}},
    {"cuGraphAddNode", adding_node<cuGraphAddNode_params>()}, {"cuGraphAddNode_v2", adding_node<cuGraphAddNode_v2_params>()},
    {"cuGraphConditionalHandleCreate", {.after = add_condition}},
    {"cuGraphDestroy", {[](Tracer& t, const Call& c) { t.conditions.forget(as<cuGraphDestroy_params>(c).hGraph); }}},
    {"cuGraphInstantiate", kInstantiate}, {"cuGraphInstantiate_v2", kInstantiate},
    {"cuGraphInstantiateWithFlags", kInstantiate}, {"cuGraphInstantiateWithParams", kInstantiate},
    {"cuGraphExecDestroy", {[](Tracer& t, const Call& c) { t.graphs.erase(as<cuGraphExecDestroy_params>(c).hGraphExec); }}},
    {"cuGraphExecUpdate", changing_graph<update_whole>()}, {"cuGraphExecUpdate_v2", changing_graph<update_whole>()},
    {"cuGraphExecKernelNodeSetParams_v2", changing_graph<update_node<SetKernel, &SetKernel::nodeParams>>()},
    {"cuGraphExecMemcpyNodeSetParams", changing_graph<update_node<SetCopy, &SetCopy::copyParams>>()},
    {"cuGraphExecMemsetNodeSetParams", changing_graph<update_node<SetFill, &SetFill::memsetParams>>()},
    {"cuGraphExecChildGraphNodeSetParams", changing_graph<update_child>()},
    {"cuGraphExecKernelNodeSetParams", changing_graph<lose_track>()},
    {"cuGraphExecNodeSetParams", changing_graph<lose_track>()}, {"cuGraphNodeSetEnabled", changing_graph<lose_track>()},
  };
  // clang-format on
  return kHandlers;
}

}  // namespace

std::optional<Handler> handler_of(std::string_view name) {
  if (name.ends_with("_ptsz") || name.ends_with("_ptds")) name.remove_suffix(5);
  if (const auto known = handlers().find(name); known != handlers().end()) return known->second;
  const auto starts_with = [&](const char* start) { return name.starts_with(start); };
  if (std::ranges::any_of(std::array{"cuMemcpy", "cuMemset", "cuLaunchHostFunc", "cuStreamWriteValue",
                                     "cuStreamBatchMemOp", "cuStreamAddCallback", "cuMemPoolTrimTo", "cuMemPoolDestroy",
                                     "cuDeviceGraphMemTrim", "cuGraphUpload"},
                          starts_with))
    return Handler{};
  // A stale pointer in a kernel's arguments may lead to the memory that a module is being loaded into.
  if (std::ranges::any_of(std::array{"cuFuncLoad", "cuModuleGetFunction", "cuKernelGetFunction"}, starts_with))
    return Handler{};
  return std::nullopt;
}

}  // namespace ordito::inject
