#include "ptx/in_step.hpp"

#include <algorithm>
#include <map>
#include <optional>
#include <utility>

namespace ordito::ptx {
namespace {

using Numbers = std::vector<std::size_t>;
constexpr std::size_t kNone = ~std::size_t{0};

/// The blocks, and after them one that stands for a thread's end. A thread that has ended holds no other up, so an
/// early return is no path.
class Paths {
 public:
  Paths(std::span<const Statement> body, std::span<const Blocks::Block> blocks)
      : end(blocks.size()), next(end + 1), previous(end + 1), order_(end + 1, kNone) {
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
      if (order_[i] != kNone || !may_end[i]) continue;
      link(i, end);
      number_from(end);
    }
  }

  /// For each block, the first that all its paths come to. By Cooper, Harvey and Kennedy's "A simple, fast dominance
  /// algorithm".
  [[nodiscard]] Numbers meetings() const {
    Numbers meeting(end + 1, kNone);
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
        std::size_t found = kNone;
        for (const std::size_t to : next[*each]) {
          if (meeting[to] != kNone) found = found == kNone ? to : common(found, to);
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
    std::ranges::fill(order_, kNone);
    ordered_.clear();
    order_[start] = 0;
    for (std::vector<std::pair<std::size_t, std::size_t>> open{{start, 0}}; !open.empty();) {
      auto& [block, tried] = open.back();
      if (tried == previous[block].size()) {
        order_[block] = ordered_.size();
        ordered_.push_back(block);
        open.pop_back();
      } else if (const std::size_t from = previous[block][tried++]; order_[from] == kNone) {
        order_[from] = 0;
        open.emplace_back(from, 0);
      }
    }
  }

  Numbers order_;
  Numbers ordered_;
};

/// None if the lanes that enter cannot be told from the others.
std::optional<Parting> entry_from(const Blocks::Block& block, const Statement& last, const Numbers& next,
                                  const std::set<std::size_t>& inner) {
  const auto is_inner = [&](std::size_t to) { return inner.contains(to); };
  if (std::ranges::all_of(next, is_inner)) return Parting{block.end - 1, ""};
  if (!last.is("bra") || last.guard.empty()) return std::nullopt;
  return Parting{block.end - 1, is_inner(block.next[0]) ? negated(last.guard) : last.guard};
}

}  // namespace

Stretches find_stretches(std::span<const Statement> body, const Blocks& blocks, const Marks& parts, const Marks& waits,
                         const Marks& matters) {
  const std::span<const Blocks::Block> all = blocks.all();
  const Paths paths(body, all);
  const Numbers meetings = paths.meetings();
  std::map<std::size_t, Numbers> branches;
  for (std::size_t i = 0; i < paths.end; ++i) {
    if (paths.next[i].size() > 1 && meetings[i] != kNone) branches[meetings[i]].push_back(i);
  }
  Stretches found{{}, Marks(body.size())};
  for (const auto& [end, starts] : branches) {
    std::set<std::size_t> inner = paths.between(starts, end);
    const auto has = [&](const Marks& marks) {
      return std::ranges::any_of(inner, [&](std::size_t i) {
        const auto first = marks.begin() + static_cast<std::ptrdiff_t>(all[i].begin);
        return std::count(first, first + static_cast<std::ptrdiff_t>(all[i].end - all[i].begin), true) > 0;
      });
    };
    if (!has(parts)) continue;
    if (end == paths.end) {
      // Some of its paths may meet all the same.
      for (const std::size_t i : inner) {
        const auto is_earlier = [i](std::size_t from) { return from < i; };
        if (std::ranges::count_if(paths.previous[i], is_earlier) > 1 && !branches.contains(i))
          found.open_ends[all[i].begin] = true;
      }
      continue;
    }
    if (!matters[all[end].begin]) continue;
    std::set<std::size_t> outer;
    for (const std::size_t i : inner) outer.insert(paths.previous[i].begin(), paths.previous[i].end());
    outer.insert(paths.previous[end].begin(), paths.previous[end].end());
    std::erase_if(outer, [&](std::size_t i) { return inner.contains(i); });
    bool is_closed = !has(waits) && !inner.contains(0) && end != 0;
    inner.insert(end);
    Stretch stretch{{}, all[end].begin};
    for (const std::size_t i : outer) {
      const std::optional<Parting> entry = entry_from(all[i], body[all[i].end - 1], paths.next[i], inner);
      if (entry) stretch.entries.push_back(*entry);
      is_closed = is_closed && entry;
    }
    if (is_closed) found.closed.push_back(std::move(stretch));
    if (!is_closed) found.open_ends[all[end].begin] = true;
  }
  return found;
}

}  // namespace ordito::ptx
