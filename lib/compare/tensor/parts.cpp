// Named parts: the tensors of a checkpoint, the datasets of a simulation, the fields of an array of records.
#include <oneapi/tbb/parallel_for_each.h>

#include "compare/compare.hpp"
#include "compare/tensor/partners.hpp"

namespace ordito::compare {
namespace {

struct Pair {
  std::string name;
  std::array<Content*, 2> sides{};
  Comparison found = {};
  std::optional<Partner> partner = {};
};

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
    pair.partner = partner_of(pair.name, *x, std::get<Tensor>(b->value));
    x->rows_in_order = true;
  }
  // Names in brackets are the readers' own, and a few bytes hold no list.
  if (std::holds_alternative<Opaque>(a->value) && !pair.name.starts_with('(') && a->bytes.view().size() > 8)
    pair.partner = Partner{pair.name};
  pair.found = compare_contents(std::move(*a), std::move(*b), tolerance.for_field(pair.name));
}

bool are_trees(const Pair& pair) {
  return std::ranges::all_of(pair.sides, [](const Content* side) {
    return side != nullptr && std::holds_alternative<TreePointer>(side->value);
  });
}

}  // namespace

std::vector<Content> flattened(Parts parts, const std::string& prefix) {
  std::vector<Content> all;
  flatten(std::move(parts), prefix, all);
  return all;
}

Comparison compare_parts(Parts a, Parts b, const Tolerance& tolerance) {
  std::vector<Content> ours = flattened(std::move(a), "");
  std::vector<Content> theirs = flattened(std::move(b), "");
  std::vector<Pair> pairs = paired(ours, theirs);
  tbb::parallel_for_each(pairs, [&](Pair& pair) {
    if (!are_trees(pair)) compare_in_place(pair, tolerance);
  });
  std::vector<Partner> partners;
  std::set<std::size_t> lengths;
  for (Pair& pair : pairs) {
    if (!pair.partner) continue;
    if (pair.partner->may_move()) lengths.insert(pair.partner->rows());
    partners.emplace_back(std::move(*pair.partner)).found = std::move(pair.found);
  }
  std::vector<std::pair<std::string, Comparison>> found;
  for (Pair& pair : pairs) {
    if (pair.partner) continue;
    if (are_trees(pair)) {
      const auto tree = [&](std::size_t side) -> Tree& { return *std::get<TreePointer>(pair.sides[side]->value); };
      if (!lengths.empty()) add_lists(tree(0), tree(1), pair.name, lengths, true, partners);
      compare_in_place(pair, tolerance);
    }
    found.emplace_back(std::move(pair.name), std::move(pair.found));
  }
  explain_by_order(partners, tolerance);
  const std::map<std::size_t, std::string> still_rows = still_rows_of(partners);
  std::vector<std::pair<std::string, Comparison>> all;
  all.reserve(partners.size() + found.size());
  for (Partner& partner : partners) all.emplace_back(std::move(partner.name), std::move(partner.found));
  std::ranges::move(found, std::back_inserter(all));
  Comparison result = sum_of(std::move(all));
  result.still_rows = still_rows;
  return result;
}

}  // namespace ordito::compare
