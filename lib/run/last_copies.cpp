#include "run/last_copies.hpp"

#include "base/error.hpp"

namespace ordito::run {
namespace {

std::uintmax_t bytes_in(const fs::path& store) {
  std::uintmax_t bytes = 0;
  for (const fs::path& name : files_under(store))
    bytes += fs::is_regular_file(store / name) ? fs::file_size(store / name) : 0;
  return bytes;
}

}  // namespace

LastCopies::~LastCopies() {
  try {
    for (const auto& [digest, held] : held_) keep(held.store, held.loss);
    if (!held_.empty() || first_bytes_ == 0 || !is_present(first_store_) ||
        !(failed_after_first_ || first_stands_out()))
      return;
    // Nothing was seen to go, but the command may have consumed a file that we do not watch.
    console_.warn(fmt::format("{}, so its outputs are kept in {}",
                              failed_after_first_ ? "the command worked only once" : "run 1 may have used up its input",
                              outputs::Rescue(scratch_.path().parent_path()).take(first_store_, "run-1").string()));
  } catch (const std::exception& error) {
    scratch_.release();
    console_.error(
        fmt::format("outputs that may be the only copy are left in {}: {}", scratch_.path().string(), error.what()));
  }
}

void LastCopies::note_run(const fs::path& store, const std::string& digest, const std::string& loss) {
  if (++runs_ == 1) {
    first_digest_ = digest;
    first_bytes_ = bytes_in(store);
  } else {
    later_digests_.insert(digest);
    most_later_bytes_ = std::max(most_later_bytes_, bytes_in(store));
  }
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

bool LastCopies::first_stands_out() const {
  if (runs_ < 2 || later_digests_.contains(first_digest_)) return false;
  return (runs_ > 2 && later_digests_.size() == 1) || first_bytes_ > most_later_bytes_ + most_later_bytes_ / 10;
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
