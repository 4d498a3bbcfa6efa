#include "diff/document.hpp"

#include "base/text.hpp"
#include "run/each.hpp"
#include "run/variation.hpp"

namespace ordito::run {
namespace {

using namespace render;

constexpr std::size_t kMostFiles = 5;

/// So that a CI page tells the tests of one job from those of another.
std::string suite_of(const Result& result) { return "run " + shown(shell_line(result.options.command)); }

void describe_variation(const Result& result, Document& page) {
  Row varied;
  for (const Variable& variable : varied_by(result.options)) {
    if (!variable.is_held_by(result.options) || !result.options.only.empty()) varied.emplace_back(variable.plural);
  }
  for (const Vary what : std::set(result.options.vary.begin(), result.options.vary.end())) {
    if (what > Vary::all) varied.emplace_back(what == Vary::input_order ? "orders of the input" : "poses of the input");
  }
  const std::vector<std::string>& unreached = result.left_out.unreached;
  if (!varied.empty()) {
    const std::string but = unreached.empty() ? "" : ", but for " + some_of(unreached) + ", which --vary cannot reach";
    const std::string others = joined(std::span(varied).first(varied.size() - 1), ", ");
    page.paragraph(
        fmt::format("The runs saw different {}{}{}{}.", others, others.empty() ? "" : " and ", varied.back(), but));
  } else if (result.status() == Status::passed && result.options.vary.empty()) {
    page.paragraph("All saw the same machine and date. --vary all finds what depends on those.");
  }
}

void describe_scope(const Result& result, Document& page) {
  Row compared;
  for (const auto& [name, digest] : result.outputs) compared.push_back(output_in_words(name));
  const std::size_t first_block = page.blocks.size();
  page.paragraph("Compared: " + some_of(compared) + ".");
  const LeftOut& left_out = result.left_out;
  diff::describe_ignored(left_out.ignored, page);
  if (left_out.written_count > 0) {
    page.paragraph("Not compared, though written: " + some_of(left_out.written, left_out.written_count) +
                   ". Name outputs with --output.");
  }
  if (left_out.folder_too_large)
    page.paragraph("The working folder is too large to search whole for other files that were written.");
  if (!left_out.reused.empty())
    page.paragraph("Made only once, since later runs read what run 1 left: " + some_of(left_out.reused) +
                   ". See --prepare.");
  if (!left_out.clock_runner.empty())
    page.paragraph("The stopped clock had to run, since " + shown(left_out.clock_runner) + " kept reading it.");
  if (!left_out.stopped.empty())
    page.paragraph("Stopped after the command had ended, with whatever was still to come: " + shown(left_out.stopped) +
                   ".");
  page.mark_varying_from(first_block);
}

void describe_groups(const Result& result, Document& page) {
  const std::vector<Group>& groups = result.groups;
  const std::size_t first_block = page.blocks.size();
  Row kept;
  std::set<diff::Kind> kinds;
  for (const Group& group : groups) {
    const std::string run = run_name(result.options, group.runs[0]);
    if (group.kept) kept.push_back(*group.kept);
    if (!group.kind) continue;
    if (kinds.insert(*group.kind).second) {
      diff::describe_series(group.series, "R" + run.substr(1) + ": ", page);
      diff::describe_files(group.files, run + " against run 1, ", kMostFiles, page);
    }
    for (const diff::FileDifference& file : group.files)
      page.checks.push_back({suite_of(result), run + ": " + shown(file.path), file.status, diff::message_of(file)});
  }
  if (const std::size_t others = groups.size() - 1 - kinds.size(); others > 0) {
    page.paragraph(fmt::format("Not shown: {} of the same {}. -o report.json has all.", counted(others, "more output"),
                               kinds.size() == 1 ? "kind" : "kinds"));
  }
  if (!kept.empty()) page.paragraph("Kept: " + shown(joined(kept, ", ")));
  page.mark_varying_from(first_block);
}

void describe_baseline(const BaselineCheck& check, const std::string& suite, Document& page) {
  Row changes;
  for (const auto& [what, sentence] : check.changed) changes.push_back(shown(sentence));
  for (const std::string& note : check.notes) changes.push_back(shown(note));
  page.heading(check.updated   ? "The baseline was updated"
               : check.matches ? "The outputs match the baseline"
                               : "The outputs differ from the baseline");
  page.list(changes);
  for (const diff::FileDifference& file : check.files.value_or(std::vector<diff::FileDifference>{}))
    changes.push_back(shown(file.path) + ": " + diff::message_of(file));
  if (check.files) diff::describe_files(*check.files, "against the baseline, ", kMostFiles, page);
  page.checks.push_back(
      {suite, "baseline", check.matches || check.updated ? Status::passed : Status::failed, joined(changes, "; ")});
}

/// What a pass does not cover.
std::string limits_of(const Result& result) {
  const LeftOut& left_out = result.left_out;
  Row limits = limits_of_variation(result.options);
  if (!left_out.inputs.empty())
    limits.push_back("No run wrote " + some_of(left_out.inputs) + ", so that was taken as input and not compared.");
  if (!left_out.cached.empty())
    limits.push_back(varying("Some program made " + some_of(left_out.cached) +
                             " during run 1, and read that later. If it was yours, some work ran only once."));
  return limits.empty() ? "" : " " + joined(limits, " ");
}

}  // namespace

Document describe(const Result& result) {
  Document page;
  page.pictures = result.pictures;
  const std::string command = shown(shell_line(result.options.command));
  const std::string runs = counted(result.options.all_runs(), "run");
  page.list({command}, Block::Type::code);
  if (result.error) {
    Row lines;
    for (const std::string_view line : split_lines(*result.error)) lines.push_back(printable(trimmed(line)));
    page.list(lines);
    if (!result.groups.empty()) describe_groups(result, page);
    page.checks.push_back({"run", command, Status::error, joined(lines, " ")});
    page.verdict = "the runs could not be finished.";
    return page;
  }
  if (!result.rate_ruled_out) {
    page.paragraph(fmt::format("{} gave {} distinct outputs.", runs, varying(with_commas(result.groups.size()))));
  } else if (result.options.all_runs() != 1) {
    page.paragraph(
        fmt::format("{} gave the same bytes. That is evidence, not proof: with 95% confidence, fewer than {:.2g}% of "
                    "runs differ (about 3/N).",
                    runs, 100 * *result.rate_ruled_out));
  }
  describe_variation(result, page);
  describe_values(result, page);
  if (result.inquiry) {
    describe_inquiry(result, page);
    for (Json& picture : page.pictures) picture["after"] = page.blocks.size();
    page.heading("The outputs");
  }
  describe_scope(result, page);
  describe_groups(result, page);
  if (page.checks.empty()) page.checks.push_back({"run", command, Status::passed, ""});
  if (result.torch_warnings && !result.torch_warnings->empty()) {
    page.heading("These operations of PyTorch have no exact or deterministic form");
    page.list(shown(*result.torch_warnings));
  }
  if (result.baseline) describe_baseline(*result.baseline, suite_of(result), page);
  page.verdict = result.status() == result.repeats ? diff::verdict_of(result.kind, result.repeats)
                                                   : "the outputs differ from the baseline.";
  if (result.status() != result.repeats && result.baseline && result.baseline->changed[0].first == "input")
    page.verdict = shown(result.baseline->changed[0].second) + ", and " + page.verdict;
  if (result.status() == Status::passed && result.baseline && result.baseline->kind && !result.baseline->updated)
    page.verdict = diff::verdict_of(graver(result.kind, *result.baseline->kind), Status::passed);
  if (result.status() == Status::passed) page.verdict += limits_of(result);
  return page;
}

}  // namespace ordito::run
