#include "replay/snapshot.hpp"

#include <algorithm>
#include <bit>

namespace ordito::replay {
namespace {

void add_pages(Span span, std::vector<Span>& pages) {
  for (u64 offset = 0; offset < span.bytes; offset += kPageBytes)
    pages.push_back({span.address + offset, std::min(kPageBytes, span.bytes - offset)});
}

std::size_t size_class(u64 bytes) { return std::bit_width(std::max<u64>(bytes, 256) - 1); }

/// Managed memory is there for kernels, so it is saved without a pointer to it, unless that would take long.
void reach_managed(const View& view, std::span<Reach> reached) {
  constexpr u64 kMostBytes = u64{1} << 30;
  u64 bytes = 0;
  for (const Region& region : view.others) bytes += region.memory == Memory::managed ? region.span.bytes : 0;
  for (std::size_t i = 0; i < reached.size() && bytes <= kMostBytes; ++i)
    reached[i].is_near = view.others[i].memory == Memory::managed;
}

/// An argument that points to nothing may be an offset from what lies within its own size of it.
void reach_from_outside(const View& view, u64 word, std::span<Reach> reached) {
  const auto holds = [&](const Region& region) { return word - region.span.address <= region.span.bytes; };
  for (std::size_t i = 0; i < reached.size(); ++i) {
    const Span span = view.others[i].span;
    const u64 margin = std::max(kMargin, span.bytes);
    if (word - (span.address - margin) >= span.bytes + 2 * margin) continue;
    if (std::ranges::any_of(view.own, holds) || std::ranges::any_of(view.others, holds)) return;
    reached[i].is_within = true;
  }
}

}  // namespace

void Snapshot::find_pages(const View& view, std::span<const u64> arguments) {
  pages_.clear();
  digests_.clear();
  for (const Region& region : view.own) add_pages(region.span, pages_);
  own_pages_ = pages_.size();

  std::vector<Span> spans(view.others.size());
  std::ranges::transform(view.others, spans.begin(), &Region::span);
  std::vector<Reach> reached(spans.size());
  const Targets targets{spans.data(), spans.size(), reached.data()};
  const auto [low, high] = bounds_of(targets);
  reach_managed(view, reached);
  for (const u64 word : arguments) {
    targets.note(word, low, high);
    reach_from_outside(view, word, reached);
  }
  std::vector<bool> added(spans.size());
  do {
    const Digests more = machine_.digest(std::span(pages_).subspan(digests_.size()), targets);
    digests_.insert(digests_.end(), more.begin(), more.end());
    for (std::size_t i = 0; i < spans.size(); ++i) {
      const Memory memory = view.others[i].memory;
      const bool is_hosts = memory == Memory::managed || memory == Memory::pinned;
      if (added[i] || !(reached[i].is_within || (is_hosts && reached[i].is_near))) continue;
      if (memory == Memory::shared) throw Obstacle("it can reach memory that another process shares");
      if (memory == Memory::device) throw Obstacle("it can reach the memory of another device or context");
      added[i] = true;
      add_pages(spans[i], pages_);
    }
  } while (digests_.size() < pages_.size());
}

u64 Snapshot::new_slot(u64 bytes, u64 still_to_come) {
  constexpr u64 kLeastChunk = 32 << 20;
  std::vector<u64>& free = free_slots_[size_class(bytes)];
  if (!free.empty()) {
    const u64 slot = free.back();
    free.pop_back();
    return slot;
  }
  bytes = u64{1} << size_class(bytes);
  if (unused_.bytes < bytes)
    unused_ = chunks_.emplace_back(machine_.allocate(kLeastChunk, std::max(kLeastChunk, still_to_come)));
  unused_ = {unused_.address + bytes, unused_.bytes - bytes};
  return unused_.address - bytes;
}

void Snapshot::take(const View& view, std::span<const u64> arguments) try {
  find_pages(view, arguments);
  // Own pages are sorted, so one walk finds their earlier copies. The host's are few, and are copied anew.
  std::vector<Copy> copies(pages_.size());
  auto earlier = copies_.begin();
  u64 to_come = 0;
  for (std::size_t i = 0; i < pages_.size(); ++i) {
    while (earlier != copies_.end() && earlier->page.address < pages_[i].address) ++earlier;
    const bool is_kept = earlier != copies_.end() && earlier->page.address == pages_[i].address &&
                         earlier->page.bytes == pages_[i].bytes;
    copies[i] = is_kept ? std::exchange(*earlier, {}) : Copy{pages_[i]};
    if (copies[i].slot == 0 && digests_[i] != 0) to_come += pages_[i].bytes;
  }
  for (const Copy& gone : copies_) {
    if (gone.slot != 0) free_slots_[size_class(gone.page.bytes)].push_back(gone.slot);
  }
  copies_ = std::move(copies);
  std::vector<Move> moves;
  for (std::size_t i = 0; i < pages_.size(); ++i) {
    Copy& copy = copies_[i];
    if (digests_[i] == 0 || digests_[i] == copy.digest) continue;
    if (copy.slot == 0) copy.slot = new_slot(copy.page.bytes, std::exchange(to_come, to_come - copy.page.bytes));
    copy.digest = digests_[i];
    moves.push_back({copy.page.address, copy.slot, copy.page.bytes});
  }
  machine_.move(moves);
} catch (const Obstacle&) {
  for (Copy& copy : copies_) copy.digest = 0;
  throw;
}

void Snapshot::release() {
  for (const Span& chunk : std::exchange(chunks_, {})) machine_.release(chunk);
  copies_.clear();
  unused_ = {};
  free_slots_ = {};
}

std::vector<std::size_t> differing(const Digests& earlier, const Digests& now) {
  std::vector<std::size_t> pages;
  for (std::size_t i = 0; i < now.size(); ++i) {
    if (now[i] != earlier[i]) pages.push_back(i);
  }
  return pages;
}

std::vector<Move> Snapshot::moves_back(std::span<const std::size_t> pages) const {
  std::vector<Move> moves;
  for (const std::size_t i : pages)
    moves.push_back({digests_[i] == 0 ? 0 : copies_[i].slot, pages_[i].address, pages_[i].bytes});
  return moves;
}

}  // namespace ordito::replay
