#include "compare/match/match_nodes.hpp"

#include <oneapi/tbb/parallel_invoke.h>

#include <numeric>

#include "arith/random.hpp"

namespace ordito::compare {
namespace {

using kernels::mix;

/// Each node before all that it refers to, with a copy of their links in that order, which spares each pass a walk
/// through memory. Those in a cycle, or below one, are left out.
struct Order {
  std::vector<Row> nodes;
  std::vector<std::size_t> starts = {0};
  std::vector<Graph::Link> links = {};

  [[nodiscard]] std::span<const Graph::Link> links_at(std::size_t i) const {
    return std::span(links).subspan(starts[i], starts[i + 1] - starts[i]);
  }
};

Order from_the_roots(const Graph& graph) {
  std::vector<Row> parents(graph.nodes.size());
  for (Row node = 0; node < parents.size(); ++node) {
    for (const Graph::Link link : graph.links_of(node)) parents[link.target] += link.target != node ? 1 : 0;
  }
  Order order;
  for (Row node = 0; node < parents.size(); ++node) {
    if (parents[node] == 0) order.nodes.push_back(node);
  }
  for (std::size_t i = 0; i < order.nodes.size(); ++i) {
    for (const Graph::Link link : graph.links_of(order.nodes[i])) {
      order.links.push_back(link);
      if (link.target != order.nodes[i] && --parents[link.target] == 0) order.nodes.push_back(link.target);
    }
    order.starts.push_back(order.links.size());
  }
  return order;
}

void pass_up(const Order& order, Colours& colours) {
  for (std::size_t i = order.nodes.size(); i-- > 0;) {
    std::uint64_t sum = 0;
    for (const Graph::Link link : order.links_at(i)) sum += mix(colours[link.target] + link.slot);
    colours[order.nodes[i]] = mix(colours[order.nodes[i]] + sum);
  }
}

void pass_down(const Order& order, Colours& colours) {
  Colours from_above(colours.size());
  for (std::size_t i = 0; i < order.nodes.size(); ++i) {
    const Row node = order.nodes[i];
    colours[node] = mix(colours[node] + from_above[node]);
    for (const Graph::Link link : order.links_at(i)) from_above[link.target] += mix(colours[node] + link.slot);
  }
}

/// One graph, with its links both ways.
class Linked {
 public:
  /// Neighbours with one key are rivals.
  using Keyed = std::vector<std::pair<std::uint64_t, Row>>;

  Linked(const Graph& graph, Colours colours)
      : graph_(graph), colours_(std::move(colours)), starts_(graph.nodes.size() + 2) {
    constexpr int kRounds = 3;
    const Order order = from_the_roots(graph);
    for (int round = 0; round < kRounds; ++round) {
      pass_up(order, colours_);
      pass_down(order, colours_);
    }
    for (const Graph::Link link : graph.links) ++starts_[link.target + 2];
    std::partial_sum(starts_.begin(), starts_.end(), starts_.begin());
    parents_.resize(starts_.back());
    for (Row node = 0; node < graph.nodes.size(); ++node) {
      for (const Graph::Link link : graph.links_of(node)) parents_[starts_[link.target + 1]++] = {node, link.slot};
    }
  }

  [[nodiscard]] Keyed all() const {
    Keyed keyed;
    for (Row node = 0; node < colours_.size(); ++node) keyed.emplace_back(colours_[node], node);
    std::ranges::sort(keyed);
    return keyed;
  }

  [[nodiscard]] Keyed around(Row node, std::span<const Row> partners) const {
    Keyed keyed;
    const auto add = [&](std::span<const Graph::Link> links, std::uint64_t way) {
      for (const Graph::Link link : links) {
        if (partners[link.target] == kNoRow)
          keyed.emplace_back(colours_[link.target] + 2 * std::uint64_t{link.slot} + way, link.target);
      }
    };
    add(graph_.links_of(node), 0);
    add(std::span(parents_).subspan(starts_[node], starts_[node + 1] - starts_[node]), 1);
    std::ranges::sort(keyed);
    return keyed;
  }

