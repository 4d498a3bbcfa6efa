// Decides which launches to examine, examines them, and writes down what it finds.
#pragma once

#include "cuda/modules.hpp"
#include "trace/arrays.hpp"
#include "trace/gpu.hpp"
#include "trace/original.hpp"
#include "trace/stepper.hpp"

namespace ordito::inject {

/// A launch that is being examined. The program's own call runs between `prepare` and `conclude`.
struct Sample {
  replay::Schedule::Turn turn;
  CUstream stream;
  std::optional<KernelLaunch> launch = {};
  Graph* graph = nullptr;
  CUgraphExec executable = nullptr;
  Gpu* gpu = nullptr;
  double start = 0;
};

/// Its callers see that no two threads are in it at once, and that no other thread uses CUDA during a sample.
class Tracer {
 public:
  Tracer(const std::string& folder, double wait_seconds) : patience(wait_seconds), journal(folder) {}

  /// These count a launch, and give a sample if it is its turn.
  [[nodiscard]] std::optional<Sample> note_launch(const cuda::LaunchCall& call, CUstream stream);
  [[nodiscard]] std::optional<Sample> note_launch(CUgraphExec executable, CUstream stream);

  /// Saves memory. Says whether the launch can be replayed.
  [[nodiscard]] bool prepare(Sample& sample);
  void conclude(Sample& sample);
  void give_up(Sample& sample, const std::string& reason);

  /// The program has read the time between two events.
  void note_timing();

  [[nodiscard]] bool is_captured(CUstream stream) const;
  /// Of the current context, if it has had a sample.
  [[nodiscard]] Gpu* current_gpu();
  void forget_context(CUcontext context);

  const double patience;
  replay::Journal journal;
  replay::MemoryMap map;
  Kernels kernels{journal, map};
  std::map<CUgraphExec, Graph> graphs;
  cuda::InnerGraphs inner_graphs;
  MadeConditions conditions;
  cuda::Modules modules;
  Arrays arrays{map};
  std::set<u64> shared_handles;      ///< Of allocations that are mapped, or will be, in another process too.
  std::multimap<u64, u64> mappings;  ///< The addresses of each handle.
  int captures = 0;
  std::vector<std::size_t> callers_wanted;  ///< The ids under which the callers of this call are to be noted.

 private:
  void note_capture(const cuda::LaunchCall& call, Kernel& kernel);
  [[nodiscard]] std::set<Kernel*> kernels_of(const Sample& sample);
  [[nodiscard]] Kernel& whole_of(Graph& graph);
  [[nodiscard]] replay::View view_for(const Gpu& gpu, std::span<const u64> words) const;
  /// Looks at all that the step may write besides ordinary memory.
  void check_reach(const Step& step, const Graph* graph);
  /// The same launch, with the arrays kept like their mirrors.
  [[nodiscard]] replay::Launch mirrored(CUstream stream, const replay::Launch& launch);
  /// Replays a launch that has run once since the snapshot, and records what it finds.
  void examine(const KernelLaunch& launch, const replay::Snapshot& snapshot, const Sample& sample, Stepper* stepper);
  void record(Kernel& kernel, const replay::Finding& finding, const Sample& sample);
  /// What the preset `atomics` makes of a kernel that varies.
  void note_cure(const KernelLaunch& launch);
  void note_cure(const Kernel& kernel, const char* cure, const protocol::Note& left) const;
  void examine_graph(Sample& sample);
  /// `again` launches the whole graph. The kernels that are `cleared` are only run.
  void examine_steps(const Sample& sample, const replay::Launch& again, bool varies, const std::set<Kernel*>& cleared);

  replay::Budget budget_{replay::seconds_now()};
  Originals originals_{modules};
  std::map<CUcontext, Gpu*> gpus_;
  /// The ids that have the callers of captured launches, by their kernel's symbol and the words of their arguments.
  std::map<std::string, std::map<std::vector<u64>, std::size_t>> captured_;
  std::size_t kernels_when_timed_ = 0;
  std::map<std::string, int> timings_;  ///< That were noted, by the library that asked.
};

}  // namespace ordito::inject
