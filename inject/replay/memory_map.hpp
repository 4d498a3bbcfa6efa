// The program's live memory, as the driver's calls show it.
#pragma once

#include <map>
#include <vector>

#include "replay/pages.hpp"

namespace ordito::replay {

enum class Memory {
  device,
  managed,
  pinned,  ///< The host's threads may be writing it, so it is left alone unless a kernel can reach it.
  shared,  ///< With another process.
  closed,  ///< Mapped, but not yet opened to any device.
  ours,    ///< It holds copies.
};

struct Region {
  Span span;
  Memory memory;
  int device = 0;
  const void* context = nullptr;  ///< It ends with this context, if any. Device memory is of use to no other.
  const void* module = nullptr;   ///< For a variable of a module, with which it ends.
};

/// What a kernel may write.
struct View {
  std::vector<Region> own;
  std::vector<Region> others;  ///< Reached only through a pointer. Sorted.
};

class MemoryMap {
 public:
  /// What lay there before is gone.
  void add(const Region& region);
  void remove(u64 address) { regions_.erase(address); }
  /// These take the regions that start in the span.
  void remove(Span span);
  void open(Span span, int device);
  void share(u64 address);
  /// Removes the regions of a context or a module.
  void remove_owned_by(const void* owner);

  [[nodiscard]] const Region* find(u64 address) const;
  [[nodiscard]] View view_from(int device, const void* context) const;

 private:
  std::map<u64, Region> regions_;
};

}  // namespace ordito::replay
