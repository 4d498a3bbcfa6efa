#include "sort/sort.hpp"

#include "command.hpp"

namespace ordito::app {
namespace {

class Sort final : public Command {
 public:
  Sort() : Command("sort", "Write a mesh or a cloud in one canonical order", "ordito sort part.obj sorted.obj") {
    operands_name = "PATHS";
    operands_help = "An OBJ, PLY, STL or OFF file, and the file to write";
    take_threads();
  }

 private:
  Report run(Console& /*console*/) override {
    if (operands.size() != 2) fail("sort needs a file to read and one to write, and got {}", operands.size());
    return sort::perform(operands[0], operands[1]);
  }
};

}  // namespace

std::unique_ptr<Command> sort_command() { return std::make_unique<Sort>(); }

}  // namespace ordito::app
