#include <fmt/format.h>

#include "base/json.hpp"
#include "base/text.hpp"
#include "compare/compare.hpp"
#include "compare/text/text_line.hpp"

namespace ordito::compare {
namespace {

/// The numbers of a list, or of lists of lists, as of one array.
struct Numbers {
  std::vector<double> values;
  Shape shape;
  bool is_ragged = false;

  /// False if it holds anything else. A null stands where JSON has no NaN.
  bool add(const Tree& tree, std::size_t depth = 0) {
    if (tree.is_number() || tree.is_null()) {
      values.push_back(tree.is_null() ? kAbsent : tree.get<double>());
      return true;
    }
    if (!tree.is_array()) return false;
    if (depth == shape.size()) shape.push_back(tree.size());
    is_ragged = is_ragged || shape[depth] != tree.size();
    return std::all_of(tree.begin(), tree.end(), [&](const Tree& item) { return add(item, depth + 1); });
  }

  [[nodiscard]] Tensor tensor() const {
    return tensor_of(values, is_ragged || count_of(shape) != values.size() ? Shape{values.size()} : shape);
  }
};

/// The numbers that the records of a list have under each key, and how many both sides have.
using Columns = std::map<std::string, std::pair<Scale, std::size_t>>;

void add_to_columns(const Tree& record, const std::string& path, std::size_t side, Columns& columns) {
  if (record.is_number()) {
    auto& [scale, count] = columns[path];
    scale.add(side, record.get<double>());
    ++count;
  }
  if (!record.is_object()) return;
  for (const auto& [key, value] : record.items()) add_to_columns(value, fmt::format("{}.{}", path, key), side, columns);
}

/// netCDF's tools note there when they ran.
bool is_same_history(const std::string& key, const Tree& a, const Tree& b) {
  const auto without_times = [](const Tree& text) {
    std::vector<std::pair<std::string, std::vector<double>>> lines;
    TextLine line;
    for (const std::string_view each : split_lines(text.get_ref<const std::string&>())) {
      line.read(each);
      lines.emplace_back(line.skeleton, std::vector<double>());
      for (const TextLine::Number& number : line.numbers) lines.back().second.push_back(number.value);
    }
    return lines;
  };
  return lower_case(key) == "@history" && a.is_string() && b.is_string() && without_times(a) == without_times(b);
}

/// Those that the other mapping has too.
Tree keys_in_order(const Tree& mapping, const Tree& other) {
  Tree keys = Tree::array();
  for (const Tree& key : mapping[kOrderOfKeys]) {
    if (!key.is_string() || other.contains(key)) keys.push_back(key);
  }
  return keys;
}

/// A date and time under such a key, outside any list, says when the file was written.
bool is_time_of_writing(const std::string& key, const Tree& value) {
  constexpr std::array kWords{"creat", "generat", "modified", "written", "saved", "exported", "timestamp"};
  const std::string name = lower_case(key);
  return value.is_string() && is_timestamp(value.get_ref<const std::string&>()) &&
         std::ranges::any_of(kWords, [&](const char* word) { return name.find(word) != std::string::npos; });
}

class TreeComparer {
 public:
  explicit TreeComparer(const Tolerance& tolerance) : tolerance_(tolerance) {}

  Comparison compare(const Tree& a, const Tree& b) {
    visit(a, b);
    result_.conclude();
    return std::move(result_);
  }

 private:
  [[nodiscard]] std::string place() const { return path_.empty() ? "the root" : printable(path_); }

  void differ(const std::string& note) {
    constexpr std::size_t kMostNotes = 100;
    if (result_.notes.size() < kMostNotes) result_.restructure(note);
    result_.count("changed_values", 1);
  }

  /// A number by itself is its own scale. In a list of records, the range of its column may be less.
  void measure_alone(double a, double b) {
    std::optional<double> scale = scale_of_one(a, b, true);
    if (const auto column = columns_.find(path_.substr(std::min(record_, path_.size()))); column != columns_.end())
      scale = std::min(column->second, std::max(std::abs(a), std::abs(b)));
    const Rule rule(tolerance_.for_field(path_), scale, steps_of(is_printed_float(a) && is_printed_float(b)));
    rule.measure(a, b, result_.spread, [&] { return place(); });
  }

