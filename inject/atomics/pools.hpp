// The shadows of one context. Work that may run at the same time never shares one.
#pragma once

#include <atomic>
#include <list>
#include <memory>

#include "atomics/abi.hpp"
#include "driver.hpp"

namespace ordito::atomics {

using kernels::u64;

class Pools {
 public:
  struct Pool {
    u64 bytes = 0;
    TwinArgument argument = {};
    CUevent idle = nullptr;  ///< After its last use outside a graph.
    u64 stream = 0;
    u64 capture = 0;
    /// Graphs that were captured with it and still exist.
    std::shared_ptr<std::atomic<int>> graphs = std::make_shared<std::atomic<int>>(0);
  };

  /// Where work is being queued.
  struct Place {
    explicit Place(CUstream on);

    CUstream stream;
    u64 stream_id = 0;
    u64 capture = 0;
    CUgraph graph = nullptr;  ///< Unless the stream is not being captured.
  };

  Pools();

  /// Of at least so many bytes, or of half of the free memory if that is less.
  [[nodiscard]] Pool& take(const Place& place, u64 bytes);
  /// Queues the rounding of what a twin has added.
  void round(const Place& place, Pool& pool, Report* report, bool measures) const;
  void free(const Pool& pool);

 private:
  [[nodiscard]] Pool& make(u64 bytes);

  CUfunction clear_ = nullptr;
  CUfunction round_ = nullptr;
  CUstream own_stream_ = nullptr;
  unsigned blocks_ = 0;
  std::list<Pool> pools_;
  u64 most_bytes_ = ~u64{0};  ///< What there was room for, once there was not enough.
};

}  // namespace ordito::atomics
