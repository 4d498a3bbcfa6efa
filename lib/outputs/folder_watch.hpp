// Notices what a command does to files that are not its outputs.
#pragma once

#include <map>
#include <optional>

#include "base/files.hpp"

namespace ordito::outputs {

/// A time, in nanoseconds, that is after the stamps of all files so far and not after those of any to come. It waits
/// for the next tick of the clock that stamps them.
[[nodiscard]] std::int64_t next_file_time();

/// What changes when a file is written.
struct Stamp {
  std::int64_t size;
  std::int64_t changed;  ///< In nanoseconds.
  std::uint64_t inode;

  bool operator==(const Stamp&) const = default;
};

[[nodiscard]] std::optional<Stamp> stamp_of(const fs::path& path);

struct FolderEntry {
  std::string name;
  bool is_folder;  ///< Not so for a link to one.
  bool is_link;
};

/// Up to `most` entries, or none if the folder cannot be read. Every run walks many folders, which by
/// `fs::directory_iterator` takes twice as long.
[[nodiscard]] std::vector<FolderEntry> entries_of(const fs::path& folder, std::size_t most);

class FolderWatch {
 public:
  /// A folder with more entries is watched only in part, nearest first.
  static constexpr std::size_t kMostEntries = 200'000;

  /// Watches `directory`, and the files and folders elsewhere that words of `command` name.
  FolderWatch(const fs::path& directory, const std::vector<std::string>& command, std::vector<fs::path> ignored);

  /// The files from the start that have been removed or cut shorter since the last call.
  [[nodiscard]] std::vector<fs::path> consumed();

  /// The watched files that are new or changed since the start.
  [[nodiscard]] std::map<fs::path, Stamp> written() const;

  [[nodiscard]] bool covers(const fs::path& path) const;
  [[nodiscard]] bool is_partial() const { return start_.is_partial; }

 private:
  struct Folder {
    std::optional<Stamp> stamp;
    std::map<std::string, Stamp> files;
  };
  struct Listing {
    std::map<fs::path, Folder> folders;
    bool is_partial = false;
  };

  void list(const fs::path& root, Listing& listing) const;

  std::vector<std::string> command_;
  std::vector<fs::path> roots_;
  std::vector<fs::path> ignored_;
  std::int64_t started_ = next_file_time();
  Listing start_;
  bool may_lack_some_ = false;
  std::map<fs::path, Stamp> named_;
};

/// The existing paths that a command names: as an argument, after `=`, or as a word of a script.
[[nodiscard]] std::vector<fs::path> paths_named(const std::vector<std::string>& command, const fs::path& directory);

}  // namespace ordito::outputs
