#include "math/math.hpp"

#include "compare/rule.hpp"
#include "hardware/devices.hpp"
#include "math/arguments.hpp"
#include "ordito/exact/detail/float_bits.hpp"

namespace ordito::math {
namespace {

using compare::Rule;
using hardware::DeviceId;
using kernels::math::Function;

/// One way of evaluating the function, and what it gave.
struct Form {
  DeviceId device;
  Variant variant;
  std::string name;
  std::vector<float> values = {};

  [[nodiscard]] std::string label() const { return device.text() + " " + name; }
};

/// None for a result that is wrong in the ordinary way.
std::optional<Special> special_kind(float x, float got, float right) {
  const auto subnormal = [](float value) { return std::fpclassify(value) == FP_SUBNORMAL; };
  if (std::isnan(got) || std::isnan(right)) return Special::nan;
  if ((subnormal(right) && got == 0) || (subnormal(x) && (got == 0 || std::isinf(got)))) return Special::flushed;
  if (std::isinf(got) || std::isinf(right)) return Special::infinity;
  return got == right ? std::optional(Special::zero_sign) : std::nullopt;
}

bool within(const compare::Limits& tolerance, float got, float right) {
  if (!std::isfinite(got) || !std::isfinite(right)) return false;
  const double gap = std::abs(double{got} - right);
  return (tolerance.ulps && kernels::ulps_between(got, right) <= *tolerance.ulps) ||
         (tolerance.absolute && gap <= *tolerance.absolute) ||
         (tolerance.relative && gap <= *tolerance.relative * std::abs(right));
}

FormResult errors_of(const Form& form, const MathArguments& arguments, const std::vector<float>& right,
                     const compare::Limits& tolerance) {
  FormResult result{form.device.text(), form.variant, form.name};
  Gaps gaps;
  std::size_t beyond = 0;
  for (std::size_t i = 0; i < right.size(); ++i) {
    const float got = form.values[i];
    if (Rule::same(got, right[i])) continue;
    beyond += within(tolerance, got, right[i]) ? 0 : 1;
    if (const std::optional<Special> kind = special_kind(arguments.x[i], got, right[i])) {
      ++result.special[*kind];
      continue;
    }
    gaps.absolute = std::max(gaps.absolute, std::abs(double{got} - right[i]));
    if (right[i] != 0) gaps.relative = std::max(gaps.relative, std::abs((double{got} - right[i]) / right[i]));
    if (const auto ulps = kernels::ulps_between(got, right[i]); ulps > gaps.ulps) {
      gaps.ulps = ulps;
      result.worst = {arguments.x[i], got, right[i]};
    }
  }
  if (right.size() > 1 || result.special.empty()) result.error = gaps;
  if (tolerance.is_given()) result.beyond_tolerance = beyond;
  if (tolerance.is_given() && beyond > 0) result.status = Status::failed;
  return result;
}

Pair pair_of(const Form& a, const Form& b) {
  Pair pair{a.label(), b.label()};
  Gaps gaps;
  for (std::size_t i = 0; i < a.values.size(); ++i) {
    if (Rule::same(a.values[i], b.values[i])) continue;
    ++pair.differing;
    if (!std::isfinite(a.values[i]) || !std::isfinite(b.values[i])) {
      ++pair.not_finite;
      continue;
    }
    gaps.ulps = std::max(gaps.ulps, kernels::ulps_between(a.values[i], b.values[i]));
    gaps.absolute = std::max(gaps.absolute, std::abs(double{a.values[i]} - b.values[i]));
  }
  if (pair.not_finite < a.values.size()) pair.apart = gaps;
  return pair;
}

class MathAudit {
 public:
  MathAudit(const Options& options, Console& console)
      : options_(options), console_(console), function_(*options.function), arguments_(chosen_arguments(options)) {}

  Result run() {
    Result result;
    result.function = function_.name;
    const std::vector<DeviceId> devices = hardware::resolve(options_.devices, DeviceId::Kind::cpu);
    choose_forms(devices);
    for (const DeviceId& id : devices) result.devices.push_back(hardware::open(id)->info());
    if (options_.devices.empty() && devices.size() == 1) result.not_run = kernels::cuda_status().reason;
    const std::vector<float> right = correctly_rounded(function_.function, arguments_.x, arguments_.y);
    if (options_.at) {
      result.point = {arguments_.x[0], right[0]};
    } else {
      result.sweep = {arguments_.x.front(), arguments_.x.back(), arguments_.x.size(), arguments_.exhaustive};
    }
    result.y = second_of(arguments_, 0);
    result.gated = options_.tolerance.is_given();
    for (std::size_t i = 0; i < forms_.size(); ++i) {
      result.status = std::max(result.status, result.forms.emplace_back(measure(forms_[i], right)).status);
      for (std::size_t j = 0; j < i; ++j) result.pairs.push_back(pair_of(forms_[j], forms_[i]));
    }
    result.special_values = special_values();
    return result;
  }

