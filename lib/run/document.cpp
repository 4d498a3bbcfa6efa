#include "diff/document.hpp"

#include "base/text.hpp"
#include "run/result.hpp"

namespace ordito::run {
namespace {

using namespace document;

void describe_inquiry(const Inquiry& inquiry, bool drifts, Document& page) {
  page.heading("Why");
  if (!drifts) return page.paragraph("The runs did not differ, so there was no cause to look for.");
  Row causes;
  for (const Cause& cause : inquiry.causes) {
    causes.push_back(fmt::format("{}: {}.", cause.id, cause.summary));
    causes.push_back(fmt::format("Put this before the command{}: {}",
                                 cause.together ? ", together with the other settings here" : "",
                                 shown(cause.setting)));
  }
  if (causes.empty()) {
    page.paragraph(
        "Cause not found: no control removed the difference. The program may draw on the system's random source, or "
        "use atomics of its own.");
  }
  page.list(causes);
  std::vector<Row> rows{{"Trial", "Change", "Outcome"}};
  for (const Trial& trial : inquiry.trials) {
    const std::string outcome = trial.outcome == Trial::Outcome::equal
                                    ? varying(with_commas(trial.runs.value_or(0))) + " equal runs"
                                    : "still differs";
    rows.push_back({trial.id, trial.change, trial.reason ? "not made: " + shown(*trial.reason) : outcome});
  }
  page.table(std::move(rows), "lll");
}

void describe_scope(const Result& result, Document& page) {
  Row compared;
  for (const auto& [name, digest] : result.outputs) compared.push_back(name == "{stdout}" ? "standard output" : name);
  const std::size_t first_block = page.blocks.size();
  page.paragraph("Compared: " + some_of(compared) + ".");
  const LeftOut& left_out = result.left_out;
  if (left_out.written_count > 0) {
    page.paragraph("Not compared, though written in the working folder: " +
                   some_of(left_out.written, left_out.written_count) + ". Name outputs with --output.");
  }
  if (left_out.folder_too_large)
    page.paragraph("The working folder is too large to search whole for other files that were written.");
  if (!left_out.inputs.empty())
    page.paragraph("Not compared, since no run wrote them: " + some_of(left_out.inputs) + ".");
  if (!left_out.stopped.empty())
    page.paragraph("Stopped after the command had ended, with whatever was still to come: " + shown(left_out.stopped) +
                   ".");
  page.mark_varying_from(first_block);
}

void describe_groups(const std::vector<Group>& groups, Document& page) {
  constexpr std::size_t kMostFiles = 5;
  const std::size_t first_block = page.blocks.size();
  Row kept;
  std::set<diff::Kind> kinds;
  for (const Group& group : groups) {
    const std::string run = fmt::format("run {}", group.runs[0]);
    if (group.kept) kept.push_back(*group.kept);
    if (!group.kind || !group.files) continue;
    if (kinds.insert(*group.kind).second)
      diff::describe_files(*group.files, run + " against run 1, ", kMostFiles, page);
    for (const diff::FileDifference& file : *group.files)
      page.checks.push_back({"run", run + ": " + shown(file.path), file.status, diff::message_of(file)});
  }
  if (const std::size_t others = groups.size() - 1 - kinds.size(); others > 0) {
    page.paragraph(fmt::format("The JSON report has {} of the same {}.", counted(others, "more output"),
                               kinds.size() == 1 ? "kind" : "kinds"));
  }
  if (!kept.empty()) page.paragraph("Kept: " + shown(joined(kept, ", ")));
  page.mark_varying_from(first_block);
}

void describe_baseline(const BaselineCheck& check, Document& page) {
  Row changes;
  for (const auto& [what, sentence] : check.changed) changes.push_back(shown(sentence));
  page.heading(check.matches ? "The outputs match the baseline" : "The outputs differ from the baseline");
  page.list(changes);
  page.checks.push_back({"run", "baseline", check.matches ? Status::passed : Status::failed, joined(changes, "; ")});
}

}  // namespace

Document describe(const Result& result) {
  Document page;
  const std::string command = shown(shell_line(result.options.command));
  const std::string runs = counted(result.options.runs, "run");
  page.list({command}, Block::Type::code);
  if (!result.rate_ruled_out) {
    page.paragraph(fmt::format("{} gave {} distinct outputs.", runs, varying(with_commas(result.groups.size()))));
  } else if (result.options.runs != 1) {
    page.paragraph(
        fmt::format("{} gave the same bytes. That is evidence, not proof: with 95% confidence, fewer than {:.2g}% of "
                    "runs differ (about 3/N).",
                    runs, 100 * *result.rate_ruled_out));
  }
  describe_scope(result, page);
  describe_groups(result.groups, page);
  if (page.checks.empty()) page.checks.push_back({"run", command, Status::passed, ""});
  if (result.inquiry) describe_inquiry(*result.inquiry, result.groups.size() > 1, page);
  if (result.torch_warnings && !result.torch_warnings->empty()) {
    page.heading("PyTorch warned that these operations have no deterministic form");
    page.list(shown(*result.torch_warnings));
  }
  if (result.baseline) describe_baseline(*result.baseline, page);
  page.verdict = result.status() == result.repeats ? diff::verdict_of(result.kind, result.repeats)
                                                   : "the outputs differ from the baseline.";
  page.pictures = result.pictures;
  return page;
}

}  // namespace ordito::run
