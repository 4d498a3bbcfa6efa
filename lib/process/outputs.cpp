#include "process/outputs.hpp"

#include <glob.h>

#include <algorithm>

#include "core/error.hpp"

namespace ordito::process {
namespace {

constexpr std::string_view kShelterPrefix = ".ordito-saved-";

bool is_present(const fs::path& path) { return fs::exists(fs::symlink_status(path)); }

fs::path resolved(const fs::path& path) {
  const fs::path whole = fs::weakly_canonical(fs::absolute(path));
  return whole.has_filename() ? whole : whole.parent_path();
}

std::string escaped_for_glob(const std::string& text) {
  std::string escaped;
  for (const char c : text) {
    if (std::string_view("*?[\\").find(c) != std::string_view::npos) escaped += '\\';
    escaped += c;
  }
  return escaped;
}

/// Where an output is kept in a store: its own path, with nothing that would lead out of the store.
fs::path stored_name(const fs::path& path) {
  fs::path name;
  for (const fs::path& part : path.lexically_normal().relative_path()) {
    if (!part.empty()) name /= part == ".." ? "{up}" : part;
  }
  return name;
}

}  // namespace

void move_path(const fs::path& from, const fs::path& to) {
  fs::create_directories(to.parent_path());
  std::error_code error;
  fs::rename(from, to, error);
  if (!error) return;
  fs::copy(from, to, fs::copy_options::recursive | fs::copy_options::copy_symlinks);
  fs::remove_all(from);
}

bool is_within(const fs::path& inner, const fs::path& outer) {
  const fs::path relative = resolved(inner).lexically_relative(resolved(outer));
  return !relative.empty() && *relative.begin() != "..";
}

Outputs::Outputs(const std::vector<std::string>& names, const fs::path& directory,
                 const std::vector<std::string>& command, Console& console)
    : directory_(resolved(directory)), console_(console) {
  for (const std::string& name : names) {
    const bool is_glob = name.find_first_of("*?[") != std::string::npos && !is_present(directory_ / name);
    places_.push_back(
        {name, is_glob ? fs::path(escaped_for_glob(directory_)) / name : resolved(directory_ / name), is_glob});
  }
  const auto is_argument = [&](const fs::path& path) {
    return std::any_of(command.begin(), command.end(), [&](const std::string& argument) {
      std::error_code ignored;
      return fs::equivalent(directory_ / argument.substr(argument.find('=') + 1), path, ignored);
    });
  };
  try {
    for (const Place& place : places_) {
      for (const fs::path& path : matches(place))
        set_aside(path, place.is_glob && fs::is_regular_file(path) && is_argument(path));
    }
  } catch (...) {
    restore();
    throw;
  }
  all_aside_ = true;
}

Outputs::~Outputs() { restore(); }

std::vector<fs::path> Outputs::matches(const Place& place) const {
  std::vector<fs::path> paths;
  if (!place.is_glob) {
    if (is_present(place.path)) paths.push_back(place.path);
    return paths;
  }
  glob_t found{};
  glob(place.path.c_str(), 0, nullptr, &found);
  for (std::size_t i = 0; i < found.gl_pathc; ++i) {
    const fs::path path = fs::path(found.gl_pathv[i]).lexically_normal();
    if (path.string().find(kShelterPrefix) == std::string::npos)
      paths.push_back(path.has_filename() ? path : path.parent_path());
  }
  globfree(&found);
  return paths;
}

void Outputs::set_aside(const fs::path& path, bool is_input) {
  if (is_within(directory_, path) || is_within(fs::temp_directory_path(), path)) {
    fail("--output {} holds the working or the temporary folder; name the files with a glob, or use {{out}}",
         path.string());
  }
  if (fs::is_other(path)) fail("--output {} is not a file or a folder", path.string());
  const fs::path shelter = make_unique_folder(path.parent_path() / kShelterPrefix) / path.filename();
  std::error_code error;
  fs::rename(path, shelter, error);
  if (error) {
    fs::remove(shelter.parent_path());
    fail("cannot move {} aside for the runs: {}; have the command write to {{out}}", path.string(), error.message());
  }
  saved_.push_back({path, shelter, is_input});
}

void Outputs::clear() const {
  for (const Place& place : places_) {
    for (const fs::path& path : matches(place)) fs::remove_all(path);
  }
}

void Outputs::prepare() {
  clear();
  for (const Saved& saved : saved_) {
    if (saved.is_input) fs::copy_file(saved.shelter, saved.home);
    if (!fs::is_directory(fs::symlink_status(saved.shelter))) continue;
    fs::create_directories(saved.home);
    for (const fs::directory_entry& entry : fs::recursive_directory_iterator(saved.shelter)) {
      const fs::path inside = entry.path().lexically_relative(saved.shelter);
      if (entry.is_directory() && inside.string().find(kShelterPrefix) == std::string::npos)
        fs::create_directories(saved.home / inside);
    }
  }
}

bool Outputs::is_unchanged_input(const fs::path& path) const {
  return std::any_of(saved_.begin(), saved_.end(), [&](const Saved& saved) {
    return saved.is_input && saved.home == path && file_digest(path) == file_digest(saved.shelter);
  });
}

void Outputs::collect(const fs::path& store) {
  std::vector<std::pair<fs::path, fs::path>> files;
  for (const Place& place : places_) {
    const std::size_t before = files.size();
    for (const fs::path& path : matches(place)) {
      const fs::path name = stored_name(place.is_glob ? path.lexically_relative(directory_) : fs::path(place.name));
      if (fs::is_directory(path)) {
        for (const fs::path& inside : files_under(path)) files.emplace_back(path / inside, name / inside);
      } else if (!is_unchanged_input(path)) {
        files.emplace_back(path, name);
      }
    }
    if (files.size() == before) fail("the command did not write {}", place.name);
  }
  for (const auto& [path, name] : files) {
    if (is_present(store / name)) continue;  // Two names may cover the same file.
    fs::create_directories((store / name).parent_path());
    // A link stands for its file, which may be another output: copying leaves both in place until all are taken.
    fs::is_regular_file(path) ? static_cast<void>(fs::copy_file(path, store / name)) : move_path(path, store / name);
  }
}

void Outputs::restore() noexcept {
  try {
    if (all_aside_) clear();
  } catch (const std::exception& error) {
    console_.error(fmt::format("cannot remove the last run's output: {}", error.what()));
  }
  for (auto saved = saved_.rbegin(); saved != saved_.rend(); ++saved) {
    std::error_code error;
    fs::rename(saved->shelter, saved->home, error);
    if (error) {
      console_.error(fmt::format("cannot put {} back ({}); it is at {}", saved->home.string(), error.message(),
                                 saved->shelter.string()));
    } else {
      fs::remove(saved->shelter.parent_path(), error);
    }
  }
}

}  // namespace ordito::process