 private:
  /// A variant that was asked for by name must exist on every device that was; otherwise it runs where it can.
  void choose_forms(const std::vector<DeviceId>& devices) {
    const bool square = function_.function == Function::pow && arguments_.y[0] == 2;
    const auto asked = [&](Variant variant) {
      return std::count(options_.variants.begin(), options_.variants.end(), variant) > 0;
    };
    if (asked(Variant::product) && !square) fail("the product is a form of pow with an exponent of 2 only");
    std::string missing;
    for (const DeviceId& device : devices) {
      if (device.kind == DeviceId::Kind::sim) fail("math does not run on sim: an intrinsic is never imitated");
      for (const Variant variant : {Variant::standard, Variant::intrinsic, Variant::product}) {
        if (options_.variants.empty() ? variant == Variant::product && !square : !asked(variant)) continue;
        if (is_available(variant, device.is_gpu())) {
          forms_.push_back({device, variant, form_name(variant, device)});
        } else if (asked(variant) && (!options_.devices.empty() || devices.size() == 1)) {
          missing = fmt::format("{} has no form on {}: it exists only on a CUDA device", function_.intrinsic_name,
                                device.text());
        }
      }
    }
    if (missing.empty()) return;
    if (!options_.warn_only) fail("{}; --warn-only goes on without it", missing);
    if (forms_.empty() && options_.tolerance.is_given())
      fail("{}, so there is nothing to hold to the tolerance", missing);
    console_.warn(missing);
  }

  [[nodiscard]] std::string form_name(Variant variant, const DeviceId& device) const {
    if (variant != Variant::standard) return variant == Variant::product ? "x * x" : function_.intrinsic_name;
    return !device.is_gpu() && function_.function == Function::rsqrt ? "1 / sqrtf" : function_.standard_name;
  }

  [[nodiscard]] std::optional<float> second_of(const MathArguments& arguments, std::size_t i) const {
    return function_.second != 0 ? std::optional(arguments.y[i]) : std::nullopt;
  }

  [[nodiscard]] std::vector<float> evaluate(const Form& form, const MathArguments& arguments) const {
    std::vector<float> values(arguments.x.size());
    const kernels::math::Request request{function_.function, form.variant, arguments.x, arguments.y, values};
    form.device.ordinal ? evaluate_on_cuda(*form.device.ordinal, request) : evaluate_on_host(request);
    return values;
  }

  FormResult measure(Form& form, const std::vector<float>& right) const {
    form.values = evaluate(form, arguments_);
    FormResult result = errors_of(form, arguments_, right, options_.tolerance);
    if (options_.at) result.value = form.values[0];
    if (form.device.is_gpu() && form.variant != Variant::product)
      result.documented = form.variant == Variant::standard ? function_.standard_bound : function_.intrinsic_bound;
    const kernels::math::Request request{function_.function, form.variant, arguments_.x, arguments_.y, form.values};
    result.per_second = form.device.ordinal ? cuda_throughput(*form.device.ordinal, request) : host_throughput(request);
    return result;
  }

  [[nodiscard]] std::vector<SpecialValue> special_values() const {
    const MathArguments special = special_arguments(function_, arguments_.y[0]);
    const std::vector<float> right = correctly_rounded(function_.function, special.x, special.y);
    std::vector<SpecialValue> rows;
    rows.reserve(right.size());
    for (std::size_t i = 0; i < right.size(); ++i) rows.push_back({special.x[i], second_of(special, i), right[i]});
    for (const Form& form : forms_) {
      if (form.variant == Variant::product) continue;
      const std::vector<float> values = evaluate(form, special);
      for (std::size_t i = 0; i < right.size(); ++i) {
        const bool is_right = Rule::same(values[i], right[i]);
        rows[i].results.push_back(
            {form.label(), values[i], is_right ? std::nullopt : special_kind(special.x[i], values[i], right[i])});
      }
    }
    return rows;
  }

  const Options& options_;
  Console& console_;
  const MathFunction& function_;
  MathArguments arguments_;
  std::vector<Form> forms_;
};

}  // namespace

Result perform(const Options& options, Console& console) { return MathAudit(options, console).run(); }

}  // namespace ordito::math
