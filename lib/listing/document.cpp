// The reports of docs, ops and devices.
#include "document/document.hpp"

#include "base/text.hpp"

namespace ordito::report {

void describe_docs(const Json& head, Document& document) {
  std::map<std::string, std::size_t> states;
  for (const Json& block : head["blocks"]) {
    const std::string place = shown(block["path"]) + ":" + shown(block["line"]);
    const std::string state = block["state"];
    ++states[state];
    document.paragraph(fmt::format("{}: {}: ordito {}{}", place, state, shown(block["arguments"]),
                                   block.contains("reason") ? " (" + shown(block["reason"]) + ")" : ""));
    Row difference;
    for (const Json& line : block.value("difference", Json::array())) difference.push_back(shown(line));
    if (state == "stale") document.list(difference, Block::Type::code);
    Check& check = document.checks.emplace_back(
        Check{"docs", place, state == "stale" ? Status::failed : Status::passed, joined(difference, "\n")});
    if (state == "skipped") check = {"docs", place, std::nullopt, shown(block["reason"])};
  }
  Row counts;
  for (const auto& [state, count] : states) counts.push_back(fmt::format("{} {}", count, state));
  document.verdict = joined(counts, ", ") + ".";
}

void describe_operations(const Json& head, Document& document) {
  std::vector<Row> rows{{"Operation", "Device", "Mode", "Per run", "Across devices", "In any order"}};
  for (const Json& row : head["operations"]) {
    rows.push_back({shown(row["operation"]), shown(row["device"]), shown(row["mode"])});
    for (const char* key : {"per_run", "across_devices", "any_order"}) {
      rows.back().emplace_back(row["available"] == false ? "no such form" : row[key] == true ? "yes" : "no");
    }
  }
  document.paragraph(
      "Whether results have the same bits from run to run, across devices, and for the input in any order. The sim "
      "device is simulated.");
  document.table(std::move(rows), "llllll");
}

void describe_devices(const Json& head, Document& document) {
  std::vector<Row> rows{{"Device", "Hardware", "Details"}};
  for (const Json& device : head["devices"]) {
    Row details;
    for (const auto& [key, value] : device.items()) {
      if (key != "id" && key != "name" && key != "simulated") details.push_back(key + " " + shown(value));
    }
    rows.push_back({shown(device["id"]), shown(device["name"]), joined(details, ", ")});
  }
  document.table(std::move(rows), "lll");
  if (head.contains("no_cuda")) document.paragraph("No CUDA device: " + shown(head["no_cuda"]) + ".");
  for (Block& block : document.blocks) block.varies = true;
}

}  // namespace ordito::report
