// Two graphs of entities: in order if their links allow it, and else under whatever numbering suits.
#include <fmt/ranges.h>

#include <unordered_map>

#include "arith/random.hpp"
#include "base/text.hpp"
#include "compare/compare.hpp"
#include "compare/match/match_nodes.hpp"

namespace ordito::compare {
namespace {

std::string name_of(const Graph::Node& node) {
  return node.text.starts_with('#') ? fmt::format("#{} {}", node.number, printable(node.type)) : printable(node.type);
}

class GraphComparer {
 public:
  GraphComparer(const Graph& a, const Graph& b, const Tolerance& tolerance) : graphs_{&a, &b} {
    std::unordered_map<std::string_view, double> magnitudes;
    for_each_node([&](std::size_t side, Row node) {
      double& magnitude = magnitudes[graphs_[side]->nodes[node].type];
      for (const double x : graphs_[side]->reals_of(node)) magnitude = std::max(magnitude, std::abs(x));
    });
    // A radius or an angle is judged by the others of its type, but never more loosely than a position.
    const double diagonal = std::max(a.diagonal, b.diagonal);
    for (const auto& [type, magnitude] : magnitudes) {
      const double own = type == a.point_type && diagonal > 0 ? diagonal : magnitude;
      rules_.emplace(type, Rule(tolerance, Scale::flat(diagonal > 0 ? std::min(own, diagonal) : own), Steps::f64));
    }
  }

  [[nodiscard]] Comparison compare() const {
    const auto [a, b] = graphs_;
    if (a->nodes.size() != b->nodes.size()) return explain();
    std::optional<Comparison> in_order;
    if (const Pairing pairing = Pairing::in_order(a->nodes.size()); links_agree(*a, *b, pairing))
      in_order = measure(pairing);
    if (in_order && in_order->kind != Kind::changed) return std::move(*in_order);
    // Narrow gaps first, as many values that lie close would otherwise run together.
    for (const double gap : {0.0, 1e-3, 1.0}) {
      const std::optional<Pairing> pairing = match_nodes(*a, *b, colours(gap));
      if (Comparison found; pairing && (found = measure(*pairing)).kind != Kind::changed) return found;
    }
    return in_order ? std::move(*in_order) : explain();
  }

 private:
  template <class Visit>
  void for_each_node(const Visit& visit) const {
    for (const std::size_t side : {0, 1}) {
      for (Row node = 0; node < graphs_[side]->nodes.size(); ++node) visit(side, node);
    }
  }

  /// Reals have one colour if steps of at most `gap` tolerances lead from one to the other.
  [[nodiscard]] std::array<Colours, 2> colours(double gap) const {
    struct Real {
      double value;
      Row node;
      std::uint32_t place;  ///< Twice its place in the node, and the side.
    };
    std::array<Colours, 2> colours;
    std::unordered_map<std::string_view, std::vector<Real>> by_type;
    for_each_node([&](std::size_t side, Row node) {
      const Graph& graph = *graphs_[side];
      colours[side].push_back(graph.nodes[node].form);
      for (auto place = static_cast<std::uint32_t>(side); const double x : graph.reals_of(node))
        by_type[graph.nodes[node].type].push_back({x, node, std::exchange(place, place + 2)});
    });
    for (auto& [type, reals] : by_type) {
      const Rule& rule = rules_.at(type);
      std::ranges::sort(reals, {}, &Real::value);
      std::uint64_t cluster = 0;
      for (std::size_t i = 0; i < reals.size(); ++i) {
        if (i > 0 && reals[i - 1].value != reals[i].value && rule.excess(reals[i - 1].value, reals[i].value) > gap)
          ++cluster;
        colours[reals[i].place % 2][reals[i].node] += kernels::mix(cluster << 32 | reals[i].place / 2);
      }
    }
    return colours;
  }

  [[nodiscard]] Comparison measure(const Pairing& pairing) const {
    const auto [a, b] = graphs_;
    Comparison result;
    std::uint64_t moved = 0;
    for (Row row = 0; row < a->nodes.size(); ++row) {
      const Row partner = pairing.in_b[row];
      const Graph::Node& node = a->nodes[row];
      if (!result.reordered && (partner != row || node.number != b->nodes[partner].number))
        result.reorder(fmt::format("{} is #{} of the second{}", name_of(node), b->nodes[partner].number,
                                   node.number == b->nodes[partner].number ? " too, in another place" : ""));
      const auto is_partner = [&](Graph::Link x, Graph::Link y) { return pairing.in_b[x.target] == y.target; };
      if (!result.reordered && !std::ranges::equal(a->links_of(row), b->links_of(partner), is_partner))
        result.reorder(name_of(node) + " lists a set in another order");
      double worst = 0;
      for (std::size_t k = 0; k < node.real_count; ++k) {
        const auto place = [&] { return fmt::format("{}, real {}", name_of(node), k); };
        worst = std::max(
            worst, rules_.at(node.type).measure(a->reals_of(row)[k], b->reals_of(partner)[k], result.spread, place));
      }
      if (worst > 1) result.spread.note_moved(name_of(node), worst);
      moved += worst > 0 ? 1 : 0;
    }
    result.count("moved_entities", moved);
    result.conclude();
    return result;
  }

  /// Names the entities that have no partner though all that they refer to has one.
  [[nodiscard]] Comparison explain() const {
    constexpr std::size_t kMostNamed = 5;
    std::array<Colours, 2> all = colours(1);
    std::unordered_map<std::uint64_t, std::array<std::size_t, 2>> counts;
    for (const std::size_t side : {0, 1}) all[side] = with_descendants(*graphs_[side], std::move(all[side]));
    for_each_node([&](std::size_t side, Row node) { ++counts[all[side][node]][side]; });
    const auto is_shared = [&](std::size_t side, Row node) { return counts[all[side][node]][1 - side] > 0; };
    Comparison result;
    std::array<std::size_t, 2> lost{};
    for_each_node([&](std::size_t side, Row node) {
      std::array<std::size_t, 2>& count = counts[all[side][node]];
      const auto is_sound = [&](Graph::Link link) { return link.target == node || is_shared(side, link.target); };
      if (count[side] <= count[1 - side] || !std::ranges::all_of(graphs_[side]->links_of(node), is_sound)) return;
      if (count[1 - side] > 0) --count[side];
      if (lost[side]++ >= kMostNamed) return;
      const std::string text = fmt::format("{}", fmt::join(split_words(graphs_[side]->nodes[node].text), " "));
      result.restructure(
          fmt::format("{} of the {} has no partner", excerpt(text, 120), side == 0 ? "first" : "second"));
    });
    if (!result.restructured) result.restructure("the entities are alike, and refer to each other in other ways");
    result.count("lost_entities", lost[0]);
    result.count("added_entities", lost[1]);
    result.conclude();
    return result;
  }

  std::array<const Graph*, 2> graphs_;
  std::unordered_map<std::string_view, Rule> rules_;
};

}  // namespace

Comparison compare_graphs(const Graph& a, const Graph& b, const Tolerance& tolerance) {
  return GraphComparer(a, b, tolerance).compare();
}

}  // namespace ordito::compare
