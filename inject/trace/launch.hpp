// A kernel launch that can be made again.
#pragma once

#include "trace/kernels.hpp"

namespace ordito::inject {

class KernelLaunch {
 public:
  KernelLaunch(const cuda::LaunchCall& call, Kernel& launched);

  void queue(CUstream stream) const;
  /// A twin leaves its sums in a shadow, whose layout varies. It counts as one with its helpers, which `queue` adds by
  /// itself. The program's own launch of those that follow then finds nothing to do.
  void queue_helpers_after(CUstream stream) const;

  /// For a twin: the kernel that it stands for, with the program's arguments.
  void queue_original(CUstream stream) const;
  /// For a twin: another function that takes its arguments, with other memory in place of the shadow.
  void queue_in_its_place(CUfunction function, u64 memory, CUstream stream) const;
  /// Such a twin takes its atomics in an order of its own, which the kernel need not come to in any replay.
  [[nodiscard]] bool runs_in_rounds() const { return runs_in_rounds_; }
  [[nodiscard]] const cuda::SavedLaunch& saved() const { return saved_; }

  /// Adds all in its arguments that could be a pointer to the program's memory.
  void add_words(std::vector<u64>& words) const;
  /// The arguments that are one word each. Unlike a structure, they hold nothing that was left unset.
  [[nodiscard]] std::vector<u64> whole_words() const;
  /// The function whose module has its variables.
  [[nodiscard]] CUfunction original() const { return original_; }
  [[nodiscard]] u64 shape() const { return saved_.grid.shape(); }

  Kernel* kernel;

 private:
  [[nodiscard]] std::span<const std::string> own_arguments() const;

  cuda::SavedLaunch saved_;
  CUfunction original_;
  std::vector<protocol::Helper> before_;
  std::vector<protocol::Helper> after_;
  bool runs_in_rounds_ = false;
};

}  // namespace ordito::inject
