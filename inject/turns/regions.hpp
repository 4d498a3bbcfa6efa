// Parallel regions, each known by the function that its threads run, and what the user has asked for each.
#pragma once

#include "turns/modules.hpp"
#include "turns/system.hpp"

namespace ordito::turns {

enum class Mode { free, in_turns, alone };

class Region {
 public:
  /// `type` is the mangled name of what it runs, if that is known. The first call for one that takes turns also has its
  /// module's atomics do so.
  [[nodiscard]] static Region& of(const void* function, Kind kind, const char* type = nullptr);

  /// Why it may still vary. Each reason is given once.
  void note(const std::string& why) const;
  void note_sharing() {
    if (!shares_.load(std::memory_order_relaxed)) log_sharing();
  }

  Module& module;
  Mode mode = Mode::free;

 private:
  Region(const void* function, Kind kind, const char* type);

  void log_sharing();

  const void* function_;
  std::string id_;
  std::string name_;
  std::atomic<bool> shares_ = false;
  Region* next_ = nullptr;
};

/// Whether a pool of threads could be a region, or is to be logged as one.
[[nodiscard]] bool are_threads_asked_for();
/// For what is no region. It is not named if no region at all is to take turns.
void note_file(const Module& module, const std::string& why);

}  // namespace ordito::turns
