// Changes to the conditions under which a program runs.
#pragma once

#include <filesystem>
#include <map>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <vector>

namespace ordito::process {

/// Answers of the kernel that are made the same in every run, by following the command. That is for trials alone.
struct Held {
  std::optional<std::uint64_t> seed = {};  ///< Of its start-up bytes and its random source.
  bool timers = false;                     ///< The monotonic and CPU clocks, and the cycle counter.
  bool date = false;
  std::string meminfo = {};  ///< What /proc/meminfo is to say. The free memory of sysinfo stands too.
  std::string only = {};     ///< Chooses programs by their command lines.
  bool is_idle = false;      ///< The command stops at the same places, and gets the true answers.
  double plain_seconds = 1;  ///< What a run takes otherwise. It sets the pace of the clocks.
  bool any_day = false;      ///< The date starts elsewhere in each run, so that only its differences repeat.

  [[nodiscard]] bool is_any() const { return seed || timers || date || !meminfo.empty(); }
};

struct Conditions {
  std::map<std::string, std::string> environment = {};  ///< Added to ours.
  std::size_t cpus = 0;                                 ///< The most that it may run on; 0 for all.
  bool fixed_addresses = false;
  std::set<std::filesystem::path> preloads = {};  ///< Libraries of ours.
  std::string only = {};                          ///< Chooses programs by their command lines.
  std::vector<Conditions> confined = {};          ///< For those programs and their descendants alone.
  Held held = {};

  [[nodiscard]] bool preloads_library(std::string_view name) const;
  /// Where both set something, `more` wins.
  void add(const Conditions& more);
};

/// The user's own values of them come after ours.
[[nodiscard]] std::map<std::string, std::string> variables_to_preload(const std::set<std::filesystem::path>& libraries);

/// Throws unless it is a POSIX extended regular expression.
void check_only(const std::string& pattern);
[[nodiscard]] bool is_chosen(const std::string& pattern, std::span<const std::string> command);

/// Turns this process into the command. Returns only on failure, with the step that failed and `errno` set.
[[nodiscard]] const char* become(std::span<const std::string> command, const Conditions& conditions);

/// The number of CPUs that this process may run on.
[[nodiscard]] std::size_t usable_cpus();

}  // namespace ordito::process
