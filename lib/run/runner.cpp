#include "run/runner.hpp"

#include <thread>
#include <variant>

#include "base/digest.hpp"
#include "base/project.hpp"
#include "base/text.hpp"
#include "diff/compare_files.hpp"
#include "formats/table.hpp"
#include "presets/settings.hpp"
#include "process/interrupt.hpp"
#include "run/variation.hpp"

namespace ordito::run {
namespace {

constexpr std::string_view kRun = "{run}";

std::string replaced(std::string text, std::string_view mark, const std::string& value) {
  for (std::size_t at = 0; (at = text.find(mark, at)) != std::string::npos; at += value.size())
    text.replace(at, mark.size(), value);
  return text;
}

/// Those under {out} are collected with that folder.
std::vector<std::string> outputs_elsewhere(const Options& options) {
  std::vector<std::string> names = options.outputs;
  std::erase_if(names, [](const std::string& name) { return name.starts_with(kOut); });
  // The user's glTF file is put back afterwards, and is of no use without its own buffer.
  for (const std::string& name : std::vector(names)) {
    const fs::path buffer = fs::path(name).replace_extension(".bin");
    if (!formats::has_side_files(name) || !fs::is_regular_file(options.directory / fs::path(name)) ||
        std::ranges::count(names, buffer.string()) > 0)
      continue;
    try {
      if (std::ranges::count(formats::side_files(options.directory / fs::path(name)).names, buffer.filename()) > 0)
        names.push_back(buffer);
    } catch (const Error&) {
      continue;  // It is broken already.
    }
  }
  return names;
}

}  // namespace

std::vector<std::string> command_for(const Options& options, std::size_t number, const std::string& out) {
  std::vector<std::string> command = options.command;
  for (std::string& word : command) word = replaced(replaced(word, kRun, std::to_string(number)), kOut, out);
  return command;
}

Runner::Outcome outcome_of(const fs::path& store, const diff::Ignore& ignore) {
  Runner::Outcome outcome{store, {}, "", ""};
  Json files = Json::object();
  std::string unprintable;
  diff::IgnoreFilter filter(ignore);
  for (const fs::path& name : files_under(store)) {
    if (filter.skips(name)) continue;
    const std::string contents = outcome.files.emplace_back(name, diff::entry_digest(store / name, filter)).second;
    // Appended directly: an ordered object would search all earlier names for each.
    files.get_ref<Json::object_t&>().emplace_back(name.string(), contents);
    if (const std::string both = name.string() + '\0' + contents + '\0'; valid_utf8(both) != both) unprintable += both;
  }
  outcome.lossy_digest = digest(json_text(files));
  outcome.digest = unprintable.empty() ? outcome.lossy_digest : digest(outcome.lossy_digest + unprintable);
  return outcome;
}

Runner::Runner(const Options& options, Console& console)
    : options_(options),
      console_(console),
      uses_out_folder_(std::any_of(options.command.begin(), options.command.end(),
                                   [](const std::string& word) { return word.find(kOut) != std::string::npos; })),
      rescue_(resolved(options.directory)),
      last_copies_(folder_, rescue_, console) {
  if (options.no_stdout && options.outputs.empty() && !uses_out_folder_) {
    fail("with --no-stdout there is nothing to compare; give --output, or {{out}} in an argument");
  }
  for (const fs::path& folder : {folder_.path(), fs::path(options.directory)}) note_named_folder(folder);
  for (const std::string& name : options.outputs) note_named_folder(options.directory / fs::path(name));
  outputs_ = std::make_unique<outputs::Outputs>(outputs_elsewhere(options), options.directory, options.command, folder_,
                                                rescue_, console);
  watch_ = std::make_unique<outputs::FolderWatch>(options.directory, options.command, std::vector{folder_.path()});
}

void Runner::prepare(std::size_t number, const std::set<fs::path>& withheld) {
  // {out} has the same path in every run, so a program that prints or stores it does not differ by that.
  remove_tree(out());
  fs::create_directory(out());
  fs::remove(folder_.path() / "tally");
  outputs_->clear();
  const bool starts_watching = number == 2 && !leftovers_;
  const std::map<fs::path, outputs::Stamp> left = starts_watching ? left_by_runs() : decltype(left){};
  outputs_->prepare(withheld);
  if (!options_.prepare.empty()) run_preparation(number);
  if (starts_watching) leftovers_.emplace(left);
}

void Runner::run_preparation(std::size_t number) {
  const std::string line = replaced(replaced(options_.prepare, kRun, std::to_string(number)), kOut, out());
  process::Launch launch{
      {"/bin/sh", "-c", line}, options_.directory, folder_.path() / "stdout", folder_.path() / "stderr"};
  launch.linger = Options::kLinger;
  const process::Ending ending = process::run_child(launch);
  if (ending.exit_code != 0) fail("--prepare {}{}", ending.description, process::last_lines(launch.standard_error));
  static_cast<void>(watch_->consumed());  // What it removes, the command has not taken.
  if (!prepared_) prepared_ = watch_->written();
}

std::map<fs::path, outputs::Stamp> Runner::left_by_runs() const {
  std::map<fs::path, outputs::Stamp> left = watch_->written();
  diff::IgnoreFilter filter(options_.diff.ignore);
  std::erase_if(left, [&](const auto& file) {
    const bool is_prepared = prepared_ && prepared_->contains(file.first) && prepared_->at(file.first) == file.second;
    return is_prepared || filter.skips(from_directory(file.first));
  });
  return left;
}

std::string Runner::from_directory(const fs::path& path) const {
  return path.lexically_relative(resolved(options_.directory));
}

std::vector<std::string> Runner::reused() {
  std::vector<std::string> names;
  for (const fs::path& path : leftovers_ ? leftovers_->used() : std::vector<fs::path>{})
    names.push_back(from_directory(path));
  return names;
}

process::Launch Runner::launch_of(std::size_t number, std::optional<double> timeout) const {
  process::Launch launch{command_for(options_, number, out()), options_.directory, folder_.path() / "stdout",
                         folder_.path() / "stderr"};
  launch.timeout = options_.timeout ? options_.timeout : timeout;
  launch.linger = options_.linger.value_or(Options::kLinger);
  if (!options_.vary.empty()) launch.conditions.add(presets::with_library());  // It tells who is not reached.
  for (const Variable& variable : varied_by(options_)) launch.conditions.add(variable.conditions(number));
  launch.conditions.add(presets::conditions_of(options_));
  return launch;
}

Runner::Outcome Runner::run(std::size_t number, const process::Conditions& conditions, std::optional<double> timeout) {
  const fs::path store = folder_.path() / "latest";
  remove_tree(store);
  fs::create_directory(store);
  prepare(number, {});
  process::Launch launch = launch_of(number, timeout);
  launch.conditions.add(conditions);
  launch.record = std::exchange(record_, {});
  // A plain run gets the user's environment as it is.
  if (!launch.conditions.environment.empty() || !launch.conditions.preloads.empty())
    launch.conditions.add(presets::tallied_in(folder_.path() / "tally"));
  const process::StandardInput input;
  launch.standard_input = input.descriptor();
  // One that waits until a file is old enough would wait for years.
  const bool is_guarded = !launch.timeout && options_.varies(Vary::clock) && number > 1;
  if (is_guarded) launch.timeout = 30 + 20 * first_seconds_;
  std::vector<fs::path> roots;
  for (const outputs::Place& place : outputs_->places()) roots.push_back(place.root());
  outputs::RoomWatch room(folder_.path(), roots);
  launch.while_waiting = [&] {
    room.look();
    if (first_seconds_ == 0) libraries_.look();
    if (leftovers_) leftovers_->look();
  };
  std::string loss;
  try {
    const process::Ending ending = process::run_child(launch);
    loss = loss_in_last_run();
    room.check();
    input.check();
    if (first_seconds_ == 0) first_seconds_ = ending.seconds;
    if (is_guarded && ending.seconds >= launch.timeout)
      fail(
          "the command {} under an earlier date, as when it waits for a file to age; give --timeout if it needs longer",
          ending.description);
    check(ending);
    collect(store);
    outputs_->authorship().note_success();
    Outcome outcome = outcome_of(store, options_.diff.ignore);
    outcome.seconds = ending.seconds;
    outcome.tally = presets::take_tally(folder_.path() / "tally", launch.command[0]);
    outcome.tally.chose_a_program =
        outcome.tally.chose_a_program || process::is_chosen(launch.conditions.only, launch.command);
    last_copies_.note_run(store, options_.diff.ignore.empty() ? outcome.digest : outcome_of(store, {}).digest, loss);
    return outcome;
  } catch (...) {
    secure_last_run(loss.empty() ? loss_in_last_run() : loss);
    if (!process::is_interrupted()) last_copies_.note_failure();
    throw;
  }
}

Runner::Outcome Runner::follow(std::size_t number, const fs::path& record, double timeout) {
  remove_tree(record);
  fs::create_directory(record_ = record);
  return run(number, {}, timeout);
}

fs::path Runner::original_of(const Outcome& outcome, const fs::path& name) const {
  fs::path stored = outcome.store / name;
  for (const auto& [original, copy] : copies_) {
    const fs::path inside = stored.lexically_relative(copy);
    if (inside == ".") return original;
    if (!inside.empty() && *inside.begin() != "..") return original / inside;
  }
  return stored;
}

std::string Runner::name_of(const fs::path& path) const {
  if (path == resolved(folder_.path() / "stdout")) return "{stdout}";
  if (is_within(path, out())) return kOut / path.lexically_relative(resolved(out()));
  return is_within(path, options_.directory) ? from_directory(path) : path.string();
}

void Runner::check(const process::Ending& ending) {
  const fs::path standard_error = folder_.path() / "stderr";
  if (ending.exit_code != 0) fail("the command {}{}", ending.description, process::last_lines(standard_error));
  if (ending.stopped_a_job && !options_.linger) {
    fail(
        "the command left {} running, which may have had more to write; make it wait for that, or give --linger "
        "SECONDS to stop it after so long and compare what is there",
        ending.stopped);
  }
  if (!ending.stopped.empty()) left_out_.stopped = ending.stopped;
  torch_warnings_.merge(presets::torch_warnings(Bytes(standard_error).view()));
}

void Runner::collect_side_files(const fs::path& original, const fs::path& copy, const fs::path& store) {
  if (!fs::is_regular_file(original) || fs::is_empty(original)) return;
  for (const fs::path& name : formats::side_files(original).names) {
    const fs::path from = original.parent_path() / name;
    const fs::path to = (copy.parent_path() / name).lexically_normal();
    if (!fs::is_regular_file(from) || is_present(to) || !is_within(to, store)) continue;
    outputs::copy_through_links(from, to);
    side_files_.insert(location_of(from));
  }
}

void Runner::collect(const fs::path& store) {
  copies_ = outputs_->collect(store);
  for (const auto& [original, copy] : copies_) collect_side_files(original, copy, store);
  copies_[out()] = store / kOut;
  for (const std::string& name : options_.outputs) {
    if (!name.starts_with(kOut)) continue;
    if (outputs::Place::named("." + name.substr(kOut.size()), out()).matches().empty() || !uses_out_folder_)
      fail("the command did not write {}", name);
  }
  if (uses_out_folder_) {
    outputs::copy_through_links(out(), store / kOut);
    if (!is_present(store / kOut)) fail("the command wrote nothing into {{out}}");
  }
  if (!options_.no_stdout) fs::rename(folder_.path() / "stdout", store / "{stdout}");
  for (const fs::path& name : files_under(store)) {
    if (!fs::is_symlink(store / name) && fs::file_size(store / name) > 0) wrote_something_ = true;
    diff::refuse_empty_data(store / name, name);
  }
}

/// Says what the last run took away for good, if anything.
std::string Runner::loss_in_last_run() {
  const std::vector<fs::path> gone = watch_->consumed();
  if (!gone.empty()) {
    return fmt::format("removed or emptied {}{}", gone[0].string(),
                       gone.size() == 1 ? "" : " and " + counted(gone.size() - 1, "other file"));
  }
  std::set<fs::path> written = outputs_->written();
  written.insert(out());
  const bool moved = std::any_of(written.begin(), written.end(),
                                 [&](const fs::path& path) { return outputs_->holds_moved_file(path); });
  return moved ? "moved a file that it did not make into its outputs" : "";
}

/// For a run that has no store.
void Runner::secure_last_run(const std::string& loss) {
  if (loss.empty()) return;
  std::set<fs::path> written = outputs_->written();
  for (const fs::path& path : {out(), folder_.path() / "stdout"}) {
    if (is_present(path) && !fs::is_empty(path)) written.insert(path);
  }
  try {
    for (const fs::path& path : written) last_copies_.keep(path, loss);
  } catch (const std::exception& error) {
    outputs_->leave_outputs();
    folder_.release();
    console_.error(fmt::format("the command {}, so its outputs are left where they are, and in {}: {}", loss,
                               folder_.path().string(), error.what()));
  }
}

/// Runs the command without these files. Those that it then writes are outputs from now on.
bool Runner::makes_again(const std::set<fs::path>& inputs) {
  prepare(1, inputs);
  try {
    const process::StandardInput input;
    process::Launch launch = launch_of(1, {});
    launch.standard_input = input.descriptor();
    static_cast<void>(process::run_child(launch));
  } catch (const Error&) {
    // It may be the program that was withheld.
  } catch (...) {
    secure_last_run(loss_in_last_run());
    throw;
  }
  std::set<fs::path> made = inputs;
  std::erase_if(made, [](const fs::path& path) { return !fs::is_regular_file(path) || fs::is_empty(path); });
  secure_last_run(loss_in_last_run());
  for (const fs::path& path : made) outputs_->take_as_output(path);
  return !made.empty();
}

// A file that a glob covers and the command names may be an input, or an old output that makes it skip its work.
Runner::Outcome Runner::run_first() {
  constexpr std::size_t kMostTriedAlone = 8;
  const auto outcome_or_error = [&]() -> std::variant<Outcome, Error> {
    try {
      return run(1, {});
    } catch (const outputs::NotWritten& error) {
      return error;
    }
  };
  const std::variant<Outcome, Error> first = outcome_or_error();
  const Outcome* outcome = std::get_if<Outcome>(&first);
  const std::set<fs::path> doubtful = outputs_->untouched_inputs();
  bool found = doubtful.size() > kMostTriedAlone && makes_again(doubtful);
  for (const fs::path& input : doubtful) {
    if (doubtful.size() <= kMostTriedAlone && makes_again({input})) found = true;
  }
  if (found) return run_first();
  if (outcome == nullptr) throw std::get<Error>(first);
  for (const fs::path& input : doubtful) left_out_.inputs.push_back(from_directory(input));
  return *outcome;
}

fs::path Runner::retained(const std::string& name) const { return folder_.path() / name; }

fs::path Runner::retain(const Outcome& outcome, const std::string& name) {
  fs::path path = retained(name);
  remove_tree(path);
  fs::rename(outcome.store, path);
  last_copies_.note_retained(path);
  return path;
}

LeftOut Runner::finish(const std::set<std::string>& spare) {
  constexpr std::size_t kMostNames = 1000;
  outputs_->clear();
  for (const std::string& digest : spare) outputs_->authorship().note_spare(digest);
  for (const auto& [path, stamp] : watch_->written()) {
    if (!side_files_.contains(path)) left_out_.written.push_back(from_directory(path));
  }
  left_out_.written_count = left_out_.written.size();
  left_out_.written.resize(std::min(left_out_.written_count, kMostNames));
  left_out_.folder_too_large = watch_->is_partial();
  outputs_.reset();
  return left_out_;
}

void SecondGuard::after_first_run() {
  // The kernel's coarse clock, which time() reads, may lag by a tick.
  next_second_ =
      std::chrono::ceil<std::chrono::seconds>(std::chrono::system_clock::now()) + std::chrono::milliseconds(20);
}

void SecondGuard::before_last_run() const { std::this_thread::sleep_until(next_second_); }

}  // namespace ordito::run
