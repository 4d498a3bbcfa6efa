// Puts what the search found into sentences. What is said of one preset is in its row.
#include "base/text.hpp"
#include "run/why/inquirer.hpp"

namespace ordito::run {

/// The line to paste: `setting`, and the user's command.
static std::string advice_for(const Options& options, const std::string& setting) {
  const std::vector<std::string> command = command_for(options, 1, "ordito-out", options.input);
  std::string line;
  if (options.directory != ".") line += "cd " + shell_line(std::span(&options.directory, 1)) + " && ";
  if (command != command_for(options, 1, "", options.input)) line += "mkdir -p ordito-out && ";
  return line + setting + " " + shell_line(render::masked(command));
}

void Inquirer::word_finding() {
  using End = search::Finding::End;
  const std::string passed = "The runs passed with " + list_of(finding_.cure.controls);
  if (finding_.end == End::passed_briefly) note(passed + " at first, but not in a longer trial.");
  if (finding_.end == End::passes_without) {
    note(passed + ", but then also without" +
         (loads_library(finding_.cure)
              ? ", once a library that does nothing was loaded. The difference comes and goes, or "
                "depends on where things lie in memory."
              : ": the difference comes and goes."));
  }
  if (finding_.end == End::cured) {
    word_cure();
    word_regions();
  } else if (finding_.end != End::unfinished && culprits_.is_order) {
    found_.causes.push_back({"threads", "workers that run side by side write in the order in which they finish", ""});
    note("Give the step one worker, as with make -j1, or each worker a file of its own.");
  } else if (finding_.end == End::nothing_helps) {
    word_what_is_open();
  }
  const auto is_of_time = [](const Cause& cause) { return cause.id == "elapsed-time" || cause.id == "clock"; };
  // With the timers held, one thread's durations are equal. So what differed then is more than those.
  const bool may_be_times = !finding_.all_was_held || evidence_.situation.clues.workers > 0 ||
                            std::ranges::any_of(culprits_.seen, &process::Step::has_hidden_inputs);
  if (found_.causes.empty() ? evidence_.situation.clues.shows_duration && may_be_times
                            : std::ranges::all_of(found_.causes, is_of_time)) {
    if (const std::optional<std::string> advice = lines_.advice(gate_))
      found_.notes.insert(found_.notes.begin(), *advice);
  }
  const auto is_shuffled_mesh = [](const diff::FileDifference& file) {
    return file.kind == diff::Kind::reordered && sort::has_records(file.path);
  };
  if (result_.kind == diff::Kind::reordered && std::ranges::any_of(result_.groups, [&](const Group& group) {
        return std::ranges::any_of(group.files, is_shuffled_mesh);
      }))
    note("Only the order differs. 'ordito sort IN OUT' after the tool gives such a mesh the same bytes in every run.");
  if (found_.interrupted && !smallest_cure_.empty())
    note("The fewest presets that made the runs pass so far: " + list_of(smallest_cure_) + ".");
  if (trials_.last_was_random())
    note("The last run was under the preset random, with a seed that is not stored. Make anew any key that it left.");
}

void Inquirer::word_cure() {
  using diff::Kind;
  const presets::Clues& clues = evidence_.situation.clues;
  const bool only_reorders = clues.only_reorders;
  const search::Experiment& cure = finding_.cure;
  for (const presets::Control* row : cure.controls) {
    const char* summary = row->summary_in != nullptr ? row->summary_in(evidence_.situation) : row->summary;
    // Beside another cause that reorders, a date may not have shown in the first runs.
    const bool is_date = row == &info_of(presets::Preset::clock) && (clues.shows_date || cure.controls.size() > 1);
    const bool is_of_tables = only_reorders && row->of_tables != nullptr && !is_date;
    const std::string id = is_of_tables ? info_of(presets::Preset::hash_seed).cause : row->cause;
    const bool may_be_table = is_of_tables || (only_reorders && row == &info_of(presets::Preset::addresses));
    std::erase_if(found_.causes, [&](const Cause& same) { return same.id == id; });
    found_.causes.push_back({id, is_of_tables ? row->of_tables : summary, "", cure.controls.size() > 1});
    for (const char* text :
         {may_be_table ? presets::kSortTables : nullptr, is_of_tables && row->is_probe() ? nullptr : row->caveat,
          kind_ == Kind::noise ? row->if_noise : nullptr,
          kind_ == Kind::changed && finding_.regions.empty() ? row->if_changed : nullptr}) {
      if (text != nullptr && std::ranges::count(found_.notes, text) == 0) note(text);
    }
  }
  if (std::ranges::count(cure.controls, &info_of(presets::Preset::threads)) > 0 &&
      (finding_.tally.threads > 0 || (clues.is_static && clues.workers > 0)))
    note(
        "It still has several threads on that one CPU. They may take turns otherwise in a rare run, so try the cure "
        "with more --runs.");
  if (const std::optional<Kind> left = cure.tolerated; left && !finding_.failing.empty()) {
    found_.left = fmt::format(
        "The cure takes the difference from {} down to {}, which is left in {}. No preset removes that; --allow {} "
        "passes it.",
        name_of(result_.kind), name_of(*left), render::some_of({finding_.failing.begin(), finding_.failing.end()}),
        left == Kind::reordered_noise ? "reordered,noise" : name_of(*left));
  }
  if (finding_.heir) {
    found_.steps = {culprits_.heirs[*finding_.heir].first};
    found_.steps[0].notes.emplace_back("Its input differs too, but the runs pass once this step alone is cured.");
  } else if (finding_.misses_steps) {
    note(
        "The cure does not work on the named steps alone. So another step drifts too, or a difference reached them by "
        "a file's name, size or link, which are not followed.");
  }
  // The trial has passed, so this only looks it up.
  if (const Trial trial = trial_of(cure); !trial.setting.empty()) advise(trial);
}

/// Those that the steps read, and that have changed since. A process's own files in /proc went with it.
std::vector<std::string> Inquirer::unsteady_files() const {
  std::set<std::string> names;
  for (const process::Step& step : culprits_.seen) {
    for (const auto& [path, state] : step.files) {
      const bool is_held = path == "/proc/meminfo" && finding_.all_was_held;
      if (!is_held && fs::exists(path) && process::state_of(path) != state) names.insert(runner_.name_of(path));
    }
  }
  return {names.begin(), names.end()};
}

void Inquirer::word_what_is_open() {
  const presets::Tally& tally = finding_.tally;
  const presets::Clues& clues = evidence_.situation.clues;
  const std::vector<std::string> files = unsteady_files();
  const bool has_sockets = std::ranges::any_of(culprits_.seen, &process::Step::has_hidden_inputs);
  render::Row open;
  for (const presets::Control* row : finding_.left_out) {
    if (std::string_view(row->cause) != "threads" && std::ranges::count(open, row->cause) == 0)
      open.emplace_back(row->cause);
  }
  if (!files.empty()) note("It read " + render::some_of(files) + ", which changed during the search.");
  if (has_sockets) note("It read from a socket or through io_uring, so the difference may come from outside.");
  if (!open.empty())
    note("Not ruled out, since the command did not run with it held still: " + joined(open, ", ") + ".");
  if (!finding_.all_was_held) {
    if (const render::Row unreached = tally.unreached(); tally.processes == 0 || !unreached.empty())
      note("Threads, the clock and the random source are not ruled out in " +
           (unreached.empty() ? "the command" : render::some_of(unreached)) + ", which our library does not reach.");
  }
  if (finding_.all_was_held && files.empty() && open.empty() && !has_sockets && clues.workers > 1) {
    found_.causes.push_back(
        {"threads",
         fmt::format("most likely the timing of its {} threads or workers, which it starts on any number of CPUs",
                     clues.workers),
         ""});
    note(
        "It differs with all else held still. Give it one worker, take the results in the order of the tasks, or make "
        "each task independent of the worker that takes it, as with a seed of its own.");
  } else if (tally.threads > 0 || tally.processes > 1) {
    note(fmt::format("Threads are not ruled out: seeing one CPU, the command still started {} and {}.",
                     counted(tally.threads, "thread"),
                     counted(std::max<std::size_t>(tally.processes, 1) - 1, "process", "processes")));
  }
  if (clues.only_reorders && found_.causes.empty())
    note(std::string("Only the order differs. ") + presets::kSortTables);
  if (files.empty() && !has_sockets)
    note(
        "No file that it read has changed. What no trial holds still is the times and inodes of files, free disk "
        "space, alarms, the CPU's own RDRAND, and devices.");
  if (result_.machine && result_.machine->libraries.contains("libmpi"))
    note("It uses MPI, where a receive from MPI_ANY_SOURCE takes messages in the order in which the ranks send them.");
}

void Inquirer::advise(const Trial& trial) {
  for (Cause& cause : found_.causes) cause.setting = trial.setting;
  if (const std::optional<std::string> change = trials_.change_by(trial, result_.groups)) {
    found_.doubt = fmt::format("Under '{}' the runs repeat, but with another result, so that is no cure: {}.",
                               trial.setting, *change);
    return;
  }
  const std::string line = advice_for(options_, trial.setting);
  (found_.left ? found_.partial_advice : found_.advice) = line;
  if (line.find(render::kMask) != std::string::npos) note("Put your secret back in place of [masked].");
  found_.cost = Cost{drift_.mean_seconds, trial.seconds};
}

}  // namespace ordito::run
