#include <ostream>

#include "render/document.hpp"
#include "render/writers.hpp"

namespace ordito::render {
namespace {

/// Whatever could start markup, a link, a mention, an emoji or a formula is escaped.
std::string escaped(const std::string& marked) {
  const std::string text = without_marks(marked);
  std::string result;
  for (std::size_t i = 0; i < text.size(); ++i) {
    const char c = text[i];
    const bool inside_word = i + 1 < text.size() && text[i + 1] != ' ';
    const bool starts_block = text.find_first_not_of("0123456789 ") == i &&
                              std::string_view("-+=.)").find(c) != std::string_view::npos && !inside_word;
    const bool starts_link = (c == ':' && inside_word) || (c == '.' && i >= 3 && text.compare(i - 3, 3, "www") == 0);
    if (c == '<' || c == '>' || c == '&') {
      result += c == '<' ? "&lt;" : c == '>' ? "&gt;" : "&amp;";
      continue;
    }
    if (starts_block || starts_link || std::string_view("\\`*_[]|~#!@$").find(c) != std::string_view::npos)
      result += '\\';
    result += c;
  }
  return result;
}

void write_table(const Block& table, std::ostream& out) {
  for (const Row& row : table.rows) {
    for (const std::string& cell : row) out << "| " << escaped(cell) << ' ';
    out << "|\n";
    if (&row != &table.rows.front()) continue;
    for (const char side : table.alignment) out << (side == 'r' ? "| ---: " : "| --- ");
    out << "|\n";
  }
}

}  // namespace

void write_markdown(const Report& report, std::ostream& out) {
  const Document& document = report.document;
  out << "## " << escaped(document.title) << "\n";
  if (!document.verdict.empty())
    out << "\n**" << verdict_word(document.status) << "**: " << escaped(document.verdict) << "\n";
  const Block* last = nullptr;
  for (const Block& block : document.blocks) {
    // After a list, an indented block would be read as part of its last item.
    out << (block.type == Block::Type::code && last != nullptr && last->type == Block::Type::list ? "\n<!-- -->\n\n"
                                                                                                  : "\n");
    last = &block;
    if (block.type == Block::Type::table) {
      write_table(block, out);
      continue;
    }
    for (const Row& row : block.rows) {
      if (block.type == Block::Type::code) {
        out << "    " << without_marks(row[0]) << '\n';
      } else {
        out << (block.type == Block::Type::heading ? "### "
                : block.type == Block::Type::list  ? "- "
                                                   : "")
            << escaped(row[0]) << '\n';
      }
    }
  }
}

}  // namespace ordito::render
