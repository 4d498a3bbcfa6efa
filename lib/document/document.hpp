// A report as people read it: headings, sentences, tables and checks. Text, Markdown, HTML and JUnit all render this.
#pragma once

#include "base/report.hpp"
#include "document/varying.hpp"

namespace ordito::report {

using Row = std::vector<std::string>;

struct Block {
  enum class Type { heading, paragraph, list, table, code };

  Type type;
  std::vector<Row> rows;       ///< A table's first row is its header. The other types have one cell to a row.
  std::string alignment = {};  ///< For each column of a table, l or r.
  bool varies = false;         ///< The whole block may be different in the next run.
};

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

  void heading(const std::string& text) { blocks.push_back({Block::Type::heading, {{text}}}); }
  void paragraph(const std::string& text) { blocks.push_back({Block::Type::paragraph, {{text}}}); }
  /// Nothing is added for no items.
  void list(const Row& items, Block::Type type = Block::Type::list);
  void table(std::vector<Row> rows, const std::string& alignment);
};

[[nodiscard]] Document describe(const Report& report);

// One for each kind of report.
void describe_audit(const Report& report, Document& document);
void describe_diff(const Json& head, Document& document);
void describe_run(const Json& head, Document& document);
void describe_math(const Json& head, Document& document);
void describe_docs(const Json& head, Document& document);
void describe_operations(const Json& head, Document& document);
void describe_devices(const Json& head, Document& document);

/// Any value for a cell or a sentence. Text is made valid UTF-8 without control characters, and cut if very long.
[[nodiscard]] std::string shown(const Json& value);
[[nodiscard]] std::string shown_count(const Json& count);
/// The first few of `count` names, of which `names` has at least those.
[[nodiscard]] std::string some_of(const Json& names, std::size_t count = 0);
/// Three significant digits.
[[nodiscard]] std::string shown_size(const Json& number);
[[nodiscard]] std::string shown_seconds(double seconds);
[[nodiscard]] std::string shown_bytes(double bytes);
/// Each device and its hardware, a line each.
[[nodiscard]] Row shown_devices(const Json& devices);

/// "PASSED", "FAILED" or "NOT CHECKED".
[[nodiscard]] const char* verdict_word(Status status);

}  // namespace ordito::report
