// Where a kernel's adds wait until it ends. GPUs run this, and tests run it on threads.
//
// A table leads from a page of the program's memory to a block with a double for each of its words. What that double
// rounds away goes to a second one, and what the second does to a long integer. Pages stay in the table between
// launches. An add marks its page's entry with its site, which is a number for the arrays that its launch adds to. The
// mark stays for as long as each such launch leaves a sum there, so that the next need not write it.
#pragma once

#include "ordito/exact/detail/elements.hpp"
#include "sums/atomic.hpp"

namespace ordito::atomics {

enum Type : u32 { kHalf, kBfloat, kFloat, kDouble };

constexpr u32 kCells = 4096;  ///< The words of a page.
constexpr u64 kBlockBytes = 8 * kCells;
/// Blocks come in chunks that are aligned to their size. The first of each has the others' headers.
constexpr u64 kChunkBytes = 64 * kBlockBytes;
constexpr u64 kBlocksOfChunk = 63;
constexpr u32 kEntries = 1 << 16;
/// A cell that is not in use holds -0, which no sum of terms gives.
constexpr u64 kUnused = u64{1} << 63;
/// Shared memory is known by addresses from here on, which no other memory has.
constexpr u64 kSharedKeys = u64{0x1ff} << 48;

ORDITO_HD u32 size_bits(u32 type) { return type < kFloat ? 1 : type; }
ORDITO_HD u32 page_bits(u32 type) { return 12 + size_bits(type); }
ORDITO_HD u32 slot_of(u64 key, u32 type) { return static_cast<u32>(key >> size_bits(type)) % kCells; }
ORDITO_HD u32 type_in(u32 tag) { return tag / 2 % 4; }
ORDITO_HD u32 tag_of(u64 key, u32 type) { return static_cast<u32>(key >> page_bits(type) >> 16) * 8 + 2 * type + 1; }
/// Of the first word of the page with that tag, whose entry has that number.
ORDITO_HD u64 key_of(u32 tag, u32 entry) { return (u64{tag / 8} * kEntries + entry) << page_bits(type_in(tag)); }

template <class Use>
ORDITO_HD void with_type(u32 type, const Use& use) {
  if (type == kHalf) use(Half{});
  if (type == kBfloat) use(Bfloat{});
  if (type == kFloat) use(0.0F);
  if (type == kDouble) use(0.0);
}

/// An entry of the table, which is all zero while it is free. Pages whose entry is taken are chained to it.
struct alignas(32) Page {
  u32 tag;
  u32 mark;  ///< Of an entry: the site whose sums it, or a page in its chain, may have.
  u64 cells;
  u64 next;
  u32 lock;
};

/// Of the block that has a page's first doubles.
struct alignas(512) Header {
  Page page;  ///< If it is chained.
  u64 key;    ///< Of the first word.
  u32 type;
  u32 has_moved;  ///< Set before a sum is taken out during the launch.
  u64 low;        ///< The block of second doubles, or 0.
  u64 rests;      ///< A block with the address of a LongSum for each word that has one, or 0.
  u32 lock;
};

ORDITO_HD Header& header_of(u64 cell) {
  return at<Header>(cell / kChunkBytes * kChunkBytes)[cell % kChunkBytes / kBlockBytes];
}

/// In the host's memory. A thread there watches `wanted`, and adds to the pool while the kernel waits.
struct Supply {
  static constexpr u32 kMostExtents = 240;
  struct Extent {
    u64 chunks;
    u64 end;  ///< The number of the first block after it.
  };

  u64 wanted;
  u64 blocks;
  u64 refusals;
  u64 finished;  ///< The number of the last launch that has been rounded.
  u64 least_key;
  u64 most_key;
  Extent extents[kMostExtents];
};

/// What the rounding tells the host about a kernel.
struct Findings {
  u32 rounded_early;
  u32 added_plainly;
  u32 ran_out;
};

struct Shadow {
  static constexpr u32 kGates = 1 << 16;
  static constexpr u32 kSlots = 1 << 14;
  static constexpr u32 kOffsetBits = 30;
  static constexpr u64 kComing = 1;  ///< In place of the address of a long sum that a thread is making.
  static constexpr u64 kFilled = 2;  ///< Beside that address, if it has been added to since the last rounding.

