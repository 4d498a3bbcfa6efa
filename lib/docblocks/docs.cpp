#include "docblocks/docs.hpp"

#include "base/project.hpp"
#include "base/text.hpp"
#include "device.hpp"
#include "docblocks/blocks.hpp"
#include "process/child.hpp"
#include "process/interrupt.hpp"
#include "render/varying.hpp"

namespace ordito::docblocks {
namespace {

using render::matches_marked;
using render::without_marks;

bool needs_gpu(const std::vector<std::string>& words) {
  for (std::size_t i = 1; i < words.size() && words[i] != "--"; ++i) {
    const bool names_devices =
        words[i - 1] == "--device" || words[i].starts_with("--device=") || words[i].starts_with("device=");
    if (names_devices && words[i].find("cuda") != std::string::npos) return true;
  }
  return false;
}

/// The lines of each that the other lacks, but for what varies.
std::vector<std::string> difference(std::string_view body, std::string_view marked) {
  constexpr std::size_t kLookAhead = 50;
  const std::vector<std::string_view> old_lines = split_lines(body);
  std::vector<std::string> lines;
  std::size_t next = 0;
  const auto drop_until = [&](std::size_t end) {
    for (; next < end; ++next) lines.push_back("- " + std::string(trimmed(old_lines[next])));
  };
  for (const std::string_view line : split_lines(marked)) {
    std::size_t found = next;
    const std::size_t end = std::min(old_lines.size(), next + (trimmed(line).empty() ? 1 : kLookAhead));
    while (found < end && !matches_marked(old_lines[found], line)) ++found;
    if (found == end) {
      lines.push_back("+ " + without_marks(std::string(trimmed(line))));
    } else {
      drop_until(found);
      ++next;
    }
  }
  drop_until(old_lines.size());
  return lines;
}

class DocFile {
 public:
  DocFile(const std::string& path, const Options& options, Console& console)
      : path_(path), options_(options), console_(console), text_(Bytes(path).view()) {}

  /// Gives each block's outcome. The file is written only if every command worked.
  std::vector<Outcome> refresh() {
    const std::vector<DocBlock> blocks = find_doc_blocks(text_);
    if (blocks.empty()) fail("it has no marked block; a marker is a line such as <!-- ordito: volume cube.obj -->");
    if (!options_.check) check_writable(path_);
    std::vector<Outcome> outcomes;
    std::string fresh;
    const char* copied = text_.data();
    for (const DocBlock& block : blocks) {
      console_.progress(fmt::format("{}:{}", path_, block.line),
                        static_cast<double>(outcomes.size()) / static_cast<double>(blocks.size()));
      Outcome outcome{path_, block.line, block.arguments};
      const std::string body = at_place(fmt::format("line {}", block.line), [&] { return refreshed(block, outcome); });
      fresh.append(copied, block.body.data()).append(body);
      copied = block.body.data() + block.body.size();
      outcomes.push_back(std::move(outcome));
    }
    fresh.append(copied, std::as_const(text_).data() + text_.size());
    if (options_.check || fresh == text_) return outcomes;
    if (Bytes(path_).view() != text_) fail("it changed while its commands ran, and was left as it is now");
    write_file(path_, fresh);
    return outcomes;
  }

 private:
  /// A block that is current keeps its old times, so that refreshing twice changes nothing.
  std::string refreshed(const DocBlock& block, Outcome& outcome) const {
    const std::vector<std::string> words = shell_words(block.arguments);
    if (words.empty()) fail("the marker has no arguments");
    if (words[0] == "docs") fail("a block cannot run 'ordito docs'");
    if ((words[0] == "run" || words[0] == "exec" || words[0] == "trace") && !options_.allow_run)
      fail("this block starts a program; give --allow-run if you trust the file");
    if (words[0].starts_with('-') && words.size() > 1) fail("the marker's first word must be a subcommand");
    if (needs_gpu(words) && kernels::cuda_status().devices == 0) {
      outcome.state = State::skipped;
      outcome.reason = "it needs a GPU, and " + kernels::cuda_status().reason;
      return std::string(block.body);
    }
    const std::string marked = output_of(words);
    const bool current = matches_marked(block.contents, marked);
    outcome.state = current ? State::current : options_.check ? State::stale : State::refreshed;
    if (current) return std::string(block.body);
    outcome.difference = difference(block.contents, marked);
    return block.as_body(without_marks(marked));
  }

  [[nodiscard]] std::string output_of(const std::vector<std::string>& words) const {
    const TemporaryFolder folder;
    process::Launch launch{{fs::read_symlink("/proc/self/exe")},
                           fs::absolute(path_).parent_path(),
                           folder.path() / "out",
                           folder.path() / "err"};
    launch.command.insert(launch.command.end(), words.begin(), words.end());
    launch.conditions.environment[render::kKeepMarksVariable] = "1";
    if (!options_.allow_run) {
      launch.conditions.environment[process::kNoProgramsVariable] = "1";
      launch.conditions.environment[render::kProjectVariable] = project_of(path_);
    }
    const fs::path diverted = make_unique_folder(folder.path() / "files-");
    if (options_.check || !options_.allow_run) launch.conditions.environment[render::kWriteIntoVariable] = diverted;
    if (options_.check) launch.conditions.environment[render::kOnlyCheckVariable] = "1";
    const process::Ending ending = process::run_child(launch);
    // Exit code 1 is a finding, which a page may well show.
    if (ending.exit_code.value_or(2) > 1)
      fail("the command {}{}", ending.description, process::last_lines(launch.standard_error));
    for (const fs::path& file : options_.check ? fs::directory_iterator() : fs::directory_iterator(diverted)) {
      console_.warn(fmt::format("{}: {} is there already, and was left as it is; --allow-run lets a block replace it",
                                path_, file.filename().string()));
    }
    return std::string(Bytes(launch.standard_output).view());
  }

  std::string path_;
  const Options& options_;
  Console& console_;
  std::string text_;
};

}  // namespace

Result perform(const Options& options, Console& console) {
  const process::InterruptScope interrupts;
  Result result;
  for (const std::string& path : options.files) {
    for (Outcome& outcome : at_place(path, [&] { return DocFile(path, options, console).refresh(); })) {
      if (outcome.state == State::stale) result.status = Status::failed;
      result.blocks.push_back(std::move(outcome));
    }
  }
  return result;
}

}  // namespace ordito::docblocks