 private:
  const Graph& graph_;
  Colours colours_;
  std::vector<std::size_t> starts_;
  std::vector<Graph::Link> parents_;
};

/// A choice among rivals is made only when nothing certain is left, and then spreads before the next is made.
class NodeMatcher {
 public:
  NodeMatcher(const Linked& a, const Linked& b, std::size_t count) : a_(a), b_(b), pairing_(count, count) {}

  std::optional<Pairing> match() {
    if (!offer(a_.all(), b_.all())) return std::nullopt;
    if (rivals_.empty()) return std::move(pairing_);
    std::ranges::sort(fresh_);  // As they lie in memory.
    while (!fresh_.empty() || !rivals_.empty()) {
      if (fresh_.empty()) {
        choose();
        continue;
      }
      const Row node = fresh_.back();
      fresh_.pop_back();
      if (!offer(a_.around(node, pairing_.in_b), b_.around(pairing_.in_b[node], pairing_.in_a))) return std::nullopt;
    }
    return std::move(pairing_);
  }

 private:
  void pair(Row a, Row b) {
    if (pairing_.in_b[a] == kNoRow && pairing_.in_a[b] == kNoRow) pairing_.pair(fresh_.emplace_back(a), b);
  }

  bool offer(const Linked::Keyed& a, const Linked::Keyed& b) {
    if (!std::ranges::equal(a, b, [](const auto& x, const auto& y) { return x.first == y.first; })) return false;
    for (std::size_t first = 0, end = 0; first < a.size(); first = end) {
      while (end < a.size() && a[end].first == a[first].first) ++end;
      if (end == first + 1) {
        pair(a[first].second, b[first].second);
        continue;
      }
      auto& [ours, theirs] = rivals_.emplace_back();
      for (std::size_t i = end; i-- > first;) {
        ours.push_back(a[i].second);
        theirs.push_back(b[i].second);
      }
    }
    return true;
  }

  void choose() {
    auto& [ours, theirs] = rivals_.back();
    while (!ours.empty() && pairing_.in_b[ours.back()] != kNoRow) ours.pop_back();
    while (!theirs.empty() && pairing_.in_a[theirs.back()] != kNoRow) theirs.pop_back();
    ours.empty() || theirs.empty() ? rivals_.pop_back() : pair(ours.back(), theirs.back());
  }

  const Linked& a_;
  const Linked& b_;
  Pairing pairing_;
  std::vector<Row> fresh_;
  std::vector<std::pair<std::vector<Row>, std::vector<Row>>> rivals_;
};

}  // namespace

Colours with_descendants(const Graph& graph, Colours colours) {
  pass_up(from_the_roots(graph), colours);
  return colours;
}

std::optional<Pairing> match_nodes(const Graph& a, const Graph& b, std::array<Colours, 2> colours) {
  std::optional<Linked> ours;
  std::optional<Linked> theirs;
  tbb::parallel_invoke([&] { ours.emplace(a, std::move(colours[0])); },
                       [&] { theirs.emplace(b, std::move(colours[1])); });
  std::optional<Pairing> pairing = NodeMatcher(ours.value(), theirs.value(), a.nodes.size()).match();
  return pairing && links_agree(a, b, *pairing) ? std::move(pairing) : std::nullopt;
}

bool links_agree(const Graph& a, const Graph& b, const Pairing& pairing) {
  std::vector<std::pair<Row, Row>> ours;
  std::vector<std::pair<Row, Row>> theirs;
  for (Row node = 0; node < a.nodes.size(); ++node) {
    const Row partner = pairing.in_b[node];
    if (partner == kNoRow || a.nodes[node].form != b.nodes[partner].form ||
        a.nodes[node].real_count != b.nodes[partner].real_count)
      return false;
    ours.clear();
    theirs.clear();
    for (const Graph::Link link : a.links_of(node)) ours.emplace_back(link.slot, pairing.in_b[link.target]);
    for (const Graph::Link link : b.links_of(partner)) theirs.emplace_back(link.slot, link.target);
    std::ranges::sort(ours);
    std::ranges::sort(theirs);
    if (ours != theirs) return false;
  }
  return true;
}

}  // namespace ordito::compare
