#include "ptx/stretches.hpp"

#include <algorithm>
#include <map>
#include <utility>

namespace ordito::ptx {
namespace {

using Numbers = std::vector<std::size_t>;
constexpr std::size_t kNoBlock = ~std::size_t{0};

/// The blocks, and after them one that stands for a thread's end. A thread that has ended holds no other up, so an
/// early return is no path.
class Paths {
 public:
  Paths(std::span<const Statement> body, std::span<const Blocks::Block> blocks)
      : end(blocks.size()), next(end + 1), previous(end + 1), order_(end + 1, kNoBlock) {
    std::vector<bool> only_ends(end);
    for (std::size_t i = end; i-- > 0;) {
      const auto does_nothing = [](const Statement& s) {
        return s.words.empty() || (s.guard.empty() && (s.effect == Effect::leave || s.is("bra")));
      };
      only_ends[i] = std::all_of(&body[blocks[i].begin], body.data() + blocks[i].end, does_nothing) &&
                     std::ranges::all_of(blocks[i].next, [&](std::size_t to) { return only_ends[to]; });
    }
    std::vector<bool> may_end(end);
    for (std::size_t i = 0; i < end; ++i) {
      for (const std::size_t to : blocks[i].next) {
        if (!only_ends[to]) link(i, to);
      }
      may_end[i] =
          next[i].size() < blocks[i].next.size() || body[blocks[i].end - 1].effect == Effect::leave || i + 1 == end;
      if (next[i].empty()) link(i, end);
    }
    // A loop that is left only by returning keeps its last way out.
    number_from(end);
    for (std::size_t i = end; i-- > 0;) {
      if (order_[i] != kNoBlock || !may_end[i]) continue;
      link(i, end);
      number_from(end);
    }
  }

  /// For each block, the first that all its paths come to. By Cooper, Harvey and Kennedy's "A simple, fast dominance
  /// algorithm".
  [[nodiscard]] Numbers meetings() const {
    Numbers meeting(end + 1, kNoBlock);
    meeting[end] = end;
    const auto common = [&](std::size_t a, std::size_t b) {
      while (a != b) {
        std::size_t& earlier = order_[a] < order_[b] ? a : b;
        earlier = meeting[earlier];
      }
      return a;
    };
    for (bool has_changed = true; std::exchange(has_changed, false);) {
      for (auto each = ordered_.rbegin() + 1; each != ordered_.rend(); ++each) {
        std::size_t found = kNoBlock;
        for (const std::size_t to : next[*each]) {
          if (meeting[to] != kNoBlock) found = found == kNoBlock ? to : common(found, to);
        }
        has_changed = std::exchange(meeting[*each], found) != found || has_changed;
      }
    }
    return meeting;
  }

  /// The blocks on the way from some to another, without that.
  [[nodiscard]] std::set<std::size_t> between(Numbers open, std::size_t last) const {
    std::set<std::size_t> found;
    while (!open.empty()) {
      const std::size_t from = open.back();
      open.pop_back();
      for (const std::size_t to : next[from]) {
        if (to != last && to != end && found.insert(to).second) open.push_back(to);
      }
    }
    return found;
  }

  std::size_t end;
  std::vector<Numbers> next;
  std::vector<Numbers> previous;

 private:
  void link(std::size_t from, std::size_t to) {
    next[from].push_back(to);
    previous[to].push_back(from);
  }

  /// In the order in which a search against the paths is done with them.
  void number_from(std::size_t start) {
    std::ranges::fill(order_, kNoBlock);
    ordered_.clear();
    order_[start] = 0;
    for (std::vector<std::pair<std::size_t, std::size_t>> open{{start, 0}}; !open.empty();) {
      auto& [block, tried] = open.back();
      if (tried == previous[block].size()) {
        order_[block] = ordered_.size();
        ordered_.push_back(block);
        open.pop_back();
      } else if (const std::size_t from = previous[block][tried++]; order_[from] == kNoBlock) {
        order_[from] = 0;
        open.emplace_back(from, 0);
      }
    }
  }

  Numbers order_;
  Numbers ordered_;
};

}  // namespace

std::vector<Stretch> find_stretches(std::span<const Statement> body, const Blocks& blocks) {
  const std::span<const Blocks::Block> all = blocks.all();
  const Paths paths(body, all);
  const Numbers meetings = paths.meetings();
  std::map<std::size_t, Numbers> branches;
  for (std::size_t i = 0; i < paths.end; ++i) {
    if (std::ssize(paths.next[i]) - std::ranges::count(paths.next[i], paths.end) > 1)
      branches[std::min(meetings[i], paths.end)].push_back(i);
  }
  std::vector<Stretch> found;
  for (const auto& [end, starts] : branches) {
    std::set<std::size_t> inner = paths.between(starts, end);
    Stretch stretch{{}, {}, {}, Marks(body.size())};
    for (const std::size_t block : inner) {
      for (std::size_t i = all[block].begin; i < all[block].end; ++i) stretch.inside[i] = true;
    }
    for (const std::size_t block : starts) stretch.branches.push_back(all[block].end - 1);
    if (end < paths.end) {
      stretch.end = all[end].begin;
      std::set<std::size_t> outer(paths.previous[end].begin(), paths.previous[end].end());
      for (const std::size_t block : inner) outer.insert(paths.previous[block].begin(), paths.previous[block].end());
      const auto is_within = [&, last = end](std::size_t block) { return block == last || inner.contains(block); };
      for (const std::size_t block : outer) {
        if (!inner.contains(block))
          stretch.entries.push_back({all[block].end - 1, std::ranges::all_of(paths.next[block], is_within)});
      }
    }
    found.push_back(std::move(stretch));
  }
  return found;
}

}  // namespace ordito::ptx
