// Marks around the parts of a report that rightly change from run to run, such as times.
// `ordito docs` asks for them to be left in, so that it can ignore those parts; otherwise they are removed.
#pragma once

#include <string>
#include <string_view>

namespace ordito::render {

/// Set in the environment of the commands that `ordito docs` runs.
constexpr const char* kKeepMarksVariable = "ORDITO_MARK_VARYING";
/// A folder that takes what a block would write over an existing file, or under --check anywhere.
constexpr const char* kWriteIntoVariable = "ORDITO_WRITE_INTO";
constexpr const char* kOnlyCheckVariable = "ORDITO_ONLY_CHECK";
/// The folder that a block which is not trusted must keep to.
constexpr const char* kProjectVariable = "ORDITO_PROJECT";

// Users' text cannot hold these, because reports print its control characters as \xNN.
constexpr char kVaryingWords = '\x01';
constexpr char kVaryingLines = '\x02';
constexpr char kVaryingEnd = '\x03';

[[nodiscard]] inline std::string varying(const std::string& text, bool varies = true) {
  return varies ? kVaryingWords + text + kVaryingEnd : text;
}

[[nodiscard]] inline std::string without_marks(std::string text) {
  std::erase_if(text, [](char c) { return c == kVaryingWords || c == kVaryingLines || c == kVaryingEnd; });
  return text;
}

/// Whether `text` is `marked`, but for the marked parts and the amount of white space in a line.
[[nodiscard]] bool matches_marked(std::string_view text, std::string_view marked);

}  // namespace ordito::render
