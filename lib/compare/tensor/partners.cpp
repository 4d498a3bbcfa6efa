#include "compare/tensor/partners.hpp"

#include <fmt/format.h>

#include "base/json.hpp"
#include "base/text.hpp"
#include "compare/tensor/tensor_rows.hpp"

namespace ordito::compare {
namespace {

using Role = Partner::Role;
using Relatives = std::vector<Partner*>;

constexpr std::size_t kWidestRow = 256;

bool stands_for_none(double x) { return x < 0 || x >= INT32_MAX; }

/// What an array of whole numbers could be the numbers of.
class RowNumbers {
 public:
  RowNumbers(const Partner& partner, const std::set<std::size_t>& lengths) {
    const Tensor& tensor = partner.tensors[0];
    if (partner.role == Role::opaque || tensor.is_text || (!tensor.is_whole() && !is_table(tensor))) return;
    std::vector<double> mosts(is_table(tensor) ? tensor.shape[1] : 1);
    for (std::size_t i = 0, size = tensor.size(); i < size; ++i) {
      const double x = tensor[i];
      if (x != std::floor(x)) return;
      if (stands_for_none(x)) continue;
      least_ = std::min(least_, x);
      mosts[i % mosts.size()] = std::max(mosts[i % mosts.size()], x);
    }
    most_ = std::ranges::max(mosts);
    count_ = static_cast<double>(tensor.size());
    const auto last = static_cast<std::size_t>(most_);
    has_home_ = count_ > most_ && std::ranges::any_of(std::array{last, last + 1}, [&](std::size_t length) {
                  return length != partner.rows() && lengths.contains(length);
                });
    if (least_ < most_ || count_ == 1) mosts_ = std::move(mosts);
  }

  /// Cells reach the last of their vertices. Classes and bytes are small, and more than their range.
  [[nodiscard]] bool may_number(std::size_t rows) const {
    const auto length = static_cast<double>(rows);
    return !(has_home_ && most_ + 1 < length) && std::ranges::any_of(mosts_, [&](double most) {
      return most <= length && (most >= std::min(256.0, length / 2) || count_ <= most);
    });
  }
  [[nodiscard]] bool reaches_half_of(std::size_t rows) const { return 2 * most_ >= static_cast<double>(rows); }

  /// With each number as `in_b` has it, if they can count from `first`.
  [[nodiscard]] std::optional<Tensor> renumbered(const Tensor& tensor, std::span<const Row> in_b,
                                                 std::int64_t first) const {
    if (least_ < static_cast<double>(first) || most_ >= static_cast<double>(std::ssize(in_b) + first)) return {};
    std::vector<std::int64_t> values(tensor.size());
    for (std::size_t i = 0; i < values.size(); ++i)
      values[i] = stands_for_none(tensor[i]) ? static_cast<std::int64_t>(std::clamp(tensor[i], -0x1p62, 0x1p62))
                                             : in_b[static_cast<std::size_t>(tensor[i]) - first] + first;
    return tensor_of(values, tensor.shape);
  }

 private:
  std::vector<double> mosts_;  ///< Of each column, since some may hold ids. None if it has no such numbers.
  double least_ = HUGE_VAL;
  double most_ = 0;
  double count_ = 0;
  bool has_home_ = false;
};

class Explainer {
 public:
  explicit Explainer(std::vector<Partner>& partners) {
    for (const Partner& partner : partners) lengths_.insert(partner.rows());
  }

  /// `others` take no part, but may hold rows in place.
  void explain(const Relatives& own, const Relatives& others) {
    own_ = &own;
    others_ = &others;
    std::map<std::size_t, Relatives> tables;
    for (Partner* partner : own) {
      if (partner->role <= Role::follows) tables[partner->rows()].push_back(partner);
    }
    std::erase_if(tables,
                  [](const auto& table) { return std::ranges::count(table.second, Role::leads, &Partner::role) == 0; });
    // Cells can be put in order only once their vertices are.
    for (std::size_t before = SIZE_MAX; before != renumbered_.size();) {
      before = renumbered_.size();
      for (const auto& [length, table] : tables) explain_table(table);
    }
  }

