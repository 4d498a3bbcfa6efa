#include <fmt/format.h>

#include <array>
#include <unordered_map>

#include "base/text.hpp"
#include "compare/compare.hpp"
#include "compare/match/match_rows.hpp"
#include "compare/text/text_line.hpp"

namespace ordito::compare {
namespace {

struct Line {
  std::string_view text;
  std::size_t number;
};

/// Gives a text's lines in turn, but for comments and the blank ones at its end.
class LineReader {
 public:
  LineReader(std::string_view text, std::string_view comment) : rest_(without_bom(text)), comment_(comment) {
    for (std::string_view ahead = rest_; !ahead.empty();) {
      if (const std::string_view line = take_line(ahead); !is_comment(line) && !trimmed(line).empty())
        end_ = ahead.data();
    }
  }

  std::optional<Line> next() {
    while (end_ != nullptr && rest_.data() < end_) {
      if (const Line line{take_line(rest_), ++number_}; !is_comment(line.text)) return line;
    }
    return std::nullopt;
  }

 private:
  [[nodiscard]] bool is_comment(std::string_view line) const { return !comment_.empty() && line.starts_with(comment_); }

  std::string_view rest_;
  std::string_view comment_;
  const char* end_ = nullptr;
  std::size_t number_ = 0;
};

class TextComparer {
 public:
  TextComparer(const LineReader& a, const LineReader& b, const Tolerance& tolerance)
      : texts_{a, b},
        tolerance_(tolerance),
        narrow_(tolerance, std::nullopt, Steps::f32),
        wide_(tolerance, std::nullopt, Steps::f64) {}

  Comparison compare(bool in_any_order) {
    Comparison result = compare_lines(in_any_order);
    if (result.kind == Kind::changed || result.spread.differing == 0 || tolerance_.is_given()) return result;
    find_scales();
    return compare_lines(in_any_order);
  }

 private:
  /// Lines that have the same skeleton, and their numbers by column.
  struct Group {
    std::array<std::vector<Row>, 2> lines;
    std::array<std::vector<std::vector<double>>, 2> columns;
    std::vector<bool> whole;
  };

  Comparison compare_lines(bool in_any_order) {
    Comparison result = measure_in_order();
    if (result.kind == Kind::metadata || (!in_any_order && !result.restructured)) return result;

    if (a_.empty() && b_.empty()) collect_differing_lines();
    const Pairing pairing = match();
    const std::vector<Row> lost = unpaired(pairing.in_b);
    const std::vector<Row> added = unpaired(pairing.in_a);
    if (lost.empty() && added.empty()) {
      Comparison matched = measure(pairing);
      if (in_any_order && matched.kind < result.kind) return matched;
      if (matched.kind < result.kind)
        result.notes.emplace_back("they have the same lines, in an order that may matter");
    } else if (result.restructured) {
      result.count("lost_lines", lost.size());
      result.count("added_lines", added.size());
    }
    return result;
  }

  /// Those that are the same in their places need no other partner.
  void collect_differing_lines() {
    auto [a, b] = texts_;
    TextLine same;
    for (auto x = a.next(), y = b.next(); x || y; x = a.next(), y = b.next()) {
      if (x && y && x->text == y->text) {
        same.read(x->text);
        same_numbers_ += same.numbers.size();
        continue;
      }
      if (x) a_.push_back(*x);
      if (y) b_.push_back(*y);
    }
  }

  /// The numbers at one place in lines that are alike are a column.
  void find_scales() {
    std::unordered_map<std::string, std::vector<Scale>> columns;
    std::unordered_map<std::string, std::size_t> counts;
    TextLine line;
    for (const auto& [skeleton, count] : noisy_) columns[skeleton].resize(count);
    for (const std::size_t side : {0, 1}) {
      LineReader reader = texts_[side];
      while (const std::optional<Line> each = reader.next()) {
        line.read(each->text);
        const auto found = columns.find(line.skeleton);
        if (found != columns.end()) ++counts[line.skeleton];
        for (std::size_t k = 0; found != columns.end() && k < line.numbers.size(); ++k)
          found->second[k].add(side, line.numbers[k].value);
      }
    }
    for (const auto& [skeleton, scales] : columns) {
      if (counts[skeleton] <= 2) continue;
      for (const Scale& scale : scales) scales_[skeleton].push_back(scale.value({Steps::f64, true}));
    }
  }

  /// A number is its own scale, unless the range of its column is less. ULPs are counted in float32 where both numbers
  /// are printed floats.
  [[nodiscard]] Rule rule_for(const TextLine::Number& x, const TextLine::Number& y, double of_column) const {
    if (x.whole && y.whole) return exact_;
    const bool is_narrow = x.value == y.value || (is_printed_float(x.value) && is_printed_float(y.value));
    if (of_column == HUGE_VAL && !is_narrow) of_column = scale_of_one(x.value, y.value, true).value_or(HUGE_VAL);
    if (of_column < std::max(std::abs(x.value), std::abs(y.value))) return {tolerance_, of_column, steps_of(is_narrow)};
    return is_narrow ? narrow_ : wide_;
  }

