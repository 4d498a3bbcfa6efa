#include "diff/neighbours.hpp"

#include <charconv>
#include <numeric>

#include "base/json.hpp"
#include "base/numbered.hpp"
#include "base/text.hpp"
#include "compare/compare.hpp"
#include "formats/table.hpp"

namespace ordito::diff {
namespace {

using compare::Comparison;
using compare::Partner;
using Labels = std::array<std::vector<std::int64_t>, 2>;

bool is_reordered(const Comparison& found) { return found.reordered && found.kind < Kind::changed; }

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
  return table.columns.size() > 1 && std::ranges::any_of(table.columns, [&](const Column& column) {
           const bool is_exact = column.precision == Precision::integer || column.precision == Precision::label;
           return is_exact && std::ranges::none_of(column.values, [](double x) { return std::isnan(x); }) &&
                  std::set(column.values.begin(), column.values.end()).size() == table.rows;
         });
}

/// Text is a column if it has one word to a line.
std::vector<std::int64_t> words_of(std::string_view text) {
  std::vector<std::int64_t> labels;
  for (text = trimmed(without_bom(text)); !text.empty();) {
    const std::string_view line = trimmed(take_line(text));
    if (split_words(line).size() != 1) return {};
    labels.push_back(static_cast<std::int64_t>(std::hash<std::string_view>{}(line)));
  }
  return labels;
}

/// None unless it is all whole numbers.
std::vector<std::int64_t> numbers_of(std::string_view text) {
  std::vector<std::int64_t> numbers;
  for (const std::string_view word : split_words(without_bom(text))) {
    if (std::from_chars(word.begin(), word.end(), numbers.emplace_back()).ptr != word.end()) return {};
  }
  return numbers;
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

  /// For a mesh, with the order that its vertices and faces were found in.
  void add_orders(const std::string& file, const Model& model, const Comparison& found) {
    for (const std::size_t rows : std::set{model.vertex_data.rows, model.faces.size()}) {
      Labels labels{std::vector<std::int64_t>(rows), std::vector<std::int64_t>(rows)};
      for (std::vector<std::int64_t>& side : labels) std::iota(side.begin(), side.end(), 0);
      if (const auto moved = found.moved_rows.find(rows); moved != found.moved_rows.end())
        labels[0].assign(moved->second.begin(), moved->second.end());
      if (rows > 1) meshes_.push_back(compare::partner_of(file, labels));
    }
  }

  void add(const std::string& file, Content a, Content b) {
    if (a.value.index() != b.value.index()) return;
    const std::size_t first = partners_.size();
    if (const auto* tensor = std::get_if<Tensor>(&a.value))
      add_tensors(file, *tensor, std::get<Tensor>(b.value), tolerance_.for_file(file).for_field(array_name(file)));
    if (const auto* table = std::get_if<Table>(&a.value)) add_tables(file, *table, std::get<Table>(b.value));
    if (auto* parts = std::get_if<Parts>(&a.value)) {
      std::ranges::move(compare::partners_in(*parts, std::get<Parts>(b.value), tolerance_.for_file(file)),
                        std::back_inserter(partners_));
      for (const Content& part : parts->contents) {
        const std::vector<Content>& others = std::get<Parts>(b.value).contents;
        if (!std::holds_alternative<TreePointer>(part.value)) continue;
        if (const auto other = std::ranges::find(others, part.name, &Content::name); other != others.end())
          add_trees(file, part, *other);
      }
    }
    if (std::holds_alternative<Opaque>(a.value))
      partners_.emplace_back(file).tensors[0].shape = {a.bytes.view().size()};
    if (std::holds_alternative<Text>(a.value)) {
      if (const auto numbers = numbers_of(a.bytes.view());
          numbers.size() > 1 && numbers == numbers_of(b.bytes.view())) {
        const Tensor all = ordito::tensor_of(numbers, {numbers.size()});
        partners_.push_back({file, Partner::Role::stays, {all, all}});
      }
      Labels words{words_of(a.bytes.view()), words_of(b.bytes.view())};
      if (words[0].size() == words[1].size() && words[0].size() > 2) {
        partners_.push_back(compare::partner_of(file, words));
        if (words[0][0] == words[1][0]) {  // It may be a header.
          for (std::vector<std::int64_t>& side : words) side.erase(side.begin());
          partners_.push_back(compare::partner_of(file, words));
        }
      }
    }
    add_trees(file, a, b);
    note_file(file, first);
  }

  void add_lists() {
    std::set<std::size_t> lengths = compare::lengths_of(partners_);
    for (const auto& [file, found] : walked_.differing) {
      for (const auto& [rows, order] : found.comparison.moved_rows) lengths.insert(rows);
    }
    for (auto& [file, trees] : trees_) {
      const std::size_t first = partners_.size();
      compare::add_lists(*trees[0], *trees[1], file, lengths, tolerance_, partners_);
      note_file(file, first);
    }
  }

  [[nodiscard]] bool is_empty() const { return partners_.empty(); }

  void conclude() {
    std::set<std::size_t> lengths;
    for (const Partner& partner : partners_) lengths.insert(partner.rows());
    // Two meshes of one size have nothing to do with each other, unless an array has it too.
    std::set<std::size_t> taken;
    for (Partner& mesh : meshes_) {
      if (!lengths.contains(mesh.rows()) && (mesh.found.kind != Kind::changed || !taken.insert(mesh.rows()).second))
        continue;
      mesh.role = Partner::Role::leads;
      mesh.moves_alone = true;
      partners_.push_back(std::move(mesh));
      note_file(partners_.back().name, partners_.size() - 1);
    }
    compare::explain_by_order(partners_);
    for (auto& [file, found] : walked_.differing) overrule(file, found.comparison);
  }

 private:
  void add_trees(const std::string& file, const Content& a, const Content& b) {
    const std::array trees{std::get_if<TreePointer>(&a.value), std::get_if<TreePointer>(&b.value)};
    if (trees[0] != nullptr && trees[1] != nullptr) trees_.push_back({file, {*trees[0], *trees[1]}});
  }

  void note_file(const std::string& file, std::size_t first) {
    const NumberedName name(file);
    for (std::size_t i = first; i < partners_.size(); ++i) {
      Partner& partner = partners_[i];
      partner.series = name.pattern + "/" + partner.series;
      partner.step = name.joined_numbers() + partner.step;
      places_[file].push_back(i);
    }
  }

  Partner* add_tensors(const std::string& file, const Tensor& a, const Tensor& b, const compare::Limits& limits) {
    std::optional<Partner> partner = compare::partner_of(file, a, b, limits);
    if (!partner) return nullptr;
    if (walked_.differing.contains(file))
      partner->found = compare::compare_tensors(a, b, limits, compare::RowOrder::fixed);
    return &partners_.emplace_back(std::move(*partner));
  }

  void add_tables(const std::string& file, const Table& a, const Table& b) {
    const auto is_integer = [](const Column& column) { return column.precision == Precision::integer; };
    const bool is_whole = std::ranges::all_of(a.columns, is_integer) && std::ranges::all_of(b.columns, is_integer);
    const auto is_in_b = [&](const Column& column) { return b.find(column.name) != nullptr; };
    if (!std::ranges::all_of(a.columns, is_in_b)) return;
    Partner* partner = add_tensors(file, tensor_of(a, is_whole), tensor_of(b, is_whole), loosest_of(file));
    if (!is_whole) judged_.insert(file);
    if (partner != nullptr && !is_whole && has_ids(a)) partner->role = Partner::Role::follows;
  }

  /// A table has been judged column by column. Here it is only asked how its rows moved.
  [[nodiscard]] compare::Limits loosest_of(const std::string& file) const {
    const auto found = walked_.differing.find(file);
    return {found == walked_.differing.end() ? 0 : found->second.comparison.spread.absolute, 0x1p-23, {}};
  }

  void overrule(const std::string& file, Comparison& own) {
    Comparison explained;
    bool is_explained = !own.restructured && !places_[file].empty() && !judged_.contains(file);
    for (const std::size_t i : places_[file]) {
      const Partner& partner = partners_[i];
      if (is_reordered(own) && !partner.obstacle.empty()) {
        own.restructure(own.first + ", but " + partner.obstacle);
        return own.conclude();
      }
      if (own.parts.empty() && partner.is_held()) own.notes.push_back(partner.obstacle);
      is_explained = is_explained && partner.is_explained;
      explained.spread.add(partner.found.spread);
    }
    // Of a container, more may differ than has rows.
    if (own.kind != Kind::changed || !is_explained ||
        std::ranges::any_of(own.parts, [&](const compare::PartDifference& part) {
          return std::ranges::none_of(places_[file], [&](std::size_t i) { return partners_[i].name == part.name; });
        }))
      return;
    explained.read_as = own.read_as;
    explained.reorder("its rows moved, or were renumbered, with those of other files");
    explained.conclude();
    own = std::move(explained);
  }

  const compare::Tolerance& tolerance_;
  Walk& walked_;
  std::vector<Partner> partners_;
  std::vector<Partner> meshes_;
  std::set<std::string> judged_;  ///< Tables of floats, for which no other order can be found here.
  std::vector<std::pair<std::string, std::array<TreePointer, 2>>> trees_;
  std::map<std::string, std::vector<std::size_t>> places_;  ///< Of each file's partners.
};

}  // namespace

