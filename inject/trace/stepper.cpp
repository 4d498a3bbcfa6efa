#include "trace/stepper.hpp"

#include <algorithm>
#include <memory>

namespace ordito::inject {
namespace {

void queue_memset(const CUDA_MEMSET_NODE_PARAMS& set, CUstream stream) {
  for (std::size_t row = 0; row < std::max<std::size_t>(set.height, 1); ++row) {
    const CUdeviceptr place = set.dst + row * set.pitch;
    if (set.elementSize == 1) CALL(cuMemsetD8Async, place, set.value, set.width, stream);
    if (set.elementSize == 2) CALL(cuMemsetD16Async, place, set.value, set.width, stream);
    if (set.elementSize == 4) CALL(cuMemsetD32Async, place, set.value, set.width, stream);
  }
}

}  // namespace

Stepper::Stepper(const Graph& graph, Gpu& gpu, replay::MemoryMap& map, double patience)
    : graph_(graph), gpu_(gpu), map_(map), patience_(patience), conditions_(graph.conditions) {
  CALL(cuStreamCreate, &stream_, CU_STREAM_NON_BLOCKING);
}

Stepper::~Stepper() {
  DRIVER(cuStreamSynchronize)(stream_);
  DRIVER(cuStreamDestroy)(stream_);
  if (values_.bytes > 0) gpu_.release(values_);
  for (const auto& [node, step] : graph_.steps) {
    if (const auto* allocation = std::get_if<Allocation>(&step)) map_.remove(allocation->span.address);
  }
}

void Stepper::run(const Take& take) {
  if (const u64 bytes = conditions_.size() * sizeof(unsigned); bytes > 0) {
    values_ = gpu_.allocate(bytes, bytes);
    map_.add({values_, replay::Memory::device, cuda::current_device()});
  }
  walk(graph_.steps, take);
}

// NOLINTNEXTLINE(misc-no-recursion)
void Stepper::walk(Steps steps, const Take& take) {
  for (std::size_t i = 0; i < steps.size(); ++i) {
    const Step& step = steps[i].second;
    if (const auto* branch = std::get_if<Branch>(&step)) {
      follow(*branch, steps.subspan(i + 1), take);
      i += branch->bounds.back();
    } else if (const auto* allocation = std::get_if<Allocation>(&step)) {
      map_.add(*allocation);
      allocated_.add(*allocation);
    } else if (const auto* release = std::get_if<Release>(&step)) {
      map_.remove(release->address);
    } else {
      take(step);
      const auto* launch = std::get_if<KernelLaunch>(&step);
      if (launch != nullptr && launch->kernel->sets_conditions) read_conditions();
    }
  }
}

// NOLINTNEXTLINE(misc-no-recursion)
void Stepper::follow(const Branch& branch, Steps bodies, const Take& take) {
  const Condition& condition = conditions_.at(branch.handle);
  std::optional<double> deadline;  // The first round is not counted, since it examines every kernel.
  for (unsigned body = condition.choice(); body < condition.bodies; body = condition.choice()) {
    if (deadline && replay::seconds_now() > *deadline)
      throw Obstacle("a loop of its graph outlasts --patience when it is taken step by step");
    walk(bodies.first(branch.bounds[body + 1]).subspan(branch.bounds[body]), take);
    if (condition.type != CU_GRAPH_COND_TYPE_WHILE) return;
    if (!deadline) deadline = replay::seconds_now() + patience_;
  }
}

void Stepper::read_conditions() {
  std::vector<unsigned> values(conditions_.size());
  gpu_.read(values_, reinterpret_cast<char*>(values.data()));
  running_.clear();
  for (auto value = values.begin(); auto& [handle, condition] : conditions_) condition.value = *value++;
}

void Stepper::by_detour(CUdeviceptr& address, bool writes, const std::function<void()>& work) {
  const replay::Region* region = allocated_.find(address);
  if (region == nullptr) return work();
  const Span rest{address, region->span.address + region->span.bytes - address};
  const Span copy = gpu_.allocate(rest.bytes, rest.bytes);
  const auto release = [&](const Span* span) { gpu_.release(*span); };
  const std::unique_ptr<const Span, decltype(release)> held(&copy, release);
  if (copy.bytes < rest.bytes) throw Obstacle("there is no room for a copy of what its graph allocates");
  gpu_.copy({rest.address, copy.address, rest.bytes});
  address = copy.address;
  work();
  gpu_.copy({copy.address, rest.address, writes ? rest.bytes : 0});
}

void Stepper::queue(const Kernel& kernel, const replay::Launch& launch) {
  if (!kernel.sets_conditions) return launch();
  running_.push_back(queue_with_conditions(launch, conditions_, values_.address, stream_));
}

void Stepper::queue(const Step& step) {
  if (const auto* launch = std::get_if<KernelLaunch>(&step)) {
    queue(*launch->kernel, [&] { launch->queue(stream_); });
  } else if (const auto* given = std::get_if<CUDA_MEMCPY3D>(&step)) {
    CUDA_MEMCPY3D copy = *given;
    by_detour(copy.srcDevice, false,
              [&] { by_detour(copy.dstDevice, true, [&] { CALL(cuMemcpy3DAsync, &copy, stream_); }); });
  } else {
    CUDA_MEMSET_NODE_PARAMS set = std::get<CUDA_MEMSET_NODE_PARAMS>(step);
    by_detour(set.dst, true, [&] { queue_memset(set, stream_); });
  }
}

}  // namespace ordito::inject
