#include "diff/neighbours.hpp"

#include "base/json.hpp"
#include "base/text.hpp"
#include "compare/compare.hpp"
#include "compare/tensor/partners.hpp"
#include "compare/tensor/references.hpp"
#include "diff/series.hpp"
#include "formats/table.hpp"

namespace ordito::diff {
namespace {

using compare::Comparison;
using compare::Partner;

bool has_any(const std::string& name, std::initializer_list<const char*> extensions) {
  return std::ranges::any_of(extensions,
                             [&](const char* extension) { return formats::has_extension(name, extension); });
}

bool is_array(const std::string& name) { return has_any(name, {".npy"}); }
bool may_have_rows(const std::string& name) { return has_any(name, {".npy", ".csv", ".tsv", ".txt", ".dat"}); }
bool is_tree(const std::string& name) { return has_any(name, {".json", ".yaml", ".yml"}); }

bool is_container(const std::string& name) {
  return has_any(name, {".npz", ".h5", ".hdf5", ".nc", ".pkl", ".pickle", ".jsonl"});
}

bool is_reordered(const Comparison& found) { return found.reordered && found.kind < Kind::changed; }
bool is_in_place(const Comparison& found) { return !found.reordered && found.kind < Kind::changed; }

/// With its columns in the order of their names.
Tensor tensor_of(const Table& table, bool is_whole) {
  std::map<std::string, const Column*> columns;
  for (const Column& column : table.columns) columns[column.name] = &column;
  std::vector<double> values;
  for (std::size_t row = 0; row < table.rows; ++row) {
    for (const auto& [name, column] : columns) values.push_back(column->values[row]);
  }
  const Shape shape{table.rows, columns.size()};
  return is_whole ? ordito::tensor_of(std::vector<std::int64_t>(values.begin(), values.end()), shape)
                  : ordito::tensor_of(values, shape);
}

/// A table with ids has what it needs to tell its rows apart.
bool has_ids(const Table& table) {
  return std::ranges::any_of(table.columns, [](const Column& column) {
    if (column.precision != Precision::integer && column.precision != Precision::label) return false;
    std::vector<double> values = column.values;
    if (std::ranges::any_of(values, [](double x) { return std::isnan(x); })) return false;
    std::ranges::sort(values);
    return std::ranges::adjacent_find(values) == values.end();
  });
}

/// Short lists and mappings are alike in length by chance.
void add_lengths(const Tree& tree, std::set<std::size_t>& lengths) {
  constexpr std::size_t kShort = 9;
  if (!tree.is_structured()) return;
  if (tree.size() > kShort && std::adjacent_find(tree.begin(), tree.end(), std::not_equal_to{}) != tree.end())
    lengths.insert(tree.size());
  for (const Tree& item : tree) add_lengths(item, lengths);
}

/// Those of all in it that could have an entry for each row of another file.
void add_lengths(const Content& content, std::set<std::size_t>& lengths) {
  const auto* tensor = std::get_if<Tensor>(&content.value);
  if (tensor != nullptr && !tensor->shape.empty() && !compare::has_equal_rows(*tensor))
    lengths.insert(tensor->shape[0]);
  if (const auto* table = std::get_if<Table>(&content.value)) lengths.insert(table->rows);
  if (const auto* tree = std::get_if<TreePointer>(&content.value)) add_lengths(**tree, lengths);
  if (const auto* parts = std::get_if<Parts>(&content.value)) {
    for (const Content& part : parts->contents) add_lengths(part, lengths);
  }
  if (!std::holds_alternative<Text>(content.value)) return;
  std::size_t lines = 0;
  for (std::string_view text = trimmed(content.bytes.view()); !take_line(text).empty();) ++lines;
  lengths.insert({lines, lines - 1});  // It may have a header.
}

/// A process can map only so many files.
Stored in_memory(Stored file) {
  constexpr std::size_t kSmall = 1 << 16;
  if (file.source.view().size() < kSmall)
    file.source = file.source.with(Bytes::owning(std::string(file.source.view())));
  return file;
}

class Neighbours {
 public:
  Neighbours(const compare::Tolerance& tolerance, Walk& walked) : tolerance_(tolerance), walked_(walked) {}

