#include "render/writers.hpp"

#include "base/text.hpp"
#include "render/varying.hpp"

namespace ordito::render {
namespace {

using Write = void (*)(const Report&, std::ostream&);

Write writer_for(const fs::path& path) {
  static const std::map<std::string, Write> kFormats{
      {".json", [](const Report& report, std::ostream& out) { write_json(report, out); }},
      {".md", write_markdown},
      {".xml", write_junit},
      {".html", write_html},
      {".txt", [](const Report& report, std::ostream& out) { write_text(report, out, {}); }}};
  const auto format = kFormats.find(lower_case(path.extension().string()));
  if (format == kFormats.end())
    fail("cannot write {}: a report ends in .json, .md, .xml (JUnit), .html or .txt", path.string());
  return format->second;
}

}  // namespace

void check_format(const fs::path& path) { writer_for(path); }

bool is_page(const fs::path& path) { return writer_for(path) == write_html; }

void save(const Report& report, const fs::path& path) {
  write_file(path, [&](std::ostream& out) { writer_for(path)(report, out); });
}

std::string escaped_markup(const std::string& text) {
  std::string escaped;
  for (const char c : without_marks(text)) {
    const bool special = std::string_view("&<>\"'\n").find(c) != std::string_view::npos;
    escaped += special ? fmt::format("&#{};", static_cast<int>(c)) : std::string(1, c);
  }
  // XML allows neither U+FFFE nor U+FFFF.
  for (const char* forbidden : {"\xEF\xBF\xBE", "\xEF\xBF\xBF"}) {
    for (std::size_t at = 0; (at = escaped.find(forbidden, at)) != std::string::npos;) escaped[at + 2] = '\xBD';
  }
  return escaped;
}

}  // namespace ordito::render
