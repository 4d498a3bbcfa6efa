#include <fmt/format.h>

#include "base/json.hpp"
#include "base/text.hpp"
#include "compare/compare.hpp"
#include "compare/rule.hpp"
#include "compare/text_line.hpp"

namespace ordito::compare {
namespace {

/// The numbers of a list, or of lists of lists, as of one array. Any other list has none.
struct Numbers {
  double magnitude = 0;
  bool float32 = true;

  bool add(const Tree& tree) {
    if (tree.is_array()) return std::all_of(tree.begin(), tree.end(), [&](const Tree& item) { return add(item); });
    if (!tree.is_number()) return false;
    magnitude = std::max(magnitude, std::abs(tree.get<double>()));
    float32 = float32 && is_printed_float(tree.get<double>());
    return true;
  }
};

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
    visit(a, b, nullptr);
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

  void visit(const Tree& a, const Tree& b, const Rule* rule) {
    if (a.is_object() && b.is_object()) return visit_members(a, b);
    const bool both_whole = a.is_number_integer() && b.is_number_integer();
    if (Numbers numbers; rule == nullptr && !both_whole && numbers.add(a) && numbers.add(b)) {
      const Rule own(tolerance_, a.is_array() ? std::optional(numbers.magnitude) : std::nullopt,
                     steps_of(numbers.float32));
      return visit(a, b, &own);
    }
    if (a.is_array() && b.is_array()) return visit_items(a, b, rule);
    if (rule != nullptr && a.is_number() && b.is_number() && !both_whole) {
      rule->measure(a.get<double>(), b.get<double>(), result_.spread, [&] { return place(); });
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
        if (!(side == &a ? b : a).contains(key)) {
          differ(fmt::format("only the {} has {}", side == &a ? "first" : "second", place()));
        } else if (side == &a && !(lists_ == 0 && is_time_of_writing(key, value) && is_time_of_writing(key, b[key]))) {
          visit(value, b[key], nullptr);
        }
        path_.resize(length);
      }
    }
  }

  void visit_items(const Tree& a, const Tree& b, const Rule* rule) {
    if (a.size() != b.size())
      return differ(fmt::format("{}: {} against {}", place(), counted(a.size(), "item"), b.size()));
    const std::size_t length = path_.size();
    ++lists_;
    for (std::size_t i = 0; i < a.size(); ++i) {
      fmt::format_to(std::back_inserter(path_), "[{}]", i);
      visit(a[i], b[i], rule);
      path_.resize(length);
    }
    --lists_;
  }

  const Tolerance& tolerance_;
  Comparison result_;
  std::string path_;
  int lists_ = 0;
};

}  // namespace

Comparison compare_trees(const Tree& a, const Tree& b, const Tolerance& tolerance) {
  return TreeComparer(tolerance).compare(a, b);
}

}  // namespace ordito::compare