  // All zero at first, and when the pages are forgotten.
  Page table[kEntries];
  i64 used;        ///< Blocks.
  u64 spare;       ///< The number of the block for the next long sum, above kOffsetBits of its offset there.
  i64 settled;     ///< What `used` was after the last rounding.
  u64 supplied;    ///< The blocks that are known to be there, beyond the first extent.
  u64 filled;      ///< Free blocks before this one hold kUnused already.
  u64 most_pages;  ///< Of the launches that have made new ones.
  u64 most_key;
  u64 least_key_inverted;

  // All zero between launches.
  u32 gates[kGates];  ///< Held by a thread that has taken a sum out, until it has added it to its word.
  u32 slots[kSlots];  ///< Taken by blocks with sums in shared memory.
  u32 spare_lock;
  u32 rounded_early;
  u32 added_plainly;
  u32 ran_out;
  u64 progress;  ///< Of the rounding: the blocks that have ended, above 32 bits of the pages that they rounded.

  Supply::Extent first;
  Supply* supply;
  Supply::Extent extents[Supply::kMostExtents];  ///< A copy of those up to `supplied`.

  /// The whole of an add. A word's address is its key, less `to_key` if it lies in shared memory.
  ORDITO_HD void add(u64 to_key, u32 site, u64 key, u32 type, double x) {
    Page& entry = entry_of(key, type);
    // Words that are added to together often lie in two pages that are there.
    u64 cells = load_cached(&entry.tag) == tag_of(key, type) ? load_cached(&entry.cells) : 0;
    if (cells == 0) {
      const Page* page = page_for(key, type);
      if (page == nullptr) return add_to_word(to_key, key, type, x);
      cells = load_volatile(&page->cells);
      fence();
    }
    if (load_cached(&entry.mark) != site) store_volatile(&entry.mark, site);
    const u64 cell = cells + u64{8} * slot_of(key, type);
    const bool is_huge = may_overflow_sums(x) && is_finite(x);
    if (is_huge) keep_long(to_key, cell, x);
    const double term = is_huge ? 0 : x;
    const double old = add_atomically(cell, term);
    if (is_lost(rounding_error(old, term, old + term))) keep(to_key, cell, old, term);
  }

  /// Keeps what a word's double, which held `old`, could not take of `x`.
  ORDITO_HD_COLD void keep(u64 to_key, u64 cell, double old, double x) {
    double error = rounding_error(old, x, old + x);
    if (!is_lost(error)) return;
    Header& header = header_of(cell);
    if (const u64 low = block_in(header.low, header.lock, kUnused); low != 0) {
      const double earlier = add_atomically(low + cell % kBlockBytes, error);
      error = rounding_error(earlier, error, earlier + error);
    }
    if (error != 0) keep_long(to_key, cell, error);
  }

  /// The same for its second double, which held `old`.
  ORDITO_HD void keep_of_low(u64 to_key, u64 cell, double old, double x) {
    keep_long(to_key, cell, rounding_error(old, x, old + x));
  }

  /// Whether an access to these bytes must be preceded by `before_access`. In a page with sums, most words that a
  /// kernel uses plainly have none. A cell is also unused once its sum has been taken out, but `has_moved` is set
  /// before that. Unless it `is_strong`, an access need not see past the cache.
  ORDITO_HD bool may_have_sums(u64 key, u32 bytes, u32 type, bool is_strong) {
    if (key >= kSharedKeys) return true;
    ORDITO_UNROLL_UP_TO(1)
    for (const u64 end = key + bytes; key < end; key = ((key >> page_bits(type)) + 1) << page_bits(type)) {
      const u64 cells = cells_of(key, type);
      if (cells == 0) continue;
      const u32 last = ((end - 1) ^ key) >> page_bits(type) == 0 ? slot_of(end - 1, type) : kCells - 1;
      ORDITO_UNROLL_UP_TO(1)
      for (u32 slot = slot_of(key, type); slot <= last; ++slot) {
        const u64* cell = at<u64>(cells) + slot;
        if ((is_strong ? load_volatile(cell) : load_cached(cell)) != kUnused) return true;
      }
      if (load_volatile(&header_of(cells).has_moved) != 0) return true;
    }
    return false;
  }

  /// Comes before an access that may follow adds to the same bytes, and rounds their sums into place.
  template <class T>
  ORDITO_HD void before_access(u64 to_key, u64 key, u32 bytes, u32 type) {
    const Page* page = nullptr;
    ORDITO_UNROLL_UP_TO(1)
    for (u64 word = key / sizeof(T) * sizeof(T); word < key + bytes; word += sizeof(T)) {
      if (word <= key || slot_of(word, type) == 0) page = find(word, type);
      if (page != nullptr) move_early<T>(to_key, load_volatile(&page->cells) + u64{8} * slot_of(word, type));
    }
  }

