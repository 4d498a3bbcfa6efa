#include "run/why/clues.hpp"

#include <re2/re2.h>

#include "base/text.hpp"

namespace ordito::run {
namespace {

constexpr std::size_t kLargestText = 16 << 20;
constexpr std::size_t kMostUnsteady = 40;

std::vector<std::string_view> sorted_words(std::string_view text) {
  constexpr std::string_view kBetween = " \t\r\n,;()[]{}";
  std::vector<std::string_view> words;
  for (std::size_t end = 0, start = 0; (start = text.find_first_not_of(kBetween, end)) != std::string_view::npos;) {
    end = text.find_first_of(kBetween, start);
    words.push_back(text.substr(start, end - start));
  }
  std::ranges::sort(words);
  return words;
}

std::string shape_of(std::string_view line) {
  static const RE2 kSign(R"([\\^$.|?*+()\[\]{}])");
  static const RE2 kNumber(R"( *-?\d(\d|\\\.|[eE](-|\\\+)?\d|,\d)* *)");
  static const RE2 kBlanks(R"(  +)");
  std::string pattern(trimmed(line));
  RE2::GlobalReplace(&pattern, kSign, R"(\\\0)");
  RE2::GlobalReplace(&pattern, kNumber, "[-+ .,0-9e]+");
  RE2::GlobalReplace(&pattern, kBlanks, " +");
  return "^ *" + pattern;
}

}  // namespace

UnsteadyLines::UnsteadyLines(const Runner& runner, const Result& result) : first_(runner.retained("run-1")) {
  for (const Group& group : result.groups) {
    const fs::path store = runner.retained(fmt::format("run-{}", group.runs[0]));
    if (group.status == Status::passed || !fs::exists(store)) continue;
    others_.push_back(store);
    for (const diff::FileDifference& file : group.files) {
      if (file.status == Status::passed) continue;
      const auto text_in = [&](const fs::path& folder) {
        const fs::path path = folder / file.path;
        const Bytes bytes = fs::is_regular_file(path) && fs::file_size(path) <= kLargestText ? Bytes(path) : Bytes();
        return is_text(bytes.view()) ? bytes : Bytes();
      };
      add_texts(text_in(first_).view(), text_in(store).view());
    }
  }
}

void UnsteadyLines::add_texts(std::string_view first, std::string_view other) {
  has_same_words_ = has_same_words_ && !first.empty() && sorted_words(first) == sorted_words(other);
  while (!first.empty() && shapes_.size() <= kMostUnsteady) {
    const std::string_view line = take_line(first);
    const std::string_view partner = take_line(other);
    if (line == partner) {
      steady_.emplace(trimmed(line));
    } else {
      if (shapes_.insert(shape_of(line)).second) lines_.emplace_back(trimmed(line));
      shapes_.insert(shape_of(partner));
    }
  }
}

void UnsteadyLines::add_to(presets::Clues& clues) const {
  const auto shows = [&](const char* pattern) {
    const RE2 sought(pattern);
    return std::ranges::any_of(lines_, [&](const std::string& line) { return RE2::PartialMatch(line, sought); });
  };
  clues.only_reorders = clues.only_reorders || (!others_.empty() && has_same_words_);
  clues.shows_date = shows(R"(\d\d:\d\d:\d\d|\b(1[789]|2\d)\d{8}(\d{3})*\b)");
  clues.shows_pointer = shows(R"(\b(0x)?[57][0-9a-f]{11}\b|\b(9[34]|1[234]\d)\d{12}\b)");
  clues.shows_duration = shows(R"((?i)time|elapsed|took|\d *[num]?s(ec(ond)?s?)?\b)");
}

std::optional<std::string> UnsteadyLines::advice(const diff::Options& gate) const try {
  if (lines_.empty() || shapes_.size() > kMostUnsteady) return std::nullopt;
  const std::string pattern = joined(std::vector(shapes_.begin(), shapes_.end()), "|");
  const RE2 sought(pattern, RE2::Quiet);
  // A line that was steady by chance in one run has differed in another.
  const auto is_result = [&](const std::string& line) {
    return RE2::PartialMatch(line, sought) && std::ranges::count(lines_, line) == 0;
  };
  if (!sought.ok() || std::ranges::any_of(steady_, is_result)) return std::nullopt;
  diff::Options wider = gate;
  wider.ignore.lines.push_back(pattern);
  for (const fs::path& other : others_) {
    const diff::Differences found = diff::compare_parts(first_, other, wider);
    if (found.status != Status::passed || found.ignored.is_everything) return std::nullopt;
  }
  return fmt::format("Only {} like {} {}. If {} no result, add: --ignore-lines {}",
                     lines_.size() == 1 ? "a line" : counted(lines_.size(), "line"), excerpt(lines_[0], 120),
                     lines_.size() == 1 ? "differs" : "differ", lines_.size() == 1 ? "that is" : "those are",
                     shell_line(std::span(&pattern, 1)));
} catch (const Error&) {
  return std::nullopt;  // Nothing would be left to compare.
}

}  // namespace ordito::run
