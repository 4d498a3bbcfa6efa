#include "run/kept.hpp"

#include "base/project.hpp"
#include "run/runner.hpp"

namespace ordito::run {
namespace {

bool view_matches(const fs::path& folder, const Group& group, const diff::Ignore& ignore, const fs::path& view) {
  remove_tree(view);
  fs::create_directories(view);
  note_named_folder(folder);
  for (const fs::path& entry : fs::directory_iterator(folder)) {
    const std::string name = entry.filename();
    if (!group.kept_out || name != kOut) fs::create_symlink(entry, view / (name == group.kept_out ? kOut : name));
  }
  try {
    return outcome_of(view, ignore).has_digest(group.digest);
  } catch (const Error&) {
    return false;
  }
}

}  // namespace

void keep(const fs::path& store, Group& group) {
  if (is_present(store / kOut)) {
    std::string& name = group.kept_out.emplace("out");
    while (is_present(store / name)) name += '_';
    fs::rename(store / kOut, store / name);
  }
  outputs::move_path(store, fs::absolute(*group.kept));
}

void protect_from_git(const fs::path& folder) {
  write_file(folder / ".gitattributes", "* -text\n");
  write_file(folder / ".gitignore", "!*\n");
}

std::optional<fs::path> find_kept(const Group& group, const fs::path& report, const diff::Ignore& ignore,
                                  const fs::path& view) {
  if (!group.kept) return std::nullopt;
  std::vector<fs::path> bases{fs::absolute(report).lexically_normal().parent_path()};
  while (bases.back().has_relative_path()) bases.push_back(bases.back().parent_path());
  bases.push_back(fs::current_path());
  const fs::path saved(*group.kept);
  for (const fs::path& base : bases) {
    for (auto first = saved.begin(); first != saved.end(); ++first) {
      // The nearest to the report first, since a copy of a baseline names the folder of its original.
      fs::path tail;
      for (auto part = first; part != saved.end(); ++part) tail /= *part;
      if (std::error_code ignored; !tail.is_absolute() && fs::is_directory(base / tail, ignored) &&
                                   view_matches(base / tail, group, ignore, view))
        return base / tail;
    }
  }
  return std::nullopt;
}

}  // namespace ordito::run
