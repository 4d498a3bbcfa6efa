// `ordito docs`: keeps the output that a Markdown file shows true.
#pragma once

#include "base/console.hpp"
#include "base/report.hpp"

namespace ordito::commands {

struct DocsOptions {
  std::vector<std::string> files;
  bool check = false;
  bool allow_run = false;
};

[[nodiscard]] Report docs(const DocsOptions& options, Console& console);

}  // namespace ordito::commands
