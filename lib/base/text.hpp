// Small things done to text for people to read.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace ordito {

[[nodiscard]] std::string lower_case(std::string_view text);
[[nodiscard]] std::string_view trimmed(std::string_view text);
[[nodiscard]] std::string_view without_bom(std::string_view text);
[[nodiscard]] bool has_utf16_bom(std::string_view text);
/// As Git decides it: no zero byte near the start.
[[nodiscard]] inline bool is_text(std::string_view bytes) {
  return bytes.substr(0, 8000).find('\0') == std::string_view::npos;
}
[[nodiscard]] std::string joined(std::span<const std::string> parts, std::string_view separator);

/// The lines of `text`, which end in LF, CRLF or CR. Each keeps its ending.
[[nodiscard]] std::vector<std::string_view> split_lines(std::string_view text);

/// Removes the first of those, and gives it. It is empty at the end.
std::string_view take_line(std::string_view& text);

/// Writes control characters, and bytes that are not UTF-8, as \xNN, so that a user's text cannot drive a terminal or
/// break a line.
[[nodiscard]] std::string printable(std::string_view text);
/// The start of a user's text, printable and in quotes.
[[nodiscard]] std::string excerpt(std::string_view text, std::size_t most = 60);

/// With each %XX as the byte that it stands for.
[[nodiscard]] std::string percent_decoded(std::string_view uri);
/// What white space parts.
[[nodiscard]] std::vector<std::string_view> split_words(std::string_view text);

/// 1234567 as 1,234,567.
[[nodiscard]] std::string with_commas(std::uint64_t count);
/// "1 face", "2 faces". The plural is the singular and an s, unless it is given.
[[nodiscard]] std::string counted(std::uint64_t count, std::string_view singular, std::string_view plural = {});

/// A command as a POSIX shell would need it typed.
[[nodiscard]] std::string shell_line(std::span<const std::string> words);
/// Splits at white space, with a shell's quotes and backslashes and none of its expansions.
[[nodiscard]] std::vector<std::string> shell_words(std::string_view line);

/// The candidate that takes the fewest edits to reach.
[[nodiscard]] std::string nearest_word(std::string_view word, std::span<const std::string> candidates);

}  // namespace ordito
