// One page that works offline. The text is written here; the scripts in page/ draw the pictures from embedded data.
#include <algorithm>
#include <ostream>

#include "render/document.hpp"
#include "render/writers.hpp"

namespace ordito::embedded {
extern const char* const page_style;
extern const char* const page_viewer;
extern const char* const page_pictures;
}  // namespace ordito::embedded

namespace ordito::render {
namespace {

std::string element(const char* tag, const std::string& text, const char* attributes = "") {
  return fmt::format("<{0}{1}>{2}</{0}>", tag, attributes, escaped_markup(text));
}

std::string block_html(const Block& block) {
  std::string html;
  for (const Row& row : block.rows) {
    if (block.type != Block::Type::table) {
      html += element(block.type == Block::Type::heading ? "h2"
                      : block.type == Block::Type::list  ? "li"
                      : block.type == Block::Type::code  ? "pre"
                                                         : "p",
                      row[0]);
      continue;
    }
    html += "<tr>";
    for (std::size_t k = 0; k < row.size(); ++k) {
      html += element(&row == &block.rows.front() ? "th" : "td", row[k],
                      block.alignment[k] == 'r' ? " class=\"number\"" : "");
    }
    html += "</tr>\n";
  }
  if (block.type == Block::Type::table) return "<div class=\"wide\"><table>" + html + "</table></div>\n";
  return block.type == Block::Type::list ? "<ul>" + html + "</ul>\n" : html + "\n";
}

/// JSON that cannot end its script element, whatever the names in it.
std::string script_data(const Json& data) {
  std::string text;
  for (const char c : json_text(data)) c == '<' ? text.append("\\u003c") : text.append(1, c);
  return text;
}

}  // namespace

void write_html(const Report& report, std::ostream& out) {
  constexpr std::size_t kMostTextBytes = 1'500'000;
  const Document& document = report.document;
  out << "<!doctype html>\n<html lang=\"en\">\n<meta charset=\"utf-8\">\n"
      << R"(<meta name="viewport" content="width=device-width, initial-scale=1">)" << '\n'
      << R"(<meta http-equiv="Content-Security-Policy" content="default-src 'none'; script-src 'unsafe-inline'; style-src 'unsafe-inline'">)"
      << '\n'
      << element("title", document.title) << "\n<style>" << embedded::page_style << "</style>\n<main>\n"
      << element("h1", document.title) << '\n';
  if (!document.verdict.empty()) {
    out << "<p class=\"verdict " << name_of(document.status) << "\">"
        << element("strong", verdict_word(document.status)) << ": " << escaped_markup(document.verdict) << "</p>\n";
  }
  const auto failed = std::ranges::find_if(document.checks, [](const Check& c) { return c.status > Status::passed; });
  if (failed != document.checks.end())
    out << "<p id=\"failure\">" << element("strong", failed->name) << ": " << escaped_markup(failed->message)
        << "</p>\n";
  out << "<div id=\"after-0\"></div>\n";
  std::size_t bytes = 0;
  for (std::size_t number = 0; const Block& block : document.blocks) {
    const std::string html = block_html(block);
    if ((bytes += html.size()) > kMostTextBytes) {
      out << element("p", "The rest is too long for this page; the JSON report has it.");
      break;
    }
    out << html << "<div id=\"after-" << ++number << "\"></div>\n";
  }
  out << "</main>\n"
      << R"(<script type="application/json" id="data">)" << script_data(document.pictures) << "</script>\n<script>"
      << embedded::page_viewer << embedded::page_pictures << "</script>\n</html>\n";
}

}  // namespace ordito::render
