// The judge of a generated kernel. It replays each thread on the answers in its log, which gives its requests. Then the
// requests to each word must form one chain from its first value to its last, in an order that agrees with each
// thread's own and with the barriers. Among requests that bring a word back to an earlier value, that is not checked.
#pragma once

#include <algorithm>
#include <cmath>
#include <numeric>
#include <stdexcept>
#include <string>
#include <type_traits>
#include <vector>

#include "logged_atomics.cuh"

constexpr u64 kUnwritten = 0xabababababababab;

/// Only the answers of a chain are used.
enum Kind { kChain, kSum, kTally, kWinner };

struct Row {
  Kind kind;
  bool is_shared;
  u32 length, size;
  std::vector<u64> first;
};

template <class T>
Row row(Kind kind, bool is_shared, u32 words, u32 length, u64 first) {
  Row made{kind, is_shared, length, sizeof(T), {}};
  for (u32 word = 0; word < length; ++word) made.first.push_back(bits_of(first_value<T>(word, words, first)));
  return made;
}

template <class T>
struct Named {
  u32 row;
};

template <class T>
T of_bits(u64 bits) {
  T value;
  std::memcpy(&value, &bits, sizeof value);
  return value;
}

inline void require(bool holds, const char* what) {
  if (!holds) throw std::runtime_error(what);
}

/// If its answer is not used, `after` is its operand.
struct Request {
  u64 before, after;
  u32 block, thread, barriers;
};

/// What a thread brought to a meeting of its warp or block, and what it heard there.
struct Visit {
  enum { kVote, kCount, kCopy } kind;
  u32 thread, source, given, heard;
};

using Meetings = std::vector<std::vector<Visit>>;

template <Operation kOperation, class T>
T applied(T old, T a, T b) {
  if constexpr (kOperation == kExchange)
    return a;
  else if constexpr (std::is_floating_point_v<T>)
    return old + a;
  else if (kOperation == kAdd)
    return bits_of(old) + bits_of(a);
  else if (kOperation == kSubtract)
    return bits_of(old) - bits_of(a);
  else if (kOperation == kIncrement)
    return old >= a ? 0 : old + 1;
  else if (kOperation == kDecrement)
    return old == 0 || old > a ? a : old - 1;
  else if (kOperation == kMin)
    return std::min(old, a);
  else if (kOperation == kMax)
    return std::max(old, a);
  else if (kOperation == kAnd)
    return old & a;
  else if (kOperation == kOr)
    return old | a;
  else if (kOperation == kXor)
    return old ^ a;
  else
    return old == a ? b : old;
}

/// Has the steps of Running.
class Replayed : public Thread {
 public:
  /// By row and word. A shared row has the words of all blocks.
  std::vector<std::vector<std::vector<Request>>> requests;

  Replayed(const std::vector<Row>& rows, const std::vector<u64>& log, u32 blocks, u32 threads)
      : rows_(rows), log_(log), threads_(threads), stride_(blocks * threads) {
    for (const Row& row : rows) requests.emplace_back(row.length * (row.is_shared ? blocks : 1));
  }

  void replay_block(void (*body)(Replayed&)) {
    for (thread = 0; thread < threads_; ++thread) {
      start(threads_);
      at_ = number;
      barriers_ = warp_meetings_ = 0;
      body(*this);
      require(at_ >= log_.size() || log_[at_] == kUnwritten, "it went on after its end");
      if (thread % 32 == 31 || thread == threads_ - 1) settle(in_warp_);
    }
    settle(in_block_);
  }

  void mark() {
    const u64 expected = luck;
    require(answer<u64>() == expected, "it did not run, or lost its way or a register");
  }

  template <Operation kOperation, class T>
  void ask(Named<T> row, u32 word, Operand<T> a, Operand<T> b = 0) {
    const T old = answer<T>();
    record(row, word, old, applied<kOperation>(old, a, b));
  }

  template <Operation, class T>
  void tell(Named<T> row, u32 word, Operand<T> a) {
    record(row, word, a, a);
    mark();
  }

  template <bool, class T>
  void count_together(Named<T> row, u32 word) {
    ask<kAdd>(row, word, 1);
  }

  template <class T>
  void look_and_swap(Named<T> row, u32 word, Operand<T> value) {
    const T seen = answer<T>();
    record(row, word, seen, seen);
    ask<kSwap>(row, word, seen, value);
  }

