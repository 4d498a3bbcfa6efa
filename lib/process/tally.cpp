#include "process/tally.hpp"

#include <set>

#include "base/text.hpp"

namespace ordito::process {

Conditions tallied_in(const fs::path& file) { return {{{"ORDITO_TALLY", file}}}; }

Tally take_tally(const fs::path& file) {
  Tally tally;
  if (!fs::exists(file)) return tally;
  const Bytes bytes(file);
  std::set<std::string_view> processes;  // One that forks and then becomes another program has two lines.
  for (const std::string_view line : split_lines(bytes.view())) {
    if (line.starts_with("process")) processes.insert(line);
    if (line.starts_with("thread")) ++tally.threads;
    if (line.starts_with("torch")) tally.imported_torch = true;
  }
  tally.processes = processes.size();
  fs::remove(file);
  return tally;
}

}  // namespace ordito::process
