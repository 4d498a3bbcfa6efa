#include "audit/result.hpp"

namespace ordito {

static void map_json(JsonForm& form, Rounding& rounding) {
  form("values", rounding.count);
  form("largest", rounding.largest);
}

static void map_json(JsonForm& form, ShapeDefects& shape) {
  form("intersecting_faces", shape.intersecting_faces);
  form("pinched_vertices", shape.pinched_vertices);
  form("inward_parts", shape.inward_parts);
  form("nested_parts", shape.nested_parts);
  form("seam_edges", shape.seam_edges);
  form("sliver_faces", shape.sliver_faces);
  form.unless_empty("first_slivers", shape.first_slivers);
}

static void map_json(JsonForm& form, Defects& defects) {
  form("boundary_edges", defects.boundary_edges);
  form("non_manifold_edges", defects.non_manifold_edges);
  form("flipped_edges", defects.flipped_edges);
  form("degenerate_faces", defects.degenerate_faces);
  form("duplicate_faces", defects.duplicate_faces);
  form("unused_vertices", defects.unused_vertices);
  form("parts", defects.parts);
  form("inside_out", defects.inside_out);
  form.inlined("intersecting_faces", defects.shape);
}

}  // namespace ordito

namespace ordito::audit {

static void map_json(JsonForm& form, Fragility::Volume& volume) {
  form("volume_digits", volume.digits);
  form("volume_digits_centred", volume.digits_centred);
  form("distance_from_origin", volume.distance);
}

static void map_json(JsonForm& form, Fragility& fragility) {
  form.inlined("volume_digits", fragility.volume);
  form("starved_faces", fragility.starved_faces);
  form("starved_area", fragility.starved_area);
}

static void map_json(JsonForm& form, MeshFacts& mesh) {
  form("format", mesh.format);
  form("vertices", mesh.vertices);
  form("faces", mesh.faces);
  form.derived("closed", mesh.open_edges == 0 && (!mesh.defects || mesh.defects->boundary_edges == 0));
  form("open_edges", mesh.open_edges);
  form("inconsistent_edges", mesh.inconsistent_edges);
  form("defects", mesh.defects);
  form("float32", mesh.fragility);
}

static void map_json(JsonForm& form, ArrayFacts& arrays) {
  form("index", arrays.index);
  form("values", arrays.values);
  form("groups", arrays.groups);
}

static void map_json(JsonForm& form, Counts& counts) {
  form("min", counts.min);
  form("median", counts.median);
  form("max", counts.max);
}

static void map_json(JsonForm& form, Numbers::Distinct& distinct) {
  form("value", distinct.value);
  form("runs", distinct.runs);
}

static void map_json(JsonForm& form, Numbers& numbers) {
  form("value", numbers.first);
  form("values", numbers.distinct);
  form("exact", numbers.exact);
}

static void map_json(JsonForm& form, Rows& rows) {
  form("rows", rows.count);
  form("rows_are", rows.are);
  form("moved", rows.moved);
  form("changed_face", rows.changed_face);
  form("max_distance", rows.max_distance);
}

void map_json(JsonForm& form, SeriesResult& result) {
  form.required("operation", result.operation);
  form("device", result.device);
  form.required("deterministic", result.exact);
  form("runs", result.runs);
  form.varies(result.drifts());
  form("distinct", result.distinct);
  form.inlined("value", result.numbers);
  form.inlined("rows", result.rows);
  form("max_ulps", result.max_ulps);
  form("error_ulps", result.error_ulps);
  form("error_distance", result.error_distance);
  form.required("digest", result.digest);
  form.unless_empty("faces_digest", result.faces_digest);
  form.varying("seconds", result.seconds);
  form.varying("peak_bytes", result.peak_bytes);
  form("unreachable_faces", result.unreachable_faces);
  form.varying("cost", result.cost);
  std::string cause = result.seeds_vary ? "seed" : "";
  form.unless_empty("cause", cause);
  result.seeds_vary = !cause.empty();
}

static void map_json(JsonForm& form, Agreement& agreement) {
  form("operation", agreement.operation);
  form("deterministic", agreement.exact);
  form.varies(!agreement.exact);
  form("identical", agreement.identical);
}

static void map_json(JsonForm& form, BaselineCheck& check) {
  form("compared", check.compared);
  form("matches", check.matches);
  form("changed", check.changed);
}

void map_json(JsonForm& form, Entry& entry) {
  form.required("path", entry.path);
  form("error", entry.error);
  if (entry.error) return form.status(entry.status);
  form.inlined("faces", entry.input.mesh);
  form.inlined("values", entry.input.arrays);
  form.required("digest", entry.input.digest);
  form("warnings", entry.input.warnings);
  form("rounded", entry.input.rounded);
  form("dtype", entry.input.own_dtype);
  form.required("results", entry.results);
  form("agreement", entry.agreement);
  form.status(entry.status);
  form("failures", entry.failures);
  form("baseline", entry.baseline);
}

void map_json(JsonForm& form, Plan& plan) {
  form("deterministic", plan.modes);
  form("device", plan.devices);
  form("runs", plan.runs);
  form.required("seed", plan.seed);
  form.required("samples", plan.samples);
  form.required("obj_reader", plan.obj_reader);
  form("dtype", plan.dtype);
  form("fail_on", plan.fail_on);
  form.unless_empty("require", plan.require);
  form.unless_empty("ignore", plan.ignore);
  form.unless_empty("convert", plan.convert);
}

static void map_json(JsonForm& form, LeftOut& left_out) {
  form("kind", left_out.kind);
  form("count", left_out.count);
  form("paths", left_out.paths);
}

static void map_json(JsonForm& form, Baseline& baseline) {
  form("baseline", baseline.path);
  form("missing", baseline.missing);
  form("baseline_inputs", baseline.inputs);
}

static void map_json(JsonForm& form, Shard& shard) {
  form.required("index", shard.index);
  form.required("count", shard.count);
  form.required("inputs", shard.inputs);
  form.required("listing", shard.listing);
  form("sizes", shard.sizes);
  form("directory", shard.directory);
  form("contents", shard.contents);
}

static void map_json(JsonForm& form, Result& result) {
  form("command", result.command);
  form("version", result.version);
  form.varying("versions", result.versions);
  form.derived("seed", result.plan.seed);
  form.varies(true);
  form.unless_empty("seeds", result.drawn_seeds);
  form.varies(false);
  form.required("options", result.plan);
  form.varying("devices", result.devices);
  form.unless_empty("left_out", result.left_out);
  form.inlined("baseline", result.baseline);
  form("shard", result.shard);
  form("resumed", result.resumed);
  Members<std::size_t> summary;
  for (const Status status : {Status::passed, Status::failed, Status::error})
    summary.emplace_back(name_of(status), result.entries.count(status));
  form.derived("summary", summary);
}

render::Report report_of(const Result& result) {
  constexpr std::size_t kMostWorst = 20;
  Json members = render::members_of(result);
  const Ranking ranking = result.entries.size() > 1 ? rank(result.entries) : Ranking{};
  for (const std::size_t i : std::span(ranking.worst_first).first(std::min(ranking.flawed, kMostWorst)))
    members["worst"].push_back(result.entries[i].path);
  render::Report report(result.command, result.status(), std::move(members), describe(result));
  report.input_count = result.entries.size();
  report.input = [entries = result.entries](std::size_t i) { return render::members_of(entries[i]); };
  return report;
}

Result read_result(const fs::path& path) {
  return at_place(path, [&] {
    Entries entries;
    render::SavedReport saved =
        render::read_report(path, [&](Json input) { entries.push_back(from_json<Entry>(std::move(input))); });
    if (!saved.has_inputs) fail("it is a report of {}, not of an audit", json_text(saved.command));
    auto result = from_json<Result>(std::move(saved.members));
    result.entries = std::move(entries);
    return result;
  });
}

}  // namespace ordito::audit
