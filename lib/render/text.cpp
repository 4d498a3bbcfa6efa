#include <ostream>

#include "render/document.hpp"
#include "render/writers.hpp"

namespace ordito::render {
namespace {

std::size_t width_of(const std::string& cell) {
  const std::string text = without_marks(cell);
  return static_cast<std::size_t>(std::count_if(text.begin(), text.end(), [](char c) { return (c & 0xC0) != 0x80; }));
}

std::string styled(const std::string& text, const char* code, const TextStyle& style) {
  return style.colour ? fmt::format("\x1b[{}m{}\x1b[0m", code, text) : text;
}

std::string table_text(const Block& table, const TextStyle& style) {
  std::vector<std::size_t> widths(table.alignment.size());
  for (const Row& row : table.rows) {
    for (std::size_t k = 0; k < row.size(); ++k) widths[k] = std::max(widths[k], width_of(row[k]));
  }
  std::string text;
  for (const Row& row : table.rows) {
    std::string line;
    for (std::size_t k = 0; k < row.size(); ++k) {
      const std::string padding(widths[k] - width_of(row[k]), ' ');
      line += (k == 0 ? "" : "  ") + (table.alignment[k] == 'r' ? padding + row[k] : row[k] + padding);
    }
    line.erase(line.find_last_not_of(' ') + 1);
    text += (text.empty() ? styled(line, "4", style) : line) + "\n";
  }
  return text;
}

std::string block_text(const Block& block, const TextStyle& style) {
  if (block.type == Block::Type::table) return table_text(block, style);
  std::string text;
  for (const Row& row : block.rows) {
    if (block.type == Block::Type::list) text += "  ";
    text += (block.type == Block::Type::heading ? styled(row[0], "1", style) : row[0]) + "\n";
  }
  return text;
}

}  // namespace

void write_text(const Report& report, std::ostream& out, const TextStyle& style) {
  const Document& document = report.document;
  std::string text;
  const Block* last = nullptr;
  for (const Block& block : document.blocks) {
    const bool attached = last == nullptr || (block.type == Block::Type::list && last->type != Block::Type::table) ||
                          (block.type == Block::Type::paragraph && last->type == Block::Type::paragraph);
    if (!attached) text += '\n';
    text += block.varies ? kVaryingLines + block_text(block, style) + kVaryingEnd : block_text(block, style);
    last = &block;
  }
  if (!document.verdict.empty()) {
    text += "\n" + styled(verdict_word(document.status), document.status == Status::passed ? "1;32" : "1;31", style) +
            ": " + document.verdict + "\n";
  }
  out << (style.keep_marks ? text : without_marks(text));
}

}  // namespace ordito::render