  void measure(const Line& a, const Line& b, Comparison& result) {
    x_.read(a.text);
    y_.read(b.text);
    if (x_.skeleton != y_.skeleton)
      return result.restructure(fmt::format("line {}: {} against {}", a.number, shown(a), shown(b)));
    const auto scales = scales_.find(x_.skeleton);
    const std::uint64_t before = result.spread.differing;
    for (std::size_t k = 0; k < x_.numbers.size(); ++k) {
      const Rule rule = rule_for(x_.numbers[k], y_.numbers[k], scales != scales_.end() ? scales->second[k] : HUGE_VAL);
      rule.measure(x_.numbers[k].value, y_.numbers[k].value, result.spread,
                   [&] { return fmt::format("line {}, number {}", a.number, k + 1); });
    }
    if (result.spread.differing > before) noisy_.emplace(x_.skeleton, x_.numbers.size());
  }

  Comparison measure_in_order() {
    Comparison result;
    auto [a, b] = texts_;
    for (auto x = a.next(), y = b.next(); (x || y) && !result.restructured; x = a.next(), y = b.next()) {
      if (x && y) {
        measure(*x, *y, result);
      } else {
        const Line& more = x ? *x : *y;
        result.restructure(
            fmt::format("line {}: {} is past the end of the {}", more.number, shown(more), x ? "second" : "first"));
      }
    }
    result.conclude();
    return result;
  }

  Comparison measure(const Pairing& pairing) {
    Comparison result;
    result.spread.compared = same_numbers_;
    for (std::size_t i = 0; i < a_.size(); ++i) measure(a_[i], b_[pairing.in_b[i]], result);
    if (const auto i = pairing.first_displaced()) {
      result.reorder(fmt::format("line {} is line {} of the second", a_[*i].number, b_[pairing.in_b[*i]].number));
    }
    result.conclude();
    return result;
  }

  static std::string shown(const Line& line) {
    return excerpt(line.text.substr(0, line.text.find_first_of("\r\n")), 100);
  }

  [[nodiscard]] Pairing match() const {
    std::unordered_map<std::string, Group> groups;
    TextLine line;
    for (std::size_t side = 0; side < 2; ++side) {
      for (Row i = 0; const Line& each : side == 0 ? a_ : b_) {
        line.read(each.text);
        Group& group = groups[line.skeleton];
        group.lines[side].push_back(i++);
        group.columns[side].resize(line.numbers.size());
        group.whole.resize(line.numbers.size(), true);
        for (std::size_t k = 0; k < line.numbers.size(); ++k) {
          group.columns[side][k].push_back(line.numbers[k].value);
          if (!line.numbers[k].whole) group.whole[k] = false;
        }
      }
    }
    Pairing pairing(a_.size(), b_.size());
    for (const auto& [skeleton, group] : groups) {
      if (group.lines[0].empty() || group.lines[1].empty()) continue;
      Fields fields;
      for (std::size_t k = 0; k < group.whole.size(); ++k) {
        const auto& [a, b] = group.columns;
        const bool narrow = is_printed_float(a[k].front()) && is_printed_float(b[k].front());
        fields.push_back({"", a[k], b[k], group.whole[k] ? exact_ : narrow ? narrow_ : wide_});
      }
      Pairing within(group.lines[0].size(), group.lines[1].size());
      match_rows(fields, within);
      for (std::size_t i = 0; i < within.in_b.size(); ++i) {
        if (within.in_b[i] != kNoRow) pairing.pair(group.lines[0][i], group.lines[1][within.in_b[i]]);
      }
    }
    return pairing;
  }

  std::array<LineReader, 2> texts_;
  const Tolerance& tolerance_;
  std::vector<Line> a_;
  std::vector<Line> b_;
  std::uint64_t same_numbers_ = 0;
  std::unordered_map<std::string, std::size_t> noisy_;  ///< Skeletons whose numbers differ, with how many they have.
  std::unordered_map<std::string, std::vector<double>> scales_;
  TextLine x_;
  TextLine y_;
  Rule exact_ = Rule::exact();
  Rule narrow_;
  Rule wide_;
};

}  // namespace

Comparison compare_texts(std::string_view a, std::string_view b, const Tolerance& tolerance, const Text& form) {
  return TextComparer({a, form.comment}, {b, form.comment}, tolerance).compare(form.lines_stand_alone);
}

}  // namespace ordito::compare
