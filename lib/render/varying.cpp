#include "render/varying.hpp"

#include <algorithm>
#include <vector>

#include "base/text.hpp"

namespace ordito::render {
namespace {

/// One space between words, none at the ends of a line, and no empty lines.
std::string squeezed(std::string_view text) {
  std::string result;
  for (const std::string_view line : split_lines(text)) {
    for (const char c : trimmed(line)) {
      const bool blank = c == ' ' || c == '\t';
      if (!blank || !result.ends_with(' ')) result += blank ? ' ' : c;
    }
    if (!trimmed(line).empty()) result += '\n';
  }
  return result;
}

/// Leaves of each varying part only the mark that opens it.
std::string pattern_of(std::string_view marked) {
  std::string pattern;
  int depth = 0;
  for (const char c : marked) {
    if (depth == 0) pattern += c;
    if (c == kVaryingWords || c == kVaryingLines) ++depth;
    if (c == kVaryingEnd) --depth;
  }
  pattern = squeezed(pattern);
  // Varying lines may be none at all, and the next one loses its indent.
  for (std::size_t at = 0; (at = pattern.find(kVaryingLines, at)) != std::string::npos;) {
    ++at;
    pattern.erase(at, pattern.find_first_not_of(" \n", at) - at);
  }
  return pattern;
}

}  // namespace

bool matches_marked(std::string_view text, std::string_view marked) {
  const std::string subject = squeezed(text);
  std::vector<std::size_t> reached{0};  // Where in the subject the pattern so far can end, in order.
  for (const char wanted : pattern_of(marked)) {
    std::vector<std::size_t> next;
    for (std::size_t at : reached) {
      if (wanted != kVaryingWords && wanted != kVaryingLines) {
        if (at < subject.size() && subject[at] == wanted) next.push_back(at + 1);
      } else if (next.empty() || at > next.back()) {
        const std::size_t end =
            wanted == kVaryingLines ? subject.size() : std::min(subject.find('\n', at), subject.size());
        while (at <= end) next.push_back(at++);
      }
    }
    reached = std::move(next);
  }
  return !reached.empty() && reached.back() == subject.size();
}

}  // namespace ordito::render
