#include "run/run.hpp"

#include "check/check.hpp"
#include "command.hpp"
#include "outputs/folder_watch.hpp"
#include "presets.hpp"
#include "tolerances.hpp"

namespace ordito::app {
namespace {

class Run final : public Command {
 public:
  Run()
      : Command("run", "Run your own command many times, and explain how its outputs differ",
                "ordito run --why --output out.ply -- ./export scan.bin out.ply\n"
                "ordito run --allow noise -- python train.py --save {out}/model.npy") {
    operands_name = "COMMAND";
    operands_help = "After --. In an argument, {out} is a new empty folder and {run} the run's number";
    take_specs("command");
    settings.add({"command", "", Type::list, "", "", into(options_.command)});
    settings.add({"output", "--output", Type::list, "PATH",
                  "A file, folder or glob that the command writes; repeatable", into(options_.outputs)});
    settings.add({"input", "--input", Type::path, "MESH",
                  "Each run gets a copy of it as {in}, which --vary may shuffle or move", into(options_.input)});
    settings.add({"runs", "--runs", Type::value, "N", "Runs", count_into(options_.runs, 1, 1'000'000)});
    settings.add(
        {"no_stdout", "--no-stdout", Type::flag, "", "Do not compare standard output", into(options_.no_stdout)});
    settings
        .add({"prepare", "--prepare", Type::value, "COMMAND", "A shell command before each run, such as 'make clean'",
              into(options_.prepare)})
        .is_single = true;
    settings.add({"timeout", "--timeout", Type::value, "SECONDS", "A run that takes longer is stopped, and is an error",
                  size_into(options_.timeout)});
    settings.add({"linger", "--linger", Type::value, "SECONDS",
                  "Stop processes that outlive the command by this long, and compare what is there",
                  size_into(options_.linger)});
    settings.add({"directory", "--directory", Type::path, "FOLDER",
                  "Where the command runs, and --output is relative to", into(options_.directory)});
    settings.add({"why", "--why", Type::flag, "",
                  "Look for the step that drifts, the cause, and the preset that cures it", into(options_.why)});
    settings.add(
        {"vary", "--vary", Type::words, "LIST",
         "What differs between the runs: threads, clock, timezone, locale, listing, cpu-features, heap, or all of "
         "those; input-order, input-pose",
         into(options_.vary)});
    Setting& each = settings.add({"each", "--each", Type::value, "NAME=A,B,C",
                                  "{NAME} takes each value in turn, and all must give the same result",
                                  parsed_into(options_.each, run::Each::parse)});
    each.is_single = each.is_named = true;
    add_presets(settings, options_);
    Setting& keep = settings.add({"keep", "--keep", Type::path, "FOLDER",
                                  "Keep one output of each distinct group in this new folder", into(options_.keep)});
    keep.is_written = true;
    keep.is_repeated = false;
    settings
        .add({"baseline", "--baseline", Type::path, "FILE", "Fail if the outputs differ from this saved JSON report's",
              into(options_.baseline)})
        .is_single = true;
    settings
        .add({"update_baseline", "--update-baseline", Type::flag, "",
              "If the runs pass among themselves, they replace the baseline and its files",
              into(options_.update_baseline)})
        .in_spec = false;
    add_tolerances(settings, options_.diff);
    take_error_code();
  }

 private:
  Report run(Console& console) override {
    check_presets(options_, console);
    options_.diff.pictures = wants_pictures();
    if (const std::optional<AsJob>& job = as_job()) {
      options_.baseline = job->baseline;
      options_.update_baseline = job->updates;
      if (job->updates) options_.keep = job->baseline.parent_path() / "files";
      options_.baseline_files = {resolved(check::kBaselines)};
    }
    return report_of(run::perform(options_, console));
  }

  [[nodiscard]] Values own_files() const override {
    Values files{options_.baseline, options_.input};
    for (const std::string& output : options_.outputs) files.push_back(fs::path(options_.directory) / output);
    for (const fs::path& path : outputs::paths_named(options_.command, options_.directory)) files.push_back(path);
    return files;
  }

  [[nodiscard]] std::string own_folder() const override { return options_.keep; }

  run::Options options_;
};

}  // namespace

std::unique_ptr<Command> run_command() { return std::make_unique<Run>(); }

}  // namespace ordito::app
