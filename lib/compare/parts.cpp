// Named parts: the tensors of a checkpoint, the datasets of a simulation, the fields of an array of records.
#include <fmt/format.h>
#include <oneapi/tbb/parallel_for_each.h>

#include <set>

#include "base/text.hpp"
#include "compare/compare.hpp"
#include "compare/tensor_rows.hpp"

namespace ordito::compare {
namespace {

struct Pair {
  std::string name;
  std::array<Content*, 2> sides{};
  Comparison found = {};
  std::array<Tensor, 2> tensors = {};  ///< Copies, where both are tensors of one shape and type with rows in any order.
  bool has_rows = false;

  [[nodiscard]] std::size_t rows() const { return tensors[0].shape[0]; }
  [[nodiscard]] std::size_t width() const { return tensors[0].size() / rows(); }
};

using Family = std::vector<Pair*>;

void flatten(Parts parts, const std::string& prefix, std::vector<Content>& all) {
  for (Content& part : parts.contents) {
    part.name = prefix + (prefix.empty() || part.name.empty() ? "" : "/") + part.name;
    if (Parts* inner = std::get_if<Parts>(&part.value)) {
      flatten(std::move(*inner), part.name, all);
    } else {
      all.push_back(std::move(part));
    }
  }
}

std::vector<Pair> paired(std::vector<Content>& a, std::vector<Content>& b) {
  std::multimap<std::string_view, Content*> unpaired;
  for (Content& part : b) unpaired.emplace(part.name, &part);
  std::vector<Pair> pairs;
  pairs.reserve(a.size());
  for (Content& part : a) {
    Pair& pair = pairs.emplace_back(Pair{part.name, {&part, nullptr}});
    const auto partner = unpaired.lower_bound(part.name);
    if (partner == unpaired.end() || partner->first != part.name) continue;
    pair.sides[1] = partner->second;
    unpaired.erase(partner);
  }
  for (const auto& [name, part] : unpaired) pairs.push_back({part->name, {nullptr, part}});
  return pairs;
}

void compare_in_place(Pair& pair, const Tolerance& tolerance) {
  const auto [a, b] = pair.sides;
  if (a == nullptr || b == nullptr || a->value.index() != b->value.index()) {
    pair.found.restructure(a == nullptr   ? "only the second has it"
                           : b == nullptr ? "only the first has it"
                                          : "they are not of one kind");
    return pair.found.conclude();
  }
  if (auto* x = std::get_if<Tensor>(&a->value)) {
    const Tensor& y = std::get<Tensor>(b->value);
    pair.has_rows = !x->rows_in_order && x->shape == y.shape && x->type == y.type && x->complex == y.complex &&
                    x->shape.size() > (x->complex ? 1U : 0U) && x->size() > 0 && x->shape[0] > 1 &&
                    x->shape[0] < kNoRow;
    pair.tensors = {*x, y};
    x->rows_in_order = true;
  }
  pair.found = compare_contents(std::move(*a), std::move(*b), tolerance);
}

/// The gradient of a bias before a normalisation is zero, and what is stored for it is all rounding. Such a tensor
/// lies wholly within the default tolerance of its kin, and is judged by that.
void excuse_residues(std::vector<Pair>& pairs, Tolerance tolerance) {
  if (tolerance.absolute || tolerance.relative || tolerance.ulps) return;
  std::map<std::string, double> scales;
  for (const Pair& pair : pairs) {
    const double own = pair.found.spread.least_scale;
    if (!pair.tensors[0].kin.empty() && std::isfinite(own))
      scales[pair.tensors[0].kin] = std::max(scales[pair.tensors[0].kin], own);
  }
  for (Pair& pair : pairs) {
    const double scale = scales[pair.tensors[0].kin];
    tolerance.absolute = kDefaultShare * scale;
    if (pair.found.kind != Kind::changed || pair.found.spread.least_scale > *tolerance.absolute) continue;
    pair.found = compare_tensors(pair.tensors[0], pair.tensors[1], tolerance);
    pair.found.spread.least_scale = scale;
    pair.found.notes.emplace_back("it is next to zero, and was judged by the same state of the other parameters");
  }
}

/// Whether its values could be the numbers of so many rows, from 0 or from 1.
bool may_count_rows(const Tensor& tensor, std::size_t rows) {
  if (!tensor.is_whole() || tensor.size() < 2) return false;
  double most = 0;
  for (std::size_t i = 0, size = tensor.size(); i < size; ++i) {
    if (tensor[i] < -1 || tensor[i] > static_cast<double>(rows)) return false;
    most = std::max(most, tensor[i]);
  }
  return 2 * most >= static_cast<double>(rows);
}

/// Whether a later axis may have an entry for each of so many rows. Short axes are alike by chance.
bool follows_rows(const Tensor& tensor, std::size_t rows) {
  constexpr std::size_t kLongestVector = 9;
  return rows > kLongestVector && tensor.shape.size() > 1 &&
         std::count(tensor.shape.begin() + 1, tensor.shape.end(), rows) > 0;
}

/// Looks for one order of the rows that suits the whole family. False if it has a change that none explains.
bool reorder_together(const Family& family, const std::vector<Pair>& all, const Tolerance& tolerance) {
  constexpr std::size_t kWidest = 256;
  const auto worst = std::ranges::max(family, {}, [](const Pair* pair) { return pair->found.kind; })->found.kind;
  const bool is_changed = worst == Kind::changed;
  std::size_t width = 0;
  for (const Pair* pair : family) width += pair->width();
  if (worst == Kind::metadata || width > kWidest || (family.size() == 1 && !may_be_points(family[0]->tensors[0])))
    return !is_changed;
  // Those that differ come first, as the search looks at the first columns only.
  Family order = family;
  std::ranges::stable_sort(order, std::greater{},
                           [](const Pair* pair) { return std::pair(pair->found.kind, pair->width()); });
  std::vector<Strand> strands;
  for (const Pair* pair : order) {
    const auto& [a, b] = pair->tensors;
    strands.push_back({{&a, &b}, rule_for(a, b, tolerance), pair->width(), excerpt(pair->name)});
  }
  const TensorRows rows(std::move(strands));
  const bool has_floats = std::ranges::any_of(family, [](const Pair* pair) { return !pair->tensors[0].is_whole(); });
  std::optional<Comparison> found;
  if (rows.are_permuted()) {
    found = rows.first_displacement();
  } else if (is_changed && has_floats) {
    found = rows.matched();
  }
  if (!found) return !is_changed;
  for (const Pair& other : all) {
    // A single column that moves with the rows, here or in a group of its own, is their ids.
    const bool moves_along =
        other.has_rows && other.rows() == family[0]->rows() && (other.width() == 1 || family.size() == 1);
    if (!follows_rows(other.tensors[0], family[0]->rows()) &&
        (moves_along || !may_count_rows(other.tensors[0], family[0]->rows())))
      continue;
    order[0]->found.notes.push_back(
        fmt::format("its rows are in another order, and {} may refer to them by number", excerpt(other.name)));
    return !is_changed;
  }
  for (Pair* pair : family) pair->found = {};
  if (family.size() > 1)
    found->notes.push_back(fmt::format("{} more of this length moved with it", counted(family.size() - 1, "array")));
  order[0]->found = std::move(*found);
  return true;
}

/// Arrays of one length are columns of one table. Only groups that are built alike, as time steps are, each have
/// an order of their own.
void reorder(const Family& of_one_length, const std::vector<Pair>& all, const Tolerance& tolerance) {
  if (reorder_together(of_one_length, all, tolerance)) return;
  std::map<std::string, Family> groups;
  std::map<std::string, std::set<std::string>> members;
  for (Pair* pair : of_one_length) {
    const std::size_t leaf = pair->name.rfind('/') + 1;
    groups[pair->name.substr(0, leaf)].push_back(pair);
    members[pair->name.substr(0, leaf)].insert(pair->name.substr(leaf));
  }
  const auto is_alike = [&](const auto& group) { return group.second == members.begin()->second; };
  if (groups.size() == 1 || !std::ranges::all_of(members, is_alike)) return;
  for (const auto& [name, family] : groups) {
    if (!reorder_together(family, all, tolerance)) return;
  }
}

}  // namespace

Comparison compare_parts(Parts a, Parts b, const Tolerance& tolerance) {
  std::array<std::vector<Content>, 2> all;
  flatten(std::move(a), "", all[0]);
  flatten(std::move(b), "", all[1]);
  std::vector<Pair> pairs = paired(all[0], all[1]);
  tbb::parallel_for_each(pairs, [&](Pair& pair) { compare_in_place(pair, tolerance); });
  excuse_residues(pairs, tolerance);
  std::map<std::size_t, Family> by_length;
  for (Pair& pair : pairs) {
    if (pair.has_rows) by_length[pair.rows()].push_back(&pair);
  }
  for (const auto& [length, family] : by_length) reorder(family, pairs, tolerance);
  std::vector<std::pair<std::string, Comparison>> found;
  found.reserve(pairs.size());
  for (Pair& pair : pairs) found.emplace_back(std::move(pair.name), std::move(pair.found));
  return sum_of(std::move(found));
}

}  // namespace ordito::compare