  template <int, class T>
  void retry(Named<T> row, u32 word, Operand<T> term) {
    const T old = answer<T>();
    record(row, word, old, static_cast<T>(3 * old + term));
  }

  /// Two threads under one lock would break the chain. A lock has no requests, so it must end as it began.
  template <int, class T>
  void count_under_lock(Named<T> row, u32 word, u32) {
    ask<kAdd>(row, word, 1);
    require(answer<T>() == 1, "its lock was free while it held it");
  }

  void vote(u32 yes) { visit(in_warp_, warp_meetings_++, {Visit::kVote, thread, 0, yes}); }

  void shuffle(u32 lane) {
    const u32 live = visit(in_warp_, warp_meetings_++, {Visit::kVote, thread, 0, 1});
    const u32 from = thread / 32 * 32 + source(lane, live);
    visit(in_warp_, warp_meetings_++, {Visit::kCopy, thread, from, static_cast<u32>(luck)});
  }

  void sync_warp() {}
  void sync() { ++barriers_; }
  void count(u32 yes) { visit(in_block_, barriers_++, {Visit::kCount, thread, 0, yes}); }
  void hear_first(u32) { visit(in_block_, barriers_++, {Visit::kCopy, thread, 0, static_cast<u32>(luck)}); }

 private:
  template <class T>
  T answer() {
    require(at_ < log_.size() && log_[at_] != kUnwritten, "its log ends early");
    const u64 bits = log_[at_];
    at_ += stride_;
    stir(bits);
    return of_bits<T>(bits);
  }

  template <class T>
  void record(Named<T> named, u32 word, T before, T after) {
    const Row& row = rows_[named.row];
    requests[named.row][row.is_shared * block * row.length + word].push_back(
        {bits_of(before), bits_of(after), block, thread, barriers_});
  }

  u32 visit(Meetings& meetings, u32 which, Visit made) {
    made.heard = answer<u32>();
    if (meetings.size() <= which) meetings.resize(which + 1);
    meetings[which].push_back(made);
    return made.heard;
  }

  static void settle(Meetings& meetings) {
    for (const auto& visits : meetings) {
      u32 sum = 0;
      for (const Visit& each : visits) sum += each.given << (each.kind == Visit::kVote ? each.thread % 32 : 0);
      for (const Visit& each : visits) {
        const auto from = std::find_if(visits.begin(), visits.end(), [&](Visit v) { return v.thread >= each.source; });
        if (each.kind != Visit::kCopy)
          require(each.heard == sum, "a vote or a barrier's count is wrong");
        else
          require(from != visits.end() && each.heard == from->given, "a shuffle or a word across a barrier is wrong");
      }
    }
    meetings.clear();
  }

  const std::vector<Row>& rows_;
  const std::vector<u64>& log_;
  u32 threads_, stride_, at_ = 0, barriers_ = 0, warp_meetings_ = 0;
  Meetings in_warp_, in_block_;
};

/// Some order in which each request finds what the one before left, by Hierholzer's walk.
inline std::vector<u32> chain_of(const std::vector<Request>& requests, u64 first, u64 last) {
  std::vector<std::pair<u64, u32>> sorted;
  for (const Request& each : requests) sorted.emplace_back(each.before, sorted.size());
  std::sort(sorted.begin(), sorted.end());
  std::vector<u32> taken(sorted.size() + 1), walk, chain;
  while (true) {
    const u64 value = walk.empty() ? first : requests[walk.back()].after;
    const u32 start = std::lower_bound(sorted.begin(), sorted.end(), std::pair{value, 0U}) - sorted.begin();
    if (const u32 next = start + taken[start]; next < sorted.size() && sorted[next].first == value) {
      ++taken[start];
      walk.push_back(sorted[next].second);
    } else if (!walk.empty()) {
      chain.push_back(walk.back());
      walk.pop_back();
    } else {
      break;
    }
  }
  std::reverse(chain.begin(), chain.end());
  require(chain.size() == requests.size(), "an answer is a value that the word never had");
  for (const u32 each : chain) {
    require(requests[each].before == first, "the answers form no chain");
    first = requests[each].after;
  }
  require(first == last, "the chain does not end in the word's last value");
  return chain;
}

