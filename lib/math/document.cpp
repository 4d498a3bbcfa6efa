#include "base/text.hpp"
#include "math/math.hpp"

namespace ordito::math {
namespace {

using namespace render;

/// Large floats are whole numbers, and all their digits show a difference better than the shortest form does.
std::string in_full(float x) { return std::abs(x) >= 1e7 && std::abs(x) < 1e12 ? fmt::format("{:.0f}", x) : shown(x); }

std::string special_counts(const FormResult& form) {
  constexpr std::array kNames{"flushed subnormal", "infinity", "NaN", "sign of zero"};
  Row counts;
  for (const auto& [kind, count] : form.special)
    counts.push_back(fmt::format("{}: {}", kNames[static_cast<std::size_t>(kind)], with_commas(count)));
  return counts.empty() ? "none" : joined(counts, ", ");
}

/// In ULPs and absolute. Neither says how far a NaN is from a number, so those of the other points must not stand
/// alone.
std::array<std::string, 2> sizes_of(const std::optional<Gaps>& gaps, bool has_unmeasured) {
  if (!gaps) return {"special", "special"};
  const char* rest = has_unmeasured ? " + specials" : "";
  return {with_commas(gaps->ulps) + rest, shown_size(gaps->absolute) + rest};
}

void describe_forms(const Result& result, Document& page) {
  const std::string suite = "math " + result.function;
  std::vector<Row> rows{{"Device", "Form", result.point ? "Value" : "Worst at", "Error (ULPs)", "Absolute",
                         "Wrong specials", "Calls/s", "CUDA documents"}};
  for (const FormResult& form : result.forms) {
    const auto [ulps, absolute] = sizes_of(form.error, !form.special.empty());
    const std::string worst = form.worst ? in_full(form.worst->x) : "-";
    rows.push_back({form.device, form.name, form.value ? in_full(*form.value) : worst, ulps, absolute,
                    special_counts(form), varying(fmt::format("{:.2e}", form.per_second)),
                    form.documented.value_or("-")});
    page.checks.push_back({suite, form.device + " " + form.name, form.status,
                           fmt::format("ULPs from the correctly rounded value: {}; wrong special values: {}", ulps,
                                       special_counts(form))});
  }
  page.table(std::move(rows), "llrrrlrl");
  if (!result.not_run) return;
  page.paragraph("The device columns were not run: " + varying(shown(*result.not_run)) + ".");
  page.checks.push_back({suite, "cuda", std::nullopt, shown(*result.not_run)});
}

void describe_pairs(const Result& result, Document& page) {
  if (result.pairs.empty()) return;
  page.heading("Pairs");
  std::vector<Row> rows{{"This", "That", "Equal", "Apart (ULPs)", "Difference"}};
  for (const Pair& pair : result.pairs) {
    const std::string no = result.point ? "no" : "not at " + counted(pair.differing, "point");
    const auto [ulps, absolute] = sizes_of(pair.apart, pair.not_finite > 0);
    rows.push_back({pair.a, pair.b, pair.differing == 0 ? "yes" : no, ulps, absolute});
  }
  page.table(std::move(rows), "lllrr");
}

void describe_special_values(const Result& result, Document& page) {
  page.heading("Special values, apart from the gate");
  std::vector<Row> rows{{"Arguments", "Correct"}};
  for (const SpecialValue::Given& given : result.special_values[0].results) rows[0].push_back(given.form);
  for (const SpecialValue& special : result.special_values) {
    rows.push_back({shown(special.x) + (special.y ? ", " + shown(*special.y) : ""), shown(special.correct)});
    for (const SpecialValue::Given& given : special.results) {
      const char* fault = given.wrong == Special::flushed ? " (flushed)" : " (wrong)";
      rows.back().push_back(shown(given.value) + (given.wrong ? fault : ""));
    }
  }
  const std::string alignment(rows[0].size(), 'l');
  page.table(std::move(rows), alignment);
}

}  // namespace

Document describe(const Result& result) {
  Document page;
  const std::string second = result.y ? ", " + shown(*result.y) : "";
  if (const auto& point = result.point) {
    page.heading(fmt::format("{}({}{}), correctly rounded, is {}", result.function, shown(point->x), second,
                             in_full(point->correct)));
  }
  if (const auto& sweep = result.sweep) {
    page.heading(fmt::format("{}(x{}) for x from {} to {}: {} {}", result.function, second, shown(sweep->low),
                             shown(sweep->high), sweep->exhaustive ? "all" : "a sample of",
                             counted(sweep->points, "float")));
  }
  Row devices;
  for (const kernels::DeviceInfo& device : result.devices)
    devices.push_back(device.id + (device.id == "cpu" ? ", one core: " : ": ") + varying(shown(device.name)));
  page.list(devices);
  describe_forms(result, page);
  describe_pairs(result, page);
  describe_special_values(result, page);
  page.verdict = !result.gated                     ? "no tolerance was given, so nothing was required."
                 : result.status == Status::passed ? "every form that ran is within the tolerance."
                                                   : "some values are beyond the tolerance.";
  return page;
}

}  // namespace ordito::math
