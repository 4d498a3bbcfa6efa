#include <fmt/format.h>

#include <array>
#include <unordered_map>

#include "base/text.hpp"
#include "compare/compare.hpp"
#include "compare/match_rows.hpp"
#include "compare/text_line.hpp"

namespace ordito::compare {
namespace {

struct Line {
  std::string_view text;
  std::size_t number;
};

using Lines = std::vector<Line>;

Lines lines_of(std::string_view text, std::string_view comment) {
  Lines lines;
  for (std::size_t number = 1; const std::string_view line : split_lines(without_bom(text))) {
    if (comment.empty() || !line.starts_with(comment)) lines.push_back({line, number});
    ++number;
  }
  while (!lines.empty() && trimmed(lines.back().text).empty()) lines.pop_back();
  return lines;
}

class TextComparer {
 public:
  TextComparer(Lines a, Lines b, const Tolerance& tolerance)
      : a_(std::move(a)),
        b_(std::move(b)),
        narrow_(tolerance, std::nullopt, Steps::f32),
        wide_(tolerance, std::nullopt, Steps::f64) {}

  Comparison compare(bool in_any_order) {
    Pairing in_order(a_.size(), b_.size());
    for (Row i = 0; i < std::min(a_.size(), b_.size()); ++i) in_order.pair(i, i);
    Comparison result = measure(in_order);
    if (result.kind == Kind::metadata || (!in_any_order && !result.restructured)) return result;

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

 private:
  /// Lines that have the same skeleton, and their numbers by column.
  struct Group {
    std::array<std::vector<Row>, 2> lines;
    std::array<std::vector<std::vector<double>>, 2> columns;
    std::vector<bool> whole;
  };

  /// ULPs are counted in float32 where both numbers are printed floats.
  [[nodiscard]] const Rule& rule_for(const TextLine::Number& x, const TextLine::Number& y) const {
    if (x.whole && y.whole) return exact_;
    return x.value == y.value || (is_printed_float(x.value) && is_printed_float(y.value)) ? narrow_ : wide_;
  }

  Comparison measure(const Pairing& pairing) const {
    Comparison result;
    TextLine x;
    TextLine y;
    for (std::size_t i = 0; i < a_.size() && !result.restructured; ++i) {
      const Row j = pairing.in_b[i];
      if (j == kNoRow) {
        result.restructure(fmt::format("line {}: {} is past the end of the second", a_[i].number, shown(a_[i])));
        break;
      }
      x.read(a_[i].text);
      y.read(b_[j].text);
      if (x.skeleton != y.skeleton) {
        result.restructure(fmt::format("line {}: {} against {}", a_[i].number, shown(a_[i]), shown(b_[j])));
        break;
      }
      for (std::size_t k = 0; k < x.numbers.size(); ++k) {
        rule_for(x.numbers[k], y.numbers[k]).measure(x.numbers[k].value, y.numbers[k].value, result.spread, [&] {
          return fmt::format("line {}, number {}", a_[i].number, k + 1);
        });
      }
    }
    if (b_.size() > a_.size() && !result.restructured) {
      result.restructure(
          fmt::format("line {}: {} is past the end of the first", b_[a_.size()].number, shown(b_[a_.size()])));
    }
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

  Lines a_;
  Lines b_;
  Rule exact_ = Rule::exact();
  Rule narrow_;
  Rule wide_;
};

}  // namespace

Comparison compare_texts(std::string_view a, std::string_view b, const Tolerance& tolerance, const Text& form) {
  return TextComparer(lines_of(a, form.comment), lines_of(b, form.comment), tolerance).compare(form.lines_stand_alone);
}

}  // namespace ordito::compare
