#include <cstring>

#include "base/error.hpp"
#include "command.hpp"
#include "presets.hpp"

namespace ordito::app {
namespace {

class Exec final : public Command {
 public:
  Exec()
      : Command("exec", "Run your own command once, under the presets that cure it",
                "ordito exec --preset gpu -- python simulate.py\nordito exec --preset threads,clock -- ./export "
                "scan.bin out.ply\nordito presets") {
    operands_name = "COMMAND";
    operands_help = "After --. Its streams, signals and exit code are its own";
    settings.all().clear();  // There is no report.
    add_presets(settings, choice_);
  }

 private:
  Report run(Console& console) override {
    if (operands.empty()) fail("give the command after --, as in: ordito exec --preset threads -- ./export out.ply");
    check_presets(choice_, console);
    const char* step = process::become(operands, presets::conditions_of(choice_));
    const char* cause = std::strerror(errno);
    fail("cannot {} {}: {}", step, excerpt(operands[0], 200), cause);
  }

  presets::Choice choice_;
};

}  // namespace

std::unique_ptr<Command> exec_command() { return std::make_unique<Exec>(); }

}  // namespace ordito::app