 private:
  const RowNumbers& numbers_of(const Partner* partner) {
    return numbers_.try_emplace(partner, *partner, lengths_).first->second;
  }

  /// Those that differ come first, as the search looks at the first columns only.
  static TensorRows rows_of(Relatives table) {
    std::ranges::stable_sort(table, std::greater{}, [](const Partner* partner) {
      return std::tuple(!partner->tensors[0].is_whole(), partner->found.kind, partner->width());
    });
    std::vector<Strand> strands;
    for (const Partner* partner : table) {
      const auto& [a, b] = partner->tensors;
      strands.push_back({{&a, &b}, {a, b, partner->limits}, partner->width(), partner->name});
    }
    return TensorRows(std::move(strands));
  }

  /// Offsets have one more, and a flat array may have several for each.
  bool has_entry_for_each(const Partner& partner, std::size_t rows, bool may_move) {
    const Tensor& tensor = partner.tensors[0];
    if (partner.role == Role::opaque) return partner.rows() % rows == 0;
    if (!may_move && partner.rows() == rows) return true;
    if (tensor.is_text) return false;
    const bool is_flat = tensor.shape.size() == 1 && partner.rows() > rows;
    return (is_flat && tensor.is_whole() && partner.rows() == rows + 1) ||
           (is_flat && partner.rows() % rows == 0 && !numbers_of(&partner).may_number(rows)) ||
           std::count(tensor.shape.begin() + 1, tensor.shape.end() - (tensor.complex ? 1 : 0), rows) > 0;
  }

  void explain_table(const Relatives& table) {
    Partner& worst = *std::ranges::max(table, {}, [](const Partner* each) {
      return std::tuple(!each->is_explained, each->found.kind, each->role == Role::leads, each->width());
    });
    const std::size_t length = worst.rows();
    if (worst.is_explained || worst.found.kind <= Kind::metadata) return;
    const auto block = [&](const Partner& other, const char* cause) {
      const std::string obstacle = fmt::format("{} {}; if they are unrelated, add {}", excerpt(other.name), cause,
                                               shell_line(std::array<std::string, 2>{"--apart", other.name}));
      for (Partner* partner : table) partner->obstacle = worst.found.kind == Kind::changed ? obstacle : "";
    };
    // Lists of neighbours number the rows of their own table.
    Relatives keys = table;
    std::erase_if(keys, [&](const Partner* each) {
      return table.size() > 1 && each->width() > 1 && !renumbered_.contains(each) &&
             numbers_of(each).may_number(length) && numbers_of(each).reaches_half_of(length);
    });
    if (keys.empty()) keys = table;
    if (table.size() > 1) {
      block(**std::ranges::min_element(
                table, {}, [&](const Partner* each) { return std::pair(each == &worst, each->found.kind); }),
            "has as many rows, which did not move alike");
    }
    std::size_t width = 0;
    for (const Partner* partner : keys) width += partner->tensors[0].is_text ? 1 : partner->width();
    if (width > kWidestRow || (table.size() == 1 && !worst.moves_alone)) return;
    const TensorRows rows = rows_of(keys);
    const bool is_exact = rows.are_permuted();
    std::optional<std::vector<Row>> in_b =
        !is_exact && worst.found.kind == Kind::changed ? rows.matched() : std::nullopt;
    if (is_exact && keys.size() < table.size()) in_b = rows.permutation();
    if (in_b ? std::ranges::is_sorted(*in_b) : !is_exact) return;

    std::vector<std::pair<Partner*, Tensor>> changes;
    for (const Relatives* group : {own_, others_}) {
      for (Partner* other : *group) {
        if (has_entry_for_each(*other, length, group == own_ && other->role <= Role::follows))
          return block(*other, other->role == Role::opaque ? "may depend on the order of the rows"
                                                           : "has an entry for each row");
        if (std::ranges::count(keys, other) > 0 || renumbered_.contains(other) || !numbers_of(other).may_number(length))
          continue;
        if (!in_b) in_b = rows.permutation();
        const std::optional<Tensor> numbers = group == own_ ? renumbered(*other, *in_b) : std::nullopt;
        if (!numbers) return block(*other, "may hold numbers of the rows, and was not renumbered");
        changes.emplace_back(other, *numbers);
      }
    }
    Comparison moved = is_exact ? rows.first_displacement() : rows.measured(*in_b);
    if (table.size() > 1)
      moved.notes.push_back(fmt::format("{} more of this length moved with it", counted(table.size() - 1, "array")));
    for (auto& [index, numbers] : changes) take_numbers(*index, std::move(numbers));
    for (Partner* partner : table) {
      partner->found = {};
      partner->obstacle.clear();
      partner->is_explained = true;
    }
    worst.found = std::move(moved);
  }

