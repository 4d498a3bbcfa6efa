#include "run/result.hpp"

namespace ordito::run {

static void map_json(JsonForm& form, Each& each) {
  form("name", each.name);
  form("values", each.values);
}

static void map_json(JsonForm& form, Value& value) {
  form("value", value.value);
  form("distinct", value.distinct);
  form("kind", value.kind);
  form("drift", value.drift);
}

void map_json(JsonForm& form, Options& options) {
  form.required("command", options.command);
  form("output", options.outputs);
  form("no_stdout", options.no_stdout);
  form.unless_empty("prepare", options.prepare);
  std::string presets = presets::list_of(options.presets);
  form("preset", presets);
  for (const presets::Preset preset : presets::all_presets()) {
    if (("," + presets + ",").find(fmt::format(",{},", name_of(preset))) != std::string::npos)
      options.presets.insert(preset);
  }
  form.unless_empty("vary", options.vary);
  form("each", options.each);
  form.unless_empty("input", options.input);
  form("seed", options.seed);
  std::size_t cpus = options.cpus == 1 ? 0 : options.cpus;
  form.unless_empty("cpus", cpus);
  options.cpus = std::max<std::size_t>(cpus, 1);
  form.unless_empty("regions", options.regions);
  form.unless_empty("alone", options.alone);
  form.unless_empty("only", options.only);
  map_json(form, options.diff);
}

static void map_json(JsonForm& form, Group& group) {
  form("runs", group.runs);
  form.required("digest", group.digest);
  form("kind", group.kind);
  form.unless_empty("files", group.files);
  form.unless_empty("series", group.series);
  form("kept", group.kept);
  form("kept_out", group.kept_out);
}

static void map_json(JsonForm& form, Cause& cause) {
  form("id", cause.id);
  form("summary", cause.summary);
  form("setting", cause.setting);
  form("together", cause.together);
  form.varies(true);
  form.unless_empty("kernels", cause.kernels);
}

static void map_json(JsonForm& form, Trial& trial) {
  form("id", trial.id);
  form("change", trial.change);
  form("setting", trial.setting);
  form("runs", trial.runs);
  form("kind", trial.kind);
  form("reason", trial.reason);
  form("outcome", trial.outcome);
}

static void map_json(JsonForm& form, Step& step) {
  form("command", step.command);
  form("outputs", step.outputs);
  form("kinds", step.kinds);
  form.unless_empty("notes", step.notes);
}

static void map_json(JsonForm& form, Region& region) {
  form("id", region.id);
  form("function", region.function);
  form("library", region.library);
  form.unless_empty("where", region.where);
  form.unless_empty("caller", region.caller);
  form("data_race", region.is_race);
  form("needed", region.is_needed);
  form.unless_empty("notes", region.notes);
}

static void map_json(JsonForm& form, Cost& cost) {
  form("plain_seconds", cost.plain);
  form("cured_seconds", cost.cured);
}

static void map_json(JsonForm& form, Inquiry& inquiry) {
  form("causes", inquiry.causes);
  form.varying("trials", inquiry.trials);
  form("advice", inquiry.advice);
  form("partial_advice", inquiry.partial_advice);
  form("left", inquiry.left);
  form("doubt", inquiry.doubt);
  form.varies(true);
  form("steps", inquiry.steps);
  form.unless_empty("regions", inquiry.regions);
  form.unless_empty("prepared", inquiry.prepared);
  form("cost", inquiry.cost);
  form.unless_empty("notes", inquiry.notes);
  form.varies(false);
  form.unless_empty("interrupted", inquiry.interrupted);
}

static void map_json(JsonForm& form, LeftOut& left_out) {
  form("written", left_out.written);
  form("written_count", left_out.written_count);
  form("inputs", left_out.inputs);
  form.unless_empty("folder_too_large", left_out.folder_too_large);
  form.unless_empty("stopped", left_out.stopped);
  form.unless_empty("reused", left_out.reused);
  form.unless_empty("cached", left_out.cached);
  form.unless_empty("unreached", left_out.unreached);
  form.unless_empty("clock_runner", left_out.clock_runner);
  form.unless_empty("ignored", left_out.ignored);
}

static void map_json(JsonForm& form, BaselineCheck& check) {
  form("matches", check.matches);
  form("changed", check.changed);
  form("kind", check.kind);
  form("files", check.files);
  form.unless_empty("notes", check.notes);
  form.unless_empty("updated", check.updated);
}

static void map_json(JsonForm& form, Result& result) {
  const bool drifts = result.groups.size() != 1;
  form.required("options", result.options);
  form("error", result.error);
  form.varies(drifts);
  form("outputs", result.outputs);
  form.varies(false);
  form("kind", result.kind);
  form("runs", result.options.runs);
  form.varies(drifts);
  form.derived("distinct", result.groups.size());
  form.required("groups", result.groups);
  form.varies(false);
  form.unless_empty("each", result.each);
  form.unless_empty("named_files", result.named_files);
  form("rate_ruled_out", result.rate_ruled_out);
  form.inlined("causes", result.inquiry);
  form("torch_warnings", result.torch_warnings);
  form.varying("left_out", result.left_out);
  form.varying("devices", result.devices);
  form.varying("machine", result.machine);
  form("baseline", result.baseline);
}

render::Report report_of(const Result& result) {
  return {"run", result.status(), render::members_of(result), describe(result)};
}

Result read_result(const fs::path& path) {
  return at_place(path, [&] {
    render::SavedReport saved = render::read_report(path);
    if (saved.command != "run") fail("it is a report of {}, not of run", json_text(saved.command));
    auto result = from_json<Result>(std::move(saved.members));
    if (result.error) fail("it is the report of runs that could not be finished");
    return result;
  });
}

}  // namespace ordito::run
