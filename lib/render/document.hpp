// A report as people read it: headings, sentences, tables and checks. Text, Markdown, HTML and JUnit all render this.
#pragma once

#include <optional>

#include "base/json_form.hpp"
#include "render/varying.hpp"

namespace ordito::render {

using Row = std::vector<std::string>;

/// What the scripts of the HTML page draw, a picture each. One with the key "after" follows that many blocks.
using Pictures = std::vector<Json>;

struct Block {
  enum class Type { heading, paragraph, list, table, code };

  Type type = Type::paragraph;
  std::vector<Row> rows = {};  ///< A table's first row is its header. The other types have one cell to a row.
  std::string alignment = {};  ///< For each column of a table, l or r.
  bool varies = false;         ///< The whole block may be different in the next run.
};

constexpr auto names_of(Block::Type /*unused*/) { return std::array{"heading", "paragraph", "list", "table", "code"}; }

/// One test case for a CI system.
struct Check {
  std::string suite;
  std::string name;
  std::optional<Status> status;  ///< None if it was skipped.
  std::string message;
};

struct Document {
  std::string title;
  std::vector<Block> blocks;
  std::vector<Check> checks;
  Status status = Status::passed;
  std::string verdict;  ///< Empty for a listing, which checks nothing.
  Pictures pictures;

  void heading(const std::string& text) { blocks.push_back({Block::Type::heading, {{text}}}); }
  void paragraph(const std::string& text) { blocks.push_back({Block::Type::paragraph, {{text}}}); }
  /// Nothing is added for no items.
  void list(const Row& items, Block::Type type = Block::Type::list);
  void table(std::vector<Row> rows, const std::string& alignment);
  void mark_varying_from(std::size_t first_block);
};

/// For a report that `merge` makes part of another.
void map_json(JsonForm& form, Document& page);

/// A user's text for a cell or a sentence: printable, and cut if very long.
[[nodiscard]] std::string shown(const std::string& text);
[[nodiscard]] Row shown(Row texts);
/// The shortest digits that give the number back.
[[nodiscard]] std::string shown(float number);
[[nodiscard]] std::string shown(double number);
/// The first few of `count` names, of which `names` has at least those.
[[nodiscard]] std::string some_of(const Row& names, std::size_t count = 0);
/// Three significant digits.
[[nodiscard]] std::string shown_size(double number);
[[nodiscard]] std::string shown_seconds(double seconds);
[[nodiscard]] std::string shown_bytes(double bytes);

/// "PASSED", "FAILED" or "NOT CHECKED".
[[nodiscard]] const char* verdict_word(Status status);

}  // namespace ordito::render
