#include "trace/trace.hpp"

#include <regex.h>

#include "base/text.hpp"
#include "presets/support.hpp"
#include "process/interrupt.hpp"
#include "protocol.hpp"
#include "render/secrets.hpp"
#include "replay/journal.hpp"
#include "replay/replay.hpp"
#include "trace/advice.hpp"
#include "trace/journals.hpp"

namespace ordito::trace {
namespace {

/// Names each kernel that varies as it is found, and says now and then how far the trace is.
class Progress {
 public:
  Progress(const Recording& recording, Console& console) : recording_(recording), console_(console) {}

  void operator()() {
    if (recording_.seconds() < next_look_) return;
    const Findings found = recording_.read(false);
    next_look_ = 1.1 * recording_.seconds() + 0.5;
    for (const Kernel& kernel : found.kernels) {
      if (kernel.variation && named_.insert(kernel.name).second) console_.note("varies: " + short_name(kernel.name));
    }
    if (recording_.seconds() < next_summary_) return;
    next_summary_ = 2 * recording_.seconds();
    console_.note(fmt::format("after {:.0f} s: {} seen, of which {} vary", recording_.seconds(),
                              counted(found.kernels.size(), "kernel"), found.count(Verdict::varies)));
  }

 private:
  const Recording& recording_;
  Console& console_;
  std::set<std::string> named_;
  double next_look_ = 1;
  double next_summary_ = 10;
};

}  // namespace

Status Result::status() const {
  if (found.count(Verdict::varies) + found.count(Verdict::miscured) > 0) return Status::failed;
  const bool is_whole = !error && found.faults.empty() && found.tuners.empty() && !found.kernels.empty() &&
                        found.count(Verdict::unchecked) == 0;
  return is_whole ? Status::passed : Status::error;
}

void check_pattern(const std::string& pattern) {
  regex_t compiled;
  if (pattern.empty() || regcomp(&compiled, pattern.c_str(), REG_EXTENDED | REG_NOSUB) != 0)
    fail("{} is not a regular expression as grep -E takes it", excerpt(pattern));
  regfree(&compiled);
}

Recording::Recording(const Options& options) : options_(options), start_(replay::seconds_now()) {
  constexpr const char* kInjection = "CUDA_INJECTION64_PATH";
  if (!process::environment_value(kInjection).empty())
    fail("{} is set, as under a profiler or another trace, and CUPTI serves one at a time", kInjection);
  const fs::path library = presets::support_file(protocol::kLibrary).replace_filename("libordito_tracer.so");
  if (!fs::exists(library))
    fail("this ordito was built without CUDA 12.5 or later and CUPTI's headers, so it cannot trace");
  conditions_.environment = {
      {kInjection, library},
      {protocol::kTraceFolder, fs::absolute(folder_.path())},
      {protocol::kTracePatience,
       fmt::format("{:.0f}", 1000 * std::min(options.patience.value_or(Options::kPatience), 1e6))},
      {protocol::kTraceIgnore, joined(options.ignored, "|")}};
}

double Recording::seconds() const { return replay::seconds_now() - start_; }

Findings Recording::read(bool with_callers) const {
  Findings found = read_journals(folder_.path(), start_, with_callers);
  for (Kernel& kernel : found.kernels) {
    if (kernel.variation) advise(kernel, options_.presets);
  }
  return found;
}

Result perform(const Options& options, Console& console) {
  if (options.command.empty()) fail("give the command after --, as in: ordito trace -- python train.py");
  const process::InterruptScope interrupts;
  const Recording recording(options);
  Result result{options};
  result.options.command = render::masked(options.command);
  process::Launch launch{options.command, ".", {}, {}, presets::conditions_of(options)};
  launch.conditions.add(recording.conditions());
  launch.linger = 5;
  launch.while_waiting = Progress(recording, console);
  try {
    const process::Ending ending = process::run_child(launch);
    if (ending.exit_code != 0) result.error = "the command " + ending.description;
    if (ending.stopped_a_job) result.error = "the command left " + ending.stopped + " running, which was stopped";
  } catch (const process::Interrupted&) {
    result.error = "the command was interrupted";
  }
  result.seconds = recording.seconds();
  result.found = recording.read(true);
  return result;
}

}  // namespace ordito::trace
