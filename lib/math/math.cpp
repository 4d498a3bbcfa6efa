#include "math/math.hpp"

#include "arith/float_bits.hpp"
#include "base/text.hpp"
#include "compare/rule.hpp"
#include "hardware/devices.hpp"
#include "math/arguments.hpp"

namespace ordito::commands {
namespace {

using compare::Rule;
using kernels::math::Function;
using kernels::math::Variant;

/// One way of evaluating the function, and what it gave.
struct Form {
  std::string device;
  Variant variant;
  std::string name;
  std::vector<float> values = {};

  [[nodiscard]] bool on_cuda() const { return device != "cpu"; }
  [[nodiscard]] std::string label() const { return device + " " + name; }
};

/// The kind of special value that makes a wrong result no matter of ULPs; null for an ordinary one.
const char* special_kind(float x, float got, float right) {
  const auto subnormal = [](float value) { return std::fpclassify(value) == FP_SUBNORMAL; };
  if (std::isnan(got) || std::isnan(right)) return "nan";
  if ((subnormal(right) && got == 0) || (subnormal(x) && (got == 0 || std::isinf(got)))) return "flushed";
  if (std::isinf(got) || std::isinf(right)) return "infinity";
  return got == right ? "zero_sign" : nullptr;
}

bool is_gate(const compare::Tolerance& tolerance) { return tolerance.absolute || tolerance.relative || tolerance.ulps; }

bool within(const compare::Tolerance& tolerance, float got, float right) {
  if (!std::isfinite(got) || !std::isfinite(right)) return false;
  const double gap = std::abs(double{got} - right);
  return (tolerance.ulps && kernels::ulps_between(got, right) <= *tolerance.ulps) ||
         (tolerance.absolute && gap <= *tolerance.absolute) ||
         (tolerance.relative && gap <= *tolerance.relative * std::abs(right));
}

Json errors_of(const Form& form, const MathArguments& arguments, const std::vector<float>& right,
               const compare::Tolerance& tolerance) {
  std::map<std::string, std::size_t> special;
  std::uint64_t most_ulps = 0;
  std::size_t worst = 0;
  std::size_t beyond = 0;
  double absolute = 0;
  double relative = 0;
  for (std::size_t i = 0; i < right.size(); ++i) {
    const float got = form.values[i];
    if (Rule::same(got, right[i])) continue;
    beyond += within(tolerance, got, right[i]) ? 0 : 1;
    if (const char* kind = special_kind(arguments.x[i], got, right[i])) {
      ++special[kind];
      continue;
    }
    absolute = std::max(absolute, std::abs(double{got} - right[i]));
    if (right[i] != 0) relative = std::max(relative, std::abs((double{got} - right[i]) / right[i]));
    if (const auto ulps = kernels::ulps_between(got, right[i]); ulps > most_ulps)
      std::tie(most_ulps, worst) = std::pair{ulps, i};
  }
  Json result{{"max_ulps", most_ulps}, {"max_absolute", absolute}, {"max_relative", relative}, {"special", special}};
  if (right.size() == 1 && !special.empty())
    result["max_ulps"] = result["max_absolute"] = result["max_relative"] = nullptr;
  if (most_ulps > 0) {
    result["worst"] = {{"x", json_float(arguments.x[worst])},
                       {"value", json_float(form.values[worst])},
                       {"correct", json_float(right[worst])}};
  }
  if (is_gate(tolerance)) result["beyond_tolerance"] = beyond;
  set_status(result, is_gate(tolerance) && beyond > 0 ? Status::failed : Status::passed);
  return result;
}

Json pair_of(const Form& a, const Form& b) {
  std::size_t differing = 0;
  std::size_t unmeasured = 0;
  std::uint64_t ulps = 0;
  double gap = 0;
  for (std::size_t i = 0; i < a.values.size(); ++i) {
    if (Rule::same(a.values[i], b.values[i])) continue;
    ++differing;
    if (!std::isfinite(a.values[i]) || !std::isfinite(b.values[i])) {
      ++unmeasured;
      continue;
    }
    ulps = std::max(ulps, kernels::ulps_between(a.values[i], b.values[i]));
    gap = std::max(gap, std::abs(double{a.values[i]} - b.values[i]));
  }
  Json pair{{"a", a.label()},   {"b", b.label()},      {"equal", differing == 0}, {"differing", differing},
            {"max_ulps", ulps}, {"max_absolute", gap}, {"not_finite", unmeasured}};
  if (unmeasured == a.values.size()) pair["max_ulps"] = pair["max_absolute"] = nullptr;
  return pair;
}

class MathAudit {
 public:
  MathAudit(const MathOptions& options, Console& console)
      : options_(options),
        console_(console),
        function_(math_function_named(options.function)),
        arguments_(chosen_arguments(function_, options)) {}

  Report run() {
    Report report("math");
    Json& head = report.head;
    head["function"] = function_.name;
    const std::vector<std::string> devices = resolve_devices(options_.devices, "cpu");
    choose_forms(devices);
    for (const std::string& id : devices) head["devices"].push_back(describe(open_device(id)->info()));
    if (options_.devices.empty() && devices.size() == 1) head["not_run"] = kernels::cuda_status().reason;
    const std::vector<float> right = correctly_rounded(function_.function, arguments_.x, arguments_.y);
    describe_arguments(head, right);

    head["results"] = head["pairs"] = Json::array();
    for (std::size_t i = 0; i < forms_.size(); ++i) {
      head["results"].push_back(measure(forms_[i], right));
      set_status(head, std::max(status_of(head), status_of(head["results"].back())));
      for (std::size_t j = 0; j < i; ++j) head["pairs"].push_back(pair_of(forms_[j], forms_[i]));
    }
    head["special_values"] = special_values();
    return report;
  }

