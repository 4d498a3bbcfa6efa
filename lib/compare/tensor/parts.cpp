// Named parts: the tensors of a checkpoint, the datasets of a simulation, the fields of an array of records.
#include <oneapi/tbb/parallel_for_each.h>

#include "base/numbered.hpp"
#include "compare/compare.hpp"

namespace ordito::compare {
namespace {

struct Pair {
  std::array<Content*, 2> sides{};
  std::unique_ptr<Comparison> found = {};  ///< None if there is nothing to say, as of most of very many parts.
  std::uint64_t compared = 0;
  double largest_value = 0;

  [[nodiscard]] const std::string& name() const { return sides[sides[0] == nullptr ? 1 : 0]->name; }
  template <class Value>
  [[nodiscard]] Value* as(std::size_t side) const {
    const bool are_alike =
        sides[0] != nullptr && sides[1] != nullptr && sides[0]->value.index() == sides[1]->value.index();
    return are_alike ? std::get_if<Value>(&sides[side]->value) : nullptr;
  }
};

void flatten(Parts& parts, const std::string& prefix, std::vector<Content*>& all) {
  for (Content& part : parts.contents) {
    if (!prefix.empty()) part.name = prefix + (part.name.empty() ? "" : "/") + part.name;
    Parts* inner = std::get_if<Parts>(&part.value);
    inner != nullptr ? flatten(*inner, part.name, all) : all.push_back(&part);
  }
}

std::vector<Pair> paired(Parts& a, Parts& b) {
  std::array<std::vector<Content*>, 2> all;
  flatten(a, "", all[0]);
  flatten(b, "", all[1]);
  std::multimap<std::string_view, Content*> unpaired;
  for (Content* part : all[1]) unpaired.emplace(part->name, part);
  std::vector<Pair> pairs;
  for (Content* part : all[0]) {
    Pair& pair = pairs.emplace_back(Pair{{part, nullptr}});
    const auto partner = unpaired.lower_bound(part->name);
    if (partner == unpaired.end() || partner->first != part->name) continue;
    pair.sides[1] = partner->second;
    unpaired.erase(partner);
  }
  for (const auto& [name, part] : unpaired) pairs.push_back({{nullptr, part}});
  return pairs;
}

void compare_in_place(Pair& pair, const Tolerance& tolerance) {
  const auto [a, b] = pair.sides;
  Comparison found;
  if (a == nullptr || b == nullptr || a->value.index() != b->value.index()) {
    found.restructure(a == nullptr   ? "only the second has it"
                      : b == nullptr ? "only the first has it"
                                     : "they are not of one kind");
    found.conclude();
  } else {
    found = compare_contents(*a, *b, tolerance.for_field(a->name), false,
                             tolerance.is_apart(a->name) ? RowOrder::free : RowOrder::fixed);
  }
  if (found.kind > Kind::metadata || !found.notes.empty()) {
    pair.found = std::make_unique<Comparison>(std::move(found));
  } else {
    pair.compared = found.spread.compared;
    pair.largest_value = found.spread.largest_value;
  }
}

/// Takes what was found of each that has rows.
std::vector<Partner> take_partners(std::vector<Pair>& pairs, const Tolerance& tolerance) {
  std::vector<Partner> partners;
  for (Pair& pair : pairs) {
    const std::string& name = pair.name();
    if (tolerance.is_apart(name)) continue;
    // Names in brackets are the readers' own, and a few bytes hold no list.
    if (pair.as<Opaque>(0) != nullptr && !name.starts_with('(') && pair.sides[0]->bytes.view().size() > 8)
      partners.push_back({name});
    std::optional<Partner> partner;
    if (pair.as<Tensor>(0) == nullptr ||
        !(partner = partner_of(name, *pair.as<Tensor>(0), *pair.as<Tensor>(1), tolerance.for_field(name))))
      continue;
    const std::size_t leaf = name.rfind('/') + 1;
    const NumberedName group(name.substr(0, leaf));
    partner->series = group.pattern + name.substr(leaf);
    partner->step = group.joined_numbers();
    partner->found.spread.compared = std::exchange(pair.compared, 0);
    if (pair.found) partner->found = std::move(*std::exchange(pair.found, nullptr));
    partners.push_back(std::move(*partner));
  }
  const std::set<std::size_t> lengths = lengths_of(partners);
  for (const Pair& pair : pairs) {
    if (pair.as<TreePointer>(0) != nullptr)
      add_lists(**pair.as<TreePointer>(0), **pair.as<TreePointer>(1), pair.name(), lengths, tolerance, partners);
  }
  return partners;
}

}  // namespace

std::vector<Partner> partners_in(Parts& a, Parts& b, const Tolerance& tolerance) {
  std::vector<Pair> pairs = paired(a, b);
  tbb::parallel_for_each(pairs, [&](Pair& pair) {
    if (pair.as<Tensor>(0) != nullptr) compare_in_place(pair, tolerance);
  });
  return take_partners(pairs, tolerance);
}

Comparison compare_parts(Parts& a, Parts& b, const Tolerance& tolerance) {
  std::vector<Pair> pairs = paired(a, b);
  tbb::parallel_for_each(pairs, [&](Pair& pair) {
    if (pair.as<TreePointer>(0) == nullptr) compare_in_place(pair, tolerance);
  });
  const bool may_have_moved = std::ranges::any_of(pairs, [](const Pair& pair) {
    return pair.found && pair.as<Tensor>(0) != nullptr && !pair.as<Tensor>(0)->rows_in_order;
  });
  std::vector<Partner> partners = may_have_moved ? take_partners(pairs, tolerance) : std::vector<Partner>{};
  explain_by_order(partners);
  std::vector<std::pair<std::string, Comparison*>> all;
  for (Partner& partner : partners) {
    if (partner.is_held()) partner.found.notes.push_back(partner.obstacle);
    all.emplace_back(std::move(partner.name), &partner.found);
  }
  Spread same;
  for (Pair& pair : pairs) {
    if (pair.as<TreePointer>(0) != nullptr) compare_in_place(pair, tolerance);
    if (pair.found) all.emplace_back(pair.name(), pair.found.get());
    same.compared += pair.compared;
    same.largest_value = std::max(same.largest_value, pair.largest_value);
  }
  Comparison result = sum_of(std::move(all));
  result.spread.add(same);
  return result;
}

}  // namespace ordito::compare
