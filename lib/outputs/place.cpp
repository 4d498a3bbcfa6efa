#include "outputs/place.hpp"

#include <fnmatch.h>
#include <glob.h>

namespace ordito::outputs {
namespace {

bool has_wildcard(const std::string& text) { return text.find_first_of("*?[") != std::string::npos; }

std::string escaped_for_glob(const std::string& text) {
  std::string escaped;
  for (const char c : text) {
    if (std::string_view("*?[\\").find(c) != std::string_view::npos) escaped += '\\';
    escaped += c;
  }
  return escaped;
}

struct Step {
  std::string name;
  bool is_pattern;

  /// Of two patterns, only their fixed starts and ends are held against each other.
  [[nodiscard]] bool may_equal(const Step& other) const {
    if (!is_pattern) return other.is_pattern ? other.may_equal(*this) : name == other.name;
    if (!other.is_pattern) return fnmatch(name.c_str(), other.name.c_str(), FNM_PERIOD) == 0;
    const auto start = [](const std::string& text) { return text.substr(0, text.find_first_of("*?[\\")); };
    const auto end = [](const std::string& text) { return text.substr(text.find_last_of("*?]\\") + 1); };
    return (name.starts_with(start(other.name)) || other.name.starts_with(start(name))) &&
           (name.ends_with(end(other.name)) || other.name.ends_with(end(name)));
  }
};

std::vector<Step> steps_of(const Place& place) {
  std::vector<Step> steps;
  for (const fs::path& part : place.root()) steps.push_back({part, false});
  for (const fs::path& part : place.pattern()) {
    if (!part.empty()) steps.push_back({part, has_wildcard(part)});
  }
  return steps;
}

}  // namespace

Place Place::named(const std::string& name, const fs::path& directory) {
  if (!has_wildcard(name) || is_present(directory / name)) return Place(location_of(directory / name));
  fs::path root = directory;
  fs::path pattern;
  for (const fs::path& part : fs::path(name)) (pattern.empty() && !has_wildcard(part) ? root : pattern) /= part;
  return {resolved(root), pattern};
}

std::vector<fs::path> Place::matches() const {
  std::vector<fs::path> paths;
  if (!is_glob()) {
    if (is_present(root_)) paths.push_back(root_);
    return paths;
  }
  glob_t found{};
  glob((escaped_for_glob(root_) / pattern_).c_str(), 0, nullptr, &found);
  for (std::size_t i = 0; i < found.gl_pathc; ++i) {
    fs::path path = found.gl_pathv[i];
    if (!path.has_filename()) path = path.parent_path();
    const std::string name = path.filename();
    if (name != "." && name != ".." && !is_our_own(path.lexically_relative(root_))) paths.push_back(path);
  }
  globfree(&found);
  return paths;
}

bool Place::overlaps(const Place& other) const {
  const std::vector<Step> ours = steps_of(*this);
  const std::vector<Step> theirs = steps_of(other);
  for (std::size_t i = 0; i < std::min(ours.size(), theirs.size()); ++i) {
    if (!ours[i].may_equal(theirs[i])) return false;
  }
  return true;
}

}  // namespace ordito::outputs