  void add(const std::string& name, Content a, Content b) {
    if (!walked_.differing.contains(name) || is_in_place(walked_.differing[name].comparison)) {
      std::set<std::size_t> lengths;
      add_lengths(a, lengths);
      for (const std::size_t length : lengths) still_.try_emplace({numbers_of(name), length}, name);
    }
    if (a.value.index() != b.value.index() || is_container(name)) return;
    const std::size_t first = partners_.size();
    if (const auto* tensor = std::get_if<Tensor>(&a.value)) add_tensors(name, name, *tensor, std::get<Tensor>(b.value));
    if (auto* parts = std::get_if<Parts>(&a.value))
      add_records(name, std::move(*parts), std::get<Parts>(std::move(b.value)));
    if (const auto* table = std::get_if<Table>(&a.value)) add_tables(name, *table, std::get<Table>(b.value));
    if (std::holds_alternative<Text>(a.value)) add_lines(name, a.bytes.view(), b.bytes.view());
    if (const auto* tree = std::get_if<TreePointer>(&a.value))
      compare::add_lists(**tree, *std::get<TreePointer>(b.value), name, lengths_, false, partners_);
    const std::string pattern = pattern_of(name);
    for (Partner& partner : std::span(partners_).subspan(first)) {
      partner.group = fs::path(pattern).parent_path().string() + "/" + numbers_of(name);
      partner.member = fs::path(pattern).filename().string() + partner.name.substr(name.size());
      if (partner.role == Partner::Role::leads) lengths_.insert(partner.rows());
    }
    places_[name] = {first, partners_.size()};
  }

  /// `beside` has the lengths of arrays that stayed in place, and are no files.
  void conclude(const std::map<std::size_t, std::string>& beside) {
    compare::explain_by_order(partners_, tolerance_);
    for (const auto& [name, place] : places_) {
      if (walked_.differing.contains(name))
        overrule(name, std::span(partners_).subspan(place.first, place.second - place.first),
                 walked_.differing[name].comparison);
    }
    for (const auto& [length, name] : beside) still_.try_emplace({"", length}, name);
    for (const auto& [name, found] : walked_.differing) {
      for (const auto& [length, move] : found.comparison.moved_rows) {
        if (is_reordered(found.comparison) && (is_array(name) || is_container(name)))
          moved_.try_emplace({numbers_of(name), length}, name, move);
      }
    }
    for (auto& [name, found] : walked_.differing) {
      const std::string obstacle = is_reordered(found.comparison) ? obstacle_to(name, found.comparison) : "";
      if (obstacle.empty()) continue;
      found.comparison.restructure(found.comparison.first + ", and " + obstacle);
      found.comparison.conclude();
    }
  }

 private:
  using Length = std::pair<std::string, std::size_t>;  ///< With the numbers in the file's name.

  /// Of a mesh or a container, only the first row that moved is known here.
  std::string obstacle_to(const std::string& file, const Comparison& found) {
    for (const auto& [length, move] : found.moved_rows) {
      for (const Length& key : {Length{numbers_of(file), length}, Length{"", length}}) {
        if (still_.contains(key)) return excerpt(still_[key]) + " has a row for each and stayed as it was";
        if (!is_array(file) && moved_.contains(key) && moved_[key].second != move)
          return "the rows of " + excerpt(moved_[key].first) + " moved in another way";
      }
      if (may_have_rows(file) || partners_.empty()) continue;
      if (!references_) references_.emplace(partners_);
      for (const Partner* index : references_->indices_of(length, nullptr)) {
        if (!index->is_explained && index->role != Partner::Role::counts)
          return excerpt(index->name) + " may refer to them by number";
      }
    }
    return "";
  }

  [[nodiscard]] Kind kind_of(const std::string& file) const {
    return walked_.differing.contains(file) ? walked_.differing[file].comparison.kind : Kind::identical;
  }

  Partner* add_tensors(const std::string& file, const std::string& name, Tensor a, const Tensor& b) {
    std::optional<Partner> partner = compare::partner_of(name, a, b);
    if (!partner) return nullptr;
    a = partner->tensors[0];
    a.rows_in_order = true;
    if (kind_of(file) > Kind::metadata) partner->found = compare::compare_tensors(a, b, tolerance_.for_file(file));
    return &partners_.emplace_back(std::move(*partner));
  }

  void add_records(const std::string& file, Parts a, Parts b) {
    const std::vector<Content> ours = compare::flattened(std::move(a), file);
    const std::vector<Content> theirs = compare::flattened(std::move(b), file);
    bool is_whole = ours.size() == theirs.size();
    for (std::size_t i = 0; is_whole && i < ours.size(); ++i) {
      const auto* x = std::get_if<Tensor>(&ours[i].value);
      const auto* y = std::get_if<Tensor>(&theirs[i].value);
      is_whole = x != nullptr && y != nullptr && ours[i].name == theirs[i].name &&
                 add_tensors(file, ours[i].name, *x, *y) != nullptr;
    }
    if (!is_whole) partners_.push_back({file});
  }

