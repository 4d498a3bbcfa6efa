#include "process/descendants.hpp"

#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <fstream>
#include <map>
#include <sstream>

#include "base/files.hpp"

namespace ordito::process {

namespace {

std::multimap<pid_t, Process> by_parent() {
  std::multimap<pid_t, Process> found;
  std::error_code ignored;
  for (const fs::directory_entry& entry : fs::directory_iterator("/proc", ignored)) {
    if (std::isdigit(entry.path().filename().c_str()[0]) == 0) continue;
    // proc(5): "pid (name) state parent group session ...", where the name may hold anything.
    std::string stat;
    std::getline(std::ifstream(entry.path() / "stat"), stat, '\0');
    const std::size_t open = stat.find('(');
    const std::size_t close = stat.rfind(')');
    if (close == std::string::npos) continue;
    char state = 0;
    pid_t parent = 0;
    pid_t group = 0;
    pid_t session = 0;
    std::istringstream(stat.substr(close + 1)) >> state >> parent >> group >> session;
    found.emplace(parent, Process{std::stoi(stat), session, stat.substr(open + 1, close - open - 1)});
  }
  return found;
}

void add_children(const std::multimap<pid_t, Process>& all, pid_t parent, std::vector<Process>& found) {
  for (auto [child, end] = all.equal_range(parent); child != end; ++child) found.push_back(child->second);
}

}  // namespace

std::vector<Process> children() {
  std::vector<Process> found;
  siginfo_t any{};
  if (waitid(P_ALL, 0, &any, WEXITED | WNOHANG | WNOWAIT) == 0) add_children(by_parent(), getpid(), found);
  return found;
}

std::vector<Process> descendants() {
  const std::multimap<pid_t, Process> all = by_parent();
  std::vector<Process> found;
  add_children(all, getpid(), found);
  for (std::size_t i = 0; i < found.size() && found.size() < all.size(); ++i) add_children(all, found[i].id, found);
  return found;
}

void kill_descendants(const std::vector<Process>& spared) {
  for (;;) {
    std::vector<Process> left = children();
    std::erase_if(left, [&](const Process& child) {
      return std::any_of(spared.begin(), spared.end(), [&](const Process& other) { return other.id == child.id; });
    });
    if (left.empty()) return;
    // A child's number stays its own until it is reaped. One that we may not kill, as under sudo, is waited for.
    for (const Process& child : left) kill(child.id, SIGKILL);
    for (const Process& child : left) waitpid(child.id, nullptr, 0);
  }
}

}  // namespace ordito::process
