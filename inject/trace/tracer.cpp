#include "trace/tracer.hpp"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>

#include "trace/caller.hpp"
#include "trace/workspace.hpp"
#include "twins/request.hpp"

namespace ordito::inject {
namespace {

using namespace replay;
using Turn = Schedule::Turn;

/// The driver writes what kernels print to C's standard output.
class Silence {
 public:
  explicit Silence(bool is_needed) {
    static FILE* const kNowhere = std::fopen("/dev/null", "we");
    if (is_needed && kNowhere != nullptr) real_ = std::exchange(stdout, kNowhere);
  }
  ~Silence() {
    if (real_ != nullptr) stdout = real_;
  }
  Silence(const Silence&) = delete;
  Silence& operator=(const Silence&) = delete;

 private:
  FILE* real_ = nullptr;
};

/// Memory of the process that CUDA does not know.
bool is_pageable(u64 address) {
  const auto size = static_cast<u64>(getpagesize());
  unsigned type = 0;
  return address >> 32 != 0 && msync(at<void>(address / size * size), size, MS_ASYNC) == 0 &&
         DRIVER(cuPointerGetAttribute)(&type, CU_POINTER_ATTRIBUTE_MEMORY_TYPE, address) != CUDA_SUCCESS;
}

Schedule& schedule_of(Sample& sample) {
  return sample.launch ? sample.launch->kernel->schedule : sample.graph->schedule;
}

template <class Visit>
void for_each_launch(const Sample& sample, const Visit& visit) {
  if (sample.launch) return visit(*sample.launch);
  for (const auto& [node, step] : sample.graph->steps) {
    if (const auto* launch = std::get_if<KernelLaunch>(&step)) visit(*launch);
  }
}

bool prints(const Sample& sample) {
  if (sample.launch) return sample.launch->kernel->prints;
  return std::ranges::any_of(sample.graph->all_steps(), [](const Step* step) {
    const auto* launch = std::get_if<KernelLaunch>(step);
    return launch != nullptr && launch->kernel->prints;
  });
}

}  // namespace

Tracer::Tracer(const std::string& folder, double wait_seconds) : patience(wait_seconds), journal(folder) {}

bool Tracer::is_captured(CUstream stream) const {
  CUstreamCaptureStatus status = CU_STREAM_CAPTURE_STATUS_NONE;
  if (captures > 0 && stream != nullptr && stream != CU_STREAM_LEGACY) DRIVER(cuStreamIsCapturing)(stream, &status);
  return status != CU_STREAM_CAPTURE_STATUS_NONE;
}

std::optional<Sample> Tracer::note_launch(const cuda::LaunchCall& call, CUstream stream) {
  if (is_captured(stream)) return std::nullopt;
  Kernel* const launched = kernels.of(call.function);
  if (launched == nullptr) return std::nullopt;
  Kernel& kernel = *launched;
  const double now = seconds_now();
  journal.count(kernel.id, 1, now);
  const Turn turn = kernel.schedule.next(call.grid.shape(), budget_.allows(now));
  if (turn == Turn::none || kernel.is_ignored) return std::nullopt;
  return Sample{turn, stream, KernelLaunch(call, kernel)};
}

std::optional<Sample> Tracer::note_launch(CUgraphExec executable, CUstream stream) {
  const auto known = graphs.find(executable);
  if (known == graphs.end()) throw Obstacle("a CUDA graph was launched whose making was not seen");
  if (is_captured(stream)) return std::nullopt;
  Graph& graph = known->second;
  const double now = seconds_now();
  Sample sample{graph.schedule.next(0, budget_.allows(now)), stream, {}, &graph, executable};
  for_each_launch(sample, [&](const KernelLaunch& launch) { journal.count(launch.kernel->id, 1, now); });
  if (graph.is_opaque || graph.whole != nullptr) journal.count(whole_of(graph).id, 1, now);
  return sample.turn == Turn::none ? std::nullopt : std::optional(std::move(sample));
}

Kernel& Tracer::whole_of(Graph& graph) {
  if (graph.whole == nullptr) {
    graph.whole = &kernels.add("a CUDA graph of " + std::to_string(graph.steps.size()) + " steps, as a whole");
    journal.write("graph", graph.whole->id);
  }
  return *graph.whole;
}

std::set<Kernel*> Tracer::kernels_of(const Sample& sample) {
  std::set<Kernel*> all;
  for_each_launch(sample, [&](const KernelLaunch& launch) { all.insert(launch.kernel); });
  if (sample.graph != nullptr && sample.graph->whole != nullptr) all.insert(sample.graph->whole);
  return all;
}

Gpu* Tracer::current_gpu() {
  const auto found = gpus_.find(cuda::current_context());
  return found == gpus_.end() ? nullptr : found->second;
}

void Tracer::forget_context(CUcontext context) {
  gpus_.erase(context);
  arrays.forget_context(context);
  map.remove_owned_by(context);
  kernels.forget_modules();
}

/// Memory may also come from calls that the driver does not show, so it is asked about pointers that are on no map.
View Tracer::view_for(const Gpu& gpu, std::span<const u64> words, bool may_ask) const {
  View view = gpu.view();
  MemoryMap more;
  for (const u64 word : words) {
    CUdeviceptr base = 0;
    std::size_t bytes = 0;
    if (!may_ask || word >> 32 == 0 || word >> 56 != 0 || map.find(word) != nullptr || more.find(word) != nullptr ||
        DRIVER(cuMemGetAddressRange)(&base, &bytes, word) != CUDA_SUCCESS)
      continue;
    // Unset parts of an argument hold whatever lay on the stack, which may point to the driver's own pinned memory.
    if (unsigned type = 0;
        DRIVER(cuPointerGetAttribute)(&type, CU_POINTER_ATTRIBUTE_MEMORY_TYPE, word) != CUDA_SUCCESS ||
        type != CU_MEMORYTYPE_DEVICE)
      continue;
    const Region region{{base, bytes}, Memory::device};
    more.add(region);
    std::erase_if(view.own, [&](const Region& inner) { return inner.span.address - base < bytes; });
    view.own.insert(
        std::ranges::upper_bound(view.own, u64{base}, {}, [](const Region& each) { return each.span.address; }),
        region);
  }
  return view;
}

void Tracer::check_reach(const Step& step) {
  if (const auto* copy = std::get_if<CUDA_MEMCPY3D>(&step)) {
    if (copy->dstMemoryType == CU_MEMORYTYPE_ARRAY) return arrays.watch(copy->dstArray, cuda::current_context());
    const u64 place =
        copy->dstMemoryType == CU_MEMORYTYPE_HOST ? reinterpret_cast<u64>(copy->dstHost) : copy->dstDevice;
    if (map.find(place) == nullptr && copy->dstMemoryType != CU_MEMORYTYPE_DEVICE &&
        (copy->dstMemoryType == CU_MEMORYTYPE_HOST || is_pageable(place)))
      throw Obstacle("its graph copies to the host's ordinary memory, which is not saved");
  }
  const auto* launch = std::get_if<KernelLaunch>(&step);
  if (launch == nullptr) return;
  kernels.find_variables(launch->original(), *launch->kernel);
  if (cuda::attribute_of_device(CU_DEVICE_ATTRIBUTE_PAGEABLE_MEMORY_ACCESS) == 0) return;
  for (const u64 word : launch->whole_words()) {
    const bool is_near_known = map.find(word) != nullptr || map.find(word - 1) != nullptr;
    if (!is_near_known && is_pageable(word))
      throw Obstacle("it is given the host's ordinary memory, which is not saved");
  }
}

Launch Tracer::mirrored(CUstream stream, const Launch& launch) {
  return [this, stream, launch] {
    arrays.from_mirrors(stream);
    launch();
    arrays.to_mirrors(stream);
  };
}

bool Tracer::prepare(Sample& sample) try {
  sample.start = seconds_now();
  if (captures > 0) throw Obstacle("it ran while a CUDA graph was being captured");
  if (sample.graph != nullptr && !sample.graph->obstacle.empty()) throw Obstacle(sample.graph->obstacle);
  const Step alone = sample.launch ? Step(*sample.launch) : Step(CUDA_MEMSET_NODE_PARAMS{});
  const std::vector<const Step*> steps = sample.launch ? std::vector{&alone} : sample.graph->all_steps();
  const auto check_kernels = [&] {
    for (const Step* step : steps) {
      const auto* launch = std::get_if<KernelLaunch>(step);
      if (launch == nullptr || launch->kernel->obstacle.empty()) continue;
      throw Obstacle((sample.launch ? "" : "its graph has a kernel that cannot be replayed: ") +
                     launch->kernel->obstacle);
    }
  };
  check_kernels();
  sample.gpu = current_gpu();
  if (sample.gpu == nullptr) sample.gpu = gpus_[cuda::current_context()] = new Gpu(map, patience);
  if (!sample.gpu->settle(sample.stream)) throw Obstacle("earlier work on the device did not end within --patience");
  std::vector<u64> words;
  for (const Step* step : steps) {
    check_reach(*step);
    add_words(*step, words);
  }
  check_kernels();
  arrays.to_mirrors(sample.stream);
  sample.gpu->snapshot().take(view_for(*sample.gpu, words, sample.launch || !sample.graph->is_opaque), words);
  return true;
} catch (const Obstacle& obstacle) {
  give_up(sample, obstacle.what());
  return false;
}

void Tracer::give_up(Sample& sample, const std::string& reason) {
  for (const Kernel* kernel : kernels_of(sample)) journal.write("obstacle", kernel->id, {reason});
  schedule_of(sample).note_obstacle();
}

void Tracer::record(Kernel& kernel, const Finding& finding, Sample& sample) {
  const std::string now = text_of(sample.start);
  journal.write("replayed", kernel.id, {now, std::to_string(finding.replays)});
  if (!finding.difference || std::exchange(kernel.varies, true)) return;
  const Difference& found = *finding.difference;
  journal.write("varies", kernel.id,
                {now, names_of(found.kind)[static_cast<std::size_t>(found.kind)], std::to_string(found.words),
                 found.type, text_of(found.size), found.is_partial ? "1" : "0"});
  kernel.schedule.settle();
  sample.culprits.push_back(kernel.id);
}

void Tracer::examine(const KernelLaunch& launch, const Snapshot& snapshot, Span workspace, Sample& sample) {
  Kernel& kernel = *launch.kernel;
  const Launch again = mirrored(sample.stream, [&] { launch.queue(sample.stream); });
  std::optional<Original> original;
  if (kernel.is_twin && !kernel.is_miscured && !launch.runs_in_rounds()) {
    original = originals_.of(launch, *sample.gpu, sample.stream);
    original->launch = mirrored(sample.stream, original->launch);
  }
  const Finding finding =
      replay::replay(*sample.gpu, snapshot, again, effort_for(sample.turn), workspace, original ? &*original : nullptr);
  if (finding.gap && !original->depends_on_order) {
    journal.write("miscured", kernel.id,
                  {std::to_string(finding.gap->words), finding.gap->type, text_of(finding.gap->size)});
    kernel.is_miscured = true;
  } else if (finding.gap && !finding.difference) {
    return journal.write("doubt", kernel.id,
                         {"its twin gives another result, which the order of its other atomics may explain"});
  }
  const bool varied = kernel.varies;
  record(kernel, finding, sample);
  if (kernel.varies && !varied) note_cure(launch);
}

void Tracer::note_cure(const KernelLaunch& launch) try {
  CUfunction function = cuda::function_of(launch.original());
  const auto image = modules.source_of(launch.original()).image;
  if (image == nullptr) return;
  atomics::LoadedCode loaded(*image, function, 255);
  loaded.request.orders = true;
  const atomics::Plan plan = atomics::Sources(loaded.code, loaded.architecture)
                                 .plan_for(loaded.request, [](const std::string& ptx, int registers) {
                                   return registers == 0 ? atomics::assembled(ptx, 0) : ptx;
                                 });
  const char* cure = !plan.has_ptx ? "no-ptx" : plan.twin.empty() ? "none" : plan.has_order ? "order" : "twin";
  note_cure(*launch.kernel, cure, plan.notes.empty() ? protocol::Note{} : plan.notes[0]);
} catch (const std::exception& error) {
  note_cure(*launch.kernel, "none", protocol::note_of(error));
}

void Tracer::note_cure(const Kernel& kernel, const char* cure, const protocol::Note& left) const {
  journal.write("cure", kernel.id, {cure, std::to_string(static_cast<int>(left.reason)), left.detail});
}

/// A tuner times kernels that are new. Whether this caller is one is for the reader to say.
void Tracer::note_timing() {
  constexpr int kMostOfLibrary = 200;
  if (kernels.size() == kernels_when_timed_) return;
  if (timings_[calling_library()]++ < kMostOfLibrary) {
    const std::size_t id = kernels.add("a timer").id;
    journal.write("timer", id);
    note_python_callers(journal, id);
  }
  kernels_when_timed_ = kernels.size();
}

void Tracer::conclude(Sample& sample) try {
  if (sample.launch) sample.launch->queue_helpers_after(sample.stream);
  // The program's own launch goes first. One that waits for something else is then still waiting, and is left alone.
  if (!sample.gpu->settle(sample.stream))
    throw Obstacle("it did not end within --patience, and may wait for other work");
  arrays.to_mirrors(sample.stream);
  const Silence silence(prints(sample));
  if (sample.launch) {
    examine(*sample.launch, sample.gpu->snapshot(), current_workspace(), sample);
  } else {
    examine_graph(sample);
  }
  schedule_of(sample).note_replayed(sample.launch ? sample.launch->shape() : 0);
  if (sample.turn == Turn::extra) budget_.spend(seconds_now() - sample.start);
} catch (const Obstacle& obstacle) {
  give_up(sample, obstacle.what());
}

void Tracer::examine_graph(Sample& sample) {
  Gpu& gpu = *sample.gpu;
  const Launch again = mirrored(sample.stream, [&] { CALL(cuGraphLaunch, sample.executable, sample.stream); });
  const Finding finding = replay::replay(gpu, gpu.snapshot(), again, effort_for(sample.turn));
  // A twin counts as checked only once it has been held against its kernel.
  const bool has_twins = std::ranges::any_of(sample.graph->all_steps(), [](const Step* step) {
    const auto* launch = std::get_if<KernelLaunch>(step);
    return launch != nullptr && launch->kernel->is_twin && !launch->kernel->is_ignored;
  });
  if (!finding.difference) {
    for (Kernel* kernel : kernels_of(sample)) {
      const bool is_left = sample.graph->is_opaque && has_twins && (kernel->is_twin || kernel == sample.graph->whole);
      if (is_left)
        journal.write("obstacle", kernel->id,
                      {"a twin in a graph with conditions or allocations cannot be held against its kernel"});
      if (!is_left && !kernel->is_twin) record(*kernel, finding, sample);
    }
    if (!has_twins || sample.graph->is_opaque) return;
  }
  if (sample.graph->is_opaque) {
    record(whole_of(*sample.graph), finding, sample);
    throw Obstacle("its graph varies, and cannot be taken apart since it has conditions or allocations");
  }
  const auto moves_back = [&] {
    return gpu.snapshot().moves_back(gpu.snapshot().changed(gpu.snapshot().digest_now()));
  };
  // Whatever comes of the steps, the program gets the result of its own graph.
  const auto launch_whole = [&] { gpu.repeat(moves_back(), again, 1, [] {}); };
  bool is_explained = false;
  try {
    gpu.move(moves_back());
    is_explained = examine_steps(sample, !finding.difference);
  } catch (const Obstacle&) {
    launch_whole();
    throw;
  }
  launch_whole();
  if (is_explained) return;
  if (sample.graph->whole == nullptr) journal.count(whole_of(*sample.graph).id, 1, sample.start);
  record(*sample.graph->whole, finding, sample);
}

/// Says whether some kernel of the graph varies by itself.
bool Tracer::examine_steps(Sample& sample, bool only_twins) {
  Gpu& gpu = *sample.gpu;
  Snapshot before_step(gpu);
  std::set<std::pair<Kernel*, u64>> seen;
  bool is_explained = only_twins;
  for_each_launch(sample, [&](const KernelLaunch& launch) {
    is_explained = is_explained || launch.kernel->varies || launch.kernel->is_ignored;
  });
  for (const auto& [node, step] : sample.graph->steps) {
    const auto* launch = std::get_if<KernelLaunch>(&step);
    if (launch == nullptr || launch->kernel->varies || launch->kernel->is_ignored ||
        (only_twins && !launch->kernel->is_twin) ||
        (!seen.emplace(launch->kernel, launch->shape()).second && is_explained)) {
      mirrored(sample.stream, [&, &each = step] { queue(each, sample.stream); })();
      continue;
    }
    std::vector<u64> words;
    launch->add_words(words);
    before_step.take(view_for(gpu, words, true), words);
    mirrored(sample.stream, [&] { launch->queue(sample.stream); })();
    examine(*launch, before_step, {}, sample);
    is_explained = is_explained || launch->kernel->varies;
  }
  return is_explained;
}

}  // namespace ordito::inject
