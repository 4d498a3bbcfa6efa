#include "command.hpp"

#include <oneapi/tbb/global_control.h>
#include <oneapi/tbb/task_arena.h>
#include <unistd.h>

#include <iostream>

#include "base/project.hpp"
#include "base/text.hpp"
#include "process/child.hpp"
#include "process/interrupt.hpp"
#include "render/secrets.hpp"
#include "render/varying.hpp"
#include "render/writers.hpp"
#include "spec.hpp"

namespace ordito::app {
namespace {

constexpr std::array kResultFormats{".json", ".md", ".xml", ".html"};

/// Runs `work` on exactly that many threads, even more than there are cores; on all cores for none.
template <class Work>
Report on_threads(std::optional<std::size_t> threads, const Work& work) {
  if (!threads) return work();
  const tbb::global_control limit(tbb::global_control::max_allowed_parallelism, *threads);
  return tbb::task_arena(static_cast<int>(*threads)).execute(work);
}

}  // namespace

Values with_files_under(const Values& paths) {
  Values files = paths;
  for (const std::string& path : paths) {
    std::error_code ignored;
    if (!fs::is_directory(path, ignored)) continue;
    for (const fs::path& file : files_under(path)) files.push_back(path / file);
  }
  return files;
}

Command::Command(std::string command_name, std::string command_summary, std::string command_examples)
    : name(std::move(command_name)), summary(std::move(command_summary)), examples(std::move(command_examples)) {
  settings.add({"json", "--json", Type::flag, "", "Print the JSON report instead of text", into(json_)}).in_spec =
      false;
  settings
      .add({"reports", "-o,--report", Type::paths, "FILE",
            "Also save the report as .json, .md, .xml (JUnit), .html or .txt; repeatable",
            parsed_into(outputs_, std::identity{})})
      .is_written = true;
}

void Command::take_specs(const std::string& operands_key) {
  operands_key_ = operands_key;
  Setting& spec = settings.add({"spec", "-e,--spec", Type::path, "FILE",
                                "Read settings from YAML; flags and key=value arguments win over it", into(spec_)});
  spec.in_spec = false;
  spec.is_single = true;
  take_results_folder();
}

void Command::take_results_folder() {
  const char* help =
      operands_key_.empty() ? "Save every report" : "Save every report, and a spec that repeats this command";
  settings.add({"results_dir", "--results-dir", Type::path, "FOLDER", help, into(results_folder_)}).is_written = true;
}

void Command::take_shard(std::optional<Share>& shard, const char* items) {
  const auto store = [this, &shard](const std::string& text) {
    const std::size_t slash = text.find('/');
    if (slash == std::string::npos) fail("expected I/N, such as 2/8, not {}", excerpt(text));
    const std::size_t count = to_count(text.substr(slash + 1), 1, 1'000'000);
    shard = {to_count(text.substr(0, slash), 1, count), count};
    results_suffix_ = fmt::format("-{}-of-{}", shard->index, count);
  };
  settings.add({"shard",
                "--shard",
                Type::value,
                "I/N",
                fmt::format("Do the Ith of N shares of the {}, I from 1 to N", items),
                {store}});
}

void Command::take_error_code() {
  const auto store = [this](const std::string& text) { *error_code = static_cast<int>(to_count(text, 1, 255)); };
  settings.add({"error_code",
                "--error-code",
                Type::value,
                "N",
                "The exit code in place of 2; git bisect run wants 125",
                {store}});
}

void Command::take_threads() {
  settings.add(
      {"threads", "--threads", Type::value, "N", "CPU threads (default: all cores)", count_into(threads_, 1, 4096)});
}

bool Command::wants_pictures() const {
  return as_job_ ? as_job_->pictures : std::ranges::any_of(outputs_, render::is_page);
}

Report Command::run_as_job(const AsJob& job, Console& console) {
  as_job_ = job;
  for (const Setting& setting : settings.all()) render::note_secrets(setting.values);
  return on_threads(threads_, [&] { return run(console); });
}

fs::path Command::in_results(const std::string& stem, const std::string& extension) const {
  return fs::path(results_folder_) / (stem + results_suffix_ + extension);
}

void Command::resolve(const std::optional<Values>& tail) {
  std::vector<Assignment> overrides;
  Values plain;
  for (const std::string& operand : operands) {
    // Without "--", all after a command's first word belongs to that command.
    const bool may_override = !operands_key_.empty() && (operands_key_ != "command" || plain.empty());
    if (const std::optional<Assignment> assignment = may_override ? as_override(operand) : std::nullopt) {
      std::erase_if(overrides, [&](const Assignment& earlier) { return earlier.key == assignment->key; });
      overrides.push_back(*assignment);
    } else {
      plain.push_back(operand);
    }
  }
  if (tail && operands_key_ == "command" && !plain.empty())
    fail("{} is neither a flag nor key=value, and stands before --", excerpt(plain[0]));
  if (tail) plain.insert(plain.end(), tail->begin(), tail->end());
  operands = plain;
  if (!operands_key_.empty()) {
    settings.fill({{operands_key_, operands, "the command line"}});
    settings.fill(overrides);
    for (const Setting& setting : settings.all()) {
      if (setting.key == "spec" && !setting.values.empty()) settings.fill(read_spec(setting.values[0]));
    }
  }
  for (const Setting& setting : settings.all()) {
    render::note_secrets(setting.values);
    for (const std::string& value : setting.values) {
      if (value.find(render::kMask) != std::string::npos)
        fail("{}: a secret was left out of {}; put it back, or give that on the command line", setting.origin,
             excerpt(value));
    }
  }
  divert_writes();
  applied_ = true;
  settings.apply();
}

/// For a block of `ordito docs`. One that is not trusted may add files to its project, and no more.
void Command::divert_writes() {
  const fs::path folder = process::environment_value(render::kWriteIntoVariable);
  const bool only_checks = !process::environment_value(render::kOnlyCheckVariable).empty();
  unsetenv(render::kWriteIntoVariable);
  for (Setting& setting : settings.all()) {
    if (folder.empty() || !setting.is_written) continue;
    for (std::string& value : setting.values) {
      const std::string wanted = std::exchange(value, folder / resolved(value).filename());
      if (only_checks) continue;
      at_place(wanted, [&] { check_confinement(wanted); });
      if (!is_present(wanted)) value = wanted;
    }
  }
}

void Command::check_not_own(const std::vector<fs::path>& outputs) const {
  if (std::none_of(outputs.begin(), outputs.end(), is_present)) return;
  Values taken = own_files();
  taken.push_back(spec_);
  for (const fs::path& output : outputs) {
    for (const std::string& file : taken) {
      std::error_code ignored;
      if (fs::equivalent(file, output, ignored))
        fail("the report {} would replace {}, which this command uses", output.string(), file);
    }
  }
}

/// Before the work, so that no way of ending leaves an earlier verdict under the name of this one's.
void Command::retire_results() const {
  if (!has_results_folder()) return;
  for (const char* extension : kResultFormats) {
    const fs::path earlier = in_results("report", extension);
    check_not_own({earlier, in_results("previous-report", extension)});
    if (fs::is_regular_file(earlier)) fs::rename(resolved(earlier), in_results("previous-report", extension));
  }
}

void Command::prepare_outputs() {
  retire_results();
  if (has_results_folder()) {
    std::error_code error;
    fs::create_directories(results_folder_, error);
    if (error) fail("cannot make the results folder {}: {}", results_folder_, error.message());
    for (const char* extension : kResultFormats) outputs_.push_back(in_results("report", extension));
  }
  const fs::path to_be_made = own_folder();
  for (const fs::path& output : outputs_) {
    render::check_format(output);
    if (to_be_made.empty() || is_present(resolved(output).parent_path()) ||
        !is_within(to_be_made, resolved(output).parent_path()))
      check_writable(output);
  }
  check_not_own(outputs_);
}

void Command::give_up(Terminal& terminal) {
  // The fault that led here is the one to report.
  const auto quietly = [](const auto& step) {
    try {
      step();
    } catch (const std::exception&) {
      return;
    }
  };
  if (!applied_) quietly([&] { divert_writes(), settings.apply(); });
  quietly([&] { retire_results(); });
  for (const fs::path& output : outputs_) {
    if (is_present(output)) terminal.warn(output.string() + " was left as it was, and says nothing of this run");
  }
}

Report Command::checked_run(const std::optional<Values>& tail, Terminal& terminal) {
  try {
    if (const std::string project = process::environment_value(render::kProjectVariable); !project.empty())
      confine_to(project);
    resolve(tail);
    prepare_outputs();
    return on_threads(threads_, [&] { return run(terminal); });
  } catch (...) {
    give_up(terminal);
    throw;
  }
}

Status Command::execute(const std::optional<Values>& tail, Terminal& terminal) {
  const Report result = checked_run(tail, terminal);
  terminal.clear_progress();

  // Files first: a reader that closes the pipe early must not cost them.
  if (has_results_folder() && !operands_key_.empty())
    write_file(in_results("resolved-spec", ".yaml"), resolved_spec(settings));
  for (const fs::path& output : outputs_) {
    fs::create_directories(resolved(output).parent_path());
    render::save(result, output);
  }
  for (const char* extension : kResultFormats) {
    if (has_results_folder()) fs::remove(in_results("previous-report", extension));
  }
  const bool keep_marks = !process::environment_value(render::kKeepMarksVariable).empty();
  if (json_) {
    render::write_json(result, std::cout, keep_marks);
  } else {
    render::write_text(result, std::cout, {Terminal::takes_colour(STDOUT_FILENO), keep_marks});
  }
  if (!std::cout.flush()) fail("cannot write the report to standard output");
  process::check_interrupt();  // A command may report what it knew when it was interrupted.
  return result.document.status;
}

}  // namespace ordito::app
