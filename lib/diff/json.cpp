#include "diff/document.hpp"

namespace ordito {

static void map_json(JsonForm& form, SurfaceDistance& distance) {
  form("largest", distance.largest);
  form("rms", distance.rms);
}

namespace compare {

static void map_json(JsonForm& form, NamedLimits& limits) {
  form("glob", limits.glob);
  form("abs", limits.absolute);
  form("rel", limits.relative);
  form("ulps", limits.ulps);
}

static void map_json(JsonForm& form, PartDifference& part) {
  form("name", part.name);
  form("kind", part.kind);
  form("first", part.first);
  form("max_absolute", part.absolute);
}

}  // namespace compare
}  // namespace ordito

namespace ordito::diff {

void map_json(JsonForm& form, Options& options) {
  form("allow", options.allow);
  form("abs", options.tolerance.absolute);
  form("rel", options.tolerance.relative);
  form("ulps", options.tolerance.ulps);
  form.unless_empty("tolerances", options.tolerance.named);
  form.unless_empty("apart", options.tolerance.apart);
  form.unless_empty("geometry_only", options.tolerance.geometry_only);
  form.unless_empty("ignore", options.ignore.files);
  form.unless_empty("ignore_field", options.ignore.fields);
  form.unless_empty("ignore_lines", options.ignore.lines);
  form.unless_empty("convert", options.convert);
}

void map_json(JsonForm& form, Series& series) {
  form("pattern", series.pattern);
  form("files", series.files);
  form("first_differing", series.first_differing);
  form("first_changed", series.first_changed);
}

void map_json(JsonForm& form, Ignored& ignored) {
  form("files", ignored.files);
  form("fields", ignored.fields);
  form("lines", ignored.lines);
}

static void map_json(JsonForm& form, PassingTolerance& passing) {
  form("abs", passing.absolute);
  form("rel", passing.relative);
  form("ulps", passing.ulps);
  form.unless_empty("named", passing.named);
}

namespace {

struct ValueCounts {
  compare::Spread& spread;
};

void map_json(JsonForm& form, ValueCounts& counts) {
  form("compared", counts.spread.compared);
  form("differing", counts.spread.differing);
  form("beyond_tolerance", counts.spread.beyond);
}

}  // namespace

static void map_json(JsonForm& form, Details& details) {
  ValueCounts values{details.spread};
  form("first", details.first);
  form("reordered", details.reordered);
  form("notes", details.notes);
  form("counts", details.counts);
  form("values", values);
  form("max_absolute", details.spread.absolute);
  form("max_relative", details.spread.relative);
  form("max_ulps", details.spread.ulps);
  form("passing_tolerance", details.passing);
  form.unless_empty("read_as", details.read_as);
  form.unless_empty("moved", details.spread.moved);
  form("surface_distance", details.distance);
  form.unless_empty("differing_parts", details.differing_parts);
  form.unless_empty("parts", details.parts);
}

void map_json(JsonForm& form, FileDifference& file) {
  form("path", file.path);
  form("kind", file.kind);
  form("error", file.error);
  form.status(file.status);
  form.inlined("first", file.details);
}

static void map_json(JsonForm& form, Result& result) {
  form("kind", result.found.kind);
  form("a", result.a);
  form("b", result.b);
  form("folders", result.folders);
  form("options", result.options);
  form("compared", result.found.compared);
  form("files", result.found.files);
  form.unless_empty("series", result.found.series);
  form.unless_empty("bare_links", result.found.bare_links);
  form.unless_empty("ignored", result.found.ignored);
}

render::Report report_of(const Result& result) {
  return {"diff", result.found.status, render::members_of(result), describe(result)};
}

}  // namespace ordito::diff
