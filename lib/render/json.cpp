#include <ostream>

#include "render/varying.hpp"
#include "render/writers.hpp"

namespace ordito::render {
namespace {

/// JSON lets U+0080 to U+009F stand as they are, and a terminal obeys them.
std::string without_controls(std::string json) {
  for (std::size_t at = 0; (at = json.find('\xC2', at)) != std::string::npos; ++at) {
    const auto code = static_cast<unsigned char>(json[at + 1]);
    if (code < 0xA0) json.replace(at, 2, fmt::format("\\u{:04x}", code));
  }
  return json;
}

class Writer {
 public:
  Writer(std::ostream& out, bool keep_marks) : out_(out), keep_marks_(keep_marks) {}

  /// Writes as the library's own indenting does. `more` adds members that are not in memory.
  void write(const Json& value, std::size_t depth, const std::function<void()>& more = {}) {
    if (!value.is_structured() || value.empty()) {
      out_ << without_controls(json_text(value));
      return;
    }
    out_ << (value.is_object() ? '{' : '[');
    for (auto member = value.begin(); member != value.end(); ++member) {
      out_ << (member == value.begin() ? "" : ",");
      new_line(depth + 1);
      const bool varies = value.is_object() && member.key().starts_with(kVaryingKey);
      if (value.is_object()) out_ << without_controls(json_text(member.key().substr(varies ? 1 : 0))) << ": ";
      const bool marked = keep_marks_ && varies;
      if (marked) out_ << (member->is_structured() ? kVaryingLines : kVaryingWords);
      write(*member, depth + 1);
      if (marked) out_ << kVaryingEnd;
    }
    if (more) more();
    new_line(depth);
    out_ << (value.is_object() ? '}' : ']');
  }

  void write_inputs(const Report& report) {
    out_ << ",\n  \"inputs\": [";
    for (std::size_t i = 0; i < report.input_count; ++i) {
      out_ << (i == 0 ? "" : ",");
      new_line(2);
      write(report.input(i), 2);
    }
    out_ << "\n  ]";
  }

 private:
  void new_line(std::size_t depth) { out_ << '\n' << std::string(2 * depth, ' '); }

  std::ostream& out_;
  bool keep_marks_;
};

}  // namespace

void write_json(const Report& report, std::ostream& out, bool keep_marks) {
  Writer writer(out, keep_marks);
  writer.write(report.json, 0, [&] {
    if (report.input) writer.write_inputs(report);
  });
  out << '\n';
}

}  // namespace ordito::render
