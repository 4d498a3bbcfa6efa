#include "compare/tensor/partners.hpp"

#include <fmt/format.h>

#include "base/json.hpp"
#include "base/text.hpp"
#include "compare/tensor/references.hpp"
#include "compare/tensor/tensor_rows.hpp"

namespace ordito::compare {
namespace {

using Role = Partner::Role;
using Relatives = std::vector<Partner*>;

/// Whether row i of `a` is row `in_b[i]` of `b`, or row i if `in_b` is empty. Both hold small whole numbers.
bool are_equal(const Tensor& a, const Tensor& b, std::span<const Row> in_b = {}) {
  const std::size_t width = a.size() / a.shape[0];
  for (std::size_t i = 0, size = a.size(); i < size; ++i) {
    if (a[i] != b[in_b.empty() ? i : in_b[i / width] * width + i % width]) return false;
  }
  return true;
}

class Explainer {
 public:
  Explainer(std::span<Partner> partners, const Tolerance& tolerance) : partners_(partners), tolerance_(tolerance) {
    for (Partner& partner : partners) {
      if (partner.may_move()) families_[partner.rows()].push_back(&partner);
    }
    std::erase_if(families_, [](const auto& family) {
      return std::ranges::count(family.second, Role::leads, &Partner::role) == 0;
    });
  }

  /// Cells can be put in order only once their vertices are, so a length is tried again after a renumbering.
  void explain() {
    for (const auto& [length, family] : families_) open_.insert(length);
    while (!open_.empty()) explain_length(families_.at(open_.extract(open_.begin()).value()));
  }

 private:
  const References& references() { return references_ ? *references_ : references_.emplace(partners_); }

  void explain_length(const Relatives& all) {
    for (Partner* partner : all) {
      if (in_place_.contains(partner)) partner->found = in_place_[partner];
      partner->obstacle.clear();
    }
    if (explain_together(all, nullptr)) return;
    std::map<std::string, Relatives> groups;
    std::map<std::string, std::set<std::string>> members;
    for (Partner* partner : all) {
      groups[partner->group].push_back(partner);
      members[partner->group].insert(partner->member);
    }
    const auto is_alike = [&](const auto& group) {
      return is_numbered(group.first) && group.second == members.begin()->second;
    };
    if (groups.size() == 1 || !std::ranges::all_of(members, is_alike)) return;
    for (Partner* partner : all) partner->obstacle.clear();
    for (const auto& [name, family] : groups) explain_together(family, &name);
  }

  static bool block(const Relatives& family, const std::string& obstacle) {
    for (Partner* partner : family) partner->obstacle = obstacle;
    return false;
  }

  /// Those that differ come first, as the search looks at the first columns only.
  TensorRows rows_of(Relatives family) const {
    std::ranges::stable_sort(family, std::greater{}, [](const Partner* partner) {
      return std::tuple(!partner->tensors[0].is_whole(), partner->found.kind, partner->width());
    });
    std::vector<Strand> strands;
    for (const Partner* partner : family) {
      const auto& [a, b] = partner->tensors;
      strands.push_back(
          {{&a, &b}, {a, b, tolerance_.for_field(partner->name)}, partner->width(), excerpt(partner->name)});
    }
    return TensorRows(std::move(strands));
  }