  /// The long sum of a float's word, with whatever it has; 0 if there is no room.
  ORDITO_HD u64 long_sum_for(u64 key) {
    const Page* page = page_for(key, kFloat);
    return page == nullptr ? 0 : long_sum_of(load_volatile(&page->cells) + u64{8} * slot_of(key, kFloat), kFloat);
  }

  /// It must be known to be there.
  ORDITO_HD u64 block_at(u64 number) const {
    Supply::Extent extent = first;
    u64 begin = 0;
    for (u32 k = 0; number >= extent.end; ++k) {
      begin = extent.end;
      extent = {load_volatile(&extents[k].chunks), load_volatile(&extents[k].end)};
    }
    number -= begin;
    return extent.chunks + number / kBlocksOfChunk * kChunkBytes + (1 + number % kBlocksOfChunk) * kBlockBytes;
  }

  ORDITO_HD u32 take_slot(u32 hint) {
    for (u32 slot = hint % kSlots;; slot = (slot + 1) % kSlots) {
      if (load_volatile(&slots[slot]) == 0 && try_lock(slots[slot])) return slot;
    }
  }

  /// Once the kernel has ended: takes out the rest of a word's sum, of which `high` is the first double, and gives the
  /// word's new value. Kernels on other streams may be adding to the word too, so `swap` tries to store it.
  template <class T>
  static ORDITO_HD void round(const Header& header, u32 slot, u64 high) {
    const u64 low = header.low == 0 ? kUnused : at<u64>(header.low)[slot];
    const u64 entry = header.rests == 0 ? 0 : at<u64>(header.rests)[slot];
    const u64 rest = entry & ~kFilled;
    const bool has_rest = rest != entry;
    if (has_rest) at<u64>(header.rests)[slot] = rest;
    if (high == kUnused && low == kUnused && !has_rest) return;
    const LongSum<T>* sum = has_rest ? at<LongSum<T>>(rest) : nullptr;
    if (header.key < kSharedKeys)
      update(at<T>(header.key) + slot,
             [&](T old) { return rounded_sum(bit_cast<double>(high), bit_cast<double>(low), sum, old); });
    if (low != kUnused) at<u64>(header.low)[slot] = kUnused;
    for (u32 k = 0; has_rest && k < sizeof(LongSum<T>) / 8; ++k) at<u64>(rest)[k] = 0;
  }

 private:
  template <class T>
  static ORDITO_HD bool is_empty(const LongSum<T>& sum) {
    i64 bits = 0;
    ORDITO_UNROLL_UP_TO(1)
    for (const i64& limb : sum.wide.limb) bits |= load_volatile(&limb);
    return bits == 0;
  }

  static ORDITO_HD u64 address_of(u64 to_key, u64 key) { return key < kSharedKeys ? key : key - to_key; }

  /// Without room in the shadow a term goes to its word at once, as the kernel's own add would.
  static ORDITO_HD_COLD void add_to_word(u64 to_key, u64 key, u32 type, double x) {
    with_type(type, [&]<class T>(T /*type*/) {
      update(at<T>(address_of(to_key, key)), [&](T old) { return PairSum{widened(old) + x, 0}.round<T>(); });
    });
  }

  /// 0 if the host gives none.
  ORDITO_HD_COLD u64 new_block(u64 filling) {
    if (load_volatile(&ran_out) != 0) return 0;
    const auto number = static_cast<u64>(shared_add(&used, i64{1}));
    if (number >= greater(first.end, load_acquire(&supplied)) && !wait_for_block(number)) return 0;
    const u64 block = block_at(number);
    if (filling == kUnused && number < filled) return block;
    struct alignas(16) Pair {
      u64 cells[2];
    };
    ORDITO_UNROLL_UP_TO(4)
    for (u32 k = 0; k < kCells / 2; ++k) at<Pair>(block)[k] = {{filling, filling}};
    return block;
  }

