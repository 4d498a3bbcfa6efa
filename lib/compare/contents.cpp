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
  auto* model = model_in(content.value);
  return model != nullptr ? std::move(*model) : as_point_cloud(content);
}

Comparison as_lines_or_bytes(const Content& a, const Content& b, const Tolerance& tolerance) {
  const auto has_lines = [](const Content& content) {
    return !std::holds_alternative<Opaque>(content.value) && !content.bytes.view().empty() &&
           is_text(content.bytes.view());
  };
  const Text* first = std::get_if<Text>(&a.value);
  const Text* second = std::get_if<Text>(&b.value);
  const bool are_lines = first != nullptr ? second != nullptr || has_lines(b) : second != nullptr && has_lines(a);
  if (!are_lines) return compare_bytes(a.bytes, b.bytes);
  Text form = first != nullptr ? *first : *second;
  form.lines_stand_alone =
      first != nullptr && second != nullptr && first->lines_stand_alone && second->lines_stand_alone;
  return compare_texts(a.bytes.view(), b.bytes.view(), tolerance, form);
}

Comparison compare_tables(Table& a, Table& b, const Tolerance& tolerance) {
  const auto stands_in_place = [](const Column& x, const Column& y) {
    return x.name == y.name || x.precision == Precision::label;
  };
  Comparison result;
  if (a.columns.size() == b.columns.size() && !std::ranges::equal(a.columns, b.columns, stands_in_place))
    result.reorder("the columns are in another order");
  const Fields fields = pair_columns(a, b, tolerance, "rows", result);
  Fields timeless = fields;
  const bool has_times = std::erase_if(timeless, [](const Field& field) { return field.name.ends_with(kOwnTime); }) > 0;
  Comparison timed = result;
  if (!timeless.empty()) compare_rows(timeless, a.rows, b.rows, "row", result);
  result.conclude();
  if (!has_times || result.moved_rows.empty() || result.kind == Kind::changed) return result;
  compare_rows(fields, a.rows, b.rows, "row", timed);
  timed.conclude();
  const auto time = std::ranges::find_if(fields, [](const Field& field) { return field.name.ends_with(kOwnTime); });
  if (timed.kind == Kind::changed)
    timed.notes.push_back("the records moved without their times; if those are no data, add " +
                          shell_line(std::array<std::string, 2>{"--ignore-field", "^" + time->name_in_file + "$"}));
  return timed;
}

Comparison compare_values(Content& a, Content& b, const Tolerance& tolerance, bool want_heat, RowOrder order) {
  const auto is_cloud = [](const Content& content) {
    return std::holds_alternative<BoxedModel>(content.value) || std::holds_alternative<Tensor>(content.value);
  };
  if ((std::holds_alternative<BoxedModel>(a.value) || std::holds_alternative<BoxedModel>(b.value)) && is_cloud(a) &&
      is_cloud(b)) {
    Model first = as_model(a);
    return compare_models(std::move(first), as_model(b), tolerance, want_heat);
  }
  if (a.value.index() != b.value.index()) return as_lines_or_bytes(a, b, tolerance);
  if (auto* tree = std::get_if<TreePointer>(&a.value))
    return compare_trees(**tree, *std::get<TreePointer>(b.value), tolerance);
  if (auto* tensor = std::get_if<Tensor>(&a.value))
    return compare_tensors(*tensor, std::get<Tensor>(b.value), tolerance, order);
  if (auto* table = std::get_if<Table>(&a.value)) return compare_tables(*table, std::get<Table>(b.value), tolerance);
  if (auto* parts = std::get_if<Parts>(&a.value)) return compare_parts(*parts, std::get<Parts>(b.value), tolerance);
  if (auto* graph = std::get_if<Graph>(&a.value)) return compare_graphs(*graph, std::get<Graph>(b.value), tolerance);
  if (auto* image = std::get_if<Image>(&a.value))
    return compare_images(*image, std::get<Image>(b.value), tolerance, want_heat);
  const bool is_nothing = std::holds_alternative<Archive>(a.value) ||
                          (std::holds_alternative<Opaque>(a.value) && same_bytes(a.bytes, b.bytes));
  return is_nothing ? Comparison{} : as_lines_or_bytes(a, b, tolerance);
}

}  // namespace

Comparison compare_contents(Content& a, Content& b, const Tolerance& tolerance, bool want_heat, RowOrder order) {
  Comparison result = compare_values(a, b, tolerance, want_heat, order);
  if (result.spread.beyond > 0 && result.spread.needs.empty()) result.spread.note_need("", result.spread.absolute);
  if (!tolerance.geometry_only && !same_bytes(a.unread, b.unread)) {
    result.restructure("they differ in bytes that belong to nothing in the format, at " +
                       first_difference(a.unread, b.unread) + " of those");
    result.conclude();
  }
  result.read_as = a.read_as == b.read_as ? a.read_as : a.read_as + " and " + b.read_as;
  for (const Content* content : {&a, &b}) {
    for (const std::string& note : content->notes) {
      if (std::ranges::count(result.notes, note) == 0 && result.notes.size() < 100) result.notes.push_back(note);
    }
  }
  return result;
}

}  // namespace ordito::compare
