#include "document/document.hpp"

#include "base/text.hpp"

namespace ordito::report {
namespace {

/// More inputs than this get a row each, not a table each.
constexpr std::size_t kMostInFull = 4;
constexpr std::size_t kMostPassedRows = 20;
constexpr std::size_t kMostOtherRows = 500;

std::string device_of(const Json& result) {
  return result.at("device") == "sim" ? "sim (simulated)" : shown(result["device"]);
}

const char* mode_of(const Json& result) { return result.at("deterministic") == true ? "on" : "off"; }

/// Whether a result's counts may rightly be others next time.
bool drifts(const Json& result) { return result.at("deterministic") == false || result.contains("cause"); }

std::string size_of(const Json& entry) {
  if (!entry.contains("faces"))
    return counted(entry.at("values"), "value") + ", " + counted(entry.at("groups"), "group");
  return fmt::format("{}, {}, {}", counted(entry.at("vertices"), "vertex", "vertices"), counted(entry["faces"], "face"),
                     entry.at("closed") == true ? "closed" : "open");
}

std::string outcome_of(const Json& result) {
  if (result.contains("value")) {
    const Json& values = result.at("values");
    return values.size() == 1 ? shown(result["value"])
                              : shown(values.front().at("value")) + " to " + shown(values.back().at("value"));
  }
  const Json& most = result.at("moved").at("max");
  return fmt::format("{}{} of {} {} moved", most == 0 || result.at("runs") == 2 ? "" : "up to ", shown_count(most),
                     shown_count(result.at("rows")), shown(result.at("rows_are")));
}

/// Next to zero a tiny error is billions of steps, so past a whole significand's worth the distance says more.
std::string error_of(const Json& result) {
  if (!result.contains("error_ulps") || result.contains("changed_face")) return "-";
  if (result["error_ulps"] < 1 << 23) return shown_count(result["error_ulps"]);
  return shown_size(result.at("error_distance")) + " absolute";
}

Row result_row(const Json& result) {
  const bool loose = drifts(result);

  return {shown(result.at("operation")),
          device_of(result),
          mode_of(result),
          varying(shown_count(result.at("distinct")), loose),
          varying(outcome_of(result), loose),
          varying(error_of(result), loose),
          varying(shown_seconds(result.at("seconds"))),
          result.contains("cost") ? varying(fmt::format("{:.2f}x", result["cost"].get<double>())) : "",
          varying(shown_bytes(result.at("peak_bytes")))};
}

Row notes_of(const Json& entry) {
  Row notes;
  for (const Json& warning : entry.at("warnings")) notes.push_back("Warning: " + shown(warning) + ".");
  if (entry.contains("rounded")) {
    notes.push_back(fmt::format("{} had to be rounded to float32, by at most {}.",
                                counted(entry["rounded"].at("values"), "value"),
                                shown_size(entry["rounded"].at("largest"))));
  }
  for (const Json& result : entry.at("results")) {
    if (!result.contains("changed_face") || (!drifts(result) && result.at("unreachable_faces") == 0)) continue;
    const std::string moved = result.at("distinct") == 1 ? ""
                                                         : fmt::format("a median of {} samples moved, by up to {}; ",
                                                                       shown_count(result.at("moved").at("median")),
                                                                       shown_size(result.at("max_distance")));
    notes.push_back(fmt::format("{} on {}, mode {}: {} with area can never be picked.", shown(result["operation"]),
                                device_of(result), mode_of(result),
                                varying(moved + counted(result.at("unreachable_faces"), "face"), drifts(result))));
  }
  if (entry.contains("baseline")) {
    if (entry["baseline"].at("matches") == true) notes.emplace_back("The mode-on results match the baseline.");
    for (const Json& change : entry["baseline"].at("changed"))
      notes.push_back("Since the baseline, " + shown(change) + ".");
  }
  return notes;
}

Row failures_of(const Json& entry) {
  if (entry.contains("error")) return {shown(entry["error"])};
  Row failures;
  for (const Json& failure : entry.at("failures")) failures.push_back(shown(failure));
  return failures;
}

/// The failures, and what has changed since the baseline that may explain them.
std::string message_of(const Json& entry) {
  Row parts = failures_of(entry);
  if (!parts.empty() && entry.contains("baseline")) {
    for (const Json& change : entry["baseline"].at("changed")) parts.push_back(shown(change));
  }
  return joined(parts, "; ");
}

void describe_in_full(const Json& entry, Document& document) {
  if (entry.contains("error")) {
    document.heading(shown(entry.at("path")));
  } else {
    document.heading(shown(entry.at("path")) + ": " + size_of(entry));
    std::vector<Row> rows{
        {"Operation", "Device", "Mode", "Distinct", "Result", "Error (ULPs)", "Time", "Cost", "Memory"}};
    for (const Json& result : entry.at("results")) rows.push_back(result_row(result));
    document.table(std::move(rows), "lllrlrrrr");
    document.list(notes_of(entry));
  }
  Row failures = failures_of(entry);
  for (std::string& failure : failures)
    failure = fmt::format("{}: {}.", verdict_word(status_of(entry)), varying(failure, !entry.contains("error")));
  document.list(failures);
}

Row dataset_row(const Json& entry) {
  if (entry.contains("error")) return {shown(entry.at("path")), "", "", name_of(Status::error), message_of(entry)};
  std::size_t distinct_off = 0;
  for (const Json& result : entry.at("results")) {
    if (result.at("deterministic") == false)
      distinct_off = std::max(distinct_off, result.at("distinct").get<std::size_t>());
  }
  return {shown(entry.at("path")), shown_count(entry.at("faces")),
          distinct_off == 0 ? "-" : varying(with_commas(distinct_off)), name_of(status_of(entry)), message_of(entry)};
}

std::string verdict_of(const Json& head, std::size_t inputs) {
  const Json& summary = head.at("summary");
  const Json& options = head.at("options");
  if (head["passed"] == false) {
    if (inputs == 1)
      return status_of(head) == Status::failed ? "results differ; see above."
                                               : "something could not be compared; see above.";
    return fmt::format("of {}, {} failed and {} could not be checked.", counted(inputs, "input"),
                       shown_count(summary.at("failed")), shown_count(summary.at("error")));
  }
  if (inputs == 0) return "this shard has no inputs.";
  const std::string all = inputs == 1 ? "" : " for all " + counted(inputs, "input");
  if (head.contains("baseline")) return "the mode-on results match the baseline" + all + ".";
  if (options.at("fail_on") == "never") return "--fail-on never, so nothing was required.";
  if (options.at("runs") == 1 && options.at("device").size() == 1)
    return "one run on one device, so nothing was compared.";
  if (options["fail_on"] == "any") return "every run and device gave the same bits" + all + ".";
  const Json& modes = options.at("deterministic");
  if (std::all_of(modes.begin(), modes.end(), [](const Json& mode) { return mode == "off"; })) {
    return "nothing ran with the mode on, so nothing was required; --fail-on any fails on drift with it off.";
  }
  return "with the mode on, every run and device gave the same bits" + all + ".";
}

void describe_left_out(const Json& head, std::size_t inputs, Document& document) {
  Row lines;
  for (const Json& group : head.value("left_out", Json::array())) {
    if (lines.size() == kMostOtherRows) break;
    const char* reason = group.at("kind") == "hidden" ? "hidden" : "not a mesh format that ordito reads";
    lines.push_back(fmt::format("{} ({})", some_of(group.at("paths"), group.at("count")), reason));
  }
  const std::size_t saved = head.value("baseline_inputs", std::size_t{0});
  const std::size_t here = inputs + head.value("missing", Json::array()).size();
  if (saved > here && !head.contains("shard"))
    lines.push_back(fmt::format("{} of the baseline's {}, which this audit was not given", with_commas(saved - here),
                                counted(saved, "input")));
  if (!lines.empty()) document.heading("Left out");
  document.list(lines);
}

void describe_missing(const Json& head, Document& document) {
  Row paths;
  for (const Json& path : head.value("missing", Json::array())) {
    paths.push_back(shown(path));
    document.checks.push_back(
        {shown(head["command"]), paths.back(), Status::failed, "the baseline has it, and it is gone"});
  }
  if (paths.empty()) return;
  document.verdict = fmt::format("{} of the baseline cannot be found.", counted(paths.size(), "input"));
  paths.resize(std::min(paths.size(), kMostOtherRows));
  document.heading("In the baseline, and gone");
  document.list(paths);
}

}  // namespace

void describe_audit(const Report& report, Document& document) {
  const Json& head = report.head;
  const JsonList& inputs = report.inputs.value();
  const Json& options = head.at("options");
  std::string setting =
      fmt::format("{} of each operation, {}.", counted(options.at("runs"), "run"),
                  head.contains("seeds") ? "each with its own seed" : "seed " + shown(options.at("seed")));
  if (head.contains("shard"))
    setting += fmt::format(" Shard {} of {}.", shown(head["shard"].at("index")), shown(head["shard"].at("count")));
  if (head.contains("resumed"))
    setting += fmt::format(" {} had been finished before.", varying(counted(head["resumed"], "input")));
  document.paragraph(setting + " Mode off is ordinary float32 code; mode on is exact.");
  if (inputs.size() <= kMostInFull) {
    document.paragraph(
        "Distinct counts different results. Error is in float32 steps from the exact one. Cost is time on / time off.");
  }
  document.list(shown_devices(head.at("devices")));

  std::vector<Row> rows{{"Input", "Faces", "Distinct, mode off", "Status", "Reason"}};
  std::array<std::size_t, 2> listed{};
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    const Json entry = inputs[i];
    const bool passed = status_of(entry) == Status::passed;
    document.checks.push_back({shown(head["command"]), shown(entry.at("path")), status_of(entry), message_of(entry)});
    if (inputs.size() <= kMostInFull) {
      describe_in_full(entry, document);
    } else if (listed[passed ? 0 : 1]++ < (passed ? kMostPassedRows : kMostOtherRows)) {
      rows.push_back(dataset_row(entry));
    }
  }
  if (inputs.size() > kMostInFull) {
    const std::size_t left_out = inputs.size() - (rows.size() - 1);
    document.table(std::move(rows), "lrrll");
    if (left_out > 0) document.paragraph(fmt::format("The JSON report has {}.", counted(left_out, "more input")));
  }
  describe_left_out(head, inputs.size(), document);
  document.verdict = verdict_of(head, inputs.size());
  describe_missing(head, document);
}

}  // namespace ordito::report