 private:
  /// A variant that was asked for by name must exist on every device that was; otherwise it runs where it can.
  void choose_forms(const std::vector<std::string>& devices) {
    const bool square = function_.function == Function::pow && arguments_.y[0] == 2;
    const auto asked = [&](Variant variant) {
      return std::count(options_.variants.begin(), options_.variants.end(), name_of(variant)) > 0;
    };
    if (asked(Variant::product) && !square) fail("the product is a form of pow with an exponent of 2 only");
    std::string missing;
    for (const std::string& device : devices) {
      if (device == "sim") fail("math does not run on sim: an intrinsic is never imitated");
      for (const Variant variant : {Variant::standard, Variant::intrinsic, Variant::product}) {
        if (options_.variants.empty() ? variant == Variant::product && !square : !asked(variant)) continue;
        if (is_available(variant, device != "cpu")) {
          forms_.push_back({device, variant, form_name(variant, device)});
        } else if (asked(variant) && (!options_.devices.empty() || devices.size() == 1)) {
          missing =
              fmt::format("{} has no form on {}: it exists only on a CUDA device", function_.intrinsic_name, device);
        }
      }
    }
    if (missing.empty()) return;
    if (!options_.warn_only) fail("{}; --warn-only goes on without it", missing);
    if (forms_.empty() && is_gate(options_.tolerance))
      fail("{}, so there is nothing to hold to the tolerance", missing);
    console_.warn(missing);
  }

  [[nodiscard]] std::string form_name(Variant variant, const std::string& device) const {
    if (variant != Variant::standard) return variant == Variant::product ? "x * x" : function_.intrinsic_name;
    return device == "cpu" && function_.function == Function::rsqrt ? "1 / sqrtf" : function_.standard_name;
  }

  void describe_arguments(Json& head, const std::vector<float>& right) const {
    if (options_.at.empty()) {
      head["range"] = {{"low", json_float(arguments_.x.front())},
                       {"high", json_float(arguments_.x.back())},
                       {"points", arguments_.x.size()},
                       {"exhaustive", arguments_.exhaustive}};
    } else {
      head["x"] = json_float(arguments_.x[0]);
      head["correct"] = json_float(right[0]);
    }
    if (function_.second != 0) head["y"] = json_float(arguments_.y[0]);
    head["gated"] = is_gate(options_.tolerance);
  }

  [[nodiscard]] std::vector<float> evaluate(const Form& form, const MathArguments& arguments) const {
    std::vector<float> values(arguments.x.size());
    const kernels::math::Request request{function_.function, form.variant, arguments.x, arguments.y, values};
    form.on_cuda() ? evaluate_on_cuda(cuda_ordinal(form.device), request) : evaluate_on_host(request);
    return values;
  }

  Json measure(Form& form, const std::vector<float>& right) const {
    form.values = evaluate(form, arguments_);
    Json result{{"device", form.device}, {"variant", name_of(form.variant)}, {"name", form.name}};
    if (!options_.at.empty()) result["value"] = json_float(form.values[0]);
    result.update(errors_of(form, arguments_, right, options_.tolerance));
    if (form.on_cuda() && form.variant != Variant::product) {
      result["documented"] = form.variant == Variant::standard ? function_.standard_bound : function_.intrinsic_bound;
    }
    const kernels::math::Request request{function_.function, form.variant, arguments_.x, arguments_.y, form.values};
    result["per_second"] =
        form.on_cuda() ? cuda_throughput(cuda_ordinal(form.device), request) : host_throughput(request);
    return result;
  }

  [[nodiscard]] Json special_values() const {
    const MathArguments special = special_arguments(function_, arguments_.y[0]);
    const std::vector<float> right = correctly_rounded(function_.function, special.x, special.y);
    Json rows = Json::array();
    for (std::size_t i = 0; i < right.size(); ++i) {
      rows.push_back({{"x", json_float(special.x[i])}, {"correct", json_float(right[i])}, {"results", Json::array()}});
      if (function_.second != 0) rows.back()["y"] = json_float(special.y[i]);
    }
    for (const Form& form : forms_) {
      if (form.variant == Variant::product) continue;
      const std::vector<float> values = evaluate(form, special);
      for (std::size_t i = 0; i < right.size(); ++i) {
        Json result{{"form", form.label()}, {"value", json_float(values[i])}};
        const char* kind = Rule::same(values[i], right[i]) ? nullptr : special_kind(special.x[i], values[i], right[i]);
        if (kind != nullptr) result["wrong"] = kind;
        rows[i]["results"].push_back(std::move(result));
      }
    }
    return rows;
  }

  const MathOptions& options_;
  Console& console_;
  const MathFunction& function_;
  MathArguments arguments_;
  std::vector<Form> forms_;
};

}  // namespace

Report math(const MathOptions& options, Console& console) { return MathAudit(options, console).run(); }

}  // namespace ordito::commands
