#include "compare/text/text_line.hpp"

#include <fast_float/fast_float.h>

#include <array>
#include <cmath>
#include <cstring>

#include "base/text.hpp"

namespace ordito::compare {
namespace {

bool is_digit(char c) { return c >= '0' && c <= '9'; }
bool is_letter(char c) { return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z'); }

/// The length of what matches at the start of `text`, or 0. In the pattern 9 is a digit, A a letter and _ a digit or
/// nothing; - is any of "-/.", and a space is any number of spaces.
std::size_t match(std::string_view text, std::string_view pattern) {
  std::size_t i = 0;
  const auto next = [&] { return i < text.size() ? text[i] : '\0'; };
  for (const char wanted : pattern) {
    const char c = next();
    const bool holds = wanted == '9' || wanted == '_' ? is_digit(c)
                       : wanted == 'A'                ? is_letter(c)
                       : wanted == '-'                ? c == '-' || c == '/' || c == '.'
                                                      : c == wanted;
    if (!holds && wanted != '_') return 0;
    if (holds) ++i;
    while (wanted == ' ' && next() == ' ') ++i;
  }
  return i;
}

/// A date with a time of day. A date or a time alone may well be data, and is not one.
std::size_t timestamp_length(std::string_view text) {
  constexpr std::array kForms{"9999-99-99T99:99", "9999-99-99 99:99", "9999-99-99 at 99:99",
                              "9_-9_-9999 9_:99", "AAA AAA 9_ 99:99", "AAA, 9_ AAA 9999 99:99"};
  for (const char* form : kForms) {
    std::size_t length = match(text, form);
    if (length == 0) continue;
    length += match(text.substr(length), ":99");
    if (match(text.substr(length), ".9") + match(text.substr(length), ",999 ") > 0) {
      for (++length; length < text.size() && is_digit(text[length]);) ++length;
    }
    return length;
  }
  return 0;
}

bool is_in_word(char c) { return is_letter(c) || is_digit(c) || c == '_' || (c & 0x80) != 0; }

/// Whether the digits of `number`, which lies in `text`, belong to a name or a checksum: Cube.100, 12e4f0, 007.
/// A capital letter before a number is an address, as in G-code, and letters after a fraction are its unit.
bool is_part_of_word(std::string_view text, std::string_view number) {
  constexpr std::size_t kShortestChecksum = 6;
  const std::string_view before(text.data(), number.data());
  const std::string_view after = text.substr(before.size() + number.size());
  const char last = before.empty() ? ' ' : before.back();
  const char earlier = before.size() < 2 ? ' ' : before[before.size() - 2];
  if (last >= 'A' && last <= 'Z' && !is_letter(earlier) && earlier != '_' && number.find('.') != std::string_view::npos)
    return false;
  if (is_letter(last) || last == '_' || (last & 0x80) != 0) return true;
  if (number.find('.') != std::string_view::npos) return false;
  if (!after.empty() && is_in_word(after[0])) return true;
  if (number.find_first_of("eE") == std::string_view::npos) return match(number, "09") > 0;
  return number.size() >= kShortestChecksum && number.find_first_of("+-", 1) == std::string_view::npos;
}

}  // namespace

bool is_timestamp(std::string_view text) {
  const std::size_t length = timestamp_length(text);
  return length > 0 && text.size() - length <= std::string_view("+01:00").size();
}

void TextLine::read(std::string_view line) {
  constexpr char kNumberMark = '\n';  // Neither mark can occur inside a line.
  constexpr char kTimeMark = '\r';
  constexpr std::size_t kExactDigits = 15;
  const std::string_view text = trimmed(line);
  numbers.clear();
  skeleton.assign(line.data(), text.empty() ? line.data() : text.data());
  const bool may_have_time = text.find(':') != std::string_view::npos;
  for (std::size_t i = 0; i < text.size();) {
    const std::string_view rest = text.substr(i);
    if (const std::size_t length = may_have_time ? timestamp_length(rest) : 0) {
      skeleton += kTimeMark;
      i += length;
      continue;
    }
    const std::size_t sign = rest[0] == '-' || rest[0] == '+' ? 1 : 0;
    if (match(rest.substr(sign), "9") + match(rest.substr(sign), ".9") == 0) {
      const bool blank = rest[0] == ' ' || rest[0] == '\t';
      if (!blank || !skeleton.ends_with(' ')) skeleton += blank ? ' ' : rest[0];
      if (rest.starts_with("\t\t")) skeleton += '\t';  // An empty cell.
      ++i;
      continue;
    }
    double value = 0;
    const char* end =
        fast_float::from_chars(rest.data() + (rest[0] == '+' ? 1 : 0), rest.data() + rest.size(), value).ptr;
    std::string_view number(rest.data(), end);
    const bool whole = number.find_first_of(".eE") == std::string_view::npos;
    const bool dotted = match(rest.substr(number.size()), ".9") > 0;
    if (dotted) number = rest.substr(0, rest.find_first_not_of("0123456789.", number.size()));
    // A version such as 1.20.3 is a word, and so is a number that a double cannot hold.
    if (dotted || (whole && number.size() - sign > kExactDigits) || std::isinf(value) ||
        is_part_of_word(text, number)) {
      skeleton += number;
    } else {
      // Columns are padded to suit a number's width and sign.
      if (skeleton.find_first_not_of(" \t") == std::string::npos) skeleton.clear();
      if (skeleton.ends_with(' ') && std::strchr("([{=:,;|", skeleton[skeleton.size() - 2]) != nullptr)
        skeleton.pop_back();
      skeleton += kNumberMark;
      numbers.push_back({value, whole});
    }
    i += number.size();
  }
}

}  // namespace ordito::compare
