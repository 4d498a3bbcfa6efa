// What the presets saw of a run. They add a line to a file for each thing.
#pragma once

#include <map>
#include <set>

#include "base/files.hpp"
#include "process/conditions.hpp"

namespace ordito::presets {

/// A parallel region, as the library of the preset turns saw it.
struct Region {
  std::string id;
  bool is_pool = false;  ///< Of POSIX threads.
  std::string file = {};
  std::uint64_t address = 0;         ///< Of its function, in that file.
  std::string type = {};             ///< Of what it runs, mangled; or empty.
  std::string caller = {};           ///< The nearest that is exported, likewise.
  bool shares = false;               ///< It has taken turns, or has had its work dealt out.
  std::set<std::string> notes = {};  ///< Why it may still vary.
};

using Regions = std::map<std::string, Region>;

void merge(Regions& regions, const Regions& more);

struct Tally {
  std::size_t processes = 0;  ///< That loaded the presets' library, the command among them.
  std::size_t threads = 0;    ///< That those started.
  bool imported_torch = false;
  bool listed_folders = false;
  bool made_temporary_names = false;
  bool chose_a_program = false;  ///< For --only.
  std::string clock_runner;      ///< The program for which the stopped clock had to run.

  Regions regions;
  std::set<std::string> unordered;  ///< A sentence for each thing that the preset turns left as it was.

  // Programs, by name.
  std::set<std::string> started;
  std::set<std::string> loaded;
  std::set<std::string> bypassing;
  std::set<std::string> cleared;        ///< Started without our variables.
  std::set<std::string> listing_alone;  ///< They read folders in a way whose order we cannot set.

  /// Of another run. A program that is killed as it starts has loaded nothing, and so one run says too little.
  void add_programs(const Tally& other);
  /// Those that saw the machine as it is.
  [[nodiscard]] std::vector<std::string> unreached() const;
};

/// Removes what a run that failed has left there.
[[nodiscard]] process::Conditions tallied_in(const fs::path& file);

/// Reads what is there of the file and of the log of regions beside it, and removes them. `program` is the command's.
[[nodiscard]] Tally take_tally(const fs::path& file, const fs::path& program);

}  // namespace ordito::presets
