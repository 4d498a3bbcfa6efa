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
  std::size_t place = 0;  ///< Comments do not count.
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
      if (const Line line{take_line(rest_), ++number_}; !is_comment(line.text))
        return Line{line.text, line.number, place_++};
    }
    return std::nullopt;
  }

 private:
  [[nodiscard]] bool is_comment(std::string_view line) const { return !comment_.empty() && line.starts_with(comment_); }

  std::string_view rest_;
  std::string_view comment_;
  const char* end_ = nullptr;
  std::size_t number_ = 0;
  std::size_t place_ = 0;
};

class TextComparer {
 public:
  TextComparer(const LineReader& a, const LineReader& b, const Tolerance& tolerance) {
    collect_differing_lines(a, b);
    find_rules(tolerance);
  }

  Comparison compare(bool in_any_order) {
    Comparison result = measure_in_order();
    if (result.kind == Kind::metadata || (!in_any_order && !result.restructured)) return result;

    const Pairing pairing = match({});
    const std::vector<Row> lost = unpaired(pairing.in_b);
    const std::vector<Row> added = unpaired(pairing.in_a);
    if (lost.empty() && added.empty()) {
      Comparison matched = measure(pairing);
      if (matched.kind >= result.kind) return result;
      const std::vector<std::size_t> frame = frame_of(pairing);
      if (in_any_order && frame.empty()) return matched;
      if (const Pairing framed = match(frame); in_any_order && unpaired(framed.in_b).empty()) return measure(framed);
      result.notes.emplace_back(in_any_order ? "they have the same lines, but some moved past lines that stayed; if "
                                               "those head no sections, leave them out with --ignore-lines"
                                             : "they have the same lines, in an order that may matter");
    } else if (result.restructured) {
      result.count("lost_lines", lost.size());
      result.count("added_lines", added.size());
    }
    return result;
  }

 private:
  /// Lines that are alike but for their numbers. Those at one place in them are a column.
  struct Group {
    std::array<std::vector<Row>, 2> lines;                    ///< Those that differ,
    std::array<std::vector<std::vector<double>>, 2> columns;  ///< whose numbers come first.
    std::vector<bool> whole;
    std::vector<Rule> rules;

    void add(std::size_t side, const TextLine& line) {
      columns[side].resize(line.numbers.size());
      whole.resize(line.numbers.size(), true);
      for (std::size_t k = 0; k < line.numbers.size(); ++k) {
        columns[side][k].push_back(line.numbers[k].value);
        if (!line.numbers[k].whole) whole[k] = false;
      }
    }
  };

  /// Those that are the same in their places need no other partner.
  void collect_differing_lines(LineReader a, LineReader b) {
    std::vector<Line> same;
    for (auto x = a.next(), y = b.next(); x || y; x = a.next(), y = b.next()) {
      if (x && y && x->text == y->text) {
        same.push_back(*x);
        continue;
      }
      if (x) a_.push_back(*x);
      if (y) b_.push_back(*y);
    }
    TextLine parsed;
    for (const std::size_t side : {0, 1}) {
      for (const Line& line : side == 0 ? a_ : b_) {
        parsed.read(line.text);
        Group& group = groups_[parsed.skeleton];
        places_[side].emplace_back(&group, group.lines[side].size());
        group.lines[side].push_back(static_cast<Row>(places_[side].size() - 1));
        group.add(side, parsed);
        for (const TextLine::Number& number : parsed.numbers) are_whole_[side].push_back(number.whole);
        starts_[side].push_back(are_whole_[side].size() - parsed.numbers.size());
      }
    }
    for (const Line& line : same) {
      parsed.read(line.text);
      for (const TextLine::Number& number : parsed.numbers) same_.note_same(number.whole ? 0 : number.value);
      const auto group = groups_.find(parsed.skeleton);
      stayed_.emplace_back(group == groups_.end() ? nullptr : &group->second, line.place);
      for (std::size_t side = 0; group != groups_.end() && side < 2; ++side) group->second.add(side, parsed);
    }
  }

  /// The places of the lines that are like none that moved, such as headings.
  [[nodiscard]] std::vector<std::size_t> frame_of(const Pairing& pairing) const {
    std::set<const Group*> moved;
    for (std::size_t i = 0; i < a_.size(); ++i) {
      if (pairing.in_b[i] != i) moved.insert(places_[0][i].first);
    }
    std::vector<std::size_t> frame;
    for (const auto& [group, place] : stayed_) {
      if (!moved.contains(group)) frame.push_back(place);
    }
    for (std::size_t i = 0; i < a_.size(); ++i) {
      if (!moved.contains(places_[0][i].first)) frame.push_back(a_[i].place);
    }
    std::ranges::sort(frame);
    return frame;
  }