  /// The host may have been stopped, so the wait has a limit.
  ORDITO_HD bool wait_for_block(u64 number) {
    constexpr u64 kPatience = 20'000'000'000;
    const u64 refusals = load_volatile(&supply->refusals);
    u64 seen = 0;
    for (u64 since = nanoseconds(); load_volatile(&ran_out) == 0; pause(20'000)) {
      const u64 blocks = load_volatile(&supply->blocks);
      if (blocks > number) {
        fence_system();
        for (u64 k = 0, end = first.end; end < blocks; ++k) {
          store_volatile(&extents[k].chunks, load_volatile(&supply->extents[k].chunks));
          store_volatile(&extents[k].end, end = load_volatile(&supply->extents[k].end));
        }
        fence();
        raise_atomically(&supplied, blocks);
        return true;
      }
      if (blocks != seen) since = nanoseconds();
      seen = blocks;
      store_volatile(&supply->wanted, static_cast<u64>(load_volatile(&used)));
      if (load_volatile(&supply->refusals) != refusals || nanoseconds() - since > kPatience)
        store_volatile(&ran_out, 1U);
    }
    return false;
  }

  /// The block whose address is in `place`, where the first thread to come puts one.
  ORDITO_HD u64 block_in(u64& place, u32& lock, u64 filling) {
    for (;; pause(200)) {
      if (const u64 block = load_volatile(&place); block != 0 || load_volatile(&ran_out) != 0) return block;
      if (load_volatile(&lock) != 0 || !try_lock(lock)) continue;
      if (load_volatile(&place) == 0) publish(&place, new_block(filling));
      unlock(lock);
    }
  }

  ORDITO_HD Page& entry_of(u64 key, u32 type) { return table[(key >> page_bits(type)) % kEntries]; }

  /// Those of the word's page, or 0. It leaves the cache as it is.
  ORDITO_HD u64 cells_of(u64 key, u32 type) {
    const Page* page = &entry_of(key, type);
    const u64 cells = load_cached(&page->tag) == tag_of(key, type) ? load_cached(&page->cells) : 0;
    if (cells != 0) return cells;
    while (page != nullptr && load_volatile(&page->tag) != tag_of(key, type))
      page = at<Page>(load_volatile(&page->next));
    return page == nullptr ? 0 : load_volatile(&page->cells);
  }

  ORDITO_HD Page* find(u64 key, u32 type) {
    Page* page = &entry_of(key, type);
    while (page != nullptr && load_acquire(&page->tag) != tag_of(key, type))
      page = at<Page>(load_volatile(&page->next));
    return page;
  }

  ORDITO_HD Page* page_for(u64 key, u32 type) {
    Page& entry = entry_of(key, type);
    for (;; pause(500)) {
      if (Page* page = find(key, type); page != nullptr || load_volatile(&ran_out) != 0) return page;
      if (load_volatile(&entry.lock) != 0 || !try_lock(entry.lock)) continue;
      if (find(key, type) == nullptr) insert(entry, key, type);
      unlock(entry.lock);
    }
  }

  ORDITO_HD void insert(Page& entry, u64 key, u32 type) {
    const u64 cells = new_block(kUnused);
    if (cells == 0) return;
    Header& header = header_of(cells);
    header.page = {tag_of(key, type), 0, cells, 0, 0};
    header.key = key >> page_bits(type) << page_bits(type);
    header.type = type;
    header.low = type == kDouble ? new_block(kUnused) : 0;  // Nearly every add of a double is rounded.
    header.rests = header.lock = header.has_moved = 0;
    if (key < kSharedKeys) {
      raise_atomically(&most_key, key);
      raise_atomically(&least_key_inverted, ~key);
    }
    if (load_volatile(&entry.tag) == 0) {
      store_volatile(&entry.cells, cells);
      return publish(&entry.tag, tag_of(key, type));
    }
    Page* last = &entry;
    while (load_volatile(&last->next) != 0) last = at<Page>(load_volatile(&last->next));
    publish(&last->next, reinterpret_cast<u64>(&header.page));
  }

  /// All zero; 0 if there is no room.
  ORDITO_HD u64 new_long_sum(u32 bytes) {
    const auto offset_in = [](u64 place) { return place % (u64{1} << kOffsetBits); };
    const auto is_full = [&](u64 place) { return place == 0 || offset_in(place) >= kBlockBytes; };
    for (; load_volatile(&ran_out) == 0; pause(200)) {
      if (!is_full(load_volatile(&spare))) {
        const auto place = static_cast<u64>(shared_add(reinterpret_cast<i64*>(&spare), i64{bytes}));
        if (offset_in(place) + bytes <= kBlockBytes) return (place >> kOffsetBits) * kBlockBytes + offset_in(place);
      } else if (load_volatile(&spare_lock) == 0 && try_lock(spare_lock)) {
        const u64 block = is_full(load_volatile(&spare)) ? new_block(0) : 0;
        if (block != 0) publish(&spare, block / kBlockBytes << kOffsetBits);
        unlock(spare_lock);
      }
    }
    return 0;
  }

  /// The long sum whose address is in `place`, where the first thread to come puts one.
  ORDITO_HD u64 long_sum_in(u64* place, u32 bytes) {
    if (load_volatile(place) == 0 && swap_if(place, u64{0}, kComing) == 0) publish(place, new_long_sum(bytes));
    u64 sum = kComing;
    while ((sum = load_volatile(place)) == kComing) pause(200);
    return sum & ~kFilled;
  }

  ORDITO_HD u64 long_sum_of(u64 cell, u32 type) {
    Header& header = header_of(cell);
    const u64 rests = block_in(header.rests, header.lock, 0);
    const u32 bytes = type == kDouble ? sizeof(LongSum<double>) : sizeof(LongSum<float>);
    return rests == 0 ? 0 : long_sum_in(at<u64>(rests + cell % kBlockBytes), bytes);
  }

  ORDITO_HD_COLD void keep_long(u64 to_key, u64 cell, double x) {
    const Header& header = header_of(cell);
    const u32 type = load_volatile(&header.type);
    const u64 rest = long_sum_of(cell, type);
    if (rest == 0)
      return add_to_word(to_key, load_volatile(&header.key) + (cell % kBlockBytes / 8 << size_bits(type)), type, x);
    store_volatile(at<u64>(load_volatile(&header.rests) + cell % kBlockBytes), rest | kFilled);
    if (type == kDouble) at<LongSum<double>>(rest)->add_shared(x);
    if (type != kDouble) at<LongSum<float>>(rest)->add_shared(x);
    fence();
  }

  template <class T>
  static ORDITO_HD_COLD void add_long(T* word, double high, double low, u64 rest) {
    LongSum<T> sum{};
    const int limbs = rest == 0 ? 0 : LongSum<T>::Wide::kLimbs;
    ORDITO_UNROLL_UP_TO(1)
    for (int k = 0; k < limbs; ++k) sum.wide.limb[k] = static_cast<i64>(exchange(at<u64>(rest) + k, 0));
    sum.add(high);
    sum.add(low);
    update(word, [&](T old) {
      const i32 specials = sum.wide.specials;
      sum.add(old);
      const T result = sum.round();
      sum.add(-widened(old));
      sum.wide.specials = specials;
      return result;
    });
  }

  /// Another thread that finds the sum gone must wait until it is in the word.
  template <class T>
  ORDITO_HD void move_early(u64 to_key, u64 cell) {
    Header& header = header_of(cell);
    const u64 low_block = load_volatile(&header.low);
    const u64 rests = load_volatile(&header.rests);
    u64* const low = low_block == 0 ? nullptr : at<u64>(low_block + cell % kBlockBytes);
    u64 rest = rests == 0 ? 0 : load_volatile(at<u64>(rests + cell % kBlockBytes)) & ~kFilled;
    if (rest == kComing || (rest != 0 && is_empty(*at<LongSum<T>>(rest)))) rest = 0;
    u32& gate = gates[cell / 8 % kGates];
    const bool has_low = low != nullptr && load_volatile(low) != kUnused;
    if (load_acquire(at<u64>(cell)) == kUnused && !has_low && rest == 0) {
      while (load_acquire(&gate) != 0) pause(100);
      return;
    }
    const u64 key = load_volatile(&header.key) + cell % kBlockBytes / 8 * sizeof(T);
    if (key < kSharedKeys) store_volatile(&rounded_early, 1U);
    store_volatile(&header.has_moved, 1U);
    while (!try_lock(gate)) pause(100);
    const auto high_part = bit_cast<double>(exchange(at<u64>(cell), kUnused));
    const auto low_part = bit_cast<double>(low == nullptr ? kUnused : exchange(low, kUnused));
    T* const word = at<T>(address_of(to_key, key));
    bool is_done = rest == 0 && bit_cast<u64>(high_part) == kUnused && bit_cast<u64>(low_part) == kUnused;
    if (!is_done && rest == 0) {
      update(word, [&](T old) {
        PairSum sum{high_part, 0};
        sum.add(low_part);
        sum.add(widened(old));
        is_done = sum.decides<T>();
        return is_done ? sum.round<T>() : old;
      });
    }
    if (!is_done) add_long(word, high_part, low_part, rest);
    unlock(gate);
  }
};

}  // namespace ordito::atomics
