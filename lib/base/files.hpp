// Reading whole files, and writing them whole or not at all.
#pragma once

#include <filesystem>
#include <functional>
#include <iosfwd>
#include <memory>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace ordito {

namespace fs = std::filesystem;

/// An open file, closed with this.
class Descriptor {
 public:
  Descriptor() = default;
  explicit Descriptor(int number) : number_(number) {}
  Descriptor(Descriptor&& other) noexcept : number_(std::exchange(other.number_, -1)) {}
  Descriptor& operator=(Descriptor other) noexcept {
    std::swap(number_, other.number_);
    return *this;
  }
  ~Descriptor();

  [[nodiscard]] int number() const { return number_; }

 private:
  int number_ = -1;
};

/// Up to this size a file is read sooner than it is mapped, or handed to another thread.
constexpr std::size_t kSmallFile = 16 << 10;

/// The contents of a file, mapped if it is a large one. Errors give the cause, and leave naming the file to callers.
class Bytes {
 public:
  Bytes() = default;
  explicit Bytes(const fs::path& path);
  explicit Bytes(const Descriptor& file);
  static Bytes owning(std::string contents);

  [[nodiscard]] std::string_view view() const { return view_; }

  /// `part` lies within `view()`.
  [[nodiscard]] Bytes slice(std::string_view part) const;

  /// Lets the system take back the memory under a part that has been read. It stays readable.
  void release(std::string_view part) const;

 private:
  std::shared_ptr<const void> owner_;
  std::string_view view_;
  bool mapped_ = false;
};

/// The same as the digest of its view, with little of a large file in memory at a time.
[[nodiscard]] std::string digest(const Bytes& bytes);
/// The digest of a file's contents.
[[nodiscard]] std::string file_digest(const fs::path& path);

/// Throws unless `write_file` could write there.
void check_writable(const fs::path& path);

/// Writes beside `path` and renames, so that a failure or an interrupt leaves what was there. A link is followed, and
/// an existing file keeps its permissions.
void write_file(const fs::path& path, const std::function<void(std::ostream&)>& write);
void write_file(const fs::path& path, std::string_view contents);

/// Makes a folder whose name starts with `prefix` and is new.
[[nodiscard]] fs::path make_unique_folder(const fs::path& prefix);

/// A new folder, removed with all that it holds.
class TemporaryFolder {
 public:
  TemporaryFolder();
  explicit TemporaryFolder(const fs::path& prefix) : path_(make_unique_folder(prefix)) {}
  ~TemporaryFolder();
  TemporaryFolder(const TemporaryFolder&) = delete;
  TemporaryFolder& operator=(const TemporaryFolder&) = delete;

  [[nodiscard]] const fs::path& path() const { return path_; }
  /// Leaves it in place after all.
  void release() { released_ = true; }

 private:
  fs::path path_;
  bool released_ = false;
};

/// Removes a file, a link or a folder, read-only folders included.
void remove_tree(const fs::path& path);

/// The files under a folder, at any depth and relative to it, sorted. A link to a folder is entered, unless it leads
/// back to one that holds it; then it is listed.
[[nodiscard]] std::vector<fs::path> files_under(const fs::path& folder);

/// A glob may match any run of a path's parts.
[[nodiscard]] bool matches_glob(std::string_view glob, const fs::path& name);

/// Whether anything has this name, if only a link to nothing.
[[nodiscard]] bool is_present(const fs::path& path);
/// Absolute, with every link resolved. It need not exist.
[[nodiscard]] fs::path resolved(const fs::path& path);
/// As `resolved`, but if the last part is a link, this is the link's own place.
[[nodiscard]] fs::path location_of(const fs::path& path);
/// Whether `inner` is `outer` or lies under it, once links are resolved.
[[nodiscard]] bool is_within(const fs::path& inner, const fs::path& outer);
/// Whether it is, or lies in, one of the hidden folders that ordito works in.
[[nodiscard]] bool is_our_own(const fs::path& path);

}  // namespace ordito
