#include "base/text.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <charconv>
#include <clocale>
#include <cwchar>
#include <numeric>

#include "base/error.hpp"

namespace ordito {
namespace {

constexpr std::string_view kSpaces = " \t\r\n\f\v";

std::size_t edit_distance(std::string_view a, std::string_view b) {
  std::vector<std::size_t> row(b.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const char letter : a) {
    std::size_t diagonal = row[0]++;
    for (std::size_t j = 1; j <= b.size(); ++j) {
      const std::size_t replace = diagonal + (letter == b[j - 1] ? 0 : 1);
      diagonal = std::exchange(row[j], std::min({replace, row[j] + 1, row[j - 1] + 1}));
    }
  }
  return row.back();
}

/// The bytes of the first character; 0 if it is not UTF-8, is a control, or breaks or reverses the line.
std::size_t printable_size(std::string_view text) {
  static const locale_t kUtf8 = newlocale(LC_CTYPE_MASK, "C.UTF-8", nullptr);
  const locale_t outer = uselocale(kUtf8);
  std::mbstate_t state{};
  wchar_t c = 0;
  const std::size_t size = std::mbrtowc(&c, text.data(), text.size(), &state);
  uselocale(outer);
  const auto in = [c](wchar_t first, wchar_t last) { return c >= first && c <= last; };
  return size > 4 || c > 0x10ffff || in(0, 0x1f) || in(0x7f, 0x9f) || in(0x2028, 0x202e) || in(0x2066, 0x2069) ? 0
                                                                                                               : size;
}

std::string shell_word(const std::string& word) {
  constexpr std::string_view kPlain = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-+=.,:/@%";
  if (!word.empty() && word.find_first_not_of(kPlain) == std::string::npos) return word;
  if (printable(word) != word) {  // With escapes the line stays one line, and plain text.
    const std::size_t end = word.find_last_not_of('\n') + 1;
    std::string escaped;
    for (const unsigned char c : word.substr(0, end)) {
      const bool is_plain = c >= ' ' && c <= '~' && c != '\'' && c != '\\' && c != '%';
      escaped += is_plain ? std::string(1, static_cast<char>(c)) : c == '\n' ? "\\n" : fmt::format("\\{:03o}", c);
    }
    // Any shell has printf, but drops the line breaks that it prints last.
    std::string quoted = "\"$(printf -- '" + escaped + "')\"";
    for (std::size_t i = end; i < word.size(); ++i) quoted += "$'\\n'";
    return quoted;
  }
  std::string quoted = "'";
  for (const char c : word) quoted += c == '\'' ? std::string("'\\''") : std::string(1, c);
  return quoted + "'";
}

}  // namespace

std::string lower_case(std::string_view text) {
  std::string lower(text);
  for (char& c : lower) c = c >= 'A' && c <= 'Z' ? static_cast<char>(c - 'A' + 'a') : c;
  return lower;
}

std::string_view trimmed(std::string_view text) {
  const std::size_t first = text.find_first_not_of(kSpaces);
  if (first == std::string_view::npos) return text.substr(text.size());
  return text.substr(first, text.find_last_not_of(kSpaces) - first + 1);
}

std::string_view without_bom(std::string_view text) { return text.starts_with("\xEF\xBB\xBF") ? text.substr(3) : text; }

bool has_utf16_bom(std::string_view text) { return text.starts_with("\xFF\xFE") || text.starts_with("\xFE\xFF"); }

std::string joined(std::span<const std::string> parts, std::string_view separator) {
  return fmt::to_string(fmt::join(parts, separator));
}

std::string_view take_line(std::string_view& text) {
  const auto* const ending = std::ranges::find_if(text, [](char c) { return c == '\n' || c == '\r'; });
  const auto size = static_cast<std::size_t>(ending - text.begin());
  const std::string_view line = text.substr(0, size + (text.substr(size).starts_with("\r\n") ? 2 : 1));
  text.remove_prefix(line.size());
  return line;
}

std::vector<std::string_view> split_lines(std::string_view text) {
  std::vector<std::string_view> lines;
  while (!text.empty()) lines.push_back(take_line(text));
  return lines;
}

std::string printable(std::string_view text) {
  std::string shown;
  while (!text.empty()) {
    const std::size_t size = printable_size(text);
    shown +=
        size == 0 ? fmt::format("\\x{:02x}", static_cast<unsigned char>(text[0])) : std::string(text.substr(0, size));
    text.remove_prefix(std::max<std::size_t>(size, 1));
  }
  return shown;
}

std::string excerpt(std::string_view text, std::size_t most) {
  return "'" + printable(text.substr(0, most)) + (text.size() > most ? "...'" : "'");
}

std::string percent_decoded(std::string_view uri) {
  std::string path;
  for (std::size_t i = 0; i < uri.size(); ++i) {
    unsigned char byte = 0;
    const char* digits = uri.data() + i + 1;
    const bool escape =
        uri[i] == '%' && i + 2 < uri.size() && std::from_chars(digits, digits + 2, byte, 16).ptr == digits + 2;
    path += escape ? static_cast<char>(byte) : uri[i];
    if (escape) i += 2;
  }
  return path;
}

std::vector<std::string_view> split_words(std::string_view text) {
  constexpr std::string_view kBlanks = " \t\r\n";
  std::vector<std::string_view> words;
  for (std::size_t start = 0, end = 0; (start = text.find_first_not_of(kBlanks, end)) != std::string_view::npos;) {
    end = text.find_first_of(kBlanks, start);
    words.push_back(text.substr(start, end - start));
  }
  return words;
}

std::string with_commas(std::uint64_t count) {
  return count < 1000 ? std::to_string(count) : fmt::format("{},{:03}", with_commas(count / 1000), count % 1000);
}

std::string counted(std::uint64_t count, std::string_view singular, std::string_view plural) {
  if (count != 1 && !plural.empty()) return fmt::format("{} {}", with_commas(count), plural);
  return fmt::format("{} {}{}", with_commas(count), singular, count == 1 ? "" : "s");
}

std::string shell_line(std::span<const std::string> words) {
  std::vector<std::string> quoted;
  std::transform(words.begin(), words.end(), std::back_inserter(quoted), shell_word);
  return joined(quoted, " ");
}

std::vector<std::string> shell_words(std::string_view line) {
  std::vector<std::string> words;
  bool in_word = false;
  char quote = 0;
  for (std::size_t i = 0; i < line.size(); ++i) {
    const char c = line[i];
    if (quote == 0 && kSpaces.find(c) != std::string_view::npos) {
      in_word = false;
      continue;
    }
    if (!std::exchange(in_word, true)) words.emplace_back();
    const char next = i + 1 < line.size() ? line[i + 1] : '\0';
    if (c == '\\' && next != 0 && (quote == 0 || (quote == '"' && (next == '"' || next == '\\')))) {
      words.back() += line[++i];
    } else if (quote == 0 && (c == '"' || c == '\'')) {
      quote = c;
    } else if (c == quote) {
      quote = 0;
    } else {
      words.back() += c;
    }
  }
  if (quote != 0) fail("a {} is not closed", quote);
  return words;
}

std::string nearest_word(std::string_view word, std::span<const std::string> candidates) {
  const std::string lower = lower_case(word.substr(0, 200));
  // A key that lacks only its section, as "count" for "sample.count", is one step from it.
  const auto distance = [&](const std::string& candidate) {
    return std::min(edit_distance(lower, candidate),
                    1 + edit_distance(lower, std::string_view(candidate).substr(candidate.rfind('.') + 1)));
  };
  return *std::min_element(candidates.begin(), candidates.end(),
                           [&](const std::string& a, const std::string& b) { return distance(a) < distance(b); });
}

}  // namespace ordito
