#include "replay/memory_map.hpp"

namespace ordito::replay {

void MemoryMap::add(const Region& region) {
  if (region.span.bytes == 0) return;
  if (const Region* earlier = find(region.span.address)) remove(earlier->span.address);
  remove(region.span);
  regions_.emplace(region.span.address, region);
}

void MemoryMap::remove(Span span) {
  regions_.erase(regions_.lower_bound(span.address), regions_.lower_bound(span.address + span.bytes));
}

void MemoryMap::open(Span span, int device) {
  for (auto each = regions_.lower_bound(span.address); each != regions_.lower_bound(span.address + span.bytes);
       ++each) {
    if (each->second.memory == Memory::closed) each->second = {each->second.span, Memory::device, device};
  }
}

void MemoryMap::share(u64 address) {
  if (const Region* region = find(address)) regions_.at(region->span.address).memory = Memory::shared;
}

void MemoryMap::remove_owned_by(const void* owner) {
  std::erase_if(regions_,
                [&](const auto& each) { return each.second.context == owner || each.second.module == owner; });
}

const Region* MemoryMap::find(u64 address) const {
  auto after = regions_.upper_bound(address);
  if (after == regions_.begin()) return nullptr;
  const Region& region = (--after)->second;
  return address - region.span.address < region.span.bytes ? &region : nullptr;
}

View MemoryMap::view_from(int device, const void* context) const {
  View view;
  for (const auto& [address, region] : regions_) {
    if (region.memory == Memory::closed || region.memory == Memory::ours) continue;
    const bool is_own = region.memory == Memory::device && region.device == device &&
                        (region.context == nullptr || region.context == context);
    (is_own ? view.own : view.others).push_back(region);
  }
  return view;
}

}  // namespace ordito::replay
