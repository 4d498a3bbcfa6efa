#include "compare/text/text_line.hpp"

#include <cmath>
#include <cstring>

#include "base/spelling.hpp"
#include "base/text.hpp"

namespace ordito::compare {
namespace {

bool is_digit(char c) { return c >= '0' && c <= '9'; }
bool is_letter(char c) { return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z'); }

bool starts_with_digit(std::string_view text) { return !text.empty() && is_digit(text[0]); }
bool starts_with_fraction(std::string_view text) { return text.starts_with('.') && starts_with_digit(text.substr(1)); }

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
  if (number.find_first_of("eE") == std::string_view::npos) return number.size() > 1 && number[0] == '0';
  return number.size() >= kShortestChecksum && number.find_first_of("+-", 1) == std::string_view::npos;
}

/// The string that `text` starts with, quotes included.
std::string_view string_at(std::string_view text) {
  std::size_t end = 1;
  while (end < text.size() && text[end] != '"') end += text[end] == '\\' ? 2 : 1;
  return text.substr(0, end + 1);
}

}  // namespace

void TextLine::read(std::string_view line) {
  constexpr char kNumberMark = '\n';  // Neither mark can occur inside a line.
  constexpr char kTimeMark = '\r';
  constexpr std::size_t kExactDigits = 15;
  const std::string_view text = trimmed(line);
  numbers.clear();
  skeleton.assign(line.data(), text.empty() ? line.data() : text.data());
  std::string_view time = find_timestamp(text);
  // A line in braces is a printed object, whose strings are data.
  const bool is_object = text.starts_with('{') && text.ends_with('}');
  for (std::size_t i = 0; i < text.size();) {
    const std::string_view rest = text.substr(i);
    if (is_object && rest[0] == '"') {
      skeleton += string_at(rest);
      i += string_at(rest).size();
      continue;
    }
    if (time.data() < rest.data()) time = find_timestamp(rest);
    if (time.data() == rest.data()) {
      skeleton += kTimeMark;
      i += time.size();
      continue;
    }
    const std::size_t sign = rest[0] == '-' || rest[0] == '+' ? 1 : 0;
    if (!starts_with_digit(rest.substr(sign)) && !starts_with_fraction(rest.substr(sign))) {
      const bool blank = rest[0] == ' ' || rest[0] == '\t';
      if (!blank || !skeleton.ends_with(' ')) skeleton += blank ? ' ' : rest[0];
      if (rest.starts_with("\t\t")) skeleton += '\t';  // An empty cell.
      ++i;
      continue;
    }
    double value = 0;
    std::string_view number = rest.substr(0, read_decimal(rest, value));
    const bool whole = number.find_first_of(".eE") == std::string_view::npos;
    const bool dotted = starts_with_fraction(rest.substr(number.size()));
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
