#include "run/update.hpp"

#include <fcntl.h>
#include <sys/file.h>

#include "outputs/rescue.hpp"
#include "process/interrupt.hpp"
#include "render/writers.hpp"
#include "run/kept.hpp"

namespace ordito::run {
namespace {

/// Renames that are undone unless all that belongs with them succeeds.
class Moves {
 public:
  Moves() = default;
  ~Moves() {
    std::error_code ignored;
    for (; !made_.empty(); made_.pop_back()) fs::rename(made_.back().second, made_.back().first, ignored);
  }
  Moves(const Moves&) = delete;
  Moves& operator=(const Moves&) = delete;

  void make(const fs::path& from, const fs::path& to) {
    fs::rename(from, to);
    made_.emplace_back(from, to);
  }
  void keep() { made_.clear(); }

 private:
  std::vector<std::pair<fs::path, fs::path>> made_;
};

/// It lies with the report, and no other report there names it.
bool is_own(const fs::path& folder, const fs::path& report, const std::string& kept) {
  const fs::path home = resolved(report).parent_path();
  return is_within(folder, home) &&
         std::none_of(fs::directory_iterator(home), fs::directory_iterator(), [&](const fs::path& other) {
           const bool is_rival =
               other.extension() == ".json" && fs::is_regular_file(other) && !fs::equivalent(other, report);
           return is_rival && Bytes(other).view().find("\"kept\": " + json_text(kept)) != std::string_view::npos;
         });
}

}  // namespace

Update::Update(const Options& options) : options_(options), name_(options.keep), folder_(options.keep) {
  if (options.baseline.empty()) fail("--update-baseline needs --baseline FILE.json");
  if (fs::path(options.baseline).extension() != ".json") fail("{}: a baseline's name ends in .json", options.baseline);
  if (options.all_runs() < 2) fail("--update-baseline needs --runs 2 or more, to see that they repeat");
  fs::create_directories(resolved(options.baseline).parent_path());
  check_writable(options.baseline);
  const Descriptor held = lock();
  if (name_.empty() && !is_present(options.baseline))
    folder_ = name_ = fs::path(options.baseline).replace_extension().string() + "-files";
  find_old_files();
}

Descriptor Update::lock() const {
  Descriptor folder(open(resolved(options_.baseline).parent_path().c_str(), O_RDONLY | O_CLOEXEC));
  flock(folder.number(), LOCK_EX);
  return folder;
}

void Update::find_old_files() {
  old_.clear();
  const Result saved = is_present(options_.baseline) ? read_result(options_.baseline) : Result{};
  for (const Group& group : saved.groups) {
    const std::optional<fs::path> found =
        find_kept(group, options_.baseline, saved.options.diff.ignore, waiting_.path() / "view");
    if (group.kept && name_.empty()) {
      name_ = fs::path(*group.kept).parent_path();
      folder_ = found ? found->parent_path() : name_;
      if (found) name_ = fs::proximate(folder_);
      if (!is_own(folder_, options_.baseline, *group.kept))
        fail("{} may belong to another baseline than {}; name the folder for the new files with --keep", name_.string(),
             options_.baseline);
    }
    if (found && resolved(found->parent_path()) == resolved(folder_)) old_.push_back(found->filename());
  }
  std::error_code ignored;
  for (const fs::path& entry : fs::directory_iterator(folder_, ignored)) {
    if (entry.filename().string().starts_with("run-") && std::ranges::count(old_, entry.filename()) == 0)
      fail("{} is not as {} has it, so it is not replaced; move it away", entry.string(), options_.baseline);
  }
}

void Update::commit(Result& result) {
  const Descriptor held = lock();
  if (!name_.empty()) find_old_files();  // Another update may have ended meanwhile.
  const process::InterruptScope interrupts;
  std::optional<TemporaryFolder> near;
  Moves moves;
  if (!name_.empty()) {
    fs::create_directories(folder_);
    const fs::path& work = near.emplace(folder_ / ".ordito-update-").path();
    outputs::move_path(staging(), work / "new");
    for (const fs::path& name : old_) moves.make(folder_ / name, work / name);
    for (Group& group : result.groups) {
      const fs::path name = fs::path(group.kept.value_or("")).filename();
      moves.make(work / "new" / name, folder_ / name);
      group.kept = name_ / name;
    }
    if (!is_present(folder_ / ".gitattributes") && !is_present(folder_ / ".gitignore")) protect_from_git(folder_);
  }
  render::save(report_of(result), options_.baseline);
  moves.keep();
}

}  // namespace ordito::run