  void add_tables(const std::string& file, const Table& a, const Table& b) {
    const auto is_integer = [](const Column& column) { return column.precision == Precision::integer; };
    const bool is_whole = std::ranges::all_of(a.columns, is_integer) && std::ranges::all_of(b.columns, is_integer);
    const auto is_in_b = [&](const Column& column) { return b.find(column.name) != nullptr; };
    if (!std::ranges::all_of(a.columns, is_in_b)) return;
    Partner* partner = add_tensors(file, file, tensor_of(a, is_whole), tensor_of(b, is_whole));
    if (partner != nullptr && !is_whole && has_ids(a)) partner->role = Partner::Role::follows;
    if (is_whole) exact_.insert(file);
  }

  void add_lines(const std::string& file, std::string_view a, std::string_view b) {
    std::array<std::vector<std::int64_t>, 2> labels;
    for (const std::size_t side : {0, 1}) {
      for (std::string_view text = trimmed(without_bom(side == 0 ? a : b)); !text.empty();)
        labels[side].push_back(static_cast<std::int64_t>(std::hash<std::string_view>{}(trimmed(take_line(text)))));
    }
    if (labels[0].size() != labels[1].size() || labels[0].size() < 2) return;
    const bool has_header = has_any(file, {".csv", ".tsv"}) && !lengths_.contains(labels[0].size());
    for (std::size_t side = 0; has_header && side < 2; ++side) labels[side].erase(labels[side].begin());
    if (!walked_.differing.contains(file) || is_in_place(walked_.differing[file].comparison)) labels[1] = labels[0];
    partners_.push_back(compare::partner_of(file, labels));
  }

  void overrule(const std::string& file, std::span<const Partner> partners, Comparison& own) const {
    const auto blocked = std::ranges::find_if(partners, [](const Partner& each) { return !each.obstacle.empty(); });
    if (is_reordered(own) && blocked != partners.end()) {
      own.restructure(blocked->obstacle);
      return own.conclude();
    }
    const auto is_explained = [](const Partner& each) { return each.is_explained && each.found.kind < Kind::changed; };
    if (own.kind != Kind::changed || !(is_array(file) || exact_.contains(file)) || partners.empty() ||
        !std::ranges::all_of(partners, is_explained))
      return;
    Comparison explained;
    explained.read_as = own.read_as;
    explained.reorder("its rows moved, or were renumbered, with those of other files");
    for (const Partner& partner : partners) explained.spread.add(partner.found.spread);
    explained.conclude();
    own = std::move(explained);
  }

  const compare::Tolerance& tolerance_;
  Walk& walked_;
  std::vector<Partner> partners_;
  std::map<std::string, std::pair<std::size_t, std::size_t>> places_;  ///< Of each file's partners.
  std::set<std::size_t> lengths_;
  std::map<Length, std::string> still_;
  std::map<Length, std::pair<std::string, std::pair<std::size_t, std::size_t>>> moved_;
  std::optional<compare::References> references_;
  std::set<std::string> exact_;  ///< Tables of whole numbers.
};

/// Arrays come first, as they say which lengths matter. None if no order is in question.
std::vector<std::string> candidates_in(const Listing& a, const Listing& b, const Visitor& visitor, const Walk& walked) {
  const bool has_moved = std::ranges::any_of(walked.differing, [](const auto& each) {
    const Comparison& found = each.second.comparison;
    return is_reordered(found) ? may_have_rows(each.first) || !found.moved_rows.empty()
                               : found.kind == Kind::changed && !found.restructured && is_array(each.first);
  });
  std::vector<std::string> names;
  std::set<std::string> patterns;
  for (const std::string& name : has_moved ? walked.names : std::vector<std::string>{}) {
    patterns.insert(pattern_of(name));
    if ((may_have_rows(name) || is_tree(name) || is_container(name)) && a.has_file(name) && b.has_file(name) &&
        !visitor.is_converted(name))
      names.push_back(name);
  }
  std::ranges::stable_sort(names, {}, [](const std::string& name) {
    return is_array(name) ? 0 : is_tree(name) ? 2 : 1;
  });
  return patterns.size() > 1 ? names : std::vector<std::string>{};
}

}  // namespace

void hold_against_neighbours(const Listing& a, const Listing& b, Visitor& visitor, const compare::Tolerance& tolerance,
                             const std::map<std::size_t, std::string>& still_rows, Walk& walked) {
  Neighbours neighbours(tolerance, walked);
  const std::vector<std::string> candidates = candidates_in(a, b, visitor, walked);
  for (const std::string& name : candidates) {
    try {
      neighbours.add(name, visitor.read(in_memory(a[name])), visitor.read(in_memory(b[name])));
    } catch (const Error&) {
      continue;  // If it differs, that has been reported.
    }
  }
  neighbours.conclude(still_rows);
}

}  // namespace ordito::diff
