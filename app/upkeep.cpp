// The small commands: merge, docs, ops and devices.
#include "audit/audit.hpp"
#include "command.hpp"
#include "docs/docs.hpp"
#include "hardware/devices.hpp"

namespace ordito::app {
namespace {

class Merge final : public Command {
 public:
  Merge() : Command("merge", "Join the reports of an audit's shards", "ordito merge results/ -o report.json") {
    operands_name = "REPORT";
    operands_help = "The shards' JSON reports, or results folders that hold them";
  }

 private:
  [[nodiscard]] Values own_files() const override { return commands::shard_reports(operands); }

  Report run(Console& console) override {
    if (operands.empty()) fail("merge needs the shards' reports, or their results folder");
    return commands::merge(operands, console);
  }
};

class Docs final : public Command {
 public:
  Docs()
      : Command("docs", "Refresh the output under <!-- ordito: ARGUMENTS --> lines in Markdown",
                "ordito docs README.md --check") {
    operands_name = "FILE";
    operands_help = "Markdown files";
    settings.add(
        {"check", "--check", Type::flag, "", "Change nothing, and fail on a stale block", into(options_.check)});
    settings.add({"allow_run", "--allow-run", Type::flag, "", "Let blocks use 'ordito run', which starts programs",
                  into(options_.allow_run)});
  }

 private:
  Report run(Console& console) override {
    if (operands.empty()) fail("docs needs a Markdown file");
    options_.files = operands;
    return commands::docs(options_, console);
  }

  commands::DocsOptions options_;
};

class Listing final : public Command {
 public:
  Listing(const std::string& command, const std::string& about, Report (*list)())
      : Command(command, about, "ordito " + command + " --json"), list_(list) {}

 private:
  Report run(Console& /*console*/) override { return list_(); }

  Report (*list_)();
};

}  // namespace

std::unique_ptr<Command> merge_command() { return std::make_unique<Merge>(); }
std::unique_ptr<Command> docs_command() { return std::make_unique<Docs>(); }

std::unique_ptr<Command> ops_command() {
  return std::make_unique<Listing>("ops", "List what each operation promises on each device",
                                   commands::list_operations);
}

std::unique_ptr<Command> devices_command() {
  return std::make_unique<Listing>("devices", "List the hardware", commands::list_devices);
}

}  // namespace ordito::app
