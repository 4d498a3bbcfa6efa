#include "command.hpp"
#include "tolerances.hpp"

namespace ordito::app {
namespace {

class Diff final : public Command {
 public:
  Diff()
      : Command(
            "diff", "Say how two meshes, arrays, files or folders differ",
            "ordito diff first.obj second.ply\nordito diff out-a/ out-b/ --allow metadata,reordered,noise --abs 1e-6") {
    operands_name = "PATHS";
    operands_help = "Two files or two folders";
    add_tolerances(settings, options_);
    take_threads();
  }

 private:
  Report run(Console& console) override {
    if (operands.size() != 2) fail("diff needs two files or two folders, and got {}", operands.size());
    options_.pictures = wants_pictures();
    return report_of(diff::perform(operands[0], operands[1], options_, console));
  }

  [[nodiscard]] Values own_files() const override { return with_files_under(operands); }

  diff::Options options_;
};

}  // namespace

std::unique_ptr<Command> diff_command() { return std::make_unique<Diff>(); }

}  // namespace ordito::app
