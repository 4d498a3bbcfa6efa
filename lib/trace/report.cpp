#include "base/text.hpp"
#include "trace/trace.hpp"

namespace ordito::trace {

using namespace render;

static void map_json(JsonForm& form, Variation& variation) {
  form("kind", variation.kind);
  form("words", variation.words);
  form.unless_empty("partial", variation.is_partial);
  form("type", variation.type);
  form("size", variation.size);
  form("seconds", variation.seconds);
  form("where", variation.where);
  form("callers", variation.callers);
  form.unless_empty("autograd_node", variation.autograd_node);
  form("advice", variation.advice);
  form("preset", variation.preset);
}

void map_json(JsonForm& form, Kernel& kernel) {
  form("name", kernel.name);
  form("library", kernel.library);
  form("launches", kernel.launches);
  form("replayed", kernel.replayed);
  form("replays", kernel.replays);
  form("verdict", kernel.verdict);
  form("reason", kernel.reason);
  form.inlined("kind", kernel.variation);
}

static void map_json(JsonForm& form, Tuner& tuner) {
  form("by", tuner.name);
  form("where", tuner.where);
}

static void map_json(JsonForm& form, Options& options) {
  form("command", options.command);
  form.derived("preset", presets::list_of(options.presets));
  form("seed", options.seed);
  form.unless_empty("regions", options.regions);
  form.unless_empty("alone", options.alone);
  form.unless_empty("only", options.only);
  form("ignore_kernel", options.ignored);
}

static void map_json(JsonForm& form, Result& result) {
  form("options", result.options);
  form("error", result.error);
  form.derived("faults", Row(result.found.faults.begin(), result.found.faults.end()));
  form.derived("ignored", Row(result.found.ignored.begin(), result.found.ignored.end()));
  form.unless_empty("autotuning", result.found.tuners);
  form("processes", result.found.processes);
  form.varying("seconds", result.seconds);
  form.varying("kernels", result.found.kernels);
}

namespace {

std::string difference_of(const Variation& found) {
  const std::string words = (found.is_partial ? "at least " : "") + counted(found.words, "word");
  switch (found.kind) {
    case replay::Kind::noise:
      return fmt::format("{} by rounding noise in {}, up to {} of the largest", words, found.type.value_or(""),
                         shown_size(found.size.value_or(0)));
    case replay::Kind::reordered:
      return words + ", which are the same values in another order";
    case replay::Kind::changed:
      return words + " by more than rounding or order, as in a race";
    default:
      return "something, so seldom that it was not caught again to look at";
  }
}

std::string counts_of(const Kernel& kernel) {
  return fmt::format("{}, {} replayed", counted(kernel.launches, "launch", "launches"), with_commas(kernel.replayed));
}

Json time_line(const Result& result) {
  constexpr std::size_t kMostRows = 200;
  Json rows = Json::array();
  for (const Kernel& kernel : std::span(result.found.kernels).first(std::min(kMostRows, result.found.kernels.size()))) {
    rows.push_back({{"name", shown(short_name(kernel.name))},
                    {"counts", counts_of(kernel)},
                    {"verdict", name_of(kernel.verdict)},
                    {"first", kernel.first_seconds},
                    {"last", kernel.last_seconds},
                    {"replays", kernel.replayed_seconds}});
    if (kernel.variation) rows.back()["found"] = kernel.variation->seconds;
  }
  return {{"kernels", rows}, {"all", result.found.kernels.size()}};
}

std::string verdict_of(const Result& result) {
  const Findings& found = result.found;
  const std::string of_all = " of " + counted(found.kernels.size(), "kernel");
  if (const std::size_t count = found.count(Verdict::miscured))
    return "the preset changes the result of " + with_commas(count) + of_all + ". That is a fault of ordito's.";
  if (const std::size_t count = found.count(Verdict::varies))
    return with_commas(count) + of_all + (count == 1 ? " varies." : " vary.");
  if (!found.faults.empty()) return shown(*found.faults.begin()) + ".";
  if (result.error) return shown(*result.error) + ".";
  if (found.kernels.empty()) {
    return !found.ignored.empty() ? "every kernel was ignored."
           : found.processes > 0  ? "the command launched no kernel."
                                  : "the command launched no kernel, and did not start CUDA.";
  }
  if (const std::size_t count = found.count(Verdict::unchecked))
    return with_commas(count) + of_all + " could not be checked.";
  if (!found.tuners.empty()) return "kernels are chosen by timing, so the next run may launch others.";
  return "every replay gave the same bits. That is evidence, not proof.";
}

Document describe(const Result& result) {
  const Findings& found = result.found;
  const std::string command = shown(shell_line(result.options.command));
  Document page;
  page.list({command}, Block::Type::code);
  Kernel all;
  for (const Kernel& kernel : found.kernels) {
    all.launches += kernel.launches;
    all.replayed += kernel.replayed;
    all.replays += kernel.replays;
  }
  page.paragraph(fmt::format("{} in {}. {} of those were replayed, {} in all.", counted(found.kernels.size(), "kernel"),
                             counted(all.launches, "launch", "launches"), with_commas(all.replayed),
                             counted(all.replays, "time")));
  std::vector<Row> unchecked{{"Not checked", "Launches", "Because"}};
  for (const Kernel& kernel : found.kernels) {
    if (kernel.variation) describe_culprit(kernel, page);
    if (kernel.verdict == Verdict::miscured) {
      page.heading(shown(short_name(kernel.name)) + " is wrong under the preset");
      page.list({shown(kernel.reason.value_or("")),
                 "Rounding does not explain that, nor do the kernel's own replays. Run without the preset atomics, and "
                 "please report it."});
    } else if (kernel.reason)
      unchecked.push_back({shown(short_name(kernel.name)), with_commas(kernel.launches), shown(*kernel.reason)});
    constexpr std::array kStatuses{Status::passed, Status::error, Status::failed, Status::failed};
    page.checks.push_back({"trace", shown(kernel.name), kStatuses[static_cast<std::size_t>(kernel.verdict)],
                           kernel.variation ? "replays differ in " + difference_of(*kernel.variation)
                                            : shown(kernel.reason.value_or(""))});
  }
  if (unchecked.size() > 1) page.table(std::move(unchecked), "lrl");
  if (!found.tuners.empty()) {
    page.heading("Kernels are chosen by timing");
    page.list({shown(describe_tuners(found)), "Run it under 'ordito exec --preset gpu', which fixes the choice."});
    page.checks.push_back({"trace", "autotuning", Status::error, shown(describe_tuners(found))});
  }
  Row ignored;
  for (const std::string& name : found.ignored) {
    ignored.push_back(short_name(name));
    page.checks.push_back({"trace", shown(name), std::nullopt, "ignored"});
  }
  if (!ignored.empty()) page.paragraph("Ignored: " + some_of(ignored) + ".");
  Row troubles(found.faults.begin(), found.faults.end());
  if (result.error) troubles.push_back(*result.error);
  for (const std::string& trouble : troubles) page.paragraph("The trace is not whole: " + shown(trouble) + ".");
  page.mark_varying_from(1);
  page.verdict = verdict_of(result);
  if (!troubles.empty() || found.kernels.empty())
    page.checks.push_back(
        {"trace", command, Status::error, troubles.empty() ? page.verdict : shown(joined(troubles, "; "))});
  if (!found.kernels.empty()) page.pictures.push_back(time_line(result));
  return page;
}

}  // namespace

std::string describe_tuners(const Findings& found) {
  Row names;
  for (const Tuner& tuner : found.tuners)
    names.push_back(tuner.name + (tuner.where.empty() ? "" : " at " + tuner.where));
  return "by " + joined(names, ", and ");
}

void describe_culprit(const Kernel& kernel, Document& page) {
  const Variation& found = *kernel.variation;
  page.heading(shown(short_name(kernel.name)) + " varies");
  Row lines;
  if (kernel.name != short_name(kernel.name))
    lines.push_back(shown(kernel.name.size() > 160 ? kernel.name.substr(0, 157) + "..." : kernel.name));
  lines.push_back((kernel.library.empty() ? "" : "in " + shown(kernel.library) + ", ") + counts_of(kernel));
  if (!found.where.empty())
    lines.push_back("launched from " + shown(found.where) +
                    (found.autograd_node.empty() ? "" : ", by the autograd node " + shown(found.autograd_node)));
  lines.push_back("replays differ in " + difference_of(found));
  lines.push_back(found.advice);
  page.list(lines);
}

Report report_of(const Result& result) { return {"trace", result.status(), members_of(result), describe(result)}; }

}  // namespace ordito::trace
