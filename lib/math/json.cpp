#include "math/math.hpp"

namespace ordito::math {

static void map_gaps(JsonForm& form, const std::optional<Gaps>& gaps) {
  form.derived("max_ulps", gaps ? Json(gaps->ulps) : Json());
  form.derived("max_absolute", gaps ? Json(gaps->absolute) : Json());
}

static void map_json(JsonForm& form, Worst& worst) {
  form("x", worst.x);
  form("value", worst.value);
  form("correct", worst.correct);
}

static void map_json(JsonForm& form, FormResult& result) {
  form("device", result.device);
  form("variant", result.variant);
  form("name", result.name);
  form("value", result.value);
  map_gaps(form, result.error);
  form.derived("max_relative", result.error ? Json(result.error->relative) : Json());
  Members<std::size_t> special;
  for (const auto& [kind, count] : result.special) special.emplace_back(name_of(kind), count);
  form.derived("special", special);
  form("worst", result.worst);
  form("beyond_tolerance", result.beyond_tolerance);
  form.status(result.status);
  form("documented", result.documented);
  form.varying("per_second", result.per_second);
}

static void map_json(JsonForm& form, Pair& pair) {
  form("a", pair.a);
  form("b", pair.b);
  form.derived("equal", pair.differing == 0);
  form("differing", pair.differing);
  map_gaps(form, pair.apart);
  form("not_finite", pair.not_finite);
}

static void map_json(JsonForm& form, SpecialValue::Given& given) {
  form("form", given.form);
  form("value", given.value);
  form("wrong", given.wrong);
}

static void map_json(JsonForm& form, SpecialValue& special) {
  form("x", special.x);
  form("correct", special.correct);
  form("results", special.results);
  form("y", special.y);
}

static void map_json(JsonForm& form, Point& point) {
  form("x", point.x);
  form("correct", point.correct);
}

static void map_json(JsonForm& form, Sweep& sweep) {
  form("low", sweep.low);
  form("high", sweep.high);
  form("points", sweep.points);
  form("exhaustive", sweep.exhaustive);
}

static void map_json(JsonForm& form, Result& result) {
  form("function", result.function);
  form.varying("devices", result.devices);
  form.varying("not_run", result.not_run);
  form.inlined("x", result.point);
  form("range", result.sweep);
  form("y", result.y);
  form("gated", result.gated);
  form("pairs", result.pairs);
  form("results", result.forms);
  form("special_values", result.special_values);
}

render::Report report_of(const Result& result) {
  return {"math", result.status, render::members_of(result), describe(result)};
}

}  // namespace ordito::math