  /// Looks for one order of the rows that suits the whole family. False if it has a change that none explains.
  bool explain_together(const Relatives& family, const std::string* group) {
    constexpr std::size_t kWidest = 256;
    Partner& worst =
        *std::ranges::max(family, {}, [](const Partner* each) { return std::pair(each->found.kind, each->width()); });
    const bool is_changed = worst.found.kind == Kind::changed;
    if (worst.found.kind <= Kind::metadata) return true;
    Relatives keys = family;
    if (is_changed)
      std::erase_if(keys, [&](const Partner* each) {
        return !is_renumbered_.contains(each) && references().refers_to_itself(*each);
      });
    if (keys.empty()) keys = family;
    std::size_t width = 0;
    for (const Partner* partner : keys) width += partner->tensors[0].is_text ? 1 : partner->width();
    const auto fail = [&](const std::string& obstacle) { return !is_changed || block(family, obstacle); };
    const Partner& other = **std::ranges::min_element(
        family, {}, [&](const Partner* each) { return std::pair(each == &worst, each->found.kind); });
    const std::string apart = family.size() == 1
                                  ? ""
                                  : fmt::format("{} and {} have equally many rows, and those did not all move alike",
                                                excerpt(worst.name), excerpt(other.name));
    if (width > kWidest || (family.size() == 1 && !may_be_points(worst.tensors[0]))) return fail(apart);

    const TensorRows rows = rows_of(keys);
    const bool is_exact = rows.are_permuted();
    const bool has_floats = !std::ranges::all_of(keys, [](const Partner* each) { return each->tensors[0].is_whole(); });
    std::optional<std::vector<Row>> in_b = !is_exact && is_changed && has_floats ? rows.matched() : std::nullopt;
    if (!is_exact && (!in_b || std::ranges::is_sorted(*in_b))) return fail(apart);
    Relatives indices = references().indices_of(worst.rows(), group);
    std::erase_if(indices, [&](const Partner* each) {
      return is_renumbered_.contains(each) || std::ranges::count(keys, each) > 0;
    });
    if (!in_b && !indices.empty()) in_b = rows.permutation();
    const Partner* user = references().follower_of(worst.rows());
    if (user == nullptr && !indices.empty()) user = renumber(indices, family, *in_b);
    if (user != nullptr) {
      const std::string note =
          fmt::format("its rows are in another order, and {} may refer to them by number", excerpt(user->name));
      worst.found.notes.push_back(note);
      return fail(note);
    }
    for (Partner* partner : family) {
      in_place_.try_emplace(partner, partner->found);
      partner->found = {};
      partner->is_explained = true;
    }
    worst.found = is_exact ? rows.first_displacement() : rows.measured(*in_b);
    if (family.size() > 1)
      worst.found.notes.push_back(
          fmt::format("{} more of this length moved with it", counted(family.size() - 1, "array")));
    return true;
  }

  /// Gives one that was not renumbered as the rows moved, and changes nothing; or null.
  const Partner* renumber(const Relatives& indices, const Relatives& family, std::span<const Row> in_b) {
    std::vector<std::pair<Partner*, Tensor>> changes;
    for (Partner* index : indices) {
      const Tensor& theirs = index->tensors[1];
      const bool is_member = index->may_move() && index->rows() == family[0]->rows();
      const auto fits = [&](const Tensor& ours) {
        if (is_member || are_equal(ours, theirs))
          return are_equal(ours, theirs, is_member ? in_b : std::span<const Row>());
        return index->may_move() &&
               TensorRows({{{&ours, &theirs}, {ours, theirs, tolerance_}, index->width()}}).are_permuted();
      };
      const std::vector<Tensor> ways = references().renumbered(*index, in_b);
      const auto way = std::ranges::find_if(ways, fits);
      if (way == ways.end()) return index;
      if (!is_member && !are_equal(*way, index->tensors[0])) changes.emplace_back(index, *way);
    }
    for (auto& [index, tensor] : changes) take_numbers(*index, std::move(tensor));
    return nullptr;
  }

  void take_numbers(Partner& index, Tensor tensor) {
    index.tensors[0] = std::move(tensor);
    index.found = {};
    if (!are_equal(index.tensors[0], index.tensors[1]))
      index.found.restructure("it was renumbered, and its rows are in another order");
    index.found.conclude();
    index.is_explained = true;
    in_place_.erase(&index);
    is_renumbered_.insert(&index);
    if (index.may_move() && families_.contains(index.rows())) open_.insert(index.rows());
  }

