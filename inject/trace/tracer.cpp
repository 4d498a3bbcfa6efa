#include "trace/tracer.hpp"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <bit>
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

template <class Test>
bool has_kernel(const Sample& sample, const Test& test) {
  bool is_found = false;
  for_each_launch(sample, [&](const KernelLaunch& launch) { is_found = is_found || test(*launch.kernel); });
  return is_found;
}

bool is_suspect(const Kernel& kernel) { return kernel.varies || kernel.is_ignored; }

std::vector<u64> words_of(const KernelLaunch& launch) {
  std::vector<u64> words;
  launch.add_words(words);
  return words;
}

}  // namespace

bool Tracer::is_captured(CUstream stream) const {
  CUstreamCaptureStatus status = CU_STREAM_CAPTURE_STATUS_NONE;
  if (captures > 0 && stream != nullptr && stream != CU_STREAM_LEGACY) DRIVER(cuStreamIsCapturing)(stream, &status);
  return status != CU_STREAM_CAPTURE_STATUS_NONE;
}

std::optional<Sample> Tracer::note_launch(const cuda::LaunchCall& call, CUstream stream) {
  Kernel* const launched = kernels.of(call.function);
  if (launched == nullptr) return std::nullopt;
  Kernel& kernel = *launched;
  if (is_captured(stream)) {
    note_capture(call, kernel);
    return std::nullopt;
  }
  const double now = seconds_now();
  journal.count_launch(kernel.id, now);
  const Turn turn = kernel.schedule.next(call.grid.shape(), budget_.allows(now));
  if (turn == Turn::none || kernel.is_ignored) return std::nullopt;
  return Sample{turn, stream, KernelLaunch(call, kernel)};
}

/// Asking for callers takes milliseconds, and a program may capture one kernel thousands of times.
void Tracer::note_capture(const cuda::LaunchCall& call, Kernel& kernel) {
  constexpr std::size_t kMostOfKernel = 8;
  auto& places = captured_[kernel.symbol];
  if (places.size() == kMostOfKernel || is_suspect(kernel)) return;
  if (const auto [place, is_new] = places.try_emplace(words_of(KernelLaunch(call, kernel))); is_new)
    callers_wanted.push_back(place->second = journal.add_kernel("a capture", ""));
}

std::optional<Sample> Tracer::note_launch(CUgraphExec executable, CUstream stream) {
  const auto known = graphs.find(executable);
  if (known == graphs.end()) throw Obstacle("a CUDA graph was launched whose making was not seen");
  if (is_captured(stream)) return std::nullopt;
  Graph& graph = known->second;
  const double now = seconds_now();
  // While a body has not been seen to run, each launch is as worth a look as a new shape.
  Sample sample{graph.schedule.next(graph.has_unreached ? 1 : 0, budget_.allows(now)), stream, {}, &graph, executable};
  for_each_launch(sample, [&](const KernelLaunch& launch) { journal.count_launch(launch.kernel->id, now); });
  if (graph.whole != nullptr) journal.count_launch(graph.whole->id, now);
  return sample.turn == Turn::none ? std::nullopt : std::optional(std::move(sample));
}

