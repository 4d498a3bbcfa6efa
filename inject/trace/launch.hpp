// A kernel launch that can be made again.
#pragma once

#include "trace/kernels.hpp"

namespace ordito::inject {

class KernelLaunch {
 public:
  KernelLaunch(const cuda::LaunchCall& call, Kernel& launched);

  void queue(CUstream stream) const;
  /// The twin of a kernel with exact adds leaves them in a shadow, whose layout varies. It counts as one with the
  /// kernel that rounds them, which `queue` adds by itself. The program's own launch of that then finds nothing to do.
  void queue_rounding(CUstream stream) const;

  /// For a twin: the kernel that it stands for, with the program's arguments.
  void queue_original(CUstream stream) const;
  /// For a twin: another function that takes its arguments, with other memory in place of the shadow.
  void queue_in_its_place(CUfunction function, u64 memory, CUstream stream) const;
  [[nodiscard]] const cuda::SavedLaunch& saved() const { return saved_; }

  /// Adds all in its arguments that could be a pointer to the program's memory.
  void add_words(std::vector<u64>& words) const;
  /// The arguments that are one word each. Unlike a structure, they hold nothing that was left unset.
  [[nodiscard]] std::vector<u64> whole_words() const;
  /// The function whose module has its variables.
  [[nodiscard]] CUfunction original() const;
  [[nodiscard]] u64 shape() const { return saved_.grid.shape(); }

  Kernel* kernel;

 private:
  [[nodiscard]] std::span<const std::string> own_arguments() const;

  cuda::SavedLaunch saved_;
  std::optional<protocol::TwinArgument> twin_;
};

}  // namespace ordito::inject
