#include "outputs/taken.hpp"

#include <fcntl.h>

#include <algorithm>
#include <csignal>

#include "base/digest.hpp"
#include "base/error.hpp"
#include "base/text.hpp"
#include "outputs/rescue.hpp"

namespace ordito::outputs {
namespace {

/// fcntl(2): a read lease is refused on such a file.
bool is_being_written(const fs::path& path) {
  const Descriptor file(open(path.c_str(), O_RDONLY | O_NONBLOCK | O_CLOEXEC));
  fcntl(file.number(), F_SETSIG, SIGURG);  // The usual signal for a broken lease would end us.
  return fcntl(file.number(), F_SETLEASE, F_RDLCK) != 0 && errno == EAGAIN;
}

std::string digest_or_name(const fs::path& file, std::size_t run) {
  try {
    return fs::is_symlink(file) ? digest(fs::read_symlink(file).string()) : file_digest(file);
  } catch (const Error&) {
    return fmt::format("{} in run {}", file.string(), run);
  }
}

}  // namespace

Taken::~Taken() {
  try {
    settle();
  } catch (const std::exception& error) {
    scratch_.release();
    console_.error(fmt::format("files that may be yours are left in {}: {}", scratch_.path().string(), error.what()));
  }
}

/// Only an empty folder is removed, so that a file which comes meanwhile stays.
void Taken::take(const fs::path& path, const fs::path& name, const std::function<bool(const fs::path&)>& stays) {
  if (!fs::is_directory(fs::symlink_status(path))) {
    if (is_present(path) && !(stays && stays(path))) take_file(path, name);
    return;
  }
  std::error_code ignored;
  fs::permissions(path, fs::perms::owner_all, fs::perm_options::add, ignored);
  for (const fs::path& inside : std::vector<fs::path>(fs::directory_iterator(path), {}))
    take(inside, name / inside.filename(), stays);
  fs::remove(path, ignored);
}

void Taken::take_file(const fs::path& path, const fs::path& name) {
  constexpr std::uintmax_t kMostBytesBetween = std::uintmax_t{64} << 20;
  const bool is_link = fs::is_symlink(path);
  const bool is_plain = !is_link && fs::is_regular_file(path);
  // A daemon may still hold a file in our own folder, which is about to go.
  if (is_plain && !is_within(path, scratch_.path()) && is_being_written(path)) return;
  const std::uintmax_t size = is_plain ? fs::file_size(path) : 0;
  if (size == 0 && !is_link) return remove_tree(path);
  const std::string contents = digest_or_name(path, run_);
  File& file = files_[name];
  file.runs.insert(run_);
  runs_by_digest_[contents].insert(run_);
  const auto is_held = [&](const Version& each) { return each.digest == contents && !each.held.empty(); };
  if (std::ranges::any_of(file.versions, is_held)) return remove_tree(path);
  const fs::path held = scratch_.path() / "taken" / std::to_string(held_++);
  move_path(path, held);
  // A training job's outputs would otherwise fill the disk. The first and the last are always there.
  if (file.versions.size() > 1 && is_in_every_run(file) && losses_.empty()) {
    bytes_between_ += file.versions.back().size;
    if (bytes_between_ > kMostBytesBetween) fs::remove(std::exchange(file.versions.back().held, {}));
  }
  file.versions.push_back({contents, run_, size, held});
}

bool Taken::is_in_every_run(const File& file) const { return std::ranges::includes(file.runs, ended_); }

bool Taken::can_be_removed(const Version& version) const {
  const Runs& runs = runs_by_digest_.at(version.digest);
  return version.held.empty() || spare_.contains(version.digest) ||
         (runs.size() > 1 && !losses_.contains(*runs.rbegin()));
}

void Taken::settle() {
  std::vector<fs::path> names;
  std::string cause;
  for (auto& [name, file] : files_) {
    std::erase_if(file.versions, [&](const Version& version) { return can_be_removed(version); });
    if (file.versions.empty()) continue;
    names.push_back(name);
    if (cause.empty() && !is_in_every_run(file))
      cause = fmt::format("not every run wrote {}, so another program may have", name.string());
  }
  if (names.empty()) return;
  if (!losses_.empty()) cause = "the command removed or emptied " + losses_.begin()->second;
  // What every run wrote, and took nothing for, does not go among the user's files.
  Rescue rescue(cause.empty() ? scratch_.path().parent_path() : directory_);
  for (const fs::path& name : names) {
    for (const Version& version : files_[name].versions)
      rescue.take(version.held, fs::path(fmt::format("run-{}", version.run)) / name);
  }
  const std::string kept =
      fmt::format("what no later run made again is kept in {}: {}{}", rescue.folder().string(), names[0].string(),
                  names.size() == 1 ? "" : " and " + counted(names.size() - 1, "other file"));
  cause.empty() ? console_.note(kept) : console_.warn(cause + "; " + kept);
}

}  // namespace ordito::outputs
