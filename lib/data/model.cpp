#include "data/model.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "base/error.hpp"
#include "sizes.hpp"

namespace ordito {

std::string Column::name_in_file() const {
  constexpr std::string_view kColumn = "column ";
  constexpr std::string_view kField = "field ";
  if (name.starts_with(kField)) return name.substr(0, name.find('[')).substr(kField.size());
  if (!name.starts_with(kColumn)) return name.substr(0, name.find_first_of("[,"));
  return name.substr(0, name.rfind(", as text")).substr(kColumn.size());
}

bool Model::is_derived(const std::string& column) const {
  return std::ranges::any_of(derived, [&](const std::string& start) { return column.starts_with(start); });
}

const Column* Table::find(const std::string& name) const {
  const auto place = places_.find(name);
  return place == places_.end() ? nullptr : &columns[place->second];
}

Column& Table::column(std::string_view name, Precision precision) {
  if (const auto place = places_.find(name); place != places_.end()) return columns[place->second];
  places_.emplace(name, columns.size());
  return columns.emplace_back(Column{std::string(name), precision, {}});
}

void Table::finish(std::size_t count) {
  rows = count;
  for (Column& each : columns) each.values.resize(count, kAbsent);
}

void Table::number_rows(const std::string& name) {
  std::vector<double>& numbers = column(name, Precision::integer).values;
  numbers.resize(rows);
  std::iota(numbers.begin(), numbers.end(), 0);
}

void Table::remove(const std::string& name) {
  keep_columns([&](const std::string& other) { return other != name; });
}

void Table::keep_columns(const std::function<bool(const std::string&)>& keep) {
  std::erase_if(columns, [&](const Column& each) { return !keep(each.name); });
  places_.clear();
  for (std::size_t i = 0; i < columns.size(); ++i) places_[columns[i].name] = i;
}

void Polygons::end_face_at(std::size_t end) {
  if (end > 3 * kernels::kMaxMeshElements) fail("the faces are past the limit of 2.1 billion corners");
  while (ends_.size() < count_) ends_.push_back(static_cast<std::uint32_t>(3 * (ends_.size() + 1)));
  ends_.push_back(static_cast<std::uint32_t>(end));
  ++count_;
}

void Polygons::set_triangles(std::vector<std::int32_t> triangles) {
  corners = std::move(triangles);
  count_ = corners.size() / 3;
  ends_.clear();
}

void Polygons::append(const Polygons& other) {
  const std::size_t first = corners.size();
  corners.insert(corners.end(), other.corners.begin(), other.corners.end());
  if (all_triangles() && other.all_triangles()) {
    count_ += other.size();
    return;
  }
  for (std::size_t face = 0; face < other.size(); ++face) end_face_at(first + other.start(face + 1));
}

float Rounding::round(double x) {
  const auto rounded = static_cast<float>(x);
  if (rounded != x && std::isfinite(x)) {
    ++count;
    largest = std::max(largest, std::abs(rounded - x));
  }
  return rounded;
}

void add_positions_of(const Table& vertex_data, std::span<const std::int32_t> vertices, std::size_t ends,
                      Table& table) {
  table.rows = vertices.size() / ends;
  for (std::size_t k = 0; k < 3 * ends; ++k) {
    const Column& axis = vertex_data.columns[k % 3];
    Column& column = table.column(k < 3 ? axis.name : "end " + axis.name, axis.precision);
    for (std::size_t i = k / 3; i < vertices.size(); i += ends)
      column.values.push_back(axis.values[static_cast<std::size_t>(vertices[i])]);
  }
}

bool Model::add_coordinate(double x, bool wide) {
  return std::isfinite(wide ? wide_positions.emplace_back(x) : positions.emplace_back(rounding.round(x)));
}

void Model::finish_tables() {
  vertex_data.finish(vertex_data.rows);
  face_data.finish(faces.size());
  corner_data.finish(faces.corners.size());
  for (auto& [name, table] : other_data) table.finish(table.rows);
}

std::vector<std::int32_t> Model::unused_vertices() const {
  std::vector<bool> is_used(vertex_data.rows);
  for (const std::int32_t vertex : faces.corners) is_used[vertex] = true;
  std::vector<std::int32_t> unused;
  for (std::int32_t vertex = 0; vertex < std::ssize(is_used); ++vertex) {
    if (!is_used[vertex]) unused.push_back(vertex);
  }
  return unused;
}

Frame::Frame(std::span<const double> positions) {
  if (positions.size() < origin_.size()) return;
  std::copy_n(positions.begin(), origin_.size(), origin_.begin());
  double size = 0;
  for (std::size_t i = 0; i < positions.size(); ++i)
    size = std::max(size, std::abs(positions[i] / 2 - origin_[i % 3] / 2));
  if (size > 0 && std::isfinite(size)) exponent_ = std::ilogb(size);
}

float Frame::place(double x, std::size_t axis) const {
  return static_cast<float>(std::ldexp(x / 2 - origin_[axis] / 2, 1 - exponent_));
}

std::vector<float> centred_positions(std::span<const double> positions) {
  const Frame frame(positions);
  std::vector<float> centred(positions.size());
  for (std::size_t i = 0; i < positions.size(); ++i) centred[i] = frame.place(positions[i], i % 3);
  return centred;
}

std::vector<float> rounded_positions(const Table& vertex_data) {
  std::vector<float> positions(3 * vertex_data.rows);
  for (std::size_t i = 0; i < positions.size(); ++i) {
    const auto x = static_cast<float>(vertex_data.columns[i % 3].values[i / 3]);
    positions[i] = std::isfinite(x) ? x : 0;
  }
  return positions;
}

}  // namespace ordito
