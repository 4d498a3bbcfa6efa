#include "run/last_copies.hpp"

#include "base/error.hpp"

namespace ordito::run {
namespace {

bool holds_data(const fs::path& store) {
  const std::vector<fs::path> files = files_under(store);
  return std::any_of(files.begin(), files.end(), [&](const fs::path& name) {
    return fs::is_regular_file(store / name) && !fs::is_empty(store / name);
  });
}

}  // namespace

LastCopies::~LastCopies() {
  try {
    for (const auto& [digest, held] : held_) keep(held.store, held.loss);
    if (!held_.empty() || !failed_after_first_ || first_store_.empty() || !holds_data(first_store_)) return;
    // Nothing was seen to go, but the command may have consumed a file that we do not watch.
    console_.warn("the command worked only once, so its outputs are kept in " +
                  process::Rescue(scratch_.path().parent_path()).take(first_store_, "run-1").string());
  } catch (const std::exception& error) {
    scratch_.release();
    console_.error(
        fmt::format("outputs that may be the only copy are left in {}: {}", scratch_.path().string(), error.what()));
  }
}

void LastCopies::note_run(const fs::path& store, const std::string& digest, const std::string& loss) {
  ++runs_;
  if (loss.empty()) {
    held_.erase(digest);
  } else if (!held_.contains(digest)) {
    const fs::path links = scratch_.path() / fmt::format("outputs-{}", runs_);
    for (const fs::path& name : files_under(store)) {
      fs::create_directories((links / name).parent_path());
      std::error_code error;
      fs::create_hard_link(store / name, links / name, error);
      if (error) fs::copy(store / name, links / name, fs::copy_options::copy_symlinks);
    }
    held_[digest] = {links, loss};
  }
}

void LastCopies::note_retained(const fs::path& store) {
  if (first_store_.empty()) first_store_ = store;
}

void LastCopies::note_failure() { failed_after_first_ = runs_ == 1; }

void LastCopies::keep(const fs::path& path, const std::string& loss) {
  console_.warn(fmt::format("the command {}, so what it wrote may be the only copy, and is kept as {}", loss,
                            rescue_.take(path, path.filename()).string()));
}

}  // namespace ordito::run
