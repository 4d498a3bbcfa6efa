// Finds the marked blocks of a Markdown file.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace ordito::docblocks {

/// A fenced block after a line `<!-- ordito: ARGUMENTS -->`. The views refer to the file's text.
struct DocBlock {
  std::size_t line;  ///< Of the marker, from 1.
  std::string arguments;
  std::string_view opening;  ///< The line of the opening fence.
  std::string_view body;
  std::string_view fence;  ///< The backticks or tildes of the opening line.
  std::string contents;    ///< The body, without the indent and marks of the lists and quotes around it.
  std::string doubt;       ///< Why the body may hold prose, for want of a closing fence; empty if there is no sign.

  /// `output` as the body: indented as the fence is, with its line endings. Throws if a line would close the fence.
  [[nodiscard]] std::string as_body(std::string_view output) const;
};

/// As CommonMark reads the text, so a marker in a code block is an example. Errors give the line.
[[nodiscard]] std::vector<DocBlock> find_doc_blocks(std::string_view text);

}  // namespace ordito::docblocks
