// The processes under this one. It must be a subreaper, so that those whose parent ends become its children.
#pragma once

#include <sys/types.h>

#include <string>
#include <vector>

namespace ordito::process {

struct Process {
  pid_t id;
  pid_t session;
  std::string name;
};

[[nodiscard]] std::vector<Process> children();
[[nodiscard]] std::vector<Process> descendants();

/// Kills and reaps children, and then theirs, until only those in `spared` are left.
void kill_descendants(const std::vector<Process>& spared = {});

}  // namespace ordito::process
