#include "core/files.hpp"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <cstring>
#include <fstream>

#include "core/digest.hpp"
#include "core/error.hpp"

namespace ordito {
namespace {

class Descriptor {
 public:
  explicit Descriptor(int number) : number_(number) {}
  ~Descriptor() {
    if (number_ >= 0) close(number_);
  }
  Descriptor(const Descriptor&) = delete;
  Descriptor& operator=(const Descriptor&) = delete;

  [[nodiscard]] int number() const { return number_; }

 private:
  int number_;
};

/// Holds back Ctrl-C and its like, so that they cannot leave a temporary file behind.
class Uninterrupted {
 public:
  Uninterrupted() {
    sigset_t signals;
    sigemptyset(&signals);
    for (const int signal : {SIGINT, SIGTERM, SIGHUP, SIGXFSZ}) sigaddset(&signals, signal);
    pthread_sigmask(SIG_BLOCK, &signals, &outer_);
  }
  ~Uninterrupted() { pthread_sigmask(SIG_SETMASK, &outer_, nullptr); }
  Uninterrupted(const Uninterrupted&) = delete;
  Uninterrupted& operator=(const Uninterrupted&) = delete;

 private:
  sigset_t outer_{};
};

std::string read_stream(int descriptor) {
  std::string contents;
  std::array<char, 1 << 16> buffer{};
  while (const ssize_t count = read(descriptor, buffer.data(), buffer.size())) {
    if (count < 0) fail("cannot read: {}", std::strerror(errno));
    contents.append(buffer.data(), static_cast<std::size_t>(count));
  }
  return contents;
}

fs::path destination(const fs::path& path) { return fs::weakly_canonical(fs::absolute(path)); }

}  // namespace

Bytes::Bytes(const fs::path& path) {
  const Descriptor file(open(path.c_str(), O_RDONLY | O_CLOEXEC));
  struct stat status {};
  if (file.number() < 0 || fstat(file.number(), &status) != 0) fail("cannot open: {}", std::strerror(errno));
  if (S_ISDIR(status.st_mode)) fail("this is a folder, not a file");
  if (S_ISCHR(status.st_mode) || S_ISBLK(status.st_mode)) fail("this is a device, not a file");
  const auto size = static_cast<std::size_t>(status.st_size);
  if (!S_ISREG(status.st_mode) || size == 0) {
    *this = owning(read_stream(file.number()));
    return;
  }
  void* memory = mmap(nullptr, size, PROT_READ, MAP_PRIVATE, file.number(), 0);
  if (memory == MAP_FAILED) fail("cannot read: {}", std::strerror(errno));
  owner_ = std::shared_ptr<void>(memory, [size](void* start) { munmap(start, size); });
  view_ = {static_cast<const char*>(memory), size};
  mapped_ = true;
}

Bytes Bytes::owning(std::string contents) {
  const auto owner = std::make_shared<const std::string>(std::move(contents));
  Bytes bytes;
  bytes.owner_ = owner;
  bytes.view_ = *owner;
  return bytes;
}

void Bytes::release(const char* begin, const char* end) const {
  if (!mapped_) return;
  const char* page = begin - (begin - view_.data()) % sysconf(_SC_PAGESIZE);
  madvise(const_cast<char*>(page), static_cast<std::size_t>(end - page), MADV_DONTNEED);
}

std::string file_digest(const fs::path& path) {
  return at_place(path, [&] { return digest(Bytes(path).view()); });
}

void check_writable(const fs::path& path) {
  const fs::path target = destination(path);
  const fs::path folder = target.parent_path();
  if (fs::exists(target) && !fs::is_regular_file(target)) fail("cannot write {}: it is not a file", path.string());
  if (!fs::is_directory(folder)) fail("cannot write {}: there is no folder {}", path.string(), folder.string());
  if (access(folder.c_str(), W_OK) != 0 || (fs::exists(target) && access(target.c_str(), W_OK) != 0)) {
    fail("cannot write {}: {}", path.string(), std::strerror(errno));
  }
}

void write_file(const fs::path& path, const std::function<void(std::ostream&)>& write) {
  check_writable(path);
  const Uninterrupted uninterrupted;
  const fs::path target = destination(path);
  const TemporaryFolder folder(target.parent_path() / ".ordito-writing-");
  const fs::path draft = folder.path() / "draft";
  std::ofstream out(draft, std::ios::binary);
  write(out);
  out.close();
  if (!out || fsync(Descriptor(open(draft.c_str(), O_RDONLY | O_CLOEXEC)).number()) != 0) {
    fail("cannot write {}: {}", path.string(), std::strerror(errno));
  }
  if (fs::exists(target)) fs::permissions(draft, fs::status(target).permissions());
  fs::rename(draft, target);
}

void write_file(const fs::path& path, std::string_view contents) {
  write_file(path, [&](std::ostream& out) { out << contents; });
}

fs::path make_unique_folder(const fs::path& prefix) {
  std::string name = prefix.string() + "XXXXXX";
  if (mkdtemp(name.data()) == nullptr) {
    fail("cannot write in {}: {}", prefix.parent_path().string(), std::strerror(errno));
  }
  return name;
}

TemporaryFolder::TemporaryFolder() : TemporaryFolder(fs::absolute(fs::temp_directory_path()) / "ordito-") {}

TemporaryFolder::~TemporaryFolder() {
  std::error_code ignored;
  fs::remove_all(path_, ignored);
}

std::vector<fs::path> files_under(const fs::path& folder) {
  std::vector<fs::path> files;
  for (const fs::directory_entry& entry : fs::recursive_directory_iterator(folder)) {
    if (entry.is_symlink() || !entry.is_directory()) files.push_back(entry.path().lexically_relative(folder));
  }
  std::sort(files.begin(), files.end());
  return files;
}

}  // namespace ordito
