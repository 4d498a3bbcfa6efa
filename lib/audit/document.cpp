#include "audit/findings.hpp"
#include "audit/result.hpp"
#include "base/text.hpp"

namespace ordito::audit {
namespace {

using namespace render;

/// More inputs than this get a row each, not a table each.
constexpr std::size_t kMostInFull = 4;
constexpr std::size_t kMostPassedRows = 20;
constexpr std::size_t kMostOtherRows = 500;

std::string device_of(const SeriesResult& result) {
  return result.device == "sim" ? "sim (simulated)" : shown(result.device);
}

Row lines_of(const hardware::Devices& devices) {
  Row lines;
  for (const kernels::DeviceInfo& device : devices) {
    std::string name = device.name;
    if (const std::string threads = hardware::detail_of(device, "threads"); !threads.empty())
      name += fmt::format(", {} threads, {}", threads, hardware::detail_of(device, "instruction_set"));
    lines.push_back(
        shown(device.id) + ": " +
        (device.simulated ? shown(name) + " (a model on the CPU, not a GPU measurement)" : varying(shown(name))));
  }
  return lines;
}

std::string size_of(const InputFacts& input) {
  if (input.arrays) return counted(input.arrays->values, "value") + ", " + counted(input.arrays->groups, "group");
  const MeshFacts mesh = input.mesh.value_or(MeshFacts{});
  return fmt::format("{}, {}, {}", counted(mesh.vertices, "vertex", "vertices"), counted(mesh.faces, "face"),
                     closure_of(mesh));
}

std::string outcome_of(const SeriesResult& result) {
  if (const auto& numbers = result.numbers) {
    if (numbers->distinct.size() <= 1) return shown(numbers->first);
    return shown(numbers->distinct.front().value) + " to " + shown(numbers->distinct.back().value);
  }
  const Rows rows = result.rows.value_or(Rows{});
  return fmt::format("{}{} of {} {} moved", rows.moved.max == 0 || result.runs == 2 ? "" : "up to ",
                     with_commas(rows.moved.max), with_commas(rows.count), shown(rows.are));
}

/// Next to zero a tiny error is billions of steps, so past a whole significand's worth the distance says more.
std::string error_of(const SeriesResult& result) {
  if (!result.error_ulps || (result.rows && result.rows->changed_face)) return "-";
  if (*result.error_ulps < 1 << 23 || !result.error_distance) return with_commas(*result.error_ulps);
  return shown_size(*result.error_distance) + " absolute";
}

Row result_row(const SeriesResult& result) {
  return {shown(result.operation),
          device_of(result),
          mode_word(result.exact),
          varying(with_commas(result.distinct), result.drifts()),
          varying(outcome_of(result), result.drifts()),
          varying(error_of(result), result.drifts()),
          varying(shown_seconds(result.seconds)),
          result.cost ? varying(fmt::format("{:.2f}x", *result.cost)) : "",
          varying(shown_bytes(static_cast<double>(result.peak_bytes)))};
}

Row notes_of(const Entry& entry, kernels::Dtype dtype) {
  Row notes;
  for (const std::string& warning : entry.input.warnings) notes.push_back("Warning: " + shown(warning) + ".");
  if (const auto& rounded = entry.input.rounded) {
    notes.push_back(fmt::format("{} had to be rounded to {}, by at most {}.", counted(rounded->count, "value"),
                                name_of(dtype), shown_size(rounded->largest)));
  }
  const MeshFacts mesh = entry.input.mesh.value_or(MeshFacts{});
  if (const Row phrases = phrases_of(mesh.defects.value_or(Defects{})); !phrases.empty())
    notes.push_back("It has " + joined(phrases, ", ") + ".");
  if (const auto shape = mesh.defects.value_or(Defects{}).shape; shape && shape->sliver_faces > 0) {
    Row numbers;
    for (const std::uint64_t face : shape->first_slivers) numbers.push_back(std::to_string(face));
    notes.push_back("Slivers, by the numbers of their faces from 0: " + some_of(numbers, shape->sliver_faces) + ".");
  }
  if (mesh.fragility) std::ranges::move(sentences_of(*mesh.fragility), std::back_inserter(notes));
  if (!entry.baseline) return notes;
  if (entry.baseline->matches && !entry.results.empty()) notes.emplace_back("The mode-on results match the baseline.");
  for (const auto& [what, change] : entry.baseline->changed)
    notes.push_back("Since the baseline, " + shown(change) + ".");
  return notes;
}

Row sampling_notes(const Entry& entry) {
  Row notes;
  for (const SeriesResult& result : entry.results) {
    if (!result.rows || !result.unreachable_faces) continue;
    Row parts;
    if (result.distinct > 1) {
      parts.push_back(fmt::format("a median of {} samples moved, by up to {}", with_commas(result.rows->moved.median),
                                  shown_size(result.rows->max_distance)));
    }
    if (*result.unreachable_faces > 0)
      parts.push_back(counted(*result.unreachable_faces, "face") + " with area can never be picked");
    if (parts.empty()) continue;
    notes.push_back(fmt::format("{} on {}, mode {}: {}.", shown(result.operation), device_of(result),
                                mode_word(result.exact), joined(parts, "; ")));
  }
  return notes;
}

Row failures_of(const Entry& entry) { return shown(entry.error ? Row{*entry.error} : entry.failures); }

/// The failures, and what has changed since the baseline that may explain them.
std::string message_of(const Entry& entry) {
  Row parts = failures_of(entry);
  if (!parts.empty() && entry.baseline) {
    for (const auto& [what, change] : entry.baseline->changed) parts.push_back(shown(change));
  }
  return joined(parts, "; ");
}

void describe_in_full(const Entry& entry, kernels::Dtype dtype, Document& page) {
  if (entry.error) {
    page.heading(shown(entry.path));
  } else {
    page.heading(shown(entry.path) + ": " + size_of(entry.input));
    std::vector<Row> rows{
        {"Operation", "Device", "Mode", "Distinct", "Result", "Error (ULPs)", "Time", "Cost", "Memory"}};
    for (const SeriesResult& result : entry.results) rows.push_back(result_row(result));
    page.list(notes_of(entry, dtype));
    if (rows.size() > 1) page.table(std::move(rows), "lllrlrrrr");
    const std::size_t first_block = page.blocks.size();
    page.list(sampling_notes(entry));
    page.mark_varying_from(first_block);
  }
  Row failures = failures_of(entry);
  for (std::string& failure : failures)
    failure = fmt::format("{}: {}.", verdict_word(entry.status), varying(failure, !entry.error));
  page.list(failures);
  for (Json& picture : page.pictures) {
    if (picture["title"] == entry.path) picture["after"] = page.blocks.size();
  }
}

Row dataset_row(const Entry& entry) {
  std::size_t distinct_off = 0;
  for (const SeriesResult& result : entry.results)
    distinct_off = std::max(distinct_off, result.exact ? 0 : result.distinct);
  const char* none = entry.error ? "" : "-";
  const auto& mesh = entry.input.mesh;
  const Row defects = mesh && mesh->defects ? phrases_of(*mesh->defects) : Row{};
  return {shown(entry.path),
          mesh ? with_commas(mesh->faces) : "",
          defects.empty() ? none : joined(defects, ", "),
          distinct_off == 0 ? none : varying(with_commas(distinct_off)),
          name_of(entry.status),
          message_of(entry)};
}

std::string verdict_of(const Result& result) {
  const std::size_t inputs = result.entries.size();
  const Plan& plan = result.plan;
  if (result.baseline && !result.baseline->missing.empty())
    return fmt::format("{} of the baseline cannot be found.", counted(result.baseline->missing.size(), "input"));
  if (result.status() != Status::passed) {
    if (inputs == 1 && result.status() == Status::failed && (!plan.require.empty() || plan.modes.empty()))
      return varying(shown(result.entries[0].failures.at(0))) + ".";
    if (inputs == 1)
      return result.status() == Status::failed ? "results differ; see above."
                                               : "something could not be compared; see above.";
    return fmt::format("of {}, {} failed and {} could not be checked.", counted(inputs, "input"),
                       with_commas(result.entries.count(Status::failed)),
                       with_commas(result.entries.count(Status::error)));
  }
  if (inputs == 0) return "this shard has no inputs.";
  const std::string all = inputs == 1 ? "" : " for all " + counted(inputs, "input");
  if (plan.modes.empty() && result.baseline) return "no count of defects has grown since the baseline" + all + ".";
  if (plan.modes.empty())
    return plan.require.empty() ? "nothing was required; --require solid fails on defects." : "no operation ran.";
  if (result.baseline) return "the mode-on results match the baseline" + all + ".";
  if (plan.fail_on == FailOn::never) return "--fail-on never, so no results had to agree.";
  if (plan.runs == 1 && plan.devices.size() == 1) return "one run on one device, so nothing was compared.";
  if (plan.fail_on == FailOn::any) return "every run and device gave the same bits" + all + ".";
  if (std::all_of(plan.modes.begin(), plan.modes.end(), [](const auto& each) { return each.second == Modes::off; }))
    return "nothing ran with the mode on, so nothing was required; --fail-on any fails on drift with it off.";
  return "with the mode on, every run and device gave the same bits" + all + ".";
}

void describe_plan(const Result& result, Document& page) {
  const Plan& plan = result.plan;
  std::string setting = plan.modes.empty() ? "The defects alone."
                                           : fmt::format("{} of each operation, {}.", counted(plan.runs, "run"),
                                                         plan.seed.value ? fmt::format("seed {}", *plan.seed.value)
                                                                         : "each with its own seed");
  if (result.shard) setting += fmt::format(" Shard {} of {}.", result.shard->index, result.shard->count);
  if (result.resumed)
    setting += fmt::format(" {} had been finished before.", varying(counted(*result.resumed, "input")));
  if (plan.modes.empty()) return page.paragraph(setting);
  page.paragraph(setting +
                 fmt::format(" Mode off is ordinary {} code; mode on is exact.", name_of(plan.usual_dtype())));
  if (result.entries.size() <= kMostInFull) {
    page.paragraph(fmt::format(
        "Distinct counts different results. Error is in {} steps from the exact one. Cost is time on / time off.",
        name_of(plan.usual_dtype())));
  }
  page.list(lines_of(result.devices));
}

void describe_entries(const Result& result, Document& page) {
  const std::size_t count = result.entries.size();
  std::vector<Row> rows{{"Input", "Faces", "Defects", "Distinct, mode off", "Status", "Reason"}};
  std::array<std::size_t, 2> listed{};
  std::map<std::string, std::size_t> meshes_with;
  for (const std::size_t i : rank(result.entries).worst_first) {
    const Entry entry = result.entries[i];
    const bool passed = entry.status == Status::passed;
    if (const auto& mesh = entry.input.mesh; mesh && mesh->defects) {
      for (const std::string& kind : kinds_of(*mesh->defects)) ++meshes_with[kind];
    }
    page.checks.push_back({shown(result.command), shown(entry.path), entry.status, message_of(entry)});
    if (count <= kMostInFull) {
      describe_in_full(entry, entry.input.own_dtype.value_or(result.plan.usual_dtype()), page);
    } else if (listed[passed ? 0 : 1]++ < (passed ? kMostPassedRows : kMostOtherRows)) {
      rows.push_back(dataset_row(entry));
    }
  }
  if (count <= kMostInFull) return;
  const std::size_t unlisted = count - (rows.size() - 1);
  const bool has_runs = !result.plan.modes.empty();
  for (std::size_t i = 0; !has_runs && i < rows.size(); ++i) rows[i].erase(rows[i].begin() + 3);
  page.table(std::move(rows), has_runs ? "lrlrll" : "lrlll");
  if (unlisted > 0) page.paragraph(fmt::format("The JSON report has {}.", counted(unlisted, "more input")));
  Row summary;
  for (const auto& [kind, meshes] : meshes_with) summary.push_back(fmt::format("{}: {}", kind, with_commas(meshes)));
  if (!summary.empty()) page.paragraph("Meshes with " + joined(summary, "; with ") + ".");
}

void describe_left_out(const Result& result, Document& page) {
  Row lines;
  for (const LeftOut& group : result.left_out) {
    if (lines.size() == kMostOtherRows) break;
    const bool is_format = group.kind != LeftOut::kHidden && group.kind != LeftOut::kIgnored;
    const std::string reason = is_format ? "not a mesh format that ordito reads" : group.kind;
    lines.push_back(fmt::format("{} ({})", some_of(group.paths, group.count), reason));
  }
  if (const auto& baseline = result.baseline; baseline && !result.shard) {
    if (const std::size_t here = result.entries.size() + baseline->missing.size(); baseline->inputs > here) {
      lines.push_back(fmt::format("{} of the baseline's {}, which this audit was not given",
                                  with_commas(baseline->inputs - here), counted(baseline->inputs, "input")));
    }
  }
  if (!lines.empty()) page.heading("Left out");
  page.list(lines);
}

void describe_missing(const Result& result, Document& page) {
  if (!result.baseline || result.baseline->missing.empty()) return;
  Row paths = shown(result.baseline->missing);
  for (const std::string& path : paths)
    page.checks.push_back({shown(result.command), path, Status::failed, "the baseline has it, and it is gone"});
  paths.resize(std::min(paths.size(), kMostOtherRows));
  page.heading("In the baseline, and gone");
  page.list(paths);
}

}  // namespace

Ranking rank(const Entries& entries) {
  std::vector<std::pair<Status, std::pair<int, std::uint64_t>>> gravities;
  Ranking ranking;
  for (std::size_t i = 0; i < entries.size(); ++i) {
    const Entry entry = entries[i];
    const auto gravity = gravity_of(entry.defects());
    gravities.emplace_back(entry.status, gravity);
    ranking.worst_first.push_back(i);
    ranking.flawed += entry.status != Status::passed || gravity.first > 0 ? 1 : 0;
  }
  std::ranges::stable_sort(ranking.worst_first, std::greater{}, [&](std::size_t i) { return gravities[i]; });
  return ranking;
}

Document describe(const Result& result) {
  Document page;
  page.pictures = result.pictures;
  describe_entries(result, page);
  describe_plan(result, page);
  describe_left_out(result, page);
  describe_missing(result, page);
  page.verdict = verdict_of(result);
  Row required;
  for (const Requirement requirement : result.plan.require) required.emplace_back(name_of(requirement));
  if (result.status() == Status::passed && !required.empty() && result.entries.size() > 0)
    page.verdict = fmt::format("{} as required; {}", joined(required, ", "), page.verdict);
  return page;
}

}  // namespace ordito::audit