Kernel& Tracer::whole_of(Graph& graph) {
  if (graph.whole == nullptr) {
    graph.whole = &kernels.add("a CUDA graph of " + std::to_string(graph.steps.size()) + " steps, as a whole");
    journal.write("graph", graph.whole->id);
    journal.count_launch(graph.whole->id, seconds_now());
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
View Tracer::view_for(const Gpu& gpu, std::span<const u64> words) const {
  View view = gpu.view();
  MemoryMap more;
  for (const u64 word : words) {
    CUdeviceptr base = 0;
    std::size_t bytes = 0;
    if (word >> 32 == 0 || word >> 56 != 0 || map.find(word) != nullptr || more.find(word) != nullptr ||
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

void Tracer::check_reach(const Step& step, const Graph* graph) {
  const auto is_hosts = [&](u64 address) {
    return is_pageable(address) && (graph == nullptr || !graph->allocates(address));
  };
  if (const auto* copy = std::get_if<CUDA_MEMCPY3D>(&step)) {
    if (copy->dstMemoryType == CU_MEMORYTYPE_ARRAY) return arrays.watch(copy->dstArray, cuda::current_context());
    const u64 place =
        copy->dstMemoryType == CU_MEMORYTYPE_HOST ? reinterpret_cast<u64>(copy->dstHost) : copy->dstDevice;
    if (map.find(place) == nullptr && copy->dstMemoryType != CU_MEMORYTYPE_DEVICE &&
        (copy->dstMemoryType == CU_MEMORYTYPE_HOST || is_hosts(place)))
      throw Obstacle("its graph copies to the host's ordinary memory, which is not saved");
  }
  const auto* launch = std::get_if<KernelLaunch>(&step);
  if (launch == nullptr) return;
  kernels.find_variables(launch->original(), *launch->kernel);
  if (cuda::attribute_of_device(CU_DEVICE_ATTRIBUTE_PAGEABLE_MEMORY_ACCESS) == 0) return;
  for (const u64 word : launch->whole_words()) {
    const bool is_near_known = map.find(word) != nullptr || map.find(word - 1) != nullptr;
    if (!is_near_known && is_hosts(word)) throw Obstacle("it is given the host's ordinary memory, which is not saved");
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
  const Steps::value_type alone{nullptr, sample.launch ? Step(*sample.launch) : Step(Release{})};
  const Steps steps = sample.launch ? Steps(&alone, 1) : sample.graph->steps;
  const auto check_kernels = [&] {
    for (const auto& [node, step] : steps) {
      const auto* launch = std::get_if<KernelLaunch>(&step);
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
  for (const auto& [node, step] : steps) {
    check_reach(step, sample.graph);
    add_words(step, words);
  }
  check_kernels();
  arrays.to_mirrors(sample.stream);
  sample.gpu->snapshot().take(view_for(*sample.gpu, words), words);
  return true;
} catch (const Obstacle& obstacle) {
  give_up(sample, obstacle.what());
  return false;
}

void Tracer::give_up(Sample& sample, const std::string& reason) {
  for (const Kernel* kernel : kernels_of(sample)) journal.write("obstacle", kernel->id, {reason});
  schedule_of(sample).note_obstacle();
}

void Tracer::record(Kernel& kernel, const Finding& finding, const Sample& sample) {
  const std::string now = text_of(sample.start);
  journal.write("replayed", kernel.id, {now, std::to_string(finding.replays)});
  if (!finding.difference || std::exchange(kernel.varies, true)) return;
  const Difference& found = *finding.difference;
  journal.write("varies", kernel.id,
                {now, names_of(found.kind)[static_cast<std::size_t>(found.kind)], std::to_string(found.words),
                 found.type, text_of(found.size), found.is_partial ? "1" : "0"});
  kernel.schedule.settle();
  callers_wanted.push_back(kernel.id);
}

void Tracer::examine(const KernelLaunch& launch, const Snapshot& snapshot, const Sample& sample, Stepper* stepper) {
  Kernel& kernel = *launch.kernel;
  CUstream stream = stepper != nullptr ? stepper->stream() : sample.stream;
  const auto in_its_setting = [&](const Launch& bare) {
    return mirrored(stream, [&, bare] { stepper != nullptr ? stepper->queue(kernel, bare) : bare(); });
  };
  const Launch again = in_its_setting([&] { launch.queue(stream); });
  std::optional<Original> original;
  if (kernel.is_twin && !kernel.is_miscured && !launch.runs_in_rounds()) {
    original = originals_.of(launch, *sample.gpu, stream);
    original->launch = in_its_setting(original->launch);
    original->measure_roundings = [&, measure = original->measure_roundings](const Rerun& rerun, bool is_steady) {
      return measure([&](const Launch& bare) { rerun(in_its_setting(bare)); }, is_steady);
    };
  }
  const Finding finding =
      replay::replay(*sample.gpu, snapshot, again, effort_for(sample.turn),
                     stepper != nullptr ? Span{} : current_workspace(), original ? &*original : nullptr);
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
  if (!kernel.varies || varied) return;
  note_cure(launch);
  const auto& places = captured_[kernel.symbol];
  if (const auto place = places.find(words_of(launch)); stepper != nullptr && place != places.end())
    journal.write("captured", kernel.id, {std::to_string(place->second)});
}

void Tracer::note_cure(const KernelLaunch& launch) try {
  CUfunction function = cuda::function_of(launch.original());
  const auto image = modules.source_of(launch.original()).image;
  if (image == nullptr) return;
  atomics::LoadedCode loaded(*image, function, 255);
  loaded.request.registers_in_rounds = loaded.request.registers;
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
  const Silence silence(has_kernel(sample, [](const Kernel& kernel) { return kernel.prints; }));
  if (sample.launch) {
    examine(*sample.launch, sample.gpu->snapshot(), sample, nullptr);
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
  Graph& graph = *sample.graph;
  const Launch again = mirrored(sample.stream, [&] {
    for (const Allocation& allocation : graph.kept) CALL(cuMemFreeAsync, allocation.span.address, sample.stream);
    CALL(cuGraphLaunch, sample.executable, sample.stream);
  });
  const Finding finding = replay::replay(gpu, gpu.snapshot(), again, effort_for(sample.turn));
  // That shows neither which bodies ran, nor the graph's own memory, nor whether a twin is like its kernel.
  const bool shows_all = std::ranges::none_of(graph.steps, [](const auto& each) {
    return std::holds_alternative<Branch>(each.second) || std::holds_alternative<Allocation>(each.second);
  });
  std::set<Kernel*> cleared = kernels_of(sample);
  const auto is_left = [&](const Kernel& kernel) {
    return finding.difference || !shows_all || (kernel.is_twin && !kernel.is_ignored);
  };
  std::erase_if(cleared, [&](const Kernel* kernel) { return is_left(*kernel); });
  for (Kernel* kernel : cleared) record(*kernel, finding, sample);
  if (!finding.difference && !has_kernel(sample, is_left)) return;

  const auto moves_back = [&] {
    return gpu.snapshot().moves_back(gpu.snapshot().changed(gpu.snapshot().digest_now()));
  };
  // Whatever comes of the steps, the program gets the result of its own graph.
  const auto finish = [&] {
    gpu.use(sample.stream);
    gpu.repeat(moves_back(), again, 1, [] {});
    if (finding.difference && !has_kernel(sample, is_suspect)) record(whole_of(graph), finding, sample);
  };
  try {
    gpu.move(moves_back());
    examine_steps(sample, again, finding.difference.has_value(), cleared);
  } catch (const Obstacle&) {
    finish();
    throw;
  }
  finish();
  graph.has_unreached = false;
  for_each_launch(sample, [&](const KernelLaunch& launch) {
    if (graph.reached.contains(launch.kernel)) return;
    graph.has_unreached = true;
    journal.write("obstacle", launch.kernel->id, {"its conditional body did not run in a launch that was replayed"});
  });
}

void Tracer::examine_steps(const Sample& sample, const Launch& again, bool varies, const std::set<Kernel*>& cleared) {
  constexpr u64 kRoundsSearched = 64;
  Gpu& gpu = *sample.gpu;
  Snapshot before_step(gpu);
  Stepper stepper(*sample.graph, gpu, map, patience);
  gpu.use(stepper.stream());
  std::set<std::pair<Kernel*, u64>> seen;
  std::map<const KernelLaunch*, u64> rounds;
  bool is_explained = !varies || has_kernel(sample, is_suspect);
  // Each kernel in each shape, and rounds 4, 16, 64 and so on of a loop. Far more while no culprit is known.
  const auto is_due = [&](const KernelLaunch& launch) {
    sample.graph->reached.insert(launch.kernel);
    if (is_suspect(*launch.kernel) || cleared.contains(launch.kernel)) return false;
    const u64 round = ++rounds[&launch];
    return seen.emplace(launch.kernel, launch.shape()).second || (!is_explained && round <= kRoundsSearched) ||
           (round > 1 && std::has_single_bit(round) && std::countr_zero(round) % 2 == 0);
  };
  stepper.run([&](const Step& step) {
    const auto* launch = std::get_if<KernelLaunch>(&step);
    const bool is_examined = launch != nullptr && is_due(*launch);
    if (is_examined) before_step.take(view_for(gpu, words_of(*launch)), words_of(*launch));
    mirrored(stepper.stream(), [&] { stepper.queue(step); })();
    if (!gpu.settle(stepper.stream())) {
      again();  // This runs what it waits for.
      throw Obstacle("a kernel of its graph waits for one beside it, so they cannot be run one at a time");
    }
    if (!is_examined) return;
    try {
      examine(*launch, before_step, sample, &stepper);
    } catch (const Obstacle& obstacle) {
      journal.write("obstacle", launch->kernel->id, {obstacle.what()});
    }
    is_explained = is_explained || launch->kernel->varies;
  });
}

}  // namespace ordito::inject
