// What a twin that runs in rounds tells its scheduler, and hears from it.
#pragma once

#include "basics.hpp"

namespace ordito::order {

using kernels::u32;
using kernels::u64;

/// Why a thread calls. With `kGo` the scheduler lets it go on.
enum Stop : u32 {
  kGo,
  kEnd,  ///< `a` is its block's number. It gets the next, or kNoBlock. With kSkipsIdle, `b` says whether it came to an
         ///< effect.
  kBarrier,     ///< `a` is 1 or 0. It gets the sum of those, or kWholeBlock if no thread has ended.
  kCounted,     ///< The same, after its warp has counted the threads that are there, in `b`.
  kCollective,  ///< `a` is the mask.
  kJoin,        ///< Paths meet here, and `a` ranks the place. It gets the lanes that have come, once no more can.
  kRequest,     ///< It gets the word's old value.
  kAnswered,    ///< `a` is that, and it waits for the other requests of its warp.
};

/// Up to kFloatSum, several in a row act as one.
enum Operation : u32 {
  kAdd,
  kMinSigned,
  kMin,
  kMaxSigned,
  kMax,
  kAnd,
  kOr,
  kXor,
  kExchange,
  kIncrement,
  kDecrement,
  kFloatSum,  ///< An add whose value is not used.
  kFloatAdd,
  kCompareAndSwap,
  kLoad,
};

/// A thread calls with a Stop in the lowest three bits, then kMayWait, an Operation in four bits, the logarithm of its
/// word's size in two, and how often the request was put off.
constexpr u32 kMayWait = 8;  ///< It may ask until another lane has gone on, so none waits for it where paths meet.
constexpr u32 kOperationShift = 4;
constexpr u32 kSizeShift = 8;
constexpr u32 kAgeShift = 10;

constexpr u64 kNoBlock = 0xffffffff;
/// With kSkipsIdle, the next block comes with the thread to be in it, and perhaps with one of these two.
constexpr u32 kThreadShift = 32;
constexpr u64 kTries = u64{1} << 42;  ///< It is to end before its first effect.
constexpr u64 kIdle = u64{1} << 43;   ///< It is to end at once.
constexpr u64 kWholeBlock = 0xffffffff;

struct Reply {
  u64 value;  ///< For the thread, or to call again with as `a`.
  u32 live;   ///< The lanes of its warp that have not ended.
  u32 again;  ///< What to call again with, or kGo.
};

/// What is known of a twin, above a bit for each Operation that it never asks for. The traits are a constant in its
/// code, so that the assembler drops what it does not need. Only the first two and the last change the order.
enum Trait : u32 {
  kAllOperations = (2U << kLoad) - 1,
  kDrawsBlocks = 1U << 15,  ///< A block may wait for later ones, so those go to whichever resident block is free.
  kAsksAgain = 1U << 16,    ///< A request may follow another.
  kHasCounter = 1U << 17,   ///< It adds to an address that is the same for all threads,
  kOnlyCounts = 1U << 18,   ///< and asks for nothing else in global memory.
  kNeverShared = 1U << 19,
  kNeverGlobal = 1U << 20,
  kWholeWarps = 1U << 21,
  kNeverJoins = 1U << 22,
  kNoBarriers = 1U << 23,
  kNeverByte = 1U << 24,  ///< This and the next three are for words of 1, 2, 4 and 8 bytes.
  kAllSizes = 15 * kNeverByte,
  kSkipsIdle = 1U << 28,  ///< Its threads know nothing of each other, so any may run in another's place.
};
/// Stands for them in the scheduler's PTX.
#define ORDITO_TRAITS "ordito_traits"

/// A launch has no more resident blocks than these, and no more lanes in their warps.
constexpr u32 kMostBlocks = 8192;
constexpr u32 kMostLanes = 1U << 19;

/// Requests of one operation to one word, as one.
struct Run {
  u32 rank;   ///< The highest among them, or 0 if there are none.
  u64 value;  ///< Their operand. For increments and decrements it is their count,
  u64 other;  ///< and this their limit. For a swap this is the new value.
};

/// What is loaded or stored at once.
struct alignas(16) Pair {
  u64 first;
  u64 second;
};

/// The working memory of launches that follow one another. It starts as zeros up to `lanes`, and each leaves it ready.
/// What is read after a meeting while others write for the next is there twice, and what must also be cleared thrice.
struct Work {
  static constexpr u32 kBuckets = kMostLanes;

  /// Of one meeting.
  struct Tally {
    alignas(128) u64 blocks;  ///< Those that have come, from bit 16 those that have left, and from 32 their findings.
    // Of a counter.
    alignas(128) u64 highest_key;
    u64 lowest_key_inverted;
    alignas(128) u64 start[2];  ///< The halves of its old value, each with bit 32 set.
    alignas(128) u64 sums[kMostBlocks / 32];
  };
  /// A lane's node in a list, and its place among those that it is served with. Most need only the first of each.
  struct Lane {
    Pair nodes[2][2];
    Pair place[2];
    u64 item;  ///< What it is to run in its block's next batch.
  };

  Tally tallies[3];
  alignas(128) u64 meetings;  ///< So far.
  u64 drawn;
  Pair totals[2][kMostBlocks];  ///< A block's adds to a counter, and the meeting after the one that they are for.
  u64 heads[2][kBuckets];       ///< Of lists. One is empty unless its upper bits have that number too.
  Lane lanes[kMostLanes];       ///< Only those that the device has need be there.
};

}  // namespace ordito::order
