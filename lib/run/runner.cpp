#include "run/runner.hpp"

#include <thread>

#include "base/digest.hpp"
#include "base/project.hpp"
#include "base/text.hpp"
#include "diff/compare_files.hpp"
#include "formats/table.hpp"
#include "outputs/caches.hpp"
#include "outputs/room.hpp"
#include "presets/settings.hpp"
#include "process/standard_input.hpp"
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
    if (!formats::needs_side_files(name) || !fs::is_regular_file(options.directory / fs::path(name)) ||
        std::ranges::count(names, buffer.string()) > 0)
      continue;
    try {
      if (std::ranges::count(formats::side_names(options.directory / fs::path(name)), buffer.filename()) > 0)
        names.push_back(buffer);
    } catch (const Error&) {
      continue;  // It is broken already.
    }
  }
  return names;
}

std::string filled(std::string text, const Options& options, std::size_t number, const std::string& out,
                   std::size_t value) {
  if (options.each) text = replaced(text, options.each->mark(), options.each->values.at(value));
  return replaced(replaced(text, kRun, std::to_string(number)), kOut, out);
}

/// Reports are committed. So that of a short file, which may be a password, is too short to confirm a guess.
std::string digest_for_report(const fs::path& path) try {
  const std::uintmax_t size = fs::file_size(path);
  if (size > std::uintmax_t{1} << 30) return fmt::format("{} bytes", size);
  return file_digest(path).substr(0, size < 256 ? 4 : std::string::npos);
} catch (const std::exception&) {
  return "unreadable";
}

}  // namespace

