// Shadows, and the memory under them. Work that may run at the same time never shares one.
#pragma once

#include <atomic>
#include <memory>
#include <mutex>
#include <unordered_map>

#include "cuda/launch.hpp"
#include "protocol.hpp"
#include "sums/shadow.hpp"

namespace ordito::atomics {

/// Memory of the host that a context's kernels can reach, and that can still be read once the context is gone.
template <class T>
struct Mapped {
  T* here;
  T* there;
};

class Pools;

/// One shadow. It grows while a kernel waits for room, so nobody need know beforehand what that will touch.
class Pool {
 public:
  /// It is ready for what is queued on `stream` from now on.
  Pool(Pools& owner, CUstream stream);

  [[nodiscard]] u64 address() const { return memory_; }

  /// The working memory of twins that run in rounds, which is made for the first.
  [[nodiscard]] u64 work();
  /// Where a launch leaves its number as it ends.
  [[nodiscard]] u64 finished() const { return reinterpret_cast<u64>(&supply_.there->finished); }

  /// Of the sums of a site. `findings` may be null.
  [[nodiscard]] protocol::Helper rounding(u32 site, Findings* findings) const;

  /// Held from a twin's launch to that of its rounding.
  std::mutex mutex;
  u64 launched = 0;          ///< The number of the last launch on its stream.
  CUstream ended = nullptr;  ///< Its stream, if the program has destroyed that and we have not yet.

  [[nodiscard]] bool is_idle() const { return load_volatile(&supply_.here->finished) == launched; }
  [[nodiscard]] bool has_grown() const { return load_volatile(&supply_.here->blocks) > first_.end; }
  [[nodiscard]] bool has_pages_in(cuda::Span span) const;

  /// Adds memory if a kernel is waiting for it, and says so. Any thread may call it.
  bool serve();
  /// Gives back what it has grown by. It must be idle.
  void shrink();

 private:
  void start(CUstream stream);

  Pools& owner_;
  Mapped<Supply> supply_;
  CUdeviceptr memory_ = 0;
  CUdeviceptr work_ = 0;
  Supply::Extent first_{};
  std::mutex growth_;
  std::vector<cuda::Span> extents_;
};

/// Those of one context. It is never destroyed: what it holds ends with the context.
class Pools {
 public:
  [[nodiscard]] static Pools& of_current_context();
  /// For a program that has freed that memory.
  static void give_back(cuda::Span freed);
  /// For a program that has run short. It waits for the pools' work, and says whether it freed anything.
  [[nodiscard]] static bool give_back_all();

  /// Says whether the stream's pool is at work, and will destroy it afterwards. A rounding that starts early may wait
  /// for ever if its stream is destroyed and another takes its place.
  [[nodiscard]] static bool takes_over(CUstream stream);

  /// In any context.
  [[nodiscard]] static bool is_helper(CUfunction function);

  /// Its mutex is locked.
  [[nodiscard]] std::pair<Pool*, std::unique_lock<std::mutex>> for_stream(CUstream stream);
  /// It returns here once nothing holds it, which any thread may bring about.
  [[nodiscard]] std::shared_ptr<Pool> for_graph();

  template <class T>
  [[nodiscard]] Mapped<T> map() {
    const Mapped<char> bytes = map_bytes(sizeof(T));
    return {reinterpret_cast<T*>(bytes.here), reinterpret_cast<T*>(bytes.there)};
  }

  /// The thread that serves all pools calls it every millisecond in which none asks for memory.
  static inline std::atomic<void (*)()> when_quiet = nullptr;

  CUcontext const context;
  const u64 id;
  CUfunction starter = nullptr;
  CUfunction rounder = nullptr;
  bool rounder_starts_early = false;  ///< It waits for the twin by itself, so its launch need not.
  CUstream own_stream = nullptr;

 private:
  explicit Pools(u64 context_id);

  [[nodiscard]] Mapped<char> map_bytes(std::size_t bytes);
  [[nodiscard]] Pool& make(CUstream stream);
  template <class Wanted>
  bool shrink_if(const Wanted& wanted);

  std::mutex mutex_;
  std::mutex mapped_mutex_;
  Mapped<char> mapped_{};
  std::size_t mapped_left_ = 0;
  std::unordered_map<u64, Pool*> by_stream_;
  std::mutex spare_mutex_;
  std::vector<Pool*> spare_;
};

}  // namespace ordito::atomics
