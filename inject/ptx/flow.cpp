#include "ptx/flow.hpp"

#include <algorithm>
#include <map>

namespace ordito::ptx {
namespace {

bool ends_block(const Statement& s) { return s.effect == Effect::branch || s.effect == Effect::leave; }

}  // namespace

Blocks::Blocks(std::span<const Statement> body) {
  std::unordered_multimap<std::string, std::size_t> labels;
  for (std::size_t i = 0; i < body.size(); ++i) {
    const bool is_label = body[i].effect == Effect::label;
    if (i == 0 || is_label || ends_block(body[i - 1])) blocks_.push_back({i, i});
    if (is_label) labels.emplace(body[i].operands[0], blocks_.size() - 1);
    blocks_.back().end = i + 1;
  }
  for (std::size_t from = 0; from < blocks_.size(); ++from) {
    const Statement& last = body[blocks_[from].end - 1];
    std::vector<std::size_t>& next = blocks_[from].next;
    if ((!ends_block(last) || !last.guard.empty()) && from + 1 < blocks_.size()) next.push_back(from + 1);
    if (last.effect == Effect::branch) {
      auto [each, end] =
          last.is("brx") ? std::pair(labels.begin(), labels.end()) : labels.equal_range(last.operands.at(0));
      for (; each != end; ++each) next.push_back(each->second);
    }
    for (const std::size_t to : next) blocks_[to].previous.push_back(from);
  }
}

Marks Blocks::spread(const Marks& marked, const Marks& stops, bool forward) const {
  Marks reached(marked.size());
  std::vector<std::size_t> open;
  const auto go_through = [&](const Block& block, bool is_reached) {
    for (std::size_t k = 0; k < block.end - block.begin; ++k) {
      const std::size_t i = forward ? block.begin + k : block.end - 1 - k;
      reached[i] = reached[i] || is_reached;
      is_reached = marked[i] || (is_reached && (stops.empty() || !stops[i]));
    }
    const std::vector<std::size_t>& neighbours = forward ? block.next : block.previous;
    if (is_reached) open.insert(open.end(), neighbours.begin(), neighbours.end());
  };
  for (const Block& block : blocks_) go_through(block, false);
  for (std::vector<bool> entered(blocks_.size()); !open.empty();) {
    const std::size_t number = open.back();
    open.pop_back();
    if (entered[number]) continue;
    entered[number] = true;
    go_through(blocks_[number], true);
  }
  return reached;
}

Marks Blocks::after(std::size_t statement, const Marks& stops) const {
  Marks one(blocks_.back().end);
  one[statement] = true;
  return after(one, stops);
}

std::vector<Blocks::Loop> Blocks::loops() const {
  std::map<std::size_t, std::vector<std::size_t>> ends_by_head;
  std::vector<bool> is_seen(blocks_.size());
  std::vector<bool> is_open(blocks_.size());
  for (std::vector<std::pair<std::size_t, std::size_t>> path{{0, 0}}; !path.empty();) {
    const auto [from, done] = path.back();
    is_seen[from] = true;
    is_open[from] = done < blocks_[from].next.size();
    if (!is_open[from]) {
      path.pop_back();
      continue;
    }
    const std::size_t to = blocks_[from].next[path.back().second++];
    if (is_open[to]) ends_by_head[to].push_back(from);
    if (!is_seen[to]) path.emplace_back(to, 0);
  }
  std::vector<Loop> found;
  for (const auto& [head, ends] : ends_by_head) {
    Loop loop{head, ends, std::vector<bool>(blocks_.size())};
    loop.has[head] = true;
    for (std::vector<std::size_t> open = ends; !open.empty();) {
      const std::size_t number = open.back();
      open.pop_back();
      if (!loop.has[number]) open.insert(open.end(), blocks_[number].previous.begin(), blocks_[number].previous.end());
      loop.has[number] = true;
    }
    if (head == 0 || !loop.has[0]) found.push_back(std::move(loop));
  }
  return found;
}

Blocks::Turns Blocks::turns_around(const Marks& marked) const {
  const auto statements_of = [&](const Loop& loop) {
    Marks inside;
    for (std::size_t k = 0; k < blocks_.size(); ++k) inside.resize(blocks_[k].end, loop.has[k]);
    return inside;
  };
  std::vector<Loop> all = loops();
  std::erase_if(all, [&](const Loop& loop) { return !overlap(marked, statements_of(loop)); });
  Turns turns{Marks(marked.size()), Marks(marked.size()), Marks(marked.size())};
  for (const Loop& loop : all) {
    for (const std::size_t end : loop.ends) {
      const Block& last = blocks_[end];
      if (last.next.back() == loop.head) turns.jumps_back[last.end - 1] = true;
      if (last.next.front() == loop.head) turns.falls_back[last.end - 1] = true;
    }
    Blocks once = *this;
    for (const Loop& outer : all) {
      if (!outer.has[loop.head]) continue;
      for (const std::size_t end : outer.ends) std::erase(once.blocks_[end].next, outer.head);
    }
    const Marks inside = statements_of(loop);
    const Marks later = once.after(marked);
    for (std::size_t i = 0; i < marked.size(); ++i) turns.early[i] = turns.early[i] || (inside[i] && !later[i]);
  }
  return turns;
}

Marks carrying(std::span<const Statement> body) {
  Marks carries(body.size());
  bool is_awaited = false;
  for (std::size_t i = body.size(); i-- > 0;) {
    carries[i] = is_awaited;
    if (body[i].has("cc")) is_awaited = false;
    if (body[i].is_any({"addc", "subc", "madc"})) is_awaited = true;
  }
  return carries;
}

Values::Values(std::span<const Statement> body) {
  for (const Statement& s : body) {
    for (const std::string& name : s.written()) writers_[name].push_back(&s);
    for (const std::string& name : s.read()) readers_[name].push_back(&s);
  }
}

std::span<const Statement* const> Values::of(const Index& index, const std::string& name) {
  const auto found = index.find(name);
  return found == index.end() ? std::span<const Statement* const>() : found->second;
}

bool Values::is_result_used(const Statement& statement) const {
  // A result may be copied or unpacked, and then left.
  return std::ranges::any_of(statement.written(), [&](const std::string& name) {
    return std::ranges::any_of(of(readers_, name), [&](const Statement* reader) {
      return !reader->is("mov") ||
             std::ranges::any_of(reader->written(), [&](const std::string& copy) { return readers_.contains(copy); });
    });
  });
}

std::set<const Statement*> Values::dependents_of(const Statement& statement) const {
  std::set<const Statement*> found;
  for (std::vector open{&statement}; !open.empty();) {
    const Statement& writer = *open.back();
    open.pop_back();
    for (const std::string& name : writer.written()) {
      for (const Statement* reader : of(readers_, name)) {
        if (found.insert(reader).second) open.push_back(reader);
      }
    }
  }
  return found;
}

std::set<std::string> Values::trace_back(const std::string& operand,
                                         const std::function<Operands(const Statement&)>& visit) const {
  std::set<std::string> seen;
  std::set<std::string> unwritten;
  for (std::vector<std::string> open = names_in(operand); !open.empty();) {
    const std::string name = std::move(open.back());
    open.pop_back();
    if (!seen.insert(name).second) continue;
    if (!writers_.contains(name)) unwritten.insert(name);
    for (const Statement* writer : of(writers_, name)) {
      for (const std::string& source : visit(*writer)) std::ranges::move(names_in(source), std::back_inserter(open));
    }
  }
  return unwritten;
}

}  // namespace ordito::ptx
