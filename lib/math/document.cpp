#include "document/document.hpp"

#include "base/text.hpp"

namespace ordito::report {
namespace {

/// Large floats are whole numbers, and all their digits show a difference better than the shortest form does.
std::string shown_float(const Json& value) {
  if (!value.is_number()) return shown(value);
  const auto x = value.get<float>();
  return std::abs(x) >= 1e7 && std::abs(x) < 1e12 ? fmt::format("{:.0f}", x) : shown(value);
}

std::string special_counts(const Json& result) {
  static const std::map<std::string, std::string> kNames{
      {"nan", "NaN"}, {"infinity", "infinity"}, {"flushed", "flushed subnormal"}, {"zero_sign", "sign of zero"}};
  Row counts;
  for (const auto& [kind, count] : result["special"].items())
    counts.push_back(kNames.at(kind) + ": " + shown_count(count));
  return counts.empty() ? "none" : joined(counts, ", ");
}

/// No count of ULPs says how far a NaN is from a number, so the count of the other points must not stand alone.
std::string measure(const Json& others, bool has_unmeasured) {
  if (others.is_null()) return "special";
  return (others.is_number_float() ? shown_size(others) : shown_count(others)) + (has_unmeasured ? " + specials" : "");
}

void describe_results(const Json& head, Document& document) {
  const bool at = head.contains("x");
  std::vector<Row> rows{{"Device", "Form", at ? "Value" : "Worst at", "Error (ULPs)", "Absolute", "Wrong specials",
                         "Calls/s", "CUDA documents"}};
  for (const Json& result : head["results"]) {
    const std::string label = shown(result["device"]) + " " + shown(result["name"]);
    const bool special = !result["special"].empty();
    rows.push_back({shown(result["device"]), shown(result["name"]),
                    at                         ? shown_float(result["value"])
                    : result.contains("worst") ? shown_float(result["worst"]["x"])
                                               : "-",
                    measure(result["max_ulps"], special), measure(result["max_absolute"], special),
                    special_counts(result), varying(fmt::format("{:.2e}", result["per_second"].get<double>())),
                    shown(result.value("documented", "-"))});
    document.checks.push_back({"math " + shown(head["function"]), label, status_of(result),
                               fmt::format("ULPs from the correctly rounded value: {}; wrong special values: {}",
                                           measure(result["max_ulps"], special), special_counts(result))});
  }
  document.table(std::move(rows), "llrrrlrl");
  if (!head.contains("not_run")) return;
  document.paragraph("The device columns were not run: " + varying(shown(head["not_run"])) + ".");
  document.checks.push_back({"math " + shown(head["function"]), "cuda", std::nullopt, shown(head["not_run"])});
}

void describe_pairs(const Json& head, Document& document) {
  if (head["pairs"].empty()) return;
  document.heading("Pairs");
  std::vector<Row> rows{{"This", "That", "Equal", "Apart (ULPs)", "Difference"}};
  for (const Json& pair : head["pairs"]) {
    const std::string no = head.contains("x") ? "no" : "not at " + counted(pair["differing"], "point");
    rows.push_back({shown(pair["a"]), shown(pair["b"]), pair["equal"] == true ? "yes" : no,
                    measure(pair["max_ulps"], pair["not_finite"] != 0),
                    measure(pair["max_absolute"], pair["not_finite"] != 0)});
  }
  document.table(std::move(rows), "lllrr");
}

void describe_special_values(const Json& head, Document& document) {
  document.heading("Special values, apart from the gate");
  std::vector<Row> rows{{"Arguments", "Correct"}};
  for (const Json& result : head["special_values"][0]["results"]) rows[0].push_back(shown(result["form"]));
  for (const Json& special : head["special_values"]) {
    rows.push_back(
        {shown(special["x"]) + (special.contains("y") ? ", " + shown(special["y"]) : ""), shown(special["correct"])});
    for (const Json& result : special["results"]) {
      rows.back().push_back(shown(result["value"]) + (!result.contains("wrong")      ? ""
                                                      : result["wrong"] == "flushed" ? " (flushed)"
                                                                                     : " (wrong)"));
    }
  }
  const std::string alignment(rows[0].size(), 'l');
  document.table(std::move(rows), alignment);
}

}  // namespace

void describe_math(const Json& head, Document& document) {
  const std::string second = head.contains("y") ? ", " + shown(head["y"]) : "";
  if (head.contains("x")) {
    document.heading(fmt::format("{}({}{}), correctly rounded, is {}", shown(head["function"]), shown(head["x"]),
                                 second, shown_float(head["correct"])));
  } else {
    const Json& range = head["range"];
    document.heading(fmt::format(
        "{}(x{}) for x from {} to {}: {} {}", shown(head["function"]), second, shown(range["low"]),
        shown(range["high"]), range["exhaustive"] == true ? "all" : "a sample of", counted(range["points"], "float")));
  }
  Row devices;
  for (const Json& device : head["devices"])
    devices.push_back(shown(device["id"]) + (device["id"] == "cpu" ? ", one core: " : ": ") +
                      varying(shown(device["name"])));
  document.list(devices);
  describe_results(head, document);
  describe_pairs(head, document);
  describe_special_values(head, document);
  document.verdict = head["gated"] == false              ? "no tolerance was given, so nothing was required."
                     : document.status == Status::passed ? "every form that ran is within the tolerance."
                                                         : "some values are beyond the tolerance.";
}

}  // namespace ordito::report
