#include "render/document.hpp"

#include <fmt/format.h>

#include "base/text.hpp"

namespace ordito::render {

void Document::list(const Row& items, Block::Type type) {
  if (items.empty()) return;
  Block& block = blocks.emplace_back(Block{type, {}});
  for (const std::string& item : items) block.rows.push_back({item});
}

void Document::table(std::vector<Row> rows, const std::string& alignment) {
  blocks.push_back({Block::Type::table, std::move(rows), alignment});
}

void Document::mark_varying_from(std::size_t first_block) {
  for (Block& block : std::span(blocks).subspan(first_block)) block.varies = true;
}

std::string shown(const std::string& text) {
  constexpr std::size_t kLongest = 1000;
  return printable(text.size() > kLongest ? text.substr(0, kLongest) + "..." : text);
}

Row shown(Row texts) {
  for (std::string& text : texts) text = shown(text);
  return texts;
}

std::string shown(float number) { return shown(double_in(json_float(number))); }

std::string shown(double number) {
  const Json json = json_double(number);
  const std::string text = json.is_string() ? json.get<std::string>() : json_text(json);
  return text.ends_with(".0") ? text.substr(0, text.size() - 2) : text;
}

std::string some_of(const Row& names, std::size_t count) {
  constexpr std::ptrdiff_t kMost = 10;
  const Row first = shown(Row(names.begin(), names.begin() + std::min(std::ssize(names), kMost)));
  const std::size_t more = std::max(count, names.size()) - first.size();
  return joined(first, ", ") + (more == 0 ? "" : " and " + with_commas(more) + " more");
}

std::string shown_size(double number) { return std::isfinite(number) ? fmt::format("{:.3g}", number) : shown(number); }

std::string shown_seconds(double seconds) {
  if (seconds < 0.9995e-3) return fmt::format("{:.3g} us", seconds * 1e6);
  return seconds < 0.9995 ? fmt::format("{:.3g} ms", seconds * 1e3) : fmt::format("{:.2f} s", seconds);
}

std::string shown_bytes(double bytes) {
  if (bytes < 999.5e3) return fmt::format("{:.3g} kB", bytes / 1e3);
  return bytes < 999.5e6 ? fmt::format("{:.3g} MB", bytes / 1e6) : fmt::format("{:.3g} GB", bytes / 1e9);
}

const char* verdict_word(Status status) {
  return status == Status::passed ? "PASSED" : status == Status::failed ? "FAILED" : "NOT CHECKED";
}

/// What is read may have been edited, and must still be plain text.
static void map_text(JsonForm& form, const char* key, std::string& text) {
  form(key, text = without_marks(text));
  text = printable(text);
}

static void map_json(JsonForm& form, Block& block) {
  form("type", block.type);
  form("rows", block.rows);
  form.unless_empty("alignment", block.alignment);
  form.unless_empty("varies", block.varies);
  for (Row& row : block.rows) {
    row.resize(block.type == Block::Type::table ? block.alignment.size() : 1);
    for (std::string& cell : row) cell = printable(without_marks(cell));
  }
}

static void map_json(JsonForm& form, Check& check) {
  map_text(form, "name", check.name);
  form("status", check.status);
  map_text(form, "message", check.message);
}

void map_json(JsonForm& form, Document& page) {
  map_text(form, "verdict", page.verdict);
  form.unless_empty("blocks", page.blocks);
  form.unless_empty("checks", page.checks);
  form.unless_empty("pictures", page.pictures);
}

}  // namespace ordito::render
