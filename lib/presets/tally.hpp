// What the presets saw of a run. They add a line to a file for each thing.
#pragma once

#include <set>

#include "base/files.hpp"
#include "process/conditions.hpp"

namespace ordito::presets {

struct Tally {
  std::size_t processes = 0;  ///< That loaded the presets' library, the command among them.
  std::size_t threads = 0;    ///< That those started.
  bool imported_torch = false;
  bool listed_folders = false;
  bool made_temporary_names = false;
  bool chose_a_program = false;  ///< For --only.
  std::string clock_runner;      ///< The program for which the stopped clock had to run.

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

[[nodiscard]] process::Conditions tallied_in(const fs::path& file);

/// Reads the file, if there is one, and removes it. `program` is the command's.
[[nodiscard]] Tally take_tally(const fs::path& file, const fs::path& program);

}  // namespace ordito::presets