  bool visit_as_array(const Tree& a, const Tree& b) {
    Numbers ours;
    Numbers theirs;
    if (rules_ || !ours.add(a) || !theirs.add(b) || ours.values.size() != theirs.values.size()) return false;
    const bool float32 =
        std::ranges::all_of(ours.values, is_printed_float) && std::ranges::all_of(theirs.values, is_printed_float);
    Tensor first = ours.tensor();
    first.is_positions = names_positions(path_);
    rules_.emplace(first, tensor_of(theirs.values, first.shape), tolerance_.for_field(path_),
                   Storage{steps_of(float32), true});
    element_ = 0;
    visit_items(a, b);
    rules_.reset();
    return true;
  }

  void visit(const Tree& a, const Tree& b) {
    if (a.is_object() && b.is_object()) return visit_members(a, b);
    if (a.is_array() && b.is_array()) {
      if (!visit_as_array(a, b)) visit_items(a, b);
      return;
    }
    const bool both_whole = a.is_number_integer() && b.is_number_integer();
    const std::size_t element = element_++;
    if (a.is_number() && b.is_number() && !both_whole) {
      if (!rules_) return measure_alone(a.get<double>(), b.get<double>());
      rules_->at(element).measure(a.get<double>(), b.get<double>(), result_.spread, [&] { return place(); });
    } else if (a != b || (both_whole && a.get<double>() != b.get<double>())) {  // The library takes -1 for 2^64 - 1.
      const auto shown = [](const Tree& tree) {
        return tree.is_structured()
                   ? std::string("an ") + tree.type_name()
                   : printable(tree.dump(-1, ' ', false, Tree::error_handler_t::replace).substr(0, 100));
      };
      differ(fmt::format("{}: {} against {}", place(), shown(a), shown(b)));
    }
  }

  void visit_members(const Tree& a, const Tree& b) {
    const std::size_t length = path_.size();
    for (const Tree* side : {&a, &b}) {
      for (const auto& [key, value] : side->get_ref<const Tree::object_t&>()) {
        path_.append(length == 0 ? "" : ".").append(key);
        if (key == kOrderOfKeys && value.is_array()) {
          if (side == &a && b.contains(key) && keys_in_order(a, b) != keys_in_order(b, a)) differ(place() + " differs");
        } else if (!(side == &a ? b : a).contains(key)) {
          differ(fmt::format("only the {} has {}", side == &a ? "first" : "second", place()));
        } else if (side == &a && !(lists_ == 0 && is_time_of_writing(key, value) && is_time_of_writing(key, b[key])) &&
                   !is_same_history(key, value, b[key])) {
          visit(value, b[key]);
        }
        path_.resize(length);
      }
    }
  }

  void visit_items(const Tree& a, const Tree& b) {
    if (a.size() != b.size())
      return differ(fmt::format("{}: {} against {}", place(), counted(a.size(), "item"), b.size()));
    const std::size_t length = path_.size();
    std::map<std::string, double> outer_columns = std::exchange(columns_, scales_of_columns(a, b));
    const std::size_t outer_record = record_;
    ++lists_;
    for (std::size_t i = 0; i < a.size(); ++i) {
      fmt::format_to(std::back_inserter(path_), "[{}]", i);
      record_ = path_.size();
      visit(a[i], b[i]);
      path_.resize(length);
    }
    --lists_;
    record_ = outer_record;
    columns_ = std::move(outer_columns);
  }

  [[nodiscard]] std::map<std::string, double> scales_of_columns(const Tree& a, const Tree& b) const {
    if (rules_ || a.size() < 2) return {};
    Columns columns;
    for (std::size_t i = 0; i < a.size(); ++i) {
      for (const std::size_t side : {0, 1}) add_to_columns(side == 0 ? a[i] : b[i], "", side, columns);
    }
    std::map<std::string, double> scales;
    for (const auto& [key, column] : columns) {
      if (column.second > 2) scales[key] = column.first.value({Steps::f64, true});
    }
    return scales;
  }

  const Tolerance& tolerance_;
  Comparison result_;
  std::string path_;
  int lists_ = 0;
  std::optional<TensorRules> rules_;  ///< Of the list of numbers that is being visited.
  std::size_t element_ = 0;
  std::map<std::string, double> columns_;  ///< The scales in the innermost list of records,
  std::size_t record_ = 0;                 ///< by what follows so much of the path.
};

}  // namespace

Comparison compare_trees(const Tree& a, const Tree& b, const Tolerance& tolerance) {
  return TreeComparer(tolerance).compare(a, b);
}

}  // namespace ordito::compare
