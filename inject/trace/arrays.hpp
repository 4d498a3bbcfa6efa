// CUDA's arrays have no addresses. So each that a launch may write has a mirror in ordinary memory, which is saved and
// compared in its place.
#pragma once

#include "trace/kernels.hpp"

namespace ordito::inject {

class Arrays {
 public:
  explicit Arrays(replay::MemoryMap& map) : map_(map) {}

  void watch(CUarray array, CUcontext context) { mirrors_.try_emplace(array, Mirror{context}); }
  void forget(CUarray array);
  void forget_context(CUcontext context);

  /// These queue the copies for the current context's arrays.
  void to_mirrors(CUstream stream);
  void from_mirrors(CUstream stream) const;

 private:
  struct Mirror {
    CUcontext context;
    CUDA_MEMCPY3D copy = {};  ///< To the mirror, once there is one.
  };

  replay::MemoryMap& map_;
  std::map<CUarray, Mirror> mirrors_;
};

}  // namespace ordito::inject
