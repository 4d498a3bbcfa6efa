#include "docblocks/docs.hpp"

#include "command.hpp"

namespace ordito::app {
namespace {

class Docs final : public Command {
 public:
  Docs()
      : Command("docs", "Refresh the output under <!-- ordito: ARGUMENTS --> lines in Markdown",
                "ordito docs README.md --check") {
    operands_name = "FILE";
    operands_help = "Markdown files";
    settings.add(
        {"check", "--check", Type::flag, "", "Change nothing, and fail on a stale block", into(options_.check)});
    settings.add({"allow_run", "--allow-run", Type::flag, "",
                  "Trust the file: let blocks start programs, replace files and leave the project",
                  into(options_.allow_run)});
  }

 private:
  Report run(Console& console) override {
    if (operands.empty()) fail("docs needs a Markdown file");
    options_.files = operands;
    return report_of(docblocks::perform(options_, console));
  }

  docblocks::Options options_;
};

}  // namespace

std::unique_ptr<Command> docs_command() { return std::make_unique<Docs>(); }

}  // namespace ordito::app
