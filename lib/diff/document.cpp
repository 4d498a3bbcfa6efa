// The reports of diff and run.
#include "document/document.hpp"

#include <set>

#include "base/text.hpp"

namespace ordito::report {
namespace {

constexpr std::size_t kMostFiles = 50;

std::string meaning_of(const Json& kind) {
  static const std::map<std::string, std::string> kMeanings{
      {"identical", "the same bytes"},
      {"metadata", "the same data in the same order, written another way"},
      {"reordered", "the same data in another order"},
      {"noise", "the same structure, and numbers within the tolerance"},
      {"reordered+noise", "another order, and numbers within the tolerance"},
      {"changed", "more than order and noise"}};
  return fmt::format("{} ({})", shown(kind), kMeanings.at(kind));
}

Row details_of(const Json& file) {
  if (file.contains("error")) return {"cannot be read: " + shown(file["error"])};
  if (!file.contains("first")) return {};
  Row lines{"first difference: " + shown(file["first"])};
  for (const Json& note : file["notes"]) lines.push_back(shown(note));
  Row counts;
  for (const auto& [key, count] : file["counts"].items()) {
    std::string name = shown(key);
    std::replace(name.begin(), name.end(), '_', ' ');
    counts.push_back(name + ": " + shown_count(count));
  }
  if (!counts.empty()) lines.push_back(joined(counts, "; "));
  const Json& values = file["values"];
  if (values["differing"] != 0) {
    lines.push_back(fmt::format("{} of {} differ, {} beyond the tolerance", shown_count(values["differing"]),
                                counted(values["compared"], "value"), shown_count(values["beyond_tolerance"])));
  }
  if (file["max_ulps"] != 0) {
    lines.push_back(fmt::format("largest difference: {} absolute, {} relative, {}", shown_size(file["max_absolute"]),
                                shown_size(file["max_relative"]), counted(file["max_ulps"], "ULP")));
  }
  if (file.contains("passing_tolerance")) {
    const Json& least = file["passing_tolerance"];
    lines.push_back(fmt::format("passes with --allow {} and any of --abs {}, --rel {}, --ulps {}",
                                file["reordered"] == true ? "reordered,noise" : "noise", shown(least["abs"]),
                                shown(least["rel"]), shown(least["ulps"])));
  }
  return lines;
}

std::string message_of(const Json& file) { return shown(file["kind"]) + ": " + joined(details_of(file), "; "); }

void describe_files(const Json& files, const std::string& prefix, std::size_t most, Document& document) {
  for (std::size_t i = 0; i < std::min(files.size(), most); ++i) {
    document.heading(prefix + shown(files[i]["path"]) + ": " + meaning_of(files[i]["kind"]));
    document.list(details_of(files[i]));
  }
  if (files.size() > most)
    document.paragraph(fmt::format("The JSON report has {}.", counted(files.size() - most, "more file")));
}

std::string verdict_of(const Json& head, Status status) {
  const std::string kind = shown(head["kind"]);
  if (status == Status::error) return "a file could not be read.";
  if (kind == "identical" || kind == "changed") return kind + ".";
  return kind + (status == Status::passed ? ", which is allowed." : ", and --allow does not cover it.");
}

void describe_causes(const Json& head, Document& document) {
  document.heading("Why");
  if (head["distinct"] == 1) return document.paragraph("The runs did not differ, so there was no cause to look for.");
  Row causes;
  for (const Json& cause : head["causes"]) {
    causes.push_back(fmt::format("{}: {}.", shown(cause["id"]), shown(cause["summary"])));
    causes.push_back(fmt::format("Put this before the command{}: {}",
                                 cause["together"] == true ? ", together with the other settings here" : "",
                                 shown(cause["setting"])));
  }
  if (causes.empty())
    document.paragraph(
        "Cause not found: no control removed the difference. The program may draw on the system's random source, or "
        "use atomics of its own.");
  document.list(causes);
  std::vector<Row> rows{{"Trial", "Change", "Outcome"}};
  for (const Json& trial : head["trials"]) {
    const std::string outcome = trial.contains("reason")      ? "not made: " + shown(trial["reason"])
                                : trial["outcome"] == "equal" ? varying(shown_count(trial["runs"])) + " equal runs"
                                                              : "still differs";
    rows.push_back({shown(trial["id"]), shown(trial["change"]), outcome});
  }
  document.table(std::move(rows), "lll");
}

void describe_scope(const Json& head, Document& document) {
  Json compared = Json::array();
  for (const auto& [name, digest] : head["outputs"].items())
    compared.push_back(name == "{stdout}" ? "standard output" : name);
  const std::size_t first_block = document.blocks.size();
  document.paragraph("Compared: " + some_of(compared) + ".");
  const Json& left_out = head["left_out"];
  if (left_out["written_count"] != 0) {
    document.paragraph("Not compared, though written in the working folder: " +
                       some_of(left_out["written"], left_out["written_count"]) + ". Name outputs with --output.");
  }
  if (left_out.contains("folder_too_large"))
    document.paragraph("The working folder is too large to search whole for other files that were written.");
  if (!left_out["inputs"].empty())
    document.paragraph("Not compared, since no run wrote them: " + some_of(left_out["inputs"]) + ".");
  if (left_out.contains("stopped"))
    document.paragraph(
        "Stopped after the command had ended, with whatever was still to come: " + shown(left_out["stopped"]) + ".");
  // One block that may be any lines, so that a page stays current when a line comes or goes.
  for (std::size_t i = first_block; i < document.blocks.size(); ++i) document.blocks[i].varies = true;
}

void describe_groups(const Json& groups, Document& document) {
  const std::size_t first_block = document.blocks.size();
  Row kept;
  std::set<std::string> kinds;
  for (std::size_t i = 0; i < groups.size(); ++i) {
    const Json& group = groups[i];
    const std::string run = "run " + shown(group["runs"][0]);
    if (group.contains("kept")) kept.push_back(shown(group["kept"]));
    if (i == 0) continue;
    if (kinds.insert(shown(group["kind"])).second)
      describe_files(group["files"], run + " against run 1, ", 5, document);
    for (const Json& file : group["files"])
      document.checks.push_back({"run", run + ": " + shown(file["path"]), status_of(file), message_of(file)});
  }
  if (const std::size_t others = groups.size() - 1 - kinds.size(); others > 0) {
    document.paragraph(fmt::format("The JSON report has {} of the same {}.", counted(others, "more output"),
                                   kinds.size() == 1 ? "kind" : "kinds"));
  }
  if (!kept.empty()) document.paragraph("Kept: " + shown(joined(kept, ", ")));
  for (std::size_t i = first_block; i < document.blocks.size(); ++i) document.blocks[i].varies = true;
}

}  // namespace

void describe_diff(const Json& head, Document& document) {
  const std::string pair = shown(head["a"]) + " against " + shown(head["b"]);
  if (head["folders"] == true) {
    document.paragraph(fmt::format("{}: {} of {} differ.", pair, with_commas(head["files"].size()),
                                   counted(head["compared"], "file")));
    if (head.contains("bare_links"))
      document.paragraph(
          "Compared only as text, since they lead to nothing or back up: " + some_of(head["bare_links"]) + ".");
    describe_files(head["files"], "", kMostFiles, document);
  } else {
    document.heading(pair + ": " + meaning_of(head["kind"]));
    document.list(details_of(head["files"][0]));
  }
  for (const Json& file : head["files"])
    document.checks.push_back({"diff", shown(file["path"]), status_of(file), message_of(file)});
  if (document.checks.empty()) document.checks.push_back({"diff", pair, Status::passed, ""});
  document.verdict = verdict_of(head, document.status);
}

void describe_run(const Json& head, Document& document) {
  const std::string command = shown(shell_line(head["options"]["command"].get<Row>()));
  document.list({command}, Block::Type::code);
  const std::string runs = counted(head["runs"], "run");
  if (head["distinct"] != 1) {
    document.paragraph(fmt::format("{} gave {} distinct outputs.", runs, varying(shown_count(head["distinct"]))));
  } else if (head["runs"] != 1) {
    document.paragraph(
        fmt::format("{} gave the same bytes. That is evidence, not proof: with 95% confidence, fewer than {:.2g}% of "
                    "runs differ (about 3/N).",
                    runs, 100 * head["rate_ruled_out"].get<double>()));
  }
  describe_scope(head, document);
  describe_groups(head["groups"], document);
  Status repeats = Status::passed;
  for (const Check& check : document.checks) repeats = std::max(repeats, check.status.value_or(Status::passed));
  if (document.checks.empty()) document.checks.push_back({"run", command, Status::passed, ""});
  document.verdict = verdict_of(head, repeats);

  if (head.contains("causes")) describe_causes(head, document);
  if (head.contains("torch_warnings") && !head["torch_warnings"].empty()) {
    document.heading("PyTorch warned that these operations have no deterministic form");
    Row operations;
    for (const Json& operation : head["torch_warnings"]) operations.push_back(shown(operation));
    document.list(operations);
  }
  if (!head.contains("baseline")) return;
  const bool matches = head["baseline"]["matches"];
  Row changes;
  for (const Json& change : head["baseline"]["changed"]) changes.push_back(shown(change));
  document.heading(matches ? "The outputs match the baseline" : "The outputs differ from the baseline");
  document.list(changes);
  document.checks.push_back({"run", "baseline", matches ? Status::passed : Status::failed, joined(changes, "; ")});
  if (!matches && repeats == Status::passed) document.verdict = "the outputs differ from the baseline.";
}

}  // namespace ordito::report
