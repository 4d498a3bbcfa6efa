#include "commands/doc_blocks.hpp"

#include <optional>

#include "core/error.hpp"
#include "core/text.hpp"

namespace ordito::commands {
namespace {

/// The three or more backticks or tildes that start a line; empty if there are none.
std::string_view fence_of(std::string_view line) {
  const std::string_view text = trimmed(line);
  if (!text.starts_with("```") && !text.starts_with("~~~")) return {};
  const std::string_view fence = text.substr(0, text.find_first_not_of(text[0]));
  const bool is_inline_code = text[0] == '`' && text.find('`', fence.size()) != std::string_view::npos;
  return is_inline_code ? std::string_view{} : fence;
}

bool closes(std::string_view line, std::string_view fence) {
  return fence_of(line).starts_with(fence) && fence_of(line) == trimmed(line);
}

std::optional<std::string> marker_arguments(std::string_view line, std::size_t number) {
  constexpr std::string_view kName = "ordito:";
  std::string_view text = trimmed(line);
  if (!text.starts_with("<!--")) return std::nullopt;
  text = trimmed(text.substr(4));
  if (!lower_case(text).starts_with(kName)) return std::nullopt;
  if (!text.ends_with("-->")) fail("line {}: the marker must end with --> on the same line", number);
  return std::string(trimmed(text.substr(kName.size(), text.size() - kName.size() - 3)));
}

}  // namespace

std::string DocBlock::as_body(std::string_view output) const {
  const std::string_view indent(opening.data(), fence.data());
  const std::string_view ending = opening.substr(opening.find_first_of("\r\n"));
  std::string text;
  for (const std::string_view each : split_lines(output)) {
    if (closes(each, fence)) fail("the output has a line that would close the block; give the block a longer fence");
    const std::string_view content = each.substr(0, each.find_first_of("\r\n"));
    text.append(content.empty() ? "" : indent).append(content).append(ending);
  }
  return text;
}

std::vector<DocBlock> find_doc_blocks(std::string_view text) {
  if (has_utf16_bom(text)) fail("the file is UTF-16; save it as UTF-8");
  const std::vector<std::string_view> lines = split_lines(without_bom(text));
  const auto end_of_block = [&](std::size_t opening) {
    std::size_t i = opening + 1;
    while (i < lines.size() && !closes(lines[i], fence_of(lines[opening]))) ++i;
    return i;
  };
  std::vector<DocBlock> blocks;
  for (std::size_t i = 0; i < lines.size(); ++i) {
    if (!fence_of(lines[i]).empty()) {
      i = end_of_block(i);
      continue;
    }
    const std::optional<std::string> arguments = marker_arguments(lines[i], i + 1);
    if (!arguments) continue;
    std::size_t opening = i + 1;
    while (opening < lines.size() && trimmed(lines[opening]).empty()) ++opening;
    if (opening == lines.size() || fence_of(lines[opening]).empty())
      fail("line {}: no fenced block follows the marker", i + 1);
    const std::size_t closing = end_of_block(opening);
    if (closing == lines.size()) fail("line {}: the fenced block is not closed", opening + 1);
    blocks.push_back({i + 1,
                      *arguments,
                      lines[opening],
                      {lines[opening + 1].data(), lines[closing].data()},
                      fence_of(lines[opening])});
    i = closing;
  }
  return blocks;
}

}  // namespace ordito::commands
