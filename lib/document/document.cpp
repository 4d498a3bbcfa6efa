#include "document/document.hpp"

#include "base/text.hpp"

namespace ordito::report {

void Document::list(const Row& items, Block::Type type) {
  if (items.empty()) return;
  Block& block = blocks.emplace_back(Block{type, {}});
  for (const std::string& item : items) block.rows.push_back({item});
}

void Document::table(std::vector<Row> rows, const std::string& alignment) {
  blocks.push_back({Block::Type::table, std::move(rows), alignment});
}

Document describe(const Report& report) {
  using Describe = void (*)(const Json&, Document&);
  static const std::map<std::string, Describe> kByCommand{{"diff", describe_diff},      {"run", describe_run},
                                                          {"math", describe_math},      {"docs", describe_docs},
                                                          {"ops", describe_operations}, {"devices", describe_devices}};
  Document document;
  document.title = "ordito " + shown(report.head["command"]);
  document.status = status_of(report.head);
  if (report.inputs) {
    describe_audit(report, document);
  } else {
    kByCommand.at(report.head["command"])(report.head, document);
  }
  return document;
}

std::string shown(const Json& value) {
  constexpr std::size_t kLongest = 1000;
  std::string text = value.is_string() ? value.get<std::string>() : json_text(value);
  if (value.is_number_float() && text.ends_with(".0")) text.resize(text.size() - 2);
  if (text.size() > kLongest) text = text.substr(0, kLongest) + "...";
  return printable(text);
}

std::string shown_count(const Json& count) { return with_commas(count.get<std::uint64_t>()); }

std::string some_of(const Json& names, std::size_t count) {
  constexpr std::size_t kMost = 10;
  Row first;
  for (std::size_t i = 0; i < std::min(names.size(), kMost); ++i) first.push_back(shown(names[i]));
  const std::size_t more = std::max(count, names.size()) - first.size();
  return joined(first, ", ") + (more == 0 ? "" : " and " + with_commas(more) + " more");
}

std::string shown_size(const Json& number) {
  return number.is_number() ? fmt::format("{:.3g}", number.get<double>()) : shown(number);
}

std::string shown_seconds(double seconds) {
  if (seconds < 0.9995e-3) return fmt::format("{:.3g} us", seconds * 1e6);
  return seconds < 0.9995 ? fmt::format("{:.3g} ms", seconds * 1e3) : fmt::format("{:.2f} s", seconds);
}

std::string shown_bytes(double bytes) {
  if (bytes < 999.5e3) return fmt::format("{:.3g} kB", bytes / 1e3);
  return bytes < 999.5e6 ? fmt::format("{:.3g} MB", bytes / 1e6) : fmt::format("{:.3g} GB", bytes / 1e9);
}

Row shown_devices(const Json& devices) {
  Row lines;
  for (const Json& device : devices) {
    std::string hardware = shown(device.at("name"));
    if (device.contains("threads"))
      hardware += fmt::format(", {} threads, {}", shown(device["threads"]), shown(device.at("instruction_set")));
    lines.push_back(shown(device.at("id")) + ": " +
                    (device.at("simulated") == true ? hardware + " (a model on the CPU, not a GPU measurement)"
                                                    : varying(hardware)));
  }
  return lines;
}

const char* verdict_word(Status status) {
  return status == Status::passed ? "PASSED" : status == Status::failed ? "FAILED" : "NOT CHECKED";
}

}  // namespace ordito::report
