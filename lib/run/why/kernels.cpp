// A trace names the GPU kernels that vary, so their cause needs no search.
#include "base/text.hpp"
#include "run/why/inquirer.hpp"

namespace ordito::run {

trace::Findings Inquirer::traced(const presets::Presets& more, const std::string& purpose) {
  trace::Options tracing;
  tracing.presets = options_.presets;
  tracing.presets.insert(more.begin(), more.end());
  trace::Findings found;
  try {
    const trace::Recording recording(tracing);
    console_.note("tracing one run, " + purpose);
    presets::Choice choice = options_;
    choice.presets = more;
    process::Conditions conditions = presets::conditions_of(choice);
    conditions.add(recording.conditions());
    static_cast<void>(runner_.run(1, conditions, 60 + 4 * drift_.timeout()));
    found = recording.read(true);
  } catch (const Error& error) {
    found.faults.emplace(one_line(error));
  }
  return found;
}

bool Inquirer::note_miscured(const trace::Findings& found) {
  for (const trace::Kernel& kernel : found.kernels) {
    if (kernel.verdict == trace::Verdict::miscured)
      note("The preset gpu is no cure, by a fault of ordito's: it changes the result of " +
           trace::short_name(kernel.name) + ".");
  }
  return found.count(trace::Verdict::miscured) > 0;
}

bool Inquirer::blame_kernels() {
  if (!fs::exists("/dev/nvidiactl") && !fs::exists("/dev/dxg")) return false;
  trace::Findings found = traced({}, "to see whether a GPU kernel varies");
  if (note_miscured(found)) return false;
  if (!found.tuners.empty())
    found_.causes.push_back({"autotuning", "kernels are chosen by timing, " + trace::describe_tuners(found), ""});
  if (found.count(trace::Verdict::varies) == 0) {
    if (!found.tuners.empty()) return true;
    if (found.count(trace::Verdict::unchecked) > 0)
      found.faults.emplace("some could not be replayed, which 'ordito trace' names");
    if (!found.faults.empty()) note("GPU kernels are not ruled out: " + *found.faults.begin() + ".");
    return false;
  }
  found.kernels.resize(found.count(trace::Verdict::varies));
  render::Row names;
  for (const trace::Kernel& kernel : found.kernels) names.push_back(trace::short_name(kernel.name));
  found_.causes.push_back(
      {"gpu-kernels", "these give other bits from the same input: " + joined(names, ", "), "", false, found.kernels});
  return true;
}

void Inquirer::try_curing_kernels() {
  std::vector<trace::Kernel>& kernels = found_.causes.back().kernels;
  if (!std::ranges::all_of(kernels, [](const trace::Kernel& each) { return each.variation && each.variation->preset; }))
    return;
  // The trace is the evidence, and a training job is slow to start.
  presets::Presets cures = presets::gpu_presets();
  Trial trial = trial_of({rows_of(cures), 2, options_.only});
  // Many programs sort what a counter has placed, and need not pay for its order.
  const auto needs_order = [](const trace::Kernel& each) { return each.variation->cure == trace::Cure::order; };
  if (trial.outcome == Trial::Outcome::equal && std::ranges::any_of(kernels, needs_order)) {
    presets::Presets cheaper = cures;
    cheaper.erase(presets::Preset::order);
    if (Trial other = trial_of({rows_of(cheaper), options_.runs, options_.only});
        other.outcome == Trial::Outcome::equal) {
      cures = cheaper;
      trial = std::move(other);
    }
  }
  const bool is_miscured =
      trial.outcome == Trial::Outcome::equal && note_miscured(traced(cures, "to hold the cure against the kernels"));
  if (trial.outcome == Trial::Outcome::equal && !is_miscured) return advise(trial);
  for (trace::Kernel& kernel : kernels) {
    if (!kernel.variation) continue;
    kernel.variation->preset.reset();
    kernel.variation->advice = is_miscured ? "The preset gpu changes the program's result."
                                           : "The runs did not pass under the preset gpu either.";
  }
  if (!is_miscured) note("To see what is left, run --why again with --preset gpu.");
}

}  // namespace ordito::run
