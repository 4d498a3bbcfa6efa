#include "outputs/authorship.hpp"

#include <fcntl.h>

#include <algorithm>
#include <csignal>

#include "base/digest.hpp"
#include "base/error.hpp"
#include "base/text.hpp"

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

std::string some_of(const std::vector<std::string>& names) {
  return names[0] + (names.size() == 1 ? "" : " and " + counted(names.size() - 1, "other file"));
}

}  // namespace

void Authorship::take(const fs::path& file) {
  const bool is_link = fs::is_symlink(file);
  const bool is_plain = !is_link && fs::is_regular_file(file);
  if (is_plain && is_being_written(file)) return;
  const std::uintmax_t size = is_plain ? fs::file_size(file) : 0;
  if (size == 0 && !is_link) return remove_tree(file);
  const std::string contents = digest_or_name(file, run_);
  runs_by_home_[file].insert(run_);
  runs_by_digest_[contents].insert(run_);
  std::vector<Version>& versions = versions_[file];
  if (std::ranges::any_of(versions, [&](const Version& each) { return each.digest == contents && !each.held.empty(); }))
    return remove_tree(file);
  const fs::path held = holding_ / std::to_string(held_++);
  move_path(file, held);
  if (!versions.empty() && is_always(runs_by_home_[file])) give_up_if_large(versions.back());
  versions.push_back({file, contents, held, size});
}

/// A training job's outputs would otherwise fill the disk. The last is always there.
void Authorship::give_up_if_large(Version& version) {
  constexpr std::uintmax_t kMostEarlierBytes = std::uintmax_t{64} << 20;
  if (earlier_bytes_ + version.size <= kMostEarlierBytes) {
    earlier_bytes_ += version.size;
  } else {
    fs::remove(std::exchange(version.held, {}));
  }
}

bool Authorship::is_always(const Runs& runs) const {
  return !successes_.empty() && std::ranges::includes(runs, successes_);
}

bool Authorship::is_known(const Version& version) const {
  const Runs& with_bytes = runs_by_digest_.at(version.digest);
  return spare_.contains(version.digest) ||
         (with_bytes.size() > 1 && (is_always(with_bytes) || is_always(runs_by_home_.at(version.home))));
}

fs::path Authorship::name_of(const Version& version) const {
  const fs::path inside = version.home.lexically_relative(directory_);
  return *inside.begin() == ".." ? version.home.relative_path() : inside;
}

void Authorship::settle() {
  // What every run wrote is most likely the command's, and so does not go among the user's files.
  Rescue aside(resolved(fs::temp_directory_path()));
  std::vector<std::string> usual;
  std::vector<std::string> unusual;
  for (const auto& [home, versions] : std::exchange(versions_, {})) {
    const bool is_usual = is_always(runs_by_home_[home]);
    bool kept = false;
    for (auto version = versions.rbegin(); version != versions.rend(); ++version) {
      if (version->held.empty() || is_known(*version)) continue;
      (is_usual ? aside : rescue_).take(version->held, name_of(*version));
      kept = true;
    }
    if (kept) (is_usual ? usual : unusual).push_back(name_of(versions[0]));
  }
  if (!usual.empty()) {
    console_.note(fmt::format("no two runs wrote the same {}, so another program may have; kept in {}", some_of(usual),
                              aside.folder().string()));
  }
  if (!unusual.empty()) {
    console_.warn(fmt::format("not every run wrote {}, so another program may have; kept in {}", some_of(unusual),
                              rescue_.folder().string()));
  }
}

}  // namespace ordito::outputs
