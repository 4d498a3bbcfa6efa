// Does what a graph does, a step at a time and outside the graph.
#pragma once

#include "trace/graph.hpp"

namespace ordito::inject {

/// The graph must be the last that was launched. The driver then keeps its allocations mapped, also those that it has
/// freed, so the steps use them at their own addresses.
class Stepper {
 public:
  /// It has a stream of its own, since the program's may be one that cannot be captured.
  Stepper(const Graph& graph, Gpu& gpu, replay::MemoryMap& map, double patience);
  /// Waits for the steps.
  ~Stepper();
  Stepper(const Stepper&) = delete;
  Stepper& operator=(const Stepper&) = delete;

  using Take = std::function<void(const Step&)>;
  /// Follows conditions and allocations. `take` gets each other step that is reached, and has to run it.
  void run(const Take& take);

  void queue(const Step& step);
  /// Queues a launch of that kernel, or of one that stands for it.
  void queue(const Kernel& kernel, const replay::Launch& launch);

  [[nodiscard]] CUstream stream() const { return stream_; }

 private:
  void walk(Steps steps, const Take& take);
  void follow(const Branch& branch, Steps bodies, const Take& take);
  void read_conditions();
  /// The driver's copies and fills refuse a graph's memory, so `work` gets the `address` of a copy of it.
  void by_detour(CUdeviceptr& address, bool writes, const std::function<void()>& work);

  const Graph& graph_;
  Gpu& gpu_;
  replay::MemoryMap& map_;
  double patience_;
  CUstream stream_ = nullptr;
  Conditions conditions_;
  Span values_{};  ///< Of the conditions. It is on the map, so a kernel that varies only in those is seen too.
  std::vector<OwnExecutable> running_;
  replay::MemoryMap allocated_;
};

}  // namespace ordito::inject
