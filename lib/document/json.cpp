#include <ostream>
#include <set>

#include "document/varying.hpp"
#include "document/writers.hpp"

namespace ordito::report {
namespace {

/// Times and hardware, and all that a result with the mode off or with drawn seeds measured.
bool varies(const Json& object, const std::string& key) {
  static const std::set<std::string> kAlways{"seconds",  "cost",  "peak_bytes", "per_second", "devices",
                                             "versions", "seeds", "not_run",    "no_cuda",    "trials"};
  static const std::set<std::string> kIdentity{"operation", "device", "deterministic", "runs"};
  const bool drifts = object.contains("deterministic") && object.contains("operation") &&
                      (object["deterministic"] == false || object.contains("cause"));
  const bool of_run = object.contains("outputs") && object["distinct"] != 1 &&
                      (key == "groups" || key == "outputs" || key == "distinct");
  return kAlways.contains(key) || of_run || (drifts && !kIdentity.contains(key));
}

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
      if (value.is_object()) out_ << without_controls(json_text(member.key())) << ": ";
      const bool marked = keep_marks_ && value.is_object() && varies(value, member.key());
      if (marked) out_ << (member->is_structured() ? kVaryingLines : kVaryingWords);
      write(*member, depth + 1);
      if (marked) out_ << kVaryingEnd;
    }
    if (more) more();
    new_line(depth);
    out_ << (value.is_object() ? '}' : ']');
  }

  void write_inputs(const JsonList& inputs) {
    out_ << ",\n  \"inputs\": [";
    for (std::size_t i = 0; i < inputs.size(); ++i) {
      out_ << (i == 0 ? "" : ",");
      new_line(2);
      write(inputs[i], 2);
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
  writer.write(report.head, 0, [&] {
    if (report.inputs) writer.write_inputs(*report.inputs);
  });
  out << '\n';
}

}  // namespace ordito::report
