// Chooses the comparison that suits two contents.
#include "base/error.hpp"
#include "base/text.hpp"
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
    if (a.value.index() != b.value.index() || std::holds_alternative<Opaque>(a.value))
      return compare_bytes(a.bytes.view(), b.bytes.view());
    if (const auto* text = std::get_if<Text>(&a.value))
      return compare_texts(a.bytes.view(), b.bytes.view(), tolerance_, text->comment);
    if (const auto* tensor = std::get_if<Tensor>(&a.value))
      return compare_tensors(*tensor, std::get<Tensor>(b.value), tolerance_);
    Comparison result;
    if (auto* table = std::get_if<Table>(&a.value)) add(*table, std::get<Table>(b.value), result);
    if (auto* parts = std::get_if<Parts>(&a.value)) add(*parts, std::get<Parts>(b.value), result);
    if (auto* sequence = std::get_if<Sequence>(&a.value)) add(*sequence, std::get<Sequence>(b.value), result);
    result.conclude();
    return result;
  }

 private:
  void add(Table& a, Table& b, Comparison& result) const {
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

  void add(Sequence& a, Sequence& b, Comparison& result) const {
    if (a.contents.size() != b.contents.size())
      result.restructure(fmt::format("{} against {}", counted(a.contents.size(), "item"), b.contents.size()));
    for (std::size_t i = 0; i < std::min(a.contents.size(), b.contents.size()); ++i)
      add_part(fmt::format("item {}", i), a.contents[i], b.contents[i], result);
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
  return Comparer(tolerance, want_heat)(a, b);
}

}  // namespace ordito::compare
