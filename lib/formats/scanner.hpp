// Words and numbers from lines of text, whatever the line endings and the locale.
#pragma once

#include <fast_float/fast_float.h>

#include <bit>

#include "base/text.hpp"
#include "data/scalar.hpp"
#include "formats/source.hpp"

namespace ordito::formats {

class Scanner {
 public:
  /// Reads `text` from its start. A # starts a comment, and a backslash at the end of a line continues it.
  explicit Scanner(std::string_view text) : at_(text.data()), end_(text.data() + text.size()) {}

  [[nodiscard]] const char* position() const { return at_; }
  [[nodiscard]] std::size_t remaining() const { return static_cast<std::size_t>(end_ - at_); }
  [[nodiscard]] std::string_view rest() const { return {at_, end_}; }
  [[nodiscard]] bool at_end() const { return at_ == end_; }
  /// Whether only zero bytes are left, as in a file that was padded to a block.
  [[nodiscard]] bool at_padding() const { return rest().find_first_not_of('\0') == std::string_view::npos; }
  /// The next character. The text ends as a line does.
  [[nodiscard]] char peek() const { return at_ == end_ ? '\n' : *at_; }

  bool take(char c) {
    if (at_ == end_ || *at_ != c) return false;
    ++at_;
    return true;
  }

  /// Skips blanks, and says whether the line has another word.
  bool has_word() {
    for (;; ++at_) {
      const char c = peek();
      if (c > '#' && c != '\\') return true;
      if (is_blank(c)) continue;
      if (c == '\\' && join_lines()) continue;
      return !is_newline(c) && c != '#';
    }
  }

  /// Moves past the end of this line, whatever is left on it.
  void next_line() {
    while (!is_newline(peek())) ++at_;
    take('\r');
    take('\n');
  }

  /// Moves to the next word, past blank lines and comments. False at the end of the text.
  bool find_word() {
    while (!at_end() && !has_word()) next_line();
    return !at_end();
  }

  /// The next word of this line; empty if there is none.
  std::string_view word() {
    has_word();
    const char* start = at_;
    while (!at_word_end()) ++at_;
    return {start, at_};
  }

  /// Passes what is left of this line, but not its ending.
  std::string_view rest_of_line() {
    const char* start = at_;
    while (!is_newline(peek())) ++at_;
    return trimmed({start, at_});
  }

  [[nodiscard]] bool at_word_end() const {
    const char c = peek();
    if (c > '#' && c != '\\') return false;
    return is_blank(c) || is_newline(c) || c == '#' || (c == '\\' && Scanner(*this).join_lines());
  }

  /// The next word as the nearest Real, in one rounding. It may be NaN or infinite. `what` names it in errors.
  template <class Real>
  Real real(const char* what) {
    if (!has_word()) fail_missing(what);
    const char* start = at_;
    if (take('+') && peek() == '-') fail_number(start, what);
    Real value = 0;
    const auto [stop, status] = fast_float::from_chars(at_, end_, value);
    if (status == std::errc::invalid_argument) fail_number(start, what);
    at_ = stop;
    if (peek() == '#' && at_[-1] == '.' && skip_microsoft_special(value)) return value;
    if (!at_word_end()) fail_number(start, what);
    return value;
  }

  template <class T = float>
  T coordinate() {
    const char* start = at_;
    const auto value = real<T>("a coordinate");
    if (!std::isfinite(value)) fail_coordinate(start);
    return value;
  }

  /// Reads a whole number if one starts here. Those past 10^18 are given as that, which is past every limit.
  bool take_integer(std::int64_t& value) { return take_short_integer(value) || take_long_integer(value); }

  /// The next word as a whole number. Programs that keep all numbers as floats write 3.0, which is accepted.
  std::int64_t integer(const char* what) {
    if (!has_word()) fail_missing(what);
    const char* start = at_;
    if (std::int64_t value = 0; take_integer(value) && at_word_end()) return value;
    at_ = start;
    const auto value = real<double>(what);
    if (value != std::floor(value) || std::abs(value) > 1e18) fail_number(start, what, "a whole number");
    return static_cast<std::int64_t>(value);
  }

  template <class... Arguments>
  [[noreturn]] void fail(fmt::format_string<Arguments...> message, Arguments&&... arguments) const {
    throw TextError(at_, fmt::format(message, std::forward<Arguments>(arguments)...));
  }

  [[noreturn]] void fail_missing(const char* what) const;
  [[noreturn]] void fail_number(const char* start, const char* what, const char* kind = "a number") const;

 private:
  /// Old DOS editors end a file with Ctrl-Z.
  static bool is_blank(char c) { return c == ' ' || c == '\t' || c == '\f' || c == '\v' || c == '\x1a'; }
  static bool is_newline(char c) { return c == '\n' || c == '\r'; }

  /// Most indices are one to seven digits with no sign, which one machine word converts at once.
  bool take_short_integer(std::int64_t& value) {
    if (remaining() < sizeof(std::uint64_t)) return false;
    std::uint64_t word = load<std::uint64_t>(at_) ^ 0x3030303030303030;
    const std::uint64_t above_nine = ((word + 0x7676767676767676) | word) & 0x8080808080808080;
    const int digits = std::countr_zero(above_nine) / 8;
    if (digits == 0 || digits == 8) return false;
    word <<= 64 - 8 * digits;
    word = (word * 10 + (word >> 8)) & 0x00ff00ff00ff00ff;
    word = (word * 100 + (word >> 16)) & 0x0000ffff0000ffff;
    value = static_cast<std::uint32_t>(word * 10'000 + (word >> 32));
    at_ += digits;
    return true;
  }

  bool take_long_integer(std::int64_t& value);

  /// At a backslash that ends its line, moves to the last character of the line ending.
  bool join_lines();

  /// Microsoft's C library printed 1.#INF, -1.#IND and 1.#QNAN, which must not be read as 1 and a comment.
  template <class Real>
  bool skip_microsoft_special(Real& value) {
    if (!rest().starts_with("#IN") && !rest().starts_with("#QN") && !rest().starts_with("#SN")) return false;
    value *=
        rest().starts_with("#INF") ? std::numeric_limits<Real>::infinity() : std::numeric_limits<Real>::quiet_NaN();
    for (++at_; !at_word_end();) ++at_;
    return true;
  }

  [[noreturn]] void fail_coordinate(const char* start) const;

  const char* at_;
  const char* end_;
};

/// The number of the line of `text` that holds `position`, counted from 1.
[[nodiscard]] std::size_t line_number(std::string_view text, const char* position);

/// Refuses numbers after the last element that a header declares, because they would be dropped.
void expect_no_more_data(Scanner& scanner, Model& model);

/// None unless the whole word is one.
inline std::optional<double> word_as_number(std::string_view word) {
  double value = 0;
  const auto [stop, status] = fast_float::from_chars(word.data(), word.data() + word.size(), value);
  return status == std::errc() && stop == word.data() + word.size() ? std::optional(value) : std::nullopt;
}

}  // namespace ordito::formats
