// The ways to write a report.
#pragma once

#include <iosfwd>

#include "render/report.hpp"

namespace ordito::render {

struct TextStyle {
  bool colour = false;
  bool keep_marks = false;  ///< See render/varying.hpp.
};

void write_text(const Report& report, std::ostream& out, const TextStyle& style);
void write_json(const Report& report, std::ostream& out, bool keep_marks = false);
void write_markdown(const Report& report, std::ostream& out);
void write_junit(const Report& report, std::ostream& out);
void write_html(const Report& report, std::ostream& out);

/// Throws unless the extension names a format.
void check_format(const fs::path& path);
[[nodiscard]] bool is_page(const fs::path& path);
/// Writes the format of the extension, whole or not at all.
void save(const Report& report, const fs::path& path);

/// Text as XML or HTML, in an element or in a quoted attribute.
[[nodiscard]] std::string escaped_markup(const std::string& text);

}  // namespace ordito::render
