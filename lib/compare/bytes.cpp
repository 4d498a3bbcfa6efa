#include <fmt/format.h>

#include <algorithm>

#include "base/text.hpp"
#include "compare/compare.hpp"

namespace ordito::compare {

std::string first_difference(std::string_view a, std::string_view b) {
  const auto offset = static_cast<std::size_t>(std::mismatch(a.begin(), a.end(), b.begin(), b.end()).first - a.begin());
  const std::size_t start = a.substr(0, offset).find_last_of("\r\n") + 1;
  const std::size_t from = std::max(start, offset < 50 ? 0 : offset - 50);
  const auto line = [&](std::string_view text) {
    return text.substr(from, text.substr(from, 101).find_first_of("\r\n")).substr(0, 101);
  };
  if (!is_text(a.substr(0, offset)) || !is_text(line(a)) || !is_text(line(b))) return fmt::format("byte {}", offset);
  const std::size_t number = split_lines(a.substr(0, start)).size() + 1;
  if (line(a) == line(b)) return fmt::format("line {}: the line endings differ", number);
  return fmt::format("line {}: {} against {}", number, excerpt(line(a), 100), excerpt(line(b), 100));
}

Comparison compare_bytes(std::string_view a, std::string_view b) {
  Comparison result;
  std::uint64_t differing = 0;
  for (std::size_t i = 0; i < std::min(a.size(), b.size()); ++i) differing += a[i] != b[i] ? 1 : 0;
  result.restructure(fmt::format("byte {}", std::mismatch(a.begin(), a.end(), b.begin(), b.end()).first - a.begin()));
  result.count("differing_bytes", differing);
  if (a.size() != b.size())
    result.notes.push_back(fmt::format("{} against {}", counted(a.size(), "byte"), with_commas(b.size())));
  result.conclude();
  return result;
}

}  // namespace ordito::compare
