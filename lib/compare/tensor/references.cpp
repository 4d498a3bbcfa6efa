#include "compare/tensor/references.hpp"

#include "compare/bytes.hpp"

namespace ordito::compare {
namespace {

using Role = Partner::Role;

/// Where ragged rows begin and end.
bool may_be_offsets(const Tensor& tensor) {
  if (!tensor.is_whole() || tensor.shape.size() != 1 || tensor.size() < 3 || (tensor[0] != 0 && tensor[0] != 1))
    return false;
  for (std::size_t i = 1; i < tensor.size(); ++i) {
    if (tensor[i] < tensor[i - 1]) return false;
  }
  return true;
}

/// 0, 1, 2 or 1, 2, 3, as the names of classes or of steps are.
bool is_enumeration(const Tensor& tensor) {
  if (!may_be_offsets(tensor)) return false;
  for (std::size_t i = 1; i < tensor.size(); ++i) {
    if (tensor[i] != tensor[i - 1] + 1) return false;
  }
  return true;
}

bool stands_for_none(double x) { return x < 0 || x >= INT32_MAX; }

}  // namespace

bool has_equal_rows(const Tensor& tensor) {
  const std::size_t size = tensor.size();
  const std::size_t width = size == 0 || tensor.shape.empty() ? 1 : size / tensor.shape[0];
  for (std::size_t i = width; i < (tensor.strides.empty() ? std::min(size, 2 * width) : size); ++i) {
    if (!Rule::same(tensor[i], tensor[i - width]) || tensor.lacks(i) != tensor.lacks(i - width)) return false;
  }
  if (!tensor.strides.empty() || size == 0) return true;
  const std::string_view data = tensor.data;
  const std::size_t row = width * size_of(tensor.type);
  const bool are_equal =
      same_bytes(tensor.owner.slice(data.substr(row)), tensor.owner.slice(data.substr(0, data.size() - row)));
  tensor.owner.release(data);
  return are_equal;
}

References::References(std::span<Partner> partners) {
  for (const Partner& partner : partners) {
    note_followers(partner);
    if (partner.role != Role::leads) continue;
    lengths_.insert(partner.rows());
    if (!partner.tensors[0].is_whole()) lengths_of_groups_[partner.group].insert(partner.rows());
  }
  for (Partner& partner : partners) {
    std::optional<Numbers> numbers = numbers_in(partner);
    if (!numbers) continue;
    find_targets(partner, *numbers);
    for (const std::size_t length : numbers->targets) {
      const bool is_at_home = lengths_of_groups_[partner.group].contains(length);
      bound_[length][is_at_home ? "/" + partner.group : ""].push_back(&partner);
    }
    if (numbers->targets.empty()) loose_.emplace(numbers->most_of_a_column, &partner);
    numbers_[&partner] = std::move(*numbers);
  }
}

void References::note_followers(const Partner& partner) {
  constexpr std::size_t kLongestVector = 9;  // Short axes are alike by chance.
  if (partner.role == Role::opaque) opaque_ = &partner;
  if (partner.role >= Role::counts) return;
  const Tensor& tensor = partner.tensors[0];
  for (std::size_t axis = 1; axis + (tensor.is_text ? 1 : 0) < tensor.shape.size(); ++axis) {
    if (tensor.shape[axis] > kLongestVector) followers_.emplace(tensor.shape[axis], &partner);
  }
  if (partner.role == Role::stays && !has_equal_rows(tensor)) followers_.emplace(partner.rows(), &partner);
  for (const std::size_t size : tensor.shape) ++axes_[size];
  if (!may_be_offsets(tensor) || has_equal_rows(tensor)) return;
  followers_.emplace(partner.rows() - 1, &partner);
  if (tensor[0] == 0 && !is_enumeration(tensor))
    followers_.emplace(static_cast<std::size_t>(tensor[tensor.size() - 1]), &partner);
}

std::optional<References::Numbers> References::numbers_in(const Partner& partner) const {
  constexpr std::size_t kFew = 32;
  const Tensor& tensor = partner.tensors[0];
  if (partner.role == Role::opaque || tensor.is_text || tensor.type == Scalar::boolean) return {};
  const bool is_table =
      tensor.shape.size() == 2 && tensor.shape[1] > 1 && tensor.shape[1] <= kFew && tensor.shape[0] > kFew / 4;
  if (!tensor.is_whole() && (!is_table || tensor.complex)) return {};
  const bool numbers_an_axis = tensor.size() < kFew || (axes_.contains(tensor.size()) && axes_.at(tensor.size()) > 1);
  if (partner.found.kind <= Kind::metadata && numbers_an_axis && is_enumeration(tensor)) return {};
  Numbers numbers;
  std::vector<double> columns(is_table ? tensor.shape[1] : 1);
  for (std::size_t i = 0, size = tensor.size(); i < size; ++i) {
    const double x = tensor[i];
    if (x != std::floor(x)) return {};
    if (stands_for_none(x)) continue;
    numbers.least = std::min(numbers.least, x);
    columns[i % columns.size()] = std::max(columns[i % columns.size()], x);
  }
  numbers.most = numbers.most_of_a_column = std::ranges::max(columns);
  for (const double most : columns) {
    if (most >= kFew) numbers.most_of_a_column = std::min(numbers.most_of_a_column, most);
  }
  const bool is_one_number = tensor.size() == 1 && !tensor.shape.empty() && partner.role != Role::stays;
  return numbers.least < numbers.most || is_one_number ? std::optional(numbers) : std::nullopt;
}

void References::find_targets(const Partner& index, Numbers& numbers) const {
  const auto most = static_cast<std::size_t>(numbers.most);
  // Cells use every vertex, or all but a few.
  for (const std::size_t length : {most + 1, most}) {
    const bool fits =
        (length > most || numbers.least > 0) && index.tensors[0].size() >= length && length != index.rows();
    if (fits && lengths_.contains(length)) numbers.targets.insert(length);
  }
  const auto own = lengths_of_groups_.find(index.group);
  if (numbers.targets.empty() && is_numbered(index.group) && own != lengths_of_groups_.end()) {
    numbers.targets.insert(own->second.lower_bound(most), own->second.end());
    if (numbers.targets == std::set{index.rows()}) numbers.targets.clear();
  }
}

const Partner* References::follower_of(std::size_t rows) const {
  return followers_.contains(rows) ? followers_.at(rows) : opaque_;
}

bool References::refers_to_itself(const Partner& partner) const {
  if (!numbers_.contains(&partner) || partner.width() == 1 || partner.tensors[0].type == Scalar::u8 ||
      !partner.tensors[0].is_whole())
    return false;
  const Numbers& numbers = numbers_.at(&partner);
  const auto rows = static_cast<double>(partner.rows());
  return numbers.most <= rows && 2 * numbers.most >= rows &&
         (numbers.targets.empty() || numbers.targets.contains(partner.rows()));
}

std::vector<Partner*> References::indices_of(std::size_t rows, const std::string* group) const {
  constexpr double kMostClasses = 32;
  std::vector<Partner*> indices;
  const auto add = [&](Partner* index) {
    const Numbers& numbers = numbers_.at(index);
    const auto length = static_cast<double>(rows);
    const bool has_few_values = numbers.most < std::min(kMostClasses, length / 2);
    const bool repeats_them = static_cast<double>(index->rows()) > 4 * std::max(numbers.most, 1.0);
    const bool holds_classes = index->width() == 1 && has_few_values && repeats_them;
    // A single column that moves with the rows is their ids or their classes.
    const bool moves_along = index->may_move() && index->rows() == rows && !refers_to_itself(*index);
    if (!holds_classes && !moves_along && (numbers.most_of_a_column < length || numbers.least > 0))
      indices.push_back(index);
  };
  if (const auto bound = bound_.find(rows); bound != bound_.end() && group == nullptr) {
    for (const auto& [name, partners] : bound->second) std::ranges::for_each(partners, add);
  } else if (bound != bound_.end()) {
    for (const std::string& name : {"/" + *group, std::string()}) {
      if (bound->second.contains(name)) std::ranges::for_each(bound->second.at(name), add);
    }
  }
  const auto end = loose_.upper_bound(static_cast<double>(rows));
  for (auto each = loose_.begin(); each != end; ++each) add(each->second);
  return indices;
}

std::vector<Tensor> References::renumbered(const Partner& index, std::span<const Row> in_b) const {
  const Numbers& numbers = numbers_.at(&index);
  const Tensor& tensor = index.tensors[0];
  std::vector<Tensor> ways;
  for (const std::int64_t first : {0, 1}) {
    if (numbers.least < static_cast<double>(first) || numbers.most >= static_cast<double>(std::ssize(in_b) + first))
      continue;
    std::vector<std::int64_t> values(tensor.size());
    for (std::size_t i = 0; i < values.size(); ++i)
      values[i] = stands_for_none(tensor[i]) ? static_cast<std::int64_t>(std::clamp(tensor[i], -0x1p62, 0x1p62))
                                             : in_b[static_cast<std::size_t>(tensor[i]) - first] + first;
    ways.push_back(tensor_of(values, tensor.shape));
  }
  return ways;
}

}  // namespace ordito::compare
