#include "outputs/room.hpp"

#include <fcntl.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include "base/error.hpp"

namespace ordito::outputs {
namespace {

constexpr std::size_t kLeastRoom = 16'384;

bool is_full(const fs::path& folder) {
  struct statvfs status {};
  if (statvfs(folder.c_str(), &status) != 0 || status.f_blocks == 0) return false;
  return (geteuid() == 0 ? status.f_bfree : status.f_bavail) * status.f_frsize < kLeastRoom;
}

/// A quota does not show in the file system's counts.
bool refuses_write(const fs::path& folder) {
  const fs::path probe = folder / "probe";
  const Descriptor file(open(probe.c_str(), O_WRONLY | O_CREAT | O_CLOEXEC, 0600));
  const std::string block(4096, 'x');
  const bool fails = file.number() < 0 || write(file.number(), block.data(), block.size()) < 0;
  const bool refuses = fails && (errno == ENOSPC || errno == EDQUOT);
  unlink(probe.c_str());
  return refuses;
}

}  // namespace

RoomWatch::RoomWatch(fs::path scratch, const std::vector<fs::path>& others) : folders_{std::move(scratch)} {
  for (fs::path folder : others) {
    while (!fs::is_directory(folder)) folder = folder.parent_path();
    folders_.push_back(folder);
  }
}

void RoomWatch::look() {
  for (const fs::path& folder : folders_) {
    if (full_.empty() && is_full(folder)) full_ = folder;
  }
}

void RoomWatch::check() {
  look();
  const fs::path& scratch = folders_.front();
  if (full_ == scratch || refuses_write(scratch))
    fail("the temporary folder {} is full, so the output may be cut short; set TMPDIR to one with more room",
         scratch.parent_path().string());
  if (!full_.empty()) fail("the disk that holds {} is full, so the output may be cut short", full_.string());
}

}  // namespace ordito::outputs