std::vector<std::string> command_for(const Options& options, std::size_t number, const std::string& out,
                                     const std::string& in, std::size_t value) {
  std::vector<std::string> command = options.command;
  for (std::string& word : command) word = filled(word, options, number, out, value);
  for (std::string& word : command) word = options.input.empty() ? word : replaced(word, kIn, in);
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

Runner::Runner(const Options& options, LeftOut& left_out, Console& console)
    : options_(options), left_out_(left_out), console_(console), taken_(folder_, resolved(options.directory), console) {
  if (options.no_stdout && options.outputs.empty() && !uses_out_folder_) {
    fail("with --no-stdout there is nothing to compare; give --output, or {{out}} in an argument");
  }
  for (const fs::path& folder : {folder_.path(), fs::path(options.directory)}) note_named_folder(folder);
  for (const std::string& name : options.outputs) note_named_folder(options.directory / fs::path(name));
  if (const std::string path = out(); shell_line(std::span(&path, 1)) != path) {
    fs::create_directory_symlink(folder_.path(), link_.emplace("/tmp/ordito-").path() / "to");
  }
  outputs_ = std::make_unique<outputs::Outputs>(outputs_elsewhere(options), options.directory, folder_.path(), taken_,
                                                console);
  outputs_->prepare({});
  std::vector<fs::path> unwatched = options.baseline_files;
  unwatched.push_back(folder_.path());
  watch_ = std::make_unique<outputs::FolderWatch>(options.directory, options.command, unwatched);
}

Runner::~Runner() {
  try {
    if (outputs_) clear();
  } catch (const std::exception& error) {
    folder_.release();
    console_.error(
        fmt::format("outputs that may be the only copy are left in {}: {}", folder_.path().string(), error.what()));
  }
}

void Runner::clear() {
  outputs_->clear();
  taken_.take(out(), "out");
  taken_.take(folder_.path() / "stdout", "stdout");
}

void Runner::prepare(std::size_t number) {
  clear();
  taken_.start_run();
  // {out} has the same path in every run, so a program that prints or stores it does not differ by that.
  fs::create_directory(out());
  input_.place(number, folder_.path() / "in");
  const bool starts_watching = !is_trying_first_ && !leftovers_;
  const std::map<fs::path, outputs::Stamp> left = starts_watching ? left_by_runs() : decltype(left){};
  outputs_->prepare(withheld_);
  if (!options_.prepare.empty()) run_preparation(number);
  if (!starts_watching) return;
  leftovers_.emplace(left);
  std::map<fs::path, outputs::Stamp> elsewhere = outputs::new_in_caches(resolved(options_.directory), started_);
  diff::IgnoreFilter filter(options_.diff.ignore);
  std::erase_if(elsewhere, [&](const auto& file) { return watch_->covers(file.first) || filter.skips(file.first); });
  caches_.emplace(elsewhere);
}

void Runner::run_preparation(std::size_t number) {
  const std::string line = filled(options_.prepare, options_, number, named_out(), value_);
  process::Launch launch{
      {"/bin/sh", "-c", line}, options_.directory, folder_.path() / "prepared", folder_.path() / "stderr"};
  launch.timeout = options_.timeout;
  const std::int64_t start = options_.why ? outputs::next_file_time() : 0;
  launch.linger = Options::kLinger;
  const process::Ending ending = process::run_child(launch);
  if (ending.exit_code != 0) fail("--prepare {}{}", ending.description, process::last_lines(launch.standard_error));
  static_cast<void>(watch_->consumed());  // What it removes, the command has not taken.
  if (prepared_ && !options_.why) return;
  const std::map<fs::path, outputs::Stamp> written = watch_->written();
  if (!prepared_) prepared_ = written;
  if (!options_.why) return;
  std::vector<fs::path> files;
  for (const fs::path& name : files_under(out())) files.push_back(out() / name);
  for (const auto& [path, stamp] : written) {
    if (stamp.changed >= start) files.push_back(path);
  }
  for (const fs::path& file : files) {
    const std::string contents = fs::is_regular_file(file) ? file_digest(file) : "";
    if (prepared_digests_.try_emplace(file, contents).first->second != contents)
      prepared_otherwise_.insert(name_of(file));
  }
}

std::map<fs::path, outputs::Stamp> Runner::left_by_runs() const {
  std::map<fs::path, outputs::Stamp> left = watch_->written();
  diff::IgnoreFilter filter(options_.diff.ignore);
  std::erase_if(left, [&](const auto& file) {
    const bool is_prepared = prepared_ && prepared_->contains(file.first) && prepared_->at(file.first) == file.second;
    return is_prepared || outputs_->is_sheltered(file.first) || filter.skips(from_directory(file.first));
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

std::vector<std::string> Runner::cached() {
  const std::vector<fs::path> paths = caches_ ? caches_->used() : std::vector<fs::path>{};
  return {paths.begin(), paths.end()};
}

process::Launch Runner::launch_of(std::size_t number, std::optional<double> timeout) const {
  process::Launch launch{command_for(options_, number, named_out(), named_in(), value_), options_.directory,
                         folder_.path() / "stdout", folder_.path() / "stderr"};
  launch.timeout = options_.timeout ? options_.timeout : timeout;
  launch.linger = options_.linger.value_or(Options::kLinger);
  if (!varied_by(options_).empty()) launch.conditions.add(presets::with_library());  // It tells who is not reached.
  for (const Variable& variable : varied_by(options_)) launch.conditions.add(variable.conditions(number));
  launch.conditions.add(presets::conditions_of(options_));
  return launch;
}

Runner::Outcome Runner::run(std::size_t number, const process::Conditions& conditions, std::optional<double> timeout,
                            const fs::path& record) {
  const fs::path store = folder_.path() / "latest";
  remove_tree(store);
  fs::create_directory(store);
  prepare(number);
  std::vector<fs::path> there = outputs_->matches();
  there.push_back(out());
  const outputs::Snapshot before(there);
  outputs::Leftovers users(is_trying_first_ ? outputs_->untouched() : std::map<fs::path, outputs::Stamp>{});
  process::Launch launch = launch_of(number, timeout);
  launch.conditions.add(conditions);
  if (!record.empty()) {
    remove_tree(record);
    fs::create_directory(launch.record = record);
  }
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
    if (is_trying_first_) libraries_.look();
    users.look();
    if (leftovers_) leftovers_->look();
    if (caches_) caches_->look();
  };
  process::Ending ending;
  try {
    ending = process::run_child(launch);
  } catch (...) {
    note_loss();
    throw;
  }
  note_loss();
  // A trial may fail by its own conditions. What it did not write then says nothing of who wrote it in other runs.
  const bool is_trial = timeout.has_value();
  if (!is_trial) taken_.note_end();
  for (const fs::path& path : users.used()) read_by_run_.insert(path);
  room.check();
  input.check();
  if (is_trying_first_) first_seconds_ = ending.seconds;
  has_succeeded_ = ending.exit_code == 0;
  if (is_guarded && ending.seconds >= launch.timeout) {
    fail("the command {} under an earlier date, as when it waits for a file to age; give --timeout if it needs longer",
         ending.description);
  }
  check(ending);
  if (is_trial) taken_.note_end();
  collect(before, store);
  input_.restore(number, store);
  Outcome outcome = outcome_of(store, options_.diff.ignore);
  outcome.seconds = ending.seconds;
  outcome.tally = presets::take_tally(folder_.path() / "tally", launch.command[0]);
  outcome.tally.chose_a_program =
      outcome.tally.chose_a_program || process::is_chosen(launch.conditions.only, launch.command);
  return outcome;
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
  if (path == resolved(folder_.path() / "stdout")) return kStdout;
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
  for (const fs::path& name : formats::side_names(original)) {
    fs::path from = original.parent_path() / name;
    fs::path to = (copy.parent_path() / name).lexically_normal();
    if (!is_present(from) || !is_within(to, store)) {
      // The copy cannot lead to it, so it is a result of its own, if the command wrote it. HDF5 counts the names of raw
      // data from the working folder.
      from = location_of(is_present(from) ? from : options_.directory / name);
      const auto holds = [&](const auto& output) { return is_within(from, output.first); };
      if (outputs::stamp_of(from).value_or(outputs::Stamp{}).changed < started_ || is_within(from, out()) ||
          !may_refer_to(original, from) || std::ranges::any_of(copies_, holds))
        continue;
      to = store / replaced(from_directory(from), "../", "{up}/");
    }
    if (!fs::is_regular_file(from) || is_present(to)) continue;
    outputs::copy_through_links(from, to);
    side_files_.insert(location_of(from));
  }
}

void Runner::collect(const outputs::Snapshot& before, const fs::path& store) {
  copies_ = outputs_->collect(before, store);
  for (const auto& [original, copy] : copies_) {
    collect_side_files(original, copy, store);
    for (const fs::path& name : fs::is_directory(copy) ? files_under(copy) : std::vector<fs::path>{})
      collect_side_files(original / name, copy / name, store);
  }
  copies_[out()] = store / kOut;
  if (uses_out_folder_) before.copy_written(out(), store / kOut);
  for (const std::string& name : options_.outputs) {
    if (name.starts_with(kOut) && outputs::Place::named("." + name.substr(kOut.size()), store / kOut).matches().empty())
      fail("the command did not write {}", name);
  }
  if (uses_out_folder_ && !is_present(store / kOut)) fail("the command wrote nothing into {{out}}");
  if (options_.no_stdout) {
    fs::remove(folder_.path() / "stdout");
  } else {
    fs::copy_file(folder_.path() / "stdout", copies_[folder_.path() / "stdout"] = store / kStdout);
  }
  for (const fs::path& name : files_under(store)) {
    diff::refuse_empty_data(store / name, name);
    if (fs::is_symlink(store / name) || fs::is_empty(store / name)) continue;
    wrote_something_ = true;
    if (uses_out_folder_ || !options_.input.empty()) unname_out(store / name);
  }
}

/// {out} and {in} have other paths each time that ordito starts, so in text the placeholders stand for them.
void Runner::unname_out(const fs::path& file) const {
  const Bytes bytes(file);
  if (bytes.view().find('\0') != std::string_view::npos) return;
  const std::array<std::string, 3> paths{named_out(), out(), named_in()};
  if (std::ranges::none_of(paths,
                           [&](const std::string& path) { return bytes.view().find(path) != std::string::npos; }))
    return;
  std::string text(bytes.view());
  for (const std::string& path : paths) text = replaced(text, path, std::string(&path == &paths.back() ? kIn : kOut));
  fs::remove(file);
  write_file(file, text);
}

void Runner::note_loss() {
  const std::vector<fs::path> gone = watch_->consumed();
  const auto lost = std::ranges::find_if(gone, [&](const fs::path& path) { return !outputs_->is_sheltered(path); });
  if (lost != gone.end()) taken_.note_loss(from_directory(*lost));
}

std::variant<Runner::Outcome, Error> Runner::attempt_first() try {
  Outcome outcome = run(1, {});
  outcome.store = retain(outcome, fmt::format("attempt-{}", attempts_++));
  return outcome;
} catch (const Error& error) {
  return error;
}

// A file of the user's that run 1 leaves unchanged may be an old result, which made it skip its work or refuse it. So
// the command is tried without such files: first those that it did not read, then the others.
Runner::Outcome Runner::run_first() {
  is_trying_first_ = true;
  std::variant<Outcome, Error> first = attempt_first();
  std::map<fs::path, outputs::Stamp> untouched = outputs_->untouched();
  const auto passed_over = has_succeeded_ ? untouched : decltype(untouched){};
  const std::set<fs::path> unchanged = outputs_->unchanged();
  diff::IgnoreFilter filter(options_.diff.ignore);
  for (const bool were_read : {false, true}) {
    std::set<fs::path> tried;
    for (const fs::path& path : unchanged) {
      if (read_by_run_.contains(path) == were_read && !filter.skips(from_directory(path))) tried.insert(path);
    }
    if (tried.empty()) continue;
    const std::set<fs::path> read = read_by_run_;
    withheld_.insert(tried.begin(), tried.end());
    std::variant<Outcome, Error> without = attempt_first();
    std::size_t made = 0;
    for (const fs::path& path : tried) {
      const bool is_made = fs::is_regular_file(path) && (!fs::is_empty(path) || without.index() == 0);
      if (is_made && were_read && first.index() == 0 && !outputs_->is_as_the_users(path)) {
        fail(
            "the command reads {0}, and writes another if it is missing, so it may be an input or an old result; give "
            "--ignore {1} if it is an input, and else remove it",
            from_directory(path), shell_line(std::array{from_directory(path)}));
      }
      if (is_made && !were_read && passed_over.contains(path)) skipped_ = from_directory(path);
      made += is_made ? 1 : 0;
      if (!is_made) withheld_.erase(path);
    }
    read_by_run_ = read;
    if (made == 0) continue;
    first = made == tried.size() ? std::move(without) : attempt_first();
    untouched = outputs_->untouched();
  }
  is_trying_first_ = false;
  taken_.forget_runs();
  if (const Error* error = std::get_if<Error>(&first)) throw *error;
  for (const auto& [path, stamp] : untouched) {
    if (left_out_.inputs.size() < LeftOut::kMostNames) left_out_.inputs.push_back(from_directory(path));
  }
  return std::get<Outcome>(first);
}

fs::path Runner::retained(const std::string& name) const { return folder_.path() / name; }

fs::path Runner::retain(const Outcome& outcome, const std::string& name) {
  fs::path path = retained(name);
  remove_tree(path);
  fs::rename(outcome.store, path);
  return path;
}

Machine Runner::machine() const {
  Machine machine = libraries_.machine();
  machine.folder = printable(resolved(options_.directory).string());
  return machine;
}

std::map<std::string, std::string> Runner::named_files() const {
  std::vector<std::string> words{options_.prepare, options_.input.empty() ? "" : fs::absolute(options_.input)};
  for (std::size_t value = 0; value < options_.all_runs() / options_.runs; ++value)
    std::ranges::copy(command_for(options_, 1, "", "", value), std::back_inserter(words));
  const std::map<fs::path, outputs::Stamp> written = watch_->written();
  std::map<std::string, std::string> digests;
  for (const fs::path& path : outputs::paths_named(words, options_.directory)) {
    const std::string name = from_directory(path);
    const bool is_product =
        outputs_->is_sheltered(path) ? std::ranges::count(left_out_.inputs, name) == 0 : written.contains(path);
    if (std::error_code ignored; !is_product && fs::is_regular_file(path, ignored))
      digests[printable(is_within(path.parent_path(), options_.directory) ? name : path.string())] =
          digest_for_report(path);
  }
  return digests;
}

void Runner::finish(const std::set<std::string>& spare) {
  clear();
  for (const std::string& digest : spare) taken_.note_spare(digest);
  for (const auto& [path, stamp] : watch_->written()) {
    if (!side_files_.contains(path) && !outputs_->is_sheltered(path)) left_out_.written.push_back(from_directory(path));
  }
  left_out_.written_count = left_out_.written.size();
  left_out_.written.resize(std::min(left_out_.written_count, LeftOut::kMostNames));
  left_out_.folder_too_large = watch_->is_partial();
  outputs_.reset();
}

void SecondGuard::after_first_run() {
  // The kernel's coarse clock, which time() reads, may lag by a tick.
  const auto now = std::chrono::system_clock::now();
  next_second_ = std::chrono::steady_clock::now() + (std::chrono::ceil<std::chrono::seconds>(now) - now) +
                 std::chrono::milliseconds(20);
}

void SecondGuard::before_last_run() const { std::this_thread::sleep_until(next_second_); }

}  // namespace ordito::run
