// The steps of a generated kernel, as a thread takes them on the GPU. It logs each answer, and stirs it into the number
// from which it draws its branches, words and operands.
#pragma once

#include <cstring>

using u16 = unsigned short;
using i32 = int;
using u32 = unsigned;
using i64 = long long;
using u64 = unsigned long long;

#define STEP __device__ __forceinline__
#define BOTH __host__ __device__ __forceinline__

enum Operation { kAdd, kSubtract, kIncrement, kDecrement, kMin, kMax, kAnd, kOr, kXor, kExchange, kSwap };

template <class T>
struct Given {
  using Type = T;
};

/// Takes its type from the row.
template <class T>
using Operand = typename Given<T>::Type;

BOTH u64 mixed(u64 x) {
  x = (x ^ x >> 30) * 0x9e3779b97f4a7c15 + 1;
  x = (x ^ x >> 32) * 0xd6e8feb86659fd93;
  return x ^ x >> 32;
}

template <class T>
BOTH u64 bits_of(T value) {
  u64 bits = 0;
  memcpy(&bits, &value, sizeof value);
  return bits;
}

/// A row's locks follow its words.
template <class T>
BOTH T first_value(u32 word, u32 words, u64 first) {
  return static_cast<T>(word < words ? first + word % 3 : 0);
}

/// Blocks and numbers count only the blocks that work.
struct Thread {
  u32 block, thread, number;
  u64 luck;

  BOTH void start(u32 threads) { luck = mixed(number = block * threads + thread); }
  BOTH void stir(u64 answer) { luck = mixed(luck + answer); }
  BOTH u64 bits(u32 salt) const { return mixed(luck + salt); }
  BOTH u32 draw(u32 salt, u32 count) const { return static_cast<u32>(bits(salt)) % count; }
  BOTH u32 draw_in_block(u32 salt, u32 count) const { return static_cast<u32>(mixed(block * 999ULL + salt)) % count; }
  BOTH u32 draw_in_warp(u32 salt, u32 count) const { return draw_in_block(salt + (1 + thread / 32) * 77777, count); }
  BOTH u32 source(u32 lane, u32 live) const { return live >> lane & 1 ? lane : thread % 32; }
};

template <Operation kOperation, class T>
STEP T atomic(T* word, T a, T b) {
  if constexpr (kOperation == kAdd)
    return atomicAdd(word, a);
  else if constexpr (kOperation == kSubtract)
    return atomicSub(word, a);
  else if constexpr (kOperation == kIncrement)
    return atomicInc(word, a);
  else if constexpr (kOperation == kDecrement)
    return atomicDec(word, a);
  else if constexpr (kOperation == kMin)
    return atomicMin(word, a);
  else if constexpr (kOperation == kMax)
    return atomicMax(word, a);
  else if constexpr (kOperation == kAnd)
    return atomicAnd(word, a);
  else if constexpr (kOperation == kOr)
    return atomicOr(word, a);
  else if constexpr (kOperation == kXor)
    return atomicXor(word, a);
  else if constexpr (kOperation == kExchange)
    return atomicExch(word, a);
  else
    return atomicCAS(word, a, b);
}

class Running : public Thread {
 public:
  bool is_idle;

  STEP Running(u64* log, u32 every, u32 stride, u32 room) : log_(log), stride_(stride), room_(room) {
    const u32 in_grid = blockIdx.x + gridDim.x * (blockIdx.y + gridDim.y * blockIdx.z);
    is_idle = in_grid % every != 0;
    block = in_grid / every;
    thread = threadIdx.x + blockDim.x * (threadIdx.y + blockDim.y * threadIdx.z);
    start(threads());
  }

  template <class T>
  STEP void fill(T* row, u32 words, u32 length, u64 first) const {
    for (u32 word = thread; word < length; word += threads()) row[word] = first_value<T>(word, words, first);
  }

