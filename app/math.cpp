#include "math/math.hpp"

#include "base/text.hpp"
#include "command.hpp"
#include "math/arguments.hpp"

namespace ordito::app {
namespace {

float to_float(const std::string& text) { return math::parse_floats(text, ',', 1, 1, "one number")[0]; }

std::vector<float> to_point(const std::string& text) { return math::parse_floats(text, ',', 1, 2, "X or X,Y"); }

std::pair<float, float> to_range(const std::string& text) {
  const std::vector<float> ends = math::parse_floats(text, ':', 2, 2, "LOW:HIGH");
  return {ends[0], ends[1]};
}

class Math final : public Command {
 public:
  Math()
      : Command("math", "Hold a function's precise and fast forms against the correctly rounded value",
                "ordito math pow --at 8181.25,2\nordito math exp --range -10:10 --max-ulps 4") {
    Values names;
    for (const math::MathFunction& function : math::math_functions()) names.emplace_back(function.name);
    operands_name = "FUNCTION";
    operands_help = joined(names, ", ");
    settings.add({"at", "--at", Type::value, "X[,Y]", "Evaluate at one point", parsed_into(options_.at, to_point)});
    settings.add({"range", "--range", Type::value, "LOW:HIGH",
                  "Sweep x over an interval (default: one that suits the function)",
                  parsed_into(options_.range, to_range)});
    settings.add({"y", "--y", Type::value, "Y", "A sweep's exponent (default 2) or divisor (default 3)",
                  parsed_into(options_.second, to_float)});
    settings.add(
        {"points", "--points", Type::value, "N", "Points of a sweep", count_into(options_.points, 4, 100'000'000)});
    settings.add({"device", "--device", Type::words, "LIST", "Of cpu, cuda, cuda:N (default: cpu and every GPU)",
                  offering({"cpu", "cuda"}, parsed_into(options_.devices, hardware::DeviceId::parse))});
    settings.add({"variant", "--variant", Type::words, "LIST",
                  "Of standard, intrinsic, product (default: all that there are)", into(options_.variants)});
    settings.add({"warn_only", "--warn-only", Type::flag, "",
                  "Warn, and go on, where a device lacks a variant that was asked for", into(options_.warn_only)});
    settings.add({"max_ulps", "--max-ulps", Type::value, "N", "Fail on a larger error",
                  count_into(options_.tolerance.ulps, 0, UINT64_MAX)});
    settings.add(
        {"abs", "--abs", Type::value, "X", "Fail on a larger absolute error", size_into(options_.tolerance.absolute)});
    settings.add(
        {"rel", "--rel", Type::value, "X", "Fail on a larger relative error", size_into(options_.tolerance.relative)});
    take_threads();
  }

 private:
  Report run(Console& console) override {
    if (operands.size() != 1) fail("math needs one function, of {}", operands_help);
    options_.function = &math::math_function_named(operands[0]);
    return report_of(math::perform(options_, console));
  }

  math::Options options_;
};

}  // namespace

std::unique_ptr<Command> math_command() { return std::make_unique<Math>(); }

}  // namespace ordito::app
