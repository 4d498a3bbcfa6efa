#include <fmt/format.h>

#include "base/json.hpp"
#include "base/text.hpp"
#include "compare/compare.hpp"

namespace ordito::compare {
namespace {

/// All that has one path but for its places in lists. Its numbers are an array, with an axis for each of those lists.
struct Path {
  std::map<std::string_view, Path> members;
  std::unique_ptr<Path> items;
  std::size_t length = 0;  ///< Of its lists.
  std::array<std::vector<double>, 2> numbers;
  std::size_t visited = 0;
  std::optional<TensorRules> rules;
  double largest_gap = 0;

  /// A null stands where JSON has no NaN.
  static bool are_numbers(const Tree& a, const Tree& b) {
    return (a.is_number() || a.is_null()) && (b.is_number() || b.is_null());
  }

  void gather(const Tree& a, const Tree& b) {
    if (are_numbers(a, b)) {
      numbers[0].push_back(a.is_null() ? kAbsent : a.get<double>());
      numbers[1].push_back(b.is_null() ? kAbsent : b.get<double>());
    } else if (a.is_object() && b.is_object()) {
      for (const auto& [key, value] : a.get_ref<const Tree::object_t&>()) {
        if (const auto other = b.find(key); other != b.end()) members[key].gather(value, *other);
      }
    } else if (a.is_array() && b.is_array() && a.size() == b.size()) {
      if (!items) items = std::make_unique<Path>();
      length = a.size();
      for (std::size_t i = 0; i < a.size(); ++i) items->gather(a[i], b[i]);
    }
  }
};

/// Those that the other mapping has too.
Tree keys_in_order(const Tree& mapping, const Tree& other) {
  Tree keys = Tree::array();
  for (const Tree& key : mapping[kOrderOfKeys]) {
    if (!key.is_string() || other.contains(key)) keys.push_back(key);
  }
  return keys;
}

class TreeComparer {
 public:
  explicit TreeComparer(const Tolerance& tolerance) : tolerance_(tolerance) {}

  Comparison compare(const Tree& a, const Tree& b) {
    visit(a, b, nullptr);
    result_.conclude();
    return std::move(result_);
  }

 private:
  [[nodiscard]] std::string place() const { return place_.empty() ? "the root" : printable(place_); }

  void differ(const std::string& note) {
    constexpr std::size_t kMostNotes = 100;
    if (result_.notes.size() < kMostNotes) result_.restructure(note);
    result_.count("changed_values", 1);
  }

  void measure(double a, double b, std::size_t element, Path& path) {
    if (Rule::same(a, b)) return result_.spread.note_same(a);
    if (!path.rules) {
      const Shape shape = count_of(shape_) == path.numbers[0].size() ? shape_ : Shape{path.numbers[0].size()};
      path.rules.emplace(tensor_of(path.numbers[0], shape), tensor_of(path.numbers[1], shape),
                         tolerance_.for_field(name_), true);
    }
    const double excess = path.rules->at(element).measure(a, b, result_.spread, [&] { return place(); });
    path.largest_gap = std::max(path.largest_gap, std::abs(a - b));
    if (excess > 1 || result_.spread.needs.contains(name_)) result_.spread.note_need(name_, path.largest_gap);
  }

  /// `path` is null outside any list.
  void visit(const Tree& a, const Tree& b, Path* path) {
    if (a.is_object() && b.is_object()) return visit_members(a, b, path);
    if (path == nullptr) {
      Path own;
      own.gather(a, b);
      return visit(a, b, &own);
    }
    if (a.is_array() && b.is_array()) return visit_items(a, b, *path);
    const bool both_whole = a.is_number_integer() && b.is_number_integer();
    const std::size_t element = Path::are_numbers(a, b) ? path->visited++ : 0;
    if (a.is_number() && b.is_number() && !both_whole) return measure(a.get<double>(), b.get<double>(), element, *path);
    if (a == b && (!both_whole || a.get<double>() == b.get<double>())) return;  // The library takes -1 for 2^64 - 1.
    const auto shown = [](const Tree& tree) {
      return tree.is_structured() ? std::string("an ") + tree.type_name() : printable(json_text(tree).substr(0, 100));
    };
    differ(fmt::format("{}: {} against {}", place(), shown(a), shown(b)));
  }

  void visit_members(const Tree& a, const Tree& b, Path* path) {
    const std::array lengths{place_.size(), name_.size()};
    for (const Tree* side : {&a, &b}) {
      for (const auto& [key, value] : side->get_ref<const Tree::object_t&>()) {
        for (std::string* text : {&place_, &name_}) text->append(text->empty() ? "" : ".").append(key);
        if (key == kOrderOfKeys && value.is_array()) {
          if (side == &a && b.contains(key) && keys_in_order(a, b) != keys_in_order(b, a)) differ(place() + " differs");
        } else if (!(side == &a ? b : a).contains(key)) {
          differ(fmt::format("only the {} has {}", side == &a ? "first" : "second", place()));
        } else if (side == &a) {
          visit(value, b[key], path == nullptr ? nullptr : &path->members[key]);
        }
        place_.resize(lengths[0]);
        name_.resize(lengths[1]);
      }
    }
  }

  void visit_items(const Tree& a, const Tree& b, Path& path) {
    if (a.size() != b.size())
      return differ(fmt::format("{}: {} against {}", place(), counted(a.size(), "item"), b.size()));
    const std::size_t length = place_.size();
    shape_.push_back(path.length);
    for (std::size_t i = 0; i < a.size(); ++i) {
      fmt::format_to(std::back_inserter(place_), "[{}]", i);
      visit(a[i], b[i], path.items.get());
      place_.resize(length);
    }
    shape_.pop_back();
  }

  const Tolerance& tolerance_;
  Comparison result_;
  std::string place_;
  std::string name_;  ///< The keys alone.
  Shape shape_;
};

}  // namespace

Comparison compare_trees(const Tree& a, const Tree& b, const Tolerance& tolerance) {
  return TreeComparer(tolerance).compare(a, b);
}

}  // namespace ordito::compare