  template <class T>
  STEP void write_out(const T* row, u32 length, void* memory) const {
    for (u32 word = 0; thread == 0 && word < length; ++word) static_cast<T*>(memory)[block * length + word] = row[word];
  }

  STEP void mark() { note(luck); }

  template <Operation kOperation, class T>
  STEP void ask(T* row, u32 word, Operand<T> a, Operand<T> b = 0) {
    note(atomic<kOperation>(row + word, a, b));
  }

  template <Operation kOperation, class T>
  STEP void tell(T* row, u32 word, Operand<T> a) {
    atomic<kOperation>(row + word, a, a);
    mark();
  }

  /// One lane adds for all that are with it.
  template <bool kWordsDiffer, class T>
  STEP void count_together(T* row, u32 word) {
    const u32 active = __activemask(), peers = kWordsDiffer ? __match_any_sync(active, word) : active;
    const u32 rank = __popc(peers & ((1U << thread % 32) - 1));
    T base = 0;
    if (rank == 0) base = atomicAdd(row + word, static_cast<T>(__popc(peers)));
    note(static_cast<T>(bits_of(__shfl_sync(peers, base, __ffs(peers) - 1)) + rank));
  }

  template <class T>
  STEP void look_and_swap(T* row, u32 word, Operand<T> value) {
    const T seen = *static_cast<volatile T*>(row + word);
    note(seen);
    note(atomicCAS(row + word, seen, value));
  }

  /// Triples the word and adds a term. Only the swap that succeeds is logged.
  template <int kStart, class T>
  STEP void retry(T* row, u32 word, Operand<T> term) {
    T found = kStart == 0 ? 0 : kStart == 1 ? row[word] : *static_cast<volatile T*>(row + word), expected;
    do {
      expected = found;
      found = atomicCAS(row + word, expected, static_cast<T>(3 * expected + term));
    } while (found != expected);
    note(found);
  }

  /// The bits of the form: the work is inside the loop, the lock is taken by exchange, it is released by a store.
  template <int kForm, class T>
  STEP void count_under_lock(T* row, u32 word, u32 words) {
    T* lock = row + words + word;
    if constexpr (kForm & 1) {
      for (bool is_done = false; !is_done;)
        if (takes<kForm>(lock)) count_and_release<kForm>(row + word, lock), is_done = true;
    } else {
      while (!takes<kForm>(lock)) continue;
      count_and_release<kForm>(row + word, lock);
    }
  }

  STEP void vote(u32 yes) { note(__ballot_sync(~0U, yes)); }

  STEP void shuffle(u32 lane) {
    const u32 live = __ballot_sync(~0U, 1);
    note(live);
    note(__shfl_sync(live, static_cast<u32>(luck), source(lane, live)));
  }

  STEP void sync_warp() const { __syncwarp(); }
  STEP void sync() const { __syncthreads(); }
  STEP void count(u32 yes) { note(static_cast<u32>(__syncthreads_count(yes))); }

  STEP void hear_first(u32& mail) {
    if (thread == 0) mail = luck;
    __syncthreads();
    note(mail);
    __syncthreads();
  }

 private:
  STEP static u32 threads() { return blockDim.x * blockDim.y * blockDim.z; }

  template <class T>
  STEP void note(T answer) {
    if (logged_ < room_) log_[logged_++ * stride_ + number] = bits_of(answer);
    stir(bits_of(answer));
  }

  template <int kForm, class T>
  STEP static bool takes(T* lock) {
    return (kForm & 2 ? atomicExch(lock, T{1}) : atomicCAS(lock, T{0}, T{1})) == 0;
  }

  template <int kForm, class T>
  STEP void count_and_release(T* word, T* lock) {
    __threadfence();
    const T ticket = *word;
    T held = 1;
    *word = ticket + 1;
    __threadfence();
    if constexpr (kForm & 4)
      *static_cast<volatile T*>(lock) = 0;
    else
      held = atomicExch(lock, T{0});
    note(ticket);
    note(held);
  }

  u64* log_;
  u32 stride_, room_, logged_ = 0;
};
