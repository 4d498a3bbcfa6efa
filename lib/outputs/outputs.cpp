#include "outputs/outputs.hpp"

#include <fcntl.h>
#include <sys/stat.h>

#include <algorithm>

#include "base/error.hpp"
#include "outputs/folder_watch.hpp"

namespace ordito::outputs {
namespace {

struct Age {
  std::optional<std::int64_t> born;  ///< None where the file system does not record it.
  std::int64_t changed;
  bool is_sole_name;
};

Age age_of(const fs::path& path) {
  struct statx status {};
  statx(AT_FDCWD, path.c_str(), AT_SYMLINK_NOFOLLOW, STATX_BTIME | STATX_MTIME | STATX_NLINK, &status);
  const auto nanoseconds = [](statx_timestamp time) { return time.tv_sec * 1'000'000'000 + time.tv_nsec; };
  Age age{std::nullopt, nanoseconds(status.stx_mtime), status.stx_nlink == 1};
  if ((status.stx_mask & STATX_BTIME) != 0) age.born = nanoseconds(status.stx_btime);
  return age;
}

void check_movable(const fs::path& path, const fs::path& directory) {
  if (!fs::is_symlink(path) && (is_within(directory, path) || is_within(fs::temp_directory_path(), path))) {
    fail("--output {} holds the working or the temporary folder; name the files with a glob, or use {{out}}",
         path.string());
  }
  if (fs::is_other(path)) fail("--output {} is not a file or a folder", path.string());
}

}  // namespace

void copy_through_links(const fs::path& from, const fs::path& to) {
  const auto copy = [](const fs::path& file, const fs::path& target) {
    if (is_present(target)) return;  // Two names may cover the same file.
    fs::create_directories(target.parent_path());
    std::error_code error;
    if (fs::is_regular_file(file, error)) {
      fs::copy_file(file, target, error);
    } else if (fs::is_symlink(file)) {
      fs::copy_symlink(file, target, error);
    } else {
      fail("{}: it is a pipe, socket or device, which cannot be compared", file.string());
    }
    if (error) fail("cannot copy {}: {}", file.string(), error.message());
  };
  std::error_code ignored;
  if (!fs::is_directory(from, ignored)) return copy(from, to);
  for (const fs::path& inside : files_under(from)) copy(from / inside, to / inside);
}

Outputs::Outputs(const std::vector<std::string>& names, const fs::path& directory,
                 const std::vector<std::string>& command, TemporaryFolder& scratch, Rescue& rescue, Console& console)
    : directory_(resolved(directory)),
      console_(console),
      scratch_(scratch),
      authorship_(scratch.path() / "taken", directory_, rescue, console) {
  constexpr int kMostLinks = 40;
  // Putting back what a killed run left can change what the names mean.
  for (std::vector<Place> claimed;;) {
    outputs_.clear();
    link_targets_.clear();
    for (const std::string& name : names) {
      const Place& place = outputs_.emplace_back(Output{name, Place::named(name, directory_)}).place;
      fs::path path = place.root();
      for (int hops = 0; !place.is_glob() && fs::is_symlink(path); ++hops) {
        if (hops == kMostLinks) fail("--output {} is a link that leads back to itself", name);
        path = link_targets_.emplace_back(location_of(path.parent_path() / fs::read_symlink(path))).root();
      }
    }
    if (reservation_ && claimed == places()) break;
    claimed = places();
    reservation_.emplace(Claim{directory_, scratch.path(), claimed}, rescue, console);
  }
  set_aside(command);
  started_ = next_file_time();
}

Outputs::~Outputs() {
  try {
    clear();
  } catch (const std::exception& error) {
    console_.error(fmt::format("cannot remove the last run's output: {}", error.what()));
  }
  try {
    authorship_.settle();
  } catch (const std::exception& error) {
    scratch_.release();
    console_.error(fmt::format("files that may be yours are left in {}: {}", scratch_.path().string(), error.what()));
  }
}

std::vector<Place> Outputs::places() const {
  std::vector<Place> all = link_targets_;
  for (const Output& output : outputs_) all.push_back(output.place);
  return all;
}

void Outputs::set_aside(const std::vector<std::string>& command) {
  std::set<fs::path> named;
  for (const std::string& argument : command) {
    const fs::path path = directory_ / argument.substr(argument.find('=') + 1);
    if (is_present(path)) named.insert({location_of(path), resolved(path)});
  }
  std::set<fs::path> found;
  for (const Place& place : places()) {
    for (const fs::path& match : place.matches()) {
      const fs::path path = location_of(match);
      check_movable(path, directory_);
      found.insert(path);
      if (place.is_glob() && fs::is_regular_file(path) && named.contains(path)) inputs_.insert(path);
      if (!place.is_glob() && fs::is_symlink(path)) links_.insert(path);
    }
  }
  // Paths sort part by part, so a folder comes just before what it holds.
  std::vector<fs::path> homes;
  for (const fs::path& path : found) {
    if (homes.empty() || !path.string().starts_with((homes.back() / "").string())) homes.push_back(path);
  }
  if (reservation_) sheltered_ = reservation_->set_aside(homes);
  for (auto* paths : {&inputs_, &links_})
    std::erase_if(*paths, [&](const fs::path& path) { return !sheltered_.contains(path); });
}

/// The places were empty at the start. But a link that the command made on the way leads to places that were not.
bool Outputs::is_ours(const fs::path& path) const {
  const fs::path location = location_of(path);
  return location == path.lexically_normal() || sheltered_.contains(location) || age_of(path).born >= started_;
}

/// Only an empty folder is removed, so that a file which comes meanwhile stays.
void Outputs::take_all(const fs::path& path) {
  if (!fs::is_directory(fs::symlink_status(path))) return authorship_.take(path);
  std::error_code ignored;
  fs::permissions(path, fs::perms::owner_all, fs::perm_options::add, ignored);
  for (const fs::path& inside : std::vector<fs::path>(fs::directory_iterator(path), {})) take_all(inside);
  fs::remove(path, ignored);
}

void Outputs::clear() {
  for (const Place& place : places()) {
    for (const fs::path& path : place.matches()) {
      if (!may_remove_ || !is_ours(path)) continue;
      if (location_of(path) != path.lexically_normal() && holds_moved_file(path)) continue;
      const bool is_named_file = !place.is_glob() && !fs::is_directory(fs::symlink_status(path));
      if (is_named_file || is_untouched_input(location_of(path))) {
        remove_tree(path);
      } else {
        take_all(path);
      }
    }
  }
}

void Outputs::prepare(const std::set<fs::path>& withheld) {
  clear();
  authorship_.start_run();
  for (const auto& [home, shelter] : sheltered_) {
    const bool is_input = inputs_.contains(home) && !withheld.contains(home);
    const bool is_folder = fs::is_directory(fs::symlink_status(shelter));
    if (!is_input && !is_folder && !links_.contains(home)) continue;
    fs::create_directories(is_folder ? home : home.parent_path());
    if (fs::is_symlink(shelter)) {
      fs::copy_symlink(shelter, home);
    } else if (is_input) {
      if (std::error_code error; !fs::copy_file(shelter, home, error))
        fail("cannot copy the input {} for the run: {}", home.string(), error.message());
      fs::last_write_time(home, fs::last_write_time(shelter));
    } else {
      for (const fs::directory_entry& entry : fs::recursive_directory_iterator(shelter)) {
        if (entry.is_directory()) fs::create_directories(home / entry.path().lexically_relative(shelter));
      }
    }
  }
}

bool Outputs::is_untouched_input(const fs::path& path) const {
  if (!inputs_.contains(path) || !is_present(path)) return false;
  const fs::path& original = sheltered_.at(path);
  if (fs::is_symlink(original)) return fs::is_symlink(path) && age_of(resolved(path)).changed < started_;
  return age_of(path).changed == age_of(original).changed && file_digest(path) == file_digest(original);
}

std::set<fs::path> Outputs::untouched_inputs() const {
  std::set<fs::path> untouched = inputs_;
  std::erase_if(untouched, [&](const fs::path& path) { return !is_untouched_input(path); });
  return untouched;
}

bool Outputs::holds_moved_file(const fs::path& path) const {
  const auto was_moved = [&](const fs::path& file) {
    const Age age = age_of(file);
    return age.born && *age.born < started_ && age.is_sole_name && !fs::is_symlink(file);
  };
  if (!fs::is_directory(fs::symlink_status(path))) return was_moved(path);
  return std::any_of(fs::recursive_directory_iterator(path, fs::directory_options::skip_permission_denied), {},
                     [&](const fs::directory_entry& entry) { return !entry.is_directory() && was_moved(entry); });
}

/// Its own path, with nothing that would lead out of the store.
fs::path Outputs::stored_name(const Output& output, const fs::path& path) const {
  fs::path typed = output.name;
  if (output.place.is_glob()) {
    typed = fs::path(output.name.substr(0, output.name.find_first_of("*?["))).parent_path() /
            path.lexically_relative(output.place.root());
    typed = (directory_ / typed).lexically_normal().lexically_relative(directory_);
  }
  fs::path name;
  for (const fs::path& part : typed.lexically_normal().relative_path()) {
    if (!part.empty()) name /= part == ".." ? "{up}" : part;
  }
  return name;
}

std::set<fs::path> Outputs::written() const {
  std::set<fs::path> paths;
  for (const Place& place : places()) {
    for (const fs::path& path : place.matches()) {
      if (is_ours(path) && !is_untouched_input(location_of(path))) paths.insert(path);
    }
  }
  return paths;
}

std::map<fs::path, fs::path> Outputs::collect(const fs::path& store) const {
  std::map<fs::path, fs::path> copies;
  for (const Output& output : outputs_) {
    bool wrote = false;
    for (const fs::path& path : output.place.matches()) {
      std::error_code ignored;
      const bool is_old = !is_ours(path) && age_of(path).changed < started_;
      if (is_old || is_untouched_input(location_of(path)) || !fs::exists(path, ignored)) continue;
      const fs::path copy = store / stored_name(output, path);
      copy_through_links(path, copy);
      copies[path] = copy;
      wrote = wrote || is_present(copy);
    }
    if (!wrote) throw NotWritten("the command did not write " + output.name);
  }
  return copies;
}

}  // namespace ordito::outputs
