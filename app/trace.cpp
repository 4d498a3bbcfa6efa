#include "trace/trace.hpp"

#include "command.hpp"
#include "outputs/folder_watch.hpp"
#include "presets.hpp"

namespace ordito::app {
namespace {

class Trace final : public Command {
 public:
  Trace()
      : Command("trace", "Run your own CUDA program once, and name the kernels that vary",
                "ordito trace -- python train.py\nordito trace --preset gpu -o trace.html -- python train.py") {
    operands_name = "COMMAND";
    operands_help = "After --. Its standard output goes to standard error";
    take_specs("command");
    settings.add({"command", "", Type::list, "", "", into(options_.command)});
    add_presets(settings, options_);
    settings.add({"ignore_kernel", "--ignore-kernel", Type::list, "REGEX", "Leave out kernels by name; repeatable",
                  checked_into(options_.ignored, trace::check_pattern)});
    settings.add({"patience", "--patience", Type::value, "SECONDS",
                  "A kernel that runs longer is not replayed (default: 10)", size_into(options_.patience)});
  }

 private:
  Report run(Console& console) override {
    check_presets(options_, console);
    return report_of(trace::perform(options_, console));
  }

  [[nodiscard]] Values own_files() const override {
    const std::vector<fs::path> paths = outputs::paths_named(options_.command, ".");
    return {paths.begin(), paths.end()};
  }

  trace::Options options_;
};

}  // namespace

std::unique_ptr<Command> trace_command() { return std::make_unique<Trace>(); }

}  // namespace ordito::app
