#include "outputs/outputs.hpp"

#include <fcntl.h>
#include <sys/stat.h>

#include <algorithm>
#include <ranges>

#include "base/error.hpp"

namespace ordito::outputs {
namespace {

/// When it was made, or 0 where the file system does not record that.
std::int64_t birth_of(const fs::path& path) {
  struct statx status {};
  statx(AT_FDCWD, path.c_str(), AT_SYMLINK_NOFOLLOW, STATX_BTIME, &status);
  return (status.stx_mask & STATX_BTIME) == 0 ? 0 : status.stx_btime.tv_sec * 1'000'000'000 + status.stx_btime.tv_nsec;
}

void check_movable(const fs::path& path, const fs::path& directory) {
  if (!fs::is_symlink(path) && (is_within(directory, path) || is_within(fs::temp_directory_path(), path))) {
    fail("--output {} holds the working or the temporary folder; name the files with a glob, or use {{out}}",
         path.string());
  }
  if (fs::is_other(path)) fail("--output {} is not a file or a folder", path.string());
}

}  // namespace

Outputs::Outputs(const std::vector<std::string>& names, const fs::path& directory, const fs::path& scratch,
                 Taken& taken, Console& console)
    : directory_(resolved(directory)), console_(console), taken_(taken) {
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
    reservation_.emplace(Claim{directory_, scratch, claimed}, rescue_, console);
  }
  set_aside();
  backups_.emplace(beyond_links(), scratch / "linked");
  started_ = next_file_time();
}

Outputs::~Outputs() {
  try {
    clear();
    for (const auto& [home, shelter] : std::views::reverse(sheltered_)) {
      std::error_code ignored;
      if (copies_.has(home) || fs::is_directory(fs::symlink_status(home))) fs::remove(home, ignored);
    }
  } catch (const std::exception& error) {
    console_.error(fmt::format("cannot remove the last run's output: {}", error.what()));
  }
}

std::vector<Place> Outputs::places() const {
  std::vector<Place> all = link_targets_;
  for (const Output& output : outputs_) all.push_back(output.place);
  return all;
}

std::vector<fs::path> Outputs::matches() const {
  std::vector<fs::path> all;
  for (const Place& place : places()) std::ranges::copy(place.matches(), std::back_inserter(all));
  return all;
}

void Outputs::set_aside() {
  std::set<fs::path> found;
  for (const fs::path& match : matches()) check_movable(*found.insert(location_of(match)).first, directory_);
  // Paths sort part by part, so a folder comes just before what it holds.
  std::vector<fs::path> homes;
  for (const fs::path& path : found) {
    if (homes.empty() || !path.string().starts_with((homes.back() / "").string())) homes.push_back(path);
  }
  for (const auto& [home, shelter] : reservation_->set_aside(homes)) {
    sheltered_[home] = shelter;
    if (!fs::is_directory(fs::symlink_status(shelter))) continue;
    for (const fs::path& inside : fs::recursive_directory_iterator(shelter))
      sheltered_[home / inside.lexically_relative(shelter)] = inside;
  }
}

/// But for what is aside itself, and for the folders that hold the job.
std::vector<fs::path> Outputs::beyond_links() const {
  std::vector<fs::path> targets;
  for (const auto& [home, shelter] : sheltered_) {
    if (!fs::is_symlink(shelter)) continue;
    const fs::path target = resolved(home.parent_path() / fs::read_symlink(shelter));
    if (is_present(target) && !is_within(directory_, target) && !is_within(fs::temp_directory_path(), target))
      targets.push_back(target);
  }
  return targets;
}

/// What was at the places is aside. But a link that the command made on the way leads to places where it is not.
bool Outputs::is_ours(const fs::path& path) const {
  const fs::path location = location_of(path);
  return location == path.lexically_normal() || sheltered_.contains(location) || birth_of(path) >= started_;
}

void Outputs::clear() {
  for (const fs::path& path : matches()) {
    if (!is_ours(path)) continue;
    const fs::path inside = location_of(path).lexically_relative(directory_);
    taken_.take(path, *inside.begin() == ".." ? path.relative_path() : inside,
                [&](const fs::path& file) { return copies_.has(file); });
  }
  if (backups_) backups_->restore(taken_);
}

void Outputs::prepare(const std::set<fs::path>& withheld) {
  std::vector<fs::path> laid;
  std::map<std::uint64_t, fs::path> by_inode;
  for (const auto& [home, shelter] : sheltered_) {
    const fs::file_type type = fs::symlink_status(shelter).type();
    const bool is_there = copies_.has(home);
    if (is_there && withheld.contains(home)) fs::remove(home);
    if (withheld.contains(home) || (!is_there && is_present(home))) continue;
    if (!is_there) fs::create_directories(type == fs::file_type::directory ? home : home.parent_path());
    if (type != fs::file_type::regular && type != fs::file_type::symlink) continue;
    laid.push_back(home);
    const auto [same, is_first] = by_inode.try_emplace(stamp_of(shelter).value_or(Stamp{}).inode, home);
    if (is_there) continue;
    if (type == fs::file_type::symlink) {
      fs::copy_symlink(shelter, home);
    } else if (!is_first && fs::equivalent(shelter, sheltered_.at(same->second))) {
      fs::create_hard_link(same->second, home);
    } else if (std::error_code error; fs::copy_file(shelter, home, error)) {
      fs::last_write_time(home, fs::last_write_time(shelter));
    } else {
      fs::remove(home);
      copies_ = Snapshot(laid);
      fail("cannot copy {} for the run: {}", home.string(), error.message());
    }
  }
  copies_ = Snapshot(laid);
}

std::map<fs::path, Stamp> Outputs::untouched() const {
  std::map<fs::path, Stamp> files;
  for (const auto& [home, shelter] : sheltered_) {
    if (copies_.has(home) && !fs::is_symlink(home)) files[home] = stamp_of(home).value_or(Stamp{});
  }
  return files;
}

std::set<fs::path> Outputs::unchanged() const {
  std::set<fs::path> files;
  for (const auto& [home, shelter] : sheltered_) {
    if (fs::is_regular_file(fs::symlink_status(home)) && (copies_.has(home) || is_as_the_users(home)))
      files.insert(home);
  }
  return files;
}

bool Outputs::is_as_the_users(const fs::path& file) const {
  const fs::path& users = sheltered_.at(file);
  return fs::is_regular_file(users) && fs::file_size(file) == fs::file_size(users) &&
         file_digest(file) == file_digest(users);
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

std::map<fs::path, fs::path> Outputs::collect(const Snapshot& before, const fs::path& store) const {
  std::map<fs::path, fs::path> copies;
  for (const Output& output : outputs_) {
    bool wrote = false;
    for (const fs::path& path : output.place.matches()) {
      std::error_code ignored;
      const bool is_old = !is_ours(path) && stamp_of(path).value_or(Stamp{}).changed < started_;
      if (is_old || !fs::exists(path, ignored)) continue;
      const fs::path copy = store / stored_name(output, path);
      before.copy_written(path, copy);
      if (!is_present(copy)) continue;
      copies[path] = copy;
      wrote = true;
    }
    if (!wrote) fail("the command did not write {}", output.name);
  }
  return copies;
}

}  // namespace ordito::outputs
