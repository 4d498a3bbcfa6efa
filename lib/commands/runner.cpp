#include "commands/runner.hpp"

#include <thread>

#include "core/digest.hpp"

namespace ordito::commands {
namespace {

constexpr std::string_view kOut = "{out}";
constexpr std::string_view kRun = "{run}";

std::string replaced(std::string text, std::string_view mark, const std::string& value) {
  for (std::size_t at = 0; (at = text.find(mark, at)) != std::string::npos; at += value.size())
    text.replace(at, mark.size(), value);
  return text;
}

/// Those under {out} are collected with that folder.
std::vector<std::string> outputs_elsewhere(const RunOptions& options) {
  std::vector<std::string> names = options.outputs;
  std::erase_if(names, [](const std::string& name) { return name.starts_with(kOut); });
  return names;
}

}  // namespace

Runner::Runner(const RunOptions& options, Console& console)
    : options_(options),
      uses_out_folder_(std::any_of(options.command.begin(), options.command.end(),
                                   [](const std::string& word) { return word.find(kOut) != std::string::npos; })),
      outputs_(outputs_elsewhere(options), options.directory, options.command, console) {
  if (options.no_stdout && options.outputs.empty() && !uses_out_folder_) {
    fail("with --no-stdout there is nothing to compare; give --output, or {{out}} in an argument");
  }
}

Runner::Outcome Runner::run(std::size_t number, const process::Conditions& conditions, std::optional<double> timeout) {
  // {out} has the same path in every run, so a program that prints or stores it does not differ by that.
  const fs::path out = folder() / "out";
  const fs::path store = folder() / "latest";
  for (const fs::path& path : {out, store}) {
    fs::remove_all(path);
    fs::create_directory(path);
  }
  outputs_.prepare();

  process::Launch launch{{},
                         options_.directory,
                         folder() / "stdout",
                         folder() / "stderr",
                         {},
                         options_.timeout ? options_.timeout : timeout};
  for (const std::string& word : options_.command) {
    launch.command.push_back(replaced(replaced(word, kRun, std::to_string(number)), kOut, out));
  }
  if (!options_.preset.empty()) launch.conditions = preset_.conditions(options_.seed);
  launch.conditions.add(conditions);
  const process::Ending ending = process::run_child(launch);
  if (ending.exit_code != 0) fail("the command {}{}", ending.description, process::last_lines(launch.standard_error));
  torch_warnings_.merge(process::torch_warnings(Bytes(launch.standard_error).view()));

  collect(store);
  Json files = Json::object();
  for (const fs::path& name : files_under(store)) {
    // Appended directly: the names are distinct, and an ordered object would search all earlier ones for each.
    files.get_ref<Json::object_t&>().emplace_back(name.string(), entry_digest(store / name));
  }
  return {store, files, digest(json_text(files)), ending.seconds};
}

void Runner::collect(const fs::path& store) {
  outputs_.collect(store);
  const fs::path out = folder() / "out";
  for (const std::string& name : options_.outputs) {
    const bool is_glob = name.find_first_of("*?[") != std::string::npos;
    if (name.starts_with(kOut) && (!uses_out_folder_ || (!is_glob && !fs::exists(replaced(name, kOut, out))))) {
      fail("the command did not write {}", name);
    }
  }
  if (uses_out_folder_) {
    if (files_under(out).empty()) fail("the command wrote nothing into {{out}}");
    fs::rename(out, store / kOut);
  }
  const bool printed = fs::file_size(folder() / "stdout") > 0;
  if (!options_.no_stdout) fs::rename(folder() / "stdout", store / "{stdout}");
  wrote_something_ = wrote_something_ || printed || uses_out_folder_ || !options_.outputs.empty();
}

void SecondGuard::after_first_run() {
  // The kernel's coarse clock, which time() reads, may lag by a tick.
  next_second_ =
      std::chrono::ceil<std::chrono::seconds>(std::chrono::system_clock::now()) + std::chrono::milliseconds(20);
}

void SecondGuard::before_last_run() const { std::this_thread::sleep_until(next_second_); }

}  // namespace ordito::commands
