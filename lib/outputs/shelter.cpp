#include "outputs/shelter.hpp"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <fstream>
#include <set>

#include "base/error.hpp"

namespace ordito::outputs {
namespace {

constexpr std::string_view kPrefix = ".ordito-shelter-";

/// Equal for two folders only if a file can be renamed from one into the other.
std::tuple<std::uint64_t, std::uint32_t, std::uint32_t> mount_of(const fs::path& folder) {
  struct statx status {};
  statx(AT_FDCWD, folder.c_str(), 0, STATX_MNT_ID, &status);
  return {status.stx_mnt_id, status.stx_dev_major, status.stx_dev_minor};
}

/// Whether removing `occupant` loses nothing that `original` does not have.
bool adds_nothing(const fs::path& occupant, const fs::path& original) {
  const fs::file_type type = fs::symlink_status(occupant).type();
  if (type == fs::file_type::directory) {
    return std::all_of(fs::recursive_directory_iterator(occupant), {},
                       [](const fs::directory_entry& entry) { return entry.is_directory() && !entry.is_symlink(); });
  }
  if (type != fs::symlink_status(original).type()) return false;
  if (type == fs::file_type::symlink) return fs::read_symlink(occupant) == fs::read_symlink(original);
  return type == fs::file_type::regular && Bytes(occupant).view() == Bytes(original).view();
}

void move_home(const fs::path& file, const fs::path& home, Rescue& rescue, Console& console) {
  if (resolved(home.parent_path()) != home.parent_path()) fail("a folder above it has become a link");
  if (is_present(home) && adds_nothing(home, file)) fs::remove_all(home);
  if (is_present(home)) {
    console.warn(fmt::format("what was in the place of your {} is now {}", home.string(),
                             rescue.take(home, home.filename()).string()));
  }
  fs::create_directories(home.parent_path());
  fs::rename(file, home);
}

}  // namespace

Shelter::Shelter(const fs::path& site, Claim claim)
    : folder_(make_unique_folder(site / kPrefix)), claim_(std::move(claim)) {
  // Where the file system has no locks, other runs cannot take this one either, and so see it as living.
  static_cast<void>(lock());
  try {
    write_record();
  } catch (...) {
    fs::remove_all(folder_);
    throw;
  }
}

fs::path Shelter::site_for(const fs::path& folder) {
  fs::path start = folder;
  while (!fs::is_directory(start)) start = start.parent_path();
  fs::path site;
  for (fs::path above = start; mount_of(above) == mount_of(start); above = above.parent_path()) {
    const bool is_root = !above.has_relative_path();
    if (access(above.c_str(), R_OK | W_OK) == 0 && (!is_root || site.empty() || site == start)) site = above;
    if (is_root) break;
  }
  return site;
}

std::vector<Shelter> Shelter::found_above(const std::vector<Place>& places) {
  std::set<fs::path> sites;
  for (const Place& place : places) {
    for (fs::path above = place.root(); sites.insert(above).second;) above = above.parent_path();
  }
  std::vector<Shelter> found;
  for (const fs::path& site : sites) {
    std::error_code ignored;
    for (const fs::directory_entry& entry : fs::directory_iterator(site, ignored)) {
      struct stat status {};
      if (!entry.path().filename().string().starts_with(kPrefix) || lstat(entry.path().c_str(), &status) != 0 ||
          !S_ISDIR(status.st_mode) || status.st_uid != geteuid()) {
        continue;
      }
      Shelter shelter(entry.path());
      shelter.read_record();
      if (!shelter.claim_.directory.empty()) found.push_back(std::move(shelter));
    }
  }
  return found;
}

bool Shelter::lock() {
  // The command inherits it, under a number that scripts do not use, in case both ordito and the supervisor are killed.
  constexpr int kUnusedNumber = 100;
  const Descriptor file(open((folder_ / "lock").c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0600));
  if (flock(file.number(), LOCK_EX | LOCK_NB) != 0) return false;
  lock_ = Descriptor(fcntl(file.number(), F_DUPFD, kUnusedNumber));
  if (lock_.number() < 0) lock_ = Descriptor(dup(file.number()));
  if (is_present(folder_ / "record")) read_record();
  return true;
}

// Fields end in NUL, the one byte that no name has. Paths start at the site, which a container may mount elsewhere.
void Shelter::write_record() const {
  write_file(folder_ / "record", [&](std::ostream& out) {
    const auto field = [&](const char* key, const fs::path& path, const fs::path& more = {}) {
      out << key << '\0' << path.lexically_relative(folder_.parent_path()).string() << '\0' << more.string() << '\0';
    };
    field("directory", claim_.directory, claim_.scratch);
    for (const Place& place : claim_.places) field("place", place.root(), place.pattern());
    for (const fs::path& home : homes_) field("home", home);
  });
  for (const fs::path& folder : {folder_, folder_.parent_path()})
    fsync(Descriptor(open(folder.c_str(), O_RDONLY | O_CLOEXEC)).number());
}

void Shelter::read_record() {
  claim_ = {};
  homes_.clear();
  std::ifstream in(folder_ / "record", std::ios::binary);
  for (std::string key, name, more;
       std::getline(in, key, '\0') && std::getline(in, name, '\0') && std::getline(in, more, '\0');) {
    fs::path path = (folder_.parent_path() / name).lexically_normal();
    if (!path.has_filename()) path = path.parent_path();
    if (key == "directory") claim_ = {path, more, {}};
    if (key == "place") claim_.places.emplace_back(path, more);
    if (key == "home") homes_.push_back(path);
  }
}

std::vector<fs::path> Shelter::reserve(const std::vector<fs::path>& homes) {
  std::vector<fs::path> paths;
  for (const fs::path& home : homes) {
    paths.push_back(folder_ / std::to_string(homes_.size()));
    homes_.push_back(home);
  }
  write_record();
  return paths;
}

std::vector<fs::path> Shelter::put_back(Rescue& rescue, Console& console) {
  std::vector<fs::path> returned;
  for (std::size_t i = 0; i < homes_.size(); ++i) {
    const fs::path file = folder_ / std::to_string(i);
    if (!is_present(file)) continue;
    try {
      move_home(file, homes_[i], rescue, console);
      returned.push_back(homes_[i]);
    } catch (const std::exception& error) {
      console.error(fmt::format("cannot put {} back ({}); it is now {}", homes_[i].string(), error.what(),
                                rescue.take(file, homes_[i].filename()).string()));
    }
  }
  fs::remove(folder_ / "record");
  std::error_code ignored;
  fs::remove_all(folder_, ignored);
  return returned;
}

}  // namespace ordito::outputs
