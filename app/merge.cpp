#include "audit/merge.hpp"

#include "check/check.hpp"
#include "command.hpp"

namespace ordito::app {
namespace {

class Merge final : public Command {
 public:
  Merge()
      : Command("merge", "Join the reports of the shards of an audit or a check",
                "ordito merge results/ -o report.json") {
    operands_name = "REPORT";
    operands_help = "The shards' JSON reports, or results folders that hold them";
  }

 private:
  [[nodiscard]] Values own_files() const override { return audit::shard_reports(operands); }

  Report run(Console& console) override {
    if (operands.empty()) fail("merge needs the shards' reports, or their results folder");
    const Values reports = audit::shard_reports(operands);
    if (at_place(reports[0], [&] { return render::read_report(reports[0]).command; }) == "check")
      return report_of(check::merge(reports));
    return report_of(audit::merge(reports, console));
  }
};

}  // namespace

std::unique_ptr<Command> merge_command() { return std::make_unique<Merge>(); }

}  // namespace ordito::app