  void find_rules(const Tolerance& tolerance) {
    for (auto& [skeleton, group] : groups_) {
      for (std::size_t k = 0; !group.lines[0].empty() && !group.lines[1].empty() && k < group.whole.size(); ++k) {
        const auto& [a, b] = group.columns;
        group.rules.push_back(group.whole[k] ? exact_ : Rule(tolerance, Sample(a[k], b[k], group.whole.size())));
      }
    }
  }

  void measure(std::size_t i, std::size_t j, Comparison& result) const {
    const auto [group, ours] = places_[0][i];
    const auto [other, theirs] = places_[1][j];
    if (group != other)
      return result.restructure(fmt::format("line {}: {} against {}", a_[i].number, shown(a_[i]), shown(b_[j])));
    for (std::size_t k = 0; k < group->rules.size(); ++k) {
      const bool are_whole = are_whole_[0][starts_[0][i] + k] && are_whole_[1][starts_[1][j] + k];
      (are_whole ? exact_ : group->rules[k])
          .measure(group->columns[0][k][ours], group->columns[1][k][theirs], result.spread,
                   [&] { return fmt::format("line {}, number {}", a_[i].number, k + 1); });
    }
  }

  [[nodiscard]] Comparison measure_in_order() const {
    Comparison result;
    result.spread = same_;
    const std::size_t shared = std::min(a_.size(), b_.size());
    for (std::size_t i = 0; i < shared && !result.restructured; ++i) measure(i, i, result);
    if (a_.size() != b_.size() && !result.restructured) {
      const Line& more = (a_.size() > shared ? a_ : b_)[shared];
      result.restructure(fmt::format("line {}: {} is past the end of the {}", more.number, shown(more),
                                     a_.size() > shared ? "second" : "first"));
    }
    result.conclude();
    return result;
  }

  Comparison measure(const Pairing& pairing) {
    Comparison result;
    result.spread = same_;
    for (std::size_t i = 0; i < a_.size(); ++i) measure(i, pairing.in_b[i], result);
    if (const auto i = pairing.first_displaced()) {
      result.reorder(fmt::format("line {} is line {} of the second", a_[*i].number, b_[pairing.in_b[*i]].number));
    }
    result.conclude();
    return result;
  }

  static std::string shown(const Line& line) {
    return excerpt(line.text.substr(0, line.text.find_first_of("\r\n")), 100);
  }

  /// Lines that are alike keep to their sections of the frame. One like no other says itself what it is about.
  [[nodiscard]] Pairing match(const std::vector<std::size_t>& frame) const {
    Pairing pairing(a_.size(), b_.size());
    for (const auto& [skeleton, group] : groups_) {
      if (group.lines[0].empty() || group.lines[1].empty()) continue;
      Fields fields;
      for (std::size_t k = 0; k < group.whole.size(); ++k) {
        const auto& [a, b] = group.columns;
        fields.push_back({"", a[k], b[k], group.rules[k]});
      }
      std::array<std::vector<double>, 2> sections;
      if (!frame.empty() && group.lines[0].size() > 1) {
        for (const std::size_t side : {0, 1}) {
          for (const Row i : group.lines[side])
            sections[side].push_back(
                static_cast<double>(std::ranges::lower_bound(frame, (side == 0 ? a_ : b_)[i].place) - frame.begin()));
        }
        fields.insert(fields.begin(), {"", sections[0], sections[1], exact_});
      }
      Pairing within(group.lines[0].size(), group.lines[1].size());
      match_rows(fields, within);
      pairing.pair_as(within, group.lines[0], group.lines[1]);
    }
    return pairing;
  }

  std::vector<Line> a_;
  std::vector<Line> b_;
  Spread same_;
  std::vector<std::pair<const Group*, std::size_t>> stayed_;  ///< The same lines, with their places.
  std::unordered_map<std::string, Group> groups_;
  std::array<std::vector<std::pair<const Group*, std::size_t>>, 2> places_;  ///< Of each line that differs.
  std::array<std::vector<bool>, 2> are_whole_;                               ///< For all their numbers,
  std::array<std::vector<std::size_t>, 2> starts_;                           ///< with where each line's begin.
  Rule exact_ = Rule::exact();
};

}  // namespace

Comparison compare_texts(std::string_view a, std::string_view b, const Tolerance& tolerance, const Text& form) {
  return TextComparer({a, form.comment}, {b, form.comment}, tolerance).compare(form.lines_stand_alone);
}

}  // namespace ordito::compare
