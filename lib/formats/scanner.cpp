#include "formats/scanner.hpp"

namespace ordito::formats {

bool Scanner::take_long_integer(std::int64_t& value) {
  constexpr std::uint64_t kHuge = 1'000'000'000'000'000'000;
  const char* next = at_;
  const bool negative = peek() == '-';
  if (negative || peek() == '+') ++next;
  const char* digits = next;
  std::uint64_t size = 0;
  for (; next != end_ && *next >= '0' && *next <= '9'; ++next) size = size * 10 + static_cast<unsigned>(*next - '0');
  if (next == digits) return false;
  if (next - digits > 18 && std::string_view(digits, next - 18).find_first_not_of('0') != std::string_view::npos) {
    size = kHuge;
  }
  at_ = next;
  value = negative ? -static_cast<std::int64_t>(size) : static_cast<std::int64_t>(size);
  return true;
}

bool Scanner::join_lines() {
  Scanner after({at_ + 1, end_});
  while (is_blank(after.peek())) ++after.at_;
  if (after.at_end() || !is_newline(after.peek())) return false;
  after.next_line();
  at_ = after.at_ - 1;
  return true;
}

void Scanner::fail_missing(const char* what) const {
  if (!Scanner(*this).find_word()) fail("{} is missing: the file ends here, so it may be truncated", what);
  fail("{} is missing: the line ends too soon", what);
}

void Scanner::fail_number(const char* start, const char* what, const char* kind) const {
  const std::string_view found = Scanner({start, end_}).word();
  const char* hint = "";
  if (found.find(',') != std::string_view::npos) {
    hint =
        "; a comma is read neither as a decimal comma nor as a separator, so write 1.5 and put spaces between values";
  } else if (found.find("\xC2\xA0") != std::string_view::npos) {
    hint = "; it has a non-breaking space in it";
  } else if (found.find("\xE2\x88\x92") != std::string_view::npos) {
    hint = "; it has a typographic minus sign in place of -";
  } else if (found.data() + found.size() == end_) {
    hint = "; the file ends here, so it may be truncated";
  }
  fail("{} is {}, which is not {}{}", what, excerpt(found), kind, hint);
}

void Scanner::fail_coordinate(const char* start) const {
  fail("a coordinate {}", coordinate_fault(Scanner({start, end_}).real<double>("a coordinate")));
}

std::size_t line_number(std::string_view text, const char* position) {
  std::size_t line = 1;
  const auto offset = static_cast<std::size_t>(position - text.data());
  for (std::size_t i = 0; i < offset && i + 1 < text.size(); ++i) {
    if (text[i] == '\n' || (text[i] == '\r' && text[i + 1] != '\n')) ++line;
  }
  return line;
}

void expect_no_more_data(Scanner& scanner, Model& model) {
  if (!scanner.find_word() || scanner.at_padding()) return;
  if (std::int64_t ignored = 0; scanner.take_integer(ignored)) {
    scanner.fail("there is more data here than the header's counts declare");
  }
  const std::string_view rest = scanner.rest();
  model.warnings.push_back("text after the last face is ignored: " + excerpt(scanner.rest_of_line()));
  model.facts["text after the last face"] = trimmed(rest);
}

}  // namespace ordito::formats
