#include "audit/merge.hpp"

#include "command.hpp"

namespace ordito::app {
namespace {

class Merge final : public Command {
 public:
  Merge() : Command("merge", "Join the reports of an audit's shards", "ordito merge results/ -o report.json") {
    operands_name = "REPORT";
    operands_help = "The shards' JSON reports, or results folders that hold them";
  }

 private:
  [[nodiscard]] Values own_files() const override { return audit::shard_reports(operands); }

  Report run(Console& console) override {
    if (operands.empty()) fail("merge needs the shards' reports, or their results folder");
    return report_of(audit::merge(operands, console));
  }
};

}  // namespace

std::unique_ptr<Command> merge_command() { return std::make_unique<Merge>(); }

}  // namespace ordito::app