  /// In its own table its rows have moved with the others'. Elsewhere they may have, which is seen later.
  std::optional<Tensor> renumbered(const Partner& index, std::span<const Row> in_b) {
    const Tensor& theirs = index.tensors[1];
    for (const std::int64_t first : {0, 1}) {
      std::optional<Tensor> ours = numbers_of(&index).renumbered(index.tensors[0], in_b, first);
      if (!ours) continue;
      const TensorRows rows({{{&*ours, &theirs}, {*ours, theirs, Limits{}}, index.width()}});
      if (index.rows() == in_b.size() ? rows.measured(in_b).spread.differing == 0 : rows.are_permuted()) return ours;
    }
    return std::nullopt;
  }

  void take_numbers(Partner& index, Tensor numbers) {
    Tensor theirs = index.tensors[1];
    std::vector<double> values(theirs.size());
    theirs.read(0, values);
    theirs = tensor_of(std::vector<std::int64_t>(values.begin(), values.end()), theirs.shape);
    index.found = compare_tensors(numbers, theirs, {}, RowOrder::fixed);
    index.is_explained = index.found.kind <= Kind::metadata;
    index.tensors = {std::move(numbers), std::move(theirs)};
    renumbered_.insert(&index);
  }

  std::set<std::size_t> lengths_;
  const Relatives* own_ = nullptr;
  const Relatives* others_ = nullptr;
  std::map<const Partner*, RowNumbers> numbers_;
  std::set<const Partner*> renumbered_;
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
    const std::string text = json_text(item);
    const bool is_elsewhere =
        text.find("\"(a tensor") != std::string::npos || text.find("\"(bytes)") != std::string::npos;
    labels.push_back(static_cast<std::int64_t>(std::hash<std::string>{}(text) + (is_elsewhere ? labels.size() : 0)));
  }
  return labels;
}

std::ptrdiff_t count_changed(const std::vector<Partner>& partners) {
  return std::ranges::count(partners, Kind::changed, [](const Partner& partner) { return partner.found.kind; });
}

}  // namespace

bool Partner::is_held() const {
  if (found.kind != Kind::changed || obstacle.empty() || width() > kWidestRow) return false;
  const auto& [a, b] = tensors;
  const TensorRows own({{{&a, &b}, {a, b, limits}, width()}});
  return own.are_permuted() || own.matched();
}

std::optional<Partner> partner_of(const std::string& name, const Tensor& a, const Tensor& b, const Limits& limits) {
  if (a.shape != b.shape || a.type != b.type || a.complex != b.complex || a.size() == 0) return std::nullopt;
  if (a.shape.size() <= (a.complex || a.is_text ? 1U : 0U)) return std::nullopt;
  return Partner{
      name, !a.rows_in_order && a.shape[0] < kNoRow ? Role::leads : Role::stays, {a, b}, limits, is_table(a)};
}

