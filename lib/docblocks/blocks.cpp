#include "docblocks/blocks.hpp"

#include <cmark.h>

#include <algorithm>
#include <memory>
#include <optional>
#include <set>

#include "base/error.hpp"
#include "base/text.hpp"

namespace ordito::docblocks {
namespace {

/// What follows `<!-- ordito:`, if the line starts so.
std::optional<std::string_view> after_marker(std::string_view line) {
  constexpr std::string_view kName = "ordito:";
  if (!trimmed(line).starts_with("<!--")) return std::nullopt;
  const std::string_view text = trimmed(trimmed(line).substr(4));
  return lower_case(text).starts_with(kName) ? std::optional(text.substr(kName.size())) : std::nullopt;
}

bool has_fence(std::string_view text, std::string_view fence) {
  const std::vector<std::string_view> lines = split_lines(text);
  return std::any_of(lines.begin(), lines.end(),
                     [&](std::string_view line) { return trimmed(line).starts_with(fence); });
}

std::size_t line_of(cmark_node* node) { return static_cast<std::size_t>(cmark_node_get_start_line(node)); }

class Page {
 public:
  explicit Page(std::string_view text)
      : lines_(split_lines(text)), root_(cmark_parse_document(text.data(), text.size(), 0), cmark_node_free) {
    const std::unique_ptr<cmark_iter, decltype(&cmark_iter_free)> walk(cmark_iter_new(root_.get()), cmark_iter_free);
    for (cmark_event_type event{}; (event = cmark_iter_next(walk.get())) != CMARK_EVENT_DONE;) {
      cmark_node* node = cmark_iter_get_node(walk.get());
      if (event != CMARK_EVENT_ENTER || cmark_node_get_type(node) > CMARK_NODE_LAST_BLOCK) continue;
      nodes_.push_back(node);
      starts_.insert(line_of(node));
    }
  }

  [[nodiscard]] std::vector<DocBlock> marked_blocks() const {
    std::vector<DocBlock> blocks;
    std::size_t trusted = 0;
    for (cmark_node* node : nodes_) {
      if (cmark_node_get_type(node) == CMARK_NODE_HTML_BLOCK) add_if_marker(node, blocks);
      // A forgotten fence pairs each later one with the wrong partner, so one of them shows it.
      const std::string_view fence = fence_of(node);
      if (fence.empty() || (is_closed(node) && !has_fence(cmark_node_get_literal(node), fence))) continue;
      for (; trusted < blocks.size(); ++trusted) {
        blocks[trusted].doubt =
            fmt::format("the fenced block at line {} is not closed where it should be", line_of(node));
      }
    }
    return blocks;
  }

 private:
  /// Empty for any node but a fenced block. cmark does not say which code blocks are, nor where their fences lie.
  [[nodiscard]] std::string_view fence_of(cmark_node* node) const {
    if (cmark_node_get_type(node) != CMARK_NODE_CODE_BLOCK) return {};
    const std::string_view line = lines_[line_of(node) - 1];
    const std::string_view rest =
        line.substr(std::min(line.size(), static_cast<std::size_t>(cmark_node_get_start_column(node) - 1)));
    if (!rest.starts_with("```") && !rest.starts_with("~~~")) return {};
    const std::string_view fence = rest.substr(0, rest.find_first_not_of(rest[0]));
    const bool is_indented = *cmark_node_get_fence_info(node) == '\0' &&
                             std::string_view(cmark_node_get_literal(node)).starts_with(trimmed(rest));
    return is_indented ? std::string_view() : fence;
  }

  [[nodiscard]] static std::size_t line_after_body(cmark_node* node) {
    return line_of(node) + split_lines(cmark_node_get_literal(node)).size() + 1;
  }

  /// The end of a quote, a list or the file ends a block too.
  [[nodiscard]] bool is_closed(cmark_node* node) const {
    const std::size_t line = line_after_body(node);
    return line <= lines_.size() && !starts_.contains(line) && trimmed(lines_[line - 1]).ends_with(fence_of(node));
  }

  void add_if_marker(cmark_node* html, std::vector<DocBlock>& blocks) const {
    const std::vector<std::string_view> lines = split_lines(cmark_node_get_literal(html));
    const std::size_t line = line_of(html);
    const std::optional<std::string_view> marker = after_marker(lines.at(0));
    if (!marker) {
      const bool is_example = trimmed(lines[0]).starts_with("<!--") || trimmed(lines[0]).starts_with("<pre");
      const auto hidden =
          std::find_if(lines.begin(), lines.end(), [](auto each) { return after_marker(each).has_value(); });
      if (hidden != lines.end() && !is_example)
        fail("line {}: the marker is part of the HTML above it; put an empty line between them",
             line + static_cast<std::size_t>(hidden - lines.begin()));
      return;
    }
    if (!marker->ends_with("-->")) fail("line {}: the marker must end with --> on the same line", line);
    cmark_node* code = cmark_node_next(html);
    if (fence_of(code).empty()) fail("line {}: no fenced block follows the marker", line);
    if (!is_closed(code)) fail("line {}: the fenced block is not closed", line_of(code));
    blocks.push_back({line,
                      std::string(trimmed(marker->substr(0, marker->size() - 3))),
                      lines_[line_of(code) - 1],
                      {lines_[line_of(code)].data(), lines_[line_after_body(code) - 1].data()},
                      fence_of(code),
                      cmark_node_get_literal(code),
                      ""});
  }

  std::vector<std::string_view> lines_;
  std::unique_ptr<cmark_node, decltype(&cmark_node_free)> root_;
  std::vector<cmark_node*> nodes_;
  std::set<std::size_t> starts_;  ///< The lines on which a block begins.
};

}  // namespace

std::string DocBlock::as_body(std::string_view output) const {
  if (!doubt.empty() && !trimmed(contents).empty()) fail("{}, so this one may hold prose, and is left as it is", doubt);
  if (has_fence(output, fence)) fail("the output has a line that would close the block; give the block a longer fence");
  std::string indent(opening.data(), fence.data());
  if (indent.ends_with('>')) indent += ' ';
  const std::string_view ending = opening.substr(opening.find_first_of("\r\n"));
  std::string text;
  for (const std::string_view each : split_lines(output)) {
    const std::string_view content = each.substr(0, each.find_first_of("\r\n"));
    text.append(content.empty() ? indent.substr(0, indent.rfind('>') + 1) : indent).append(content).append(ending);
  }
  return text;
}

std::vector<DocBlock> find_doc_blocks(std::string_view text) {
  if (has_utf16_bom(text)) fail("the file is UTF-16; save it as UTF-8");
  return Page(without_bom(text)).marked_blocks();
}

}  // namespace ordito::docblocks
