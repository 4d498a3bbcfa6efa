// The files that a command writes, kept apart from those that the user already had.
#pragma once

#include "core/console.hpp"
#include "core/files.hpp"

namespace ordito::process {

/// Whatever lies at the outputs' places is moved aside while this lives, so that it can be neither taken for a run's
/// output nor destroyed, and is put back afterwards.
class Outputs {
 public:
  /// `names` are files, folders or globs, relative to `directory`. `command` tells which matches of a glob are inputs.
  Outputs(const std::vector<std::string>& names, const fs::path& directory, const std::vector<std::string>& command,
          Console& console);
  ~Outputs();
  Outputs(const Outputs&) = delete;
  Outputs& operator=(const Outputs&) = delete;

  /// Makes the places as they were for the first run: no files, but the folders that the user had.
  void prepare();

  /// Moves what the command wrote into `store`. Throws if it wrote nothing for some name.
  void collect(const fs::path& store);

 private:
  struct Place {
    std::string name;
    fs::path path;
    bool is_glob;
  };
  struct Saved {
    fs::path home;
    fs::path shelter;
    bool is_input;  ///< The command names it, so each run gets a copy.
  };

  [[nodiscard]] std::vector<fs::path> matches(const Place& place) const;
  [[nodiscard]] bool is_unchanged_input(const fs::path& path) const;
  void set_aside(const fs::path& path, bool is_input);
  void clear() const;
  void restore() noexcept;

  fs::path directory_;
  std::vector<Place> places_;
  std::vector<Saved> saved_;
  bool all_aside_ = false;
  Console& console_;
};

/// Renames, or copies and removes where that crosses file systems.
void move_path(const fs::path& from, const fs::path& to);

/// Whether `inner` is `outer` or lies under it, once links are resolved.
[[nodiscard]] bool is_within(const fs::path& inner, const fs::path& outer);

}  // namespace ordito::process
