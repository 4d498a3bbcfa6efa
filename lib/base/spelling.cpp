#include "base/spelling.hpp"

#include <fast_float/fast_float.h>
#include <re2/re2.h>

#include "base/text.hpp"

namespace ordito {

std::size_t read_decimal(std::string_view text, double& value) {
  const char* start = text.data() + (text.starts_with('+') && !text.starts_with("+-") ? 1 : 0);
  const char* last = text.data() + text.size();
  const auto [end, status] = fast_float::from_chars(start, last, value);
  if (status == std::errc::invalid_argument) return 0;
  const std::string_view plain(start, end);
  if (end != last && std::string_view("Dd+-").find(*end) != std::string_view::npos) {
    static const RE2 kFortran(R"((?:-?\d*\.\d*[Dd]([-+]\d+)|-?\d?\.\d+([-+][1-3]\d\d))(?:$|[^\w.]))", RE2::Latin1);
    re2::StringPiece rest(start, static_cast<std::size_t>(last - start));
    re2::StringPiece with_letter;
    re2::StringPiece without;
    if (RE2::Consume(&rest, kFortran, &with_letter, &without)) {
      const re2::StringPiece exponent = with_letter.empty() ? without : with_letter;
      const std::string usual = std::string(plain).append("e").append(exponent.data(), exponent.size());
      fast_float::from_chars(usual.data(), usual.data() + usual.size(), value);
      return static_cast<std::size_t>(exponent.data() - text.data()) + exponent.size();
    }
  }
  return static_cast<std::size_t>(end - text.data());
}

std::string_view find_timestamp(std::string_view text) {
  static const RE2 kTimestamp(R"((?:\d{4}[-/.]\d\d[-/.]\d\d(?:T| +| +at +)\d\d|\d\d?[-/.]\d\d?[-/.]\d{4} +\d\d?)"
                              R"(|[A-Za-z]{3}(?: +[A-Za-z]{3} +\d\d?|, +\d\d? +[A-Za-z]{3} +\d{4}) +\d\d))"
                              R"(:\d\d(?::\d\d)?(?:\.\d+|,\d{3} )?)",
                              RE2::Latin1);
  re2::StringPiece found;
  if (text.find(':') == std::string_view::npos ||
      !kTimestamp.Match({text.data(), text.size()}, 0, text.size(), RE2::UNANCHORED, &found, 1))
    return text.substr(text.size());
  return trimmed({found.data(), found.size()});
}

bool is_timestamp(std::string_view text) {
  const std::string_view found = find_timestamp(text);
  return !found.empty() && found.data() == text.data() &&
         text.size() - found.size() <= std::string_view("+01:00").size();
}

}  // namespace ordito