Partner partner_of(const std::string& name, const std::array<std::vector<std::int64_t>, 2>& labels) {
  Partner partner{name, Role::follows};
  for (const std::size_t side : {0, 1}) {
    partner.tensors[side] = tensor_of(labels[side], {labels[side].size(), 1});
    partner.tensors[side].is_text = true;
  }
  if (labels[0] != labels[1]) partner.found.restructure("its items are in another order");
  partner.found.conclude();
  return partner;
}

void add_lists(Tree& a, Tree& b, const std::string& name, const std::set<std::size_t>& lengths,
               const Tolerance& tolerance, std::vector<Partner>& partners) {
  constexpr std::size_t kMostSettings = 8;  // A short flat list is more likely a size or a colour.
  if (tolerance.is_apart(name)) return;
  if (a.is_object() && b.is_object()) {
    // A vocabulary gives each word its row.
    if (a.size() > kMostSettings && lengths.contains(a.size()) && a == b)
      partners.push_back(partner_of(name, {labels_of(a), labels_of(b)}));
    for (const auto& [key, value] : a.items()) {
      if (b.contains(key))
        add_lists(value, b[key], name.empty() ? key : name + "." + key, lengths, tolerance, partners);
    }
  }
  if (!a.is_array() || !b.is_array() || a.size() != b.size() || a.empty()) return;
  std::vector<std::int64_t> numbers;
  const bool is_whole = add_whole_numbers(a, numbers) && !numbers.empty();
  const bool is_column = lengths.contains(a.size()) && a.size() > 1;
  if (is_whole && (a[0].is_array() || (a.size() > kMostSettings && !is_column))) {
    const Tensor all = tensor_of(numbers, {1, numbers.size(), 1});
    partners.push_back({name, Role::stays, {all, all}});
  }
  if (is_column) {
    std::array labels{labels_of(a), labels_of(b)};
    Partner& partner = partners.emplace_back(partner_of(name, labels));
    for (std::vector<std::int64_t>& side : labels) std::ranges::sort(side);
    if (labels[0] == labels[1]) {
      a = b = nullptr;
      return;
    }
    partner.role = Role::stays;
    partner.found = {};
  }
  for (std::size_t i = 0; !is_whole && i < a.size(); ++i) add_lists(a[i], b[i], name, lengths, tolerance, partners);
}

std::set<std::size_t> lengths_of(std::span<const Partner> partners) {
  std::set<std::size_t> lengths;
  for (const Partner& partner : partners) {
    if (partner.role == Role::leads) lengths.insert(partner.rows());
  }
  return lengths;
}

void explain_by_order(std::vector<Partner>& partners) {
  std::map<std::string, std::size_t> steps_of_series;
  for (const Partner& partner : partners) steps_of_series[partner.series] += partner.step.empty() ? 0 : 1;
  const auto explained = [&](bool by_step) {
    std::vector<Partner> tried = partners;
    std::map<std::string, Relatives> steps;
    Relatives numbered;
    for (Partner& partner : tried) {
      const bool has_step = by_step && steps_of_series[partner.series] > 1;
      steps[has_step ? partner.step : ""].push_back(&partner);
      if (has_step) numbered.push_back(&partner);
    }
    Explainer explainer(tried);
    const Relatives shared = steps[""];
    for (const auto& [step, own] : steps) explainer.explain(own, step.empty() ? numbered : shared);
    return tried;
  };
  std::vector<Partner> best = explained(true);
  const bool has_steps = std::ranges::any_of(steps_of_series, [](const auto& series) { return series.second > 1; });
  if (has_steps && count_changed(best) > 0) {
    if (std::vector<Partner> as_one = explained(false); count_changed(as_one) < count_changed(best))
      best = std::move(as_one);
  }
  partners = std::move(best);
}

}  // namespace ordito::compare
