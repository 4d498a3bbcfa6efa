// `ordito docs`: keeps the output that a Markdown file shows true.
#pragma once

#include "base/console.hpp"
#include "render/report.hpp"

namespace ordito::docblocks {

struct Options {
  std::vector<std::string> files;
  bool check = false;
  bool allow_run = false;
};

enum class State { current, refreshed, skipped, stale };

constexpr auto names_of(State /*unused*/) { return std::array{"current", "refreshed", "skipped", "stale"}; }

struct Outcome {
  std::string path;
  std::size_t line = 0;
  std::string arguments;
  State state = State::current;
  std::optional<std::string> reason = {};                   ///< Why it was skipped.
  std::optional<std::vector<std::string>> difference = {};  ///< Lines that start with - or +.
};

struct Result {
  Status status = Status::passed;
  std::vector<Outcome> blocks;
};

[[nodiscard]] Result perform(const Options& options, Console& console);
[[nodiscard]] render::Report report_of(const Result& result);

}  // namespace ordito::docblocks
