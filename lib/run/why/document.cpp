#include "base/text.hpp"
#include "run/result.hpp"

namespace ordito::run {
namespace {

using namespace render;

std::string outcome_of(const Trial& trial) {
  if (trial.reason) return "not made";
  if (trial.runs == 1) return "ran once";
  const std::string runs = with_commas(trial.runs.value_or(0));
  return trial.outcome == Trial::Outcome::equal ? runs + " passed" : "run " + runs + " differs";
}

void describe_steps(const Result& result, const std::vector<Step>& steps, Document& page) {
  constexpr std::size_t kMost = 5;
  if (steps.size() == 1 && steps[0].command == result.options.command && steps[0].notes.empty()) return;
  const std::size_t first_block = page.blocks.size();
  for (const Step& step : std::span(steps).first(std::min(steps.size(), kMost))) {
    Row outputs;
    for (std::size_t i = 0; i < step.outputs.size(); ++i)
      outputs.push_back(fmt::format("{} ({})", output_in_words(step.outputs[i]), name_of(step.kinds.at(i))));
    page.paragraph((result.inquiry->prepared.empty() ? "From equal inputs, this" : "This") +
                   (" step wrote other bytes to " + some_of(outputs)) + ":");
    page.list({shown(shell_line(step.command))}, Block::Type::code);
    for (const std::string& note : step.notes) page.paragraph(shown(note));
  }
  if (steps.size() > kMost) page.paragraph("The JSON report has " + counted(steps.size() - kMost, "more step") + ".");
  page.mark_varying_from(first_block);
}

void describe_regions(const std::vector<Region>& regions, Document& page) {
  const auto cut = [](const std::string& name) {
    return shown(name.size() > 240 ? name.substr(0, 237) + "..." : name);
  };
  const std::size_t first_block = page.blocks.size();
  for (const Region& region : regions) {
    page.paragraph(
        fmt::format("The parallel region {} {}:", shown(region.id), region.is_needed ? "varies" : "may vary"));
    Row lines;
    if (region.function != region.id && region.function != region.caller) lines.push_back(cut(region.function));
    if (!region.caller.empty()) lines.push_back("under " + cut(region.caller));
    lines.push_back("in " + shown(region.library) + (region.where.empty() ? "" : ", at " + shown(region.where)));
    for (const std::string& note : region.notes) lines.push_back("It cannot take turns in full: " + shown(note) + ".");
    if (region.is_race) {
      lines.push_back("This is a data race: it repeats only when its threads run one at a time, as with --alone " +
                      shown(region.id) + ". ThreadSanitizer would show the accesses.");
    }
    page.list(lines);
  }
  page.mark_varying_from(first_block);
}

}  // namespace

void describe_inquiry(const Result& result, Document& page) {
  const Inquiry& inquiry = *result.inquiry;
  page.heading("Why");
  if (result.repeats != Status::failed && (!result.baseline || result.baseline->matches))
    return page.paragraph("The runs passed, so there was no cause to look for.");
  if (!inquiry.prepared.empty())
    page.paragraph("The runs did not start alike: --prepare wrote other bytes to " + some_of(inquiry.prepared) +
                   ". Check that first, as a command of its own.");
  describe_steps(result, inquiry.steps, page);
  Row causes;
  for (const Cause& cause : inquiry.causes) causes.push_back(fmt::format("{}: {}.", cause.id, shown(cause.summary)));
  page.list(causes);
  for (const Cause& cause : inquiry.causes) {
    for (const trace::Kernel& kernel : cause.kernels) trace::describe_culprit(kernel, page);
  }
  describe_regions(inquiry.regions, page);
  if (causes.empty()) {
    page.paragraph(inquiry.interrupted ? "Interrupted before a cause was certain."
                                       : "Cause not found: no trial removed the difference.");
  }
  if (inquiry.advice) {
    page.paragraph("The runs pass under this:");
    page.list({printable(*inquiry.advice)}, Block::Type::code);
  }
  if (inquiry.left) page.paragraph(printable(*inquiry.left));
  if (inquiry.partial_advice) page.list({printable(*inquiry.partial_advice)}, Block::Type::code);
  if (inquiry.doubt) page.paragraph(varying(printable(*inquiry.doubt)));
  if (inquiry.cost) {
    page.paragraph(varying(fmt::format("A run took {} with the cure, and {} without.",
                                       shown_seconds(inquiry.cost->cured), shown_seconds(inquiry.cost->plain))));
  }
  for (const std::string& note : inquiry.notes) page.paragraph(printable(note));
  std::vector<Row> rows{{"Runs", "Kind left", "Trial"}};
  for (const Trial& trial : inquiry.trials)
    rows.push_back({outcome_of(trial), trial.kind ? name_of(*trial.kind) : "-",
                    shown(trial.change + (trial.reason ? ": " + *trial.reason : ""))});
  const std::size_t first_block = page.blocks.size();
  if (rows.size() > 1) page.table(std::move(rows), "lll");
  page.mark_varying_from(first_block);
}

}  // namespace ordito::run
