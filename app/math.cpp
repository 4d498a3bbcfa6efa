#include "math/math.hpp"

#include "base/text.hpp"
#include "command.hpp"
#include "math/functions.hpp"

namespace ordito::app {
namespace {

class Math final : public Command {
 public:
  Math()
      : Command("math", "Hold a function's precise and fast forms against the correctly rounded value",
                "ordito math pow --at 8181.25,2\nordito math exp --range -10:10 --max-ulps 4") {
    Values names;
    for (const commands::MathFunction& function : commands::math_functions()) names.emplace_back(function.name);
    operands_name = "FUNCTION";
    operands_help = joined(names, ", ");
    settings.add({"at", "--at", Type::value, "X[,Y]", "Evaluate at one point", into(options_.at)});
    settings.add({"range", "--range", Type::value, "LOW:HIGH",
                  "Sweep x over an interval (default: one that suits the function)", into(options_.range)});
    settings.add(
        {"y", "--y", Type::value, "Y", "A sweep's exponent (default 2) or divisor (default 3)", into(options_.second)});
    settings.add({"points",
                  "--points",
                  Type::value,
                  "N",
                  "Points of a sweep",
                  count_into(options_.points, 4, 100'000'000),
                  {"1000000"}});
    settings.add({"device", "--device", Type::words, "LIST", "Of cpu, cuda, cuda:N (default: cpu and every GPU)",
                  into(options_.devices)});
    settings.add({"variant", "--variant", Type::words, "LIST",
                  "Of standard, intrinsic, product (default: all that there are)",
                  choice_into(options_.variants, {"standard", "intrinsic", "product"})});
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
    options_.function = operands[0];
    return commands::math(options_, console);
  }

  commands::MathOptions options_;
};

}  // namespace

std::unique_ptr<Command> math_command() { return std::make_unique<Math>(); }

}  // namespace ordito::app