void hold_against_neighbours(const Listing& a, const Listing& b, Visitor& visitor, const compare::Tolerance& tolerance,
                             Walk& walked, const Holder* holder) {
  const bool has_moved = std::ranges::any_of(walked.differing, [](const auto& each) {
    const Comparison& found = each.second.comparison;
    return is_reordered(found) ||
           (found.kind == Kind::changed && !found.restructured && formats::has_extension(each.first, ".npy"));
  });
  std::vector<std::string> names;
  std::set<std::string> patterns;
  for (const std::string& name : has_moved ? walked.names : std::vector<std::string>{}) {
    if (!a.has_file(name) || !b.has_file(name) || visitor.is_converted(name) || tolerance.is_apart(name)) continue;
    names.push_back(name);
    patterns.insert(NumberedName(name).pattern);
  }
  if (patterns.size() < (holder != nullptr ? 1 : 2)) return;
  Neighbours neighbours(tolerance, walked);
  if (holder != nullptr) neighbours.add(Holder::kName, holder->contents[0], holder->contents[1]);
  const auto add = [&](const std::string& name) {
    try {
      Content ours = visitor.read(in_memory(a[name]));
      const auto* model = model_in(ours.value);
      if (model == nullptr) return neighbours.add(name, std::move(ours), visitor.read(in_memory(b[name])));
      const Kind kind = walked.differing.contains(name) ? walked.differing[name].comparison.kind : Kind::identical;
      const bool has_moved_rows = kind == Kind::reordered || kind == Kind::reordered_noise;
      if (kind <= Kind::reordered_noise)
        neighbours.add_orders(name, *model,
                              has_moved_rows ? visitor.compare(a[name], b[name]).comparison : Comparison{});
    } catch (const Error&) {
      return;  // If it differs, that has been reported.
    }
  };
  // Meshes take long to read, and count only beside something else.
  const auto meshes = std::ranges::stable_partition(names, std::not_fn(formats::may_hold_surface));
  std::for_each(names.begin(), meshes.begin(), add);
  neighbours.add_lists();
  if (!neighbours.is_empty()) std::ranges::for_each(meshes, add);
  neighbours.conclude();
}

}  // namespace ordito::diff