  std::span<Partner> partners_;
  const Tolerance& tolerance_;
  std::map<std::size_t, Relatives> families_;
  std::set<std::size_t> open_;
  std::optional<References> references_;
  std::map<const Partner*, Comparison> in_place_;
  std::set<const Partner*> is_renumbered_;
};

bool add_whole_numbers(const Tree& tree, std::vector<std::int64_t>& numbers) {
  if (tree.is_number_integer()) numbers.push_back(tree.get<std::int64_t>());
  return tree.is_number_integer() || (tree.is_array() && std::all_of(tree.begin(), tree.end(), [&](const Tree& item) {
                                        return add_whole_numbers(item, numbers);
                                      }));
}

/// An item that only stands for a part of the file cannot move.
std::vector<std::int64_t> labels_of(const Tree& list) {
  std::vector<std::int64_t> labels;
  for (const Tree& item : list) {
    const std::string text = item.dump(-1, ' ', false, Tree::error_handler_t::replace);
    const bool is_elsewhere =
        text.find("\"(a tensor") != std::string::npos || text.find("\"(bytes)") != std::string::npos;
    labels.push_back(static_cast<std::int64_t>(std::hash<std::string>{}(text) + (is_elsewhere ? labels.size() : 0)));
  }
  return labels;
}

}  // namespace

std::optional<Partner> partner_of(const std::string& name, const Tensor& a, const Tensor& b) {
  if (a.shape != b.shape || a.type != b.type || a.complex != b.complex || a.size() == 0) return std::nullopt;
  if (a.shape.size() <= (a.complex || a.is_text ? 1U : 0U)) return std::nullopt;
  Partner partner{name, !a.rows_in_order && a.shape[0] < kNoRow ? Role::leads : Role::stays, {a, b}};
  partner.tensors[0].is_positions = names_positions(name);
  // Slashes part groups, and in Python's results brackets and dots do.
  const std::size_t slash = name.rfind('/');
  const std::size_t leaf = slash != std::string::npos   ? slash
                           : name.starts_with("result") ? name.find_last_of("[.")
                                                        : slash;
  partner.group = name.substr(0, leaf + 1);
  partner.member = name.substr(leaf + 1);
  return partner;
}

Partner partner_of(const std::string& name, const std::array<std::vector<std::int64_t>, 2>& labels) {
  const auto as_text = [](const std::vector<std::int64_t>& side) {
    Tensor tensor = tensor_of(side, {side.size(), 1});
    tensor.is_text = true;
    return tensor;
  };
  Partner partner = partner_of(name, as_text(labels[0]), as_text(labels[1])).value_or(Partner{name});
  partner.role = Role::follows;
  if (labels[0] != labels[1]) partner.found.restructure("its items are in another order");
  partner.found.conclude();
  return partner;
}

void add_lists(Tree& a, Tree& b, const std::string& name, const std::set<std::size_t>& lengths, bool takes,
               std::vector<Partner>& partners) {
  constexpr std::size_t kMostSettings = 8;  // A short flat list is more likely a size or a colour.
  if (a.is_object() && b.is_object()) {
    for (const auto& [key, value] : a.items()) {
      if (b.contains(key))
        add_lists(value, b[key],
                  name.empty() || key == "(data)" ? (name.empty() ? key : name) : fmt::format("{}.{}", name, key),
                  lengths, takes, partners);
    }
  }
  if (!a.is_array() || !b.is_array() || a.size() != b.size() || a.empty()) return;
  std::array<std::vector<std::int64_t>, 2> numbers;
  const bool is_whole =
      add_whole_numbers(a, numbers[0]) && add_whole_numbers(b, numbers[1]) && numbers[0].size() == numbers[1].size();
  const bool is_column = lengths.contains(a.size()) && a.size() > 1;
  if (is_whole && !numbers[0].empty() && (a[0].is_array() || (a.size() > kMostSettings && !is_column))) {
    const Shape shape{1, numbers[0].size()};
    partners.push_back({name, Role::counts, {tensor_of(numbers[0], shape), tensor_of(numbers[1], shape)}});
  }
  if (is_column) {
    std::array labels{labels_of(a), labels_of(b)};
    Partner& partner = partners.emplace_back(partner_of(name, labels));
    for (std::vector<std::int64_t>& side : labels) std::ranges::sort(side);
    if (takes && labels[0] == labels[1]) {
      a = b = nullptr;
      return;
    }
    partner.role = Role::stays;
    partner.found = {};
  }
  for (std::size_t i = 0; !is_whole && i < a.size(); ++i) add_lists(a[i], b[i], name, lengths, takes, partners);
}

void explain_by_order(std::span<Partner> partners, const Tolerance& tolerance) {
  Explainer(partners, tolerance).explain();
}

std::map<std::size_t, std::string> still_rows_of(std::span<const Partner> partners) {
  std::map<std::size_t, std::string> lengths;
  for (const Partner& partner : partners) {
    if (partner.role == Role::leads && !partner.is_explained && !lengths.contains(partner.rows()) &&
        !has_equal_rows(partner.tensors[0]))
      lengths[partner.rows()] = partner.name;
  }
  return lengths;
}

}  // namespace ordito::compare