/// The requests are in the order of their blocks and threads, and then in each thread's own.
inline void judge_chain(const std::vector<Request>& requests, u64 first, u64 last) {
  const std::vector<u32> chain = chain_of(requests, first, last);
  // A stage ends where the word leaves all its earlier values for good. Every chain has the same stages.
  std::vector<std::pair<u64, u32>> times{{first, 0}};
  for (const u32 each : chain) times.emplace_back(requests[each].after, times.size());
  std::sort(times.begin(), times.end());
  std::vector<u32> comes_back(times.size()), place(chain.size());
  for (u32 k = 1; k < times.size(); ++k)
    if (times[k].first == times[k - 1].first) comes_back[times[k - 1].second] = times[k].second;
  for (u32 k = 0, reach = 0, stages = 0; k < chain.size(); ++k) {
    reach = std::max(reach, comes_back[k]);
    place[chain[k]] = reach > k ? 2 * stages : 2 * stages++ + 1;
  }

  std::vector<u32> latest;  // In a block, by the number of barriers passed.
  for (u32 start = 0, end = 0; start < requests.size(); start = end) {
    latest.clear();
    for (; end < requests.size() && requests[end].block == requests[start].block; ++end) {
      if (end > start && requests[end].thread == requests[end - 1].thread)
        require(place[end] >= place[end - 1], "a thread's requests were served out of its order");
      latest.resize(std::max<std::size_t>(latest.size(), requests[end].barriers + 2));
      latest[requests[end].barriers + 1] = std::max(latest[requests[end].barriers + 1], place[end]);
    }
    std::partial_sum(latest.begin(), latest.end(), latest.begin(), [](u32 x, u32 y) { return std::max(x, y); });
    for (u32 k = start; k < end; ++k)
      require(place[k] >= latest[requests[k].barriers], "a request was served before one from before a barrier");
  }
}

/// Whole terms leave no room. Others may round at each add, by half a step of the largest sum that there can be.
template <class T>
void judge_sum(const std::vector<Request>& requests, u64 first, u64 last) {
  long double sum = of_bits<T>(first), size = sum;
  bool is_whole = true;
  for (const Request& each : requests) {
    const T term = of_bits<T>(each.after);
    sum += term, size += std::abs(term), is_whole &= term == std::floor(term);
  }
  const long double room = is_whole && size < 1 << 24 ? 0 : requests.size() * size * std::numeric_limits<T>::epsilon();
  require(std::abs(of_bits<T>(last) - sum) <= room, "the sum is wrong");
}

inline void judge_word(const Row& row, const std::vector<Request>& requests, u64 first, u64 last) {
  if (requests.empty()) return require(first == last, "it changed without a request");
  if (row.kind == kChain) return judge_chain(requests, first, last);
  if (row.kind == kSum) return (row.size == 4 ? judge_sum<float> : judge_sum<double>)(requests, first, last);
  bool was_given = false;
  for (const Request& each : requests) first += each.after, was_given |= each.after == last;
  if (row.kind == kWinner) return require(was_given, "no thread gave its last value");
  require((first - last) << (64 - 8 * row.size) == 0, "the tally is wrong");
}

/// What a launch leaves.
struct Outcome {
  std::vector<u64> log;
  std::vector<std::vector<char>> rows;
};

/// Gives the first fault, or nothing.
inline std::string fault_of(const Outcome& outcome, const std::vector<Row>& rows, void (*body)(Replayed&), u32 blocks,
                            u32 threads) {
  using std::to_string;
  Replayed replayed(rows, outcome.log, blocks, threads);
  try {
    for (replayed.block = 0; replayed.block < blocks; ++replayed.block) replayed.replay_block(body);
  } catch (const std::runtime_error& error) {
    return "working block " + to_string(replayed.block) + ", at thread " + to_string(replayed.thread) + ": " +
           error.what();
  }
  for (u32 number = 0; number < rows.size(); ++number) {
    const Row& row = rows[number];
    for (u32 word = 0; word < replayed.requests[number].size(); ++word) {
      const auto& requests = replayed.requests[number][word];
      u64 last = 0;
      std::memcpy(&last, &outcome.rows[number][word * row.size], row.size);
      try {
        judge_word(row, requests, row.first[word % row.length], last);
      } catch (const std::runtime_error& error) {
        return "r" + to_string(number) + "[" + to_string(word) + "], with " + to_string(requests.size()) +
               " requests: " + error.what();
      }
    }
  }
  return "";
}
