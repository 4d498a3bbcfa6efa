// Chooses the comparison that suits two contents.
#include "base/error.hpp"
#include "base/text.hpp"
#include "compare/bytes.hpp"
#include "compare/compare.hpp"
#include "compare/tables.hpp"

namespace ordito::compare {
namespace {

Model as_point_cloud(const Content& content) {
  const auto* points = std::get_if<Tensor>(&content.value);
  if (points == nullptr || points->shape.size() != 2 || points->shape[1] != 3)
    fail("{}: only an array of N x 3 points can be compared with a mesh", content.name);
  Model cloud;
  add_position_columns(cloud, precision_of(points->type));
  for (std::size_t i = 0; i < points->size(); ++i) cloud.vertex_data.columns[i % 3].values.push_back((*points)[i]);
  cloud.vertex_data.rows = points->shape[0];
  return cloud;
}

Model as_model(Content& content) {
  auto* model = std::get_if<Model>(&content.value);
  return model != nullptr ? std::move(*model) : as_point_cloud(content);
}

/// Adds what was found in one part to what was found in the whole.
void absorb(Comparison& whole, const std::string& name, Comparison part) {
  for (std::string* place : {&part.first, &part.spread.first, &part.spread.first_beyond}) {
    if (!place->empty()) *place = name + ": " + *place;
  }
  if (part.restructured) whole.restructure(part.first);
  if (part.reordered) whole.reorder(part.first);
  whole.spread.add(part.spread);
  for (const auto& [counted, number] : part.counts) whole.count(counted, number);
}

class Comparer {
 public:
  Comparer(const Tolerance& tolerance, bool want_heat) : tolerance_(tolerance), want_heat_(want_heat) {}

  Comparison operator()(Content& a, Content& b) const {
    if (std::holds_alternative<Model>(a.value) || std::holds_alternative<Model>(b.value)) {
      Model first = as_model(a);
      return compare_models(std::move(first), as_model(b), tolerance_, want_heat_);
    }
    const bool same_kind = a.value.index() == b.value.index();
    if (same_kind && std::holds_alternative<Tree>(a.value))
      return compare_trees(std::get<Tree>(a.value), std::get<Tree>(b.value), tolerance_);
    if (!same_kind || std::holds_alternative<Text>(a.value) || std::holds_alternative<Opaque>(a.value))
      return as_lines_or_bytes(a, b);
    if (const auto* tensor = std::get_if<Tensor>(&a.value))
      return compare_tensors(*tensor, std::get<Tensor>(b.value), tolerance_);
    Comparison result;
    if (auto* table = std::get_if<Table>(&a.value)) add(*table, std::get<Table>(b.value), result);
    if (auto* parts = std::get_if<Parts>(&a.value)) add(*parts, std::get<Parts>(b.value), result);
    result.conclude();
    return result;
  }

 private:
  [[nodiscard]] Comparison as_lines_or_bytes(const Content& a, const Content& b) const {
    const auto has_lines = [](const Content& content) {
      return !std::holds_alternative<Opaque>(content.value) && !std::holds_alternative<Tensor>(content.value);
    };
    if (!has_lines(a) || !has_lines(b)) return compare_bytes(a.bytes, b.bytes);
    const Text* first = std::get_if<Text>(&a.value);
    const Text* second = std::get_if<Text>(&b.value);
    Text form = first != nullptr ? *first : second != nullptr ? *second : Text{};
    form.lines_stand_alone =
        first != nullptr && second != nullptr && first->lines_stand_alone && second->lines_stand_alone;
    return compare_texts(a.bytes.view(), b.bytes.view(), tolerance_, form);
  }

  void add(Table& a, Table& b, Comparison& result) const {
    const auto stands_in_place = [](const Column& x, const Column& y) {
      return x.name == y.name || x.precision == Precision::label;
    };
    if (a.columns.size() == b.columns.size() && !std::ranges::equal(a.columns, b.columns, stands_in_place))
      result.reorder("the columns are in another order");
    const Fields fields = pair_columns(a, b, tolerance_, "rows", result);
    if (!fields.empty()) compare_rows(fields, a.rows, b.rows, "row", result);
  }

  void add(Parts& a, Parts& b, Comparison& result) const {
    std::multimap<std::string_view, Content*> unpaired;
    for (std::size_t i = 0; i < b.names.size(); ++i) unpaired.emplace(b.names[i], &b.contents[i]);
    for (std::size_t i = 0; i < a.names.size(); ++i) {
      const auto partner = unpaired.lower_bound(a.names[i]);
      if (partner == unpaired.end() || partner->first != a.names[i]) {
        result.restructure("only the first has " + excerpt(a.names[i]));
        continue;
      }
      add_part(excerpt(a.names[i]), a.contents[i], *partner->second, result);
      unpaired.erase(partner);
    }
    for (const auto& [name, content] : unpaired) result.restructure("only the second has " + excerpt(name));
  }

  void add_part(const std::string& name, Content& a, Content& b, Comparison& result) const {
    const bool both_opaque = std::holds_alternative<Opaque>(a.value) && std::holds_alternative<Opaque>(b.value);
    if (!both_opaque || a.bytes.view() != b.bytes.view()) absorb(result, name, Comparer(tolerance_, false)(a, b));
  }

  const Tolerance& tolerance_;
  bool want_heat_;
};

}  // namespace

Comparison compare_contents(Content a, Content b, const Tolerance& tolerance, bool want_heat) {
  Comparison result = Comparer(tolerance, want_heat)(a, b);
  result.read_as = a.read_as == b.read_as ? a.read_as : a.read_as + " and " + b.read_as;
  return result;
}

}  // namespace ordito::compare
