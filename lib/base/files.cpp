#include "base/files.hpp"

#include <fcntl.h>
#include <fnmatch.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <cstring>
#include <fstream>
#include <map>

#include "base/digest.hpp"
#include "base/error.hpp"
#include "base/project.hpp"

namespace ordito {
namespace {

/// Holds back Ctrl-C and its like, so that they cannot leave a temporary file behind.
class Uninterrupted {
 public:
  Uninterrupted() {
    sigset_t signals;
    sigfillset(&signals);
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

Descriptor open_to_read(const fs::path& path) {
  check_confinement(path);
  return Descriptor(open(path.c_str(), O_RDONLY | O_CLOEXEC));
}

class FolderWalk {
 public:
  explicit FolderWalk(fs::path root) : root_(std::move(root)) { enter({}, fs::canonical(root_)); }

  std::vector<fs::path> files;

 private:
  void enter(const fs::path& name, const fs::path& real) {
    constexpr int kMostVisits = 100;
    at_place(root_ / name, [&] { check_confinement(real); });
    open_.push_back(real);
    std::error_code error;
    const fs::directory_iterator entries(root_ / name, error);
    if (error) fail("{}: cannot open: {}", (root_ / name).string(), error.message());
    for (const fs::directory_entry& entry : entries) {
      const fs::path inside = name / entry.path().filename();
      const bool is_link = entry.is_symlink();
      const bool is_folder = entry.is_directory(error);
      const fs::path target = is_link && is_folder ? fs::canonical(entry) : real / inside.filename();
      const auto leads_back = [&](const fs::path& folder) { return is_within(folder, target); };
      if (!is_folder || (is_link && std::any_of(open_.begin(), open_.end(), leads_back))) {
        files.push_back(inside);
      } else if (is_link && ++visits_[target] > kMostVisits) {
        fail("{}: {} is past the limit of 100 links to one folder", root_.string(), target.string());
      } else {
        enter(inside, target);
      }
    }
    open_.pop_back();
  }

  fs::path root_;
  std::vector<fs::path> open_;
  std::map<fs::path, int> visits_;
};

}  // namespace

Descriptor::~Descriptor() {
  if (number_ >= 0) close(number_);
}

Bytes::Bytes(const fs::path& path) : Bytes(open_to_read(path)) {}

Bytes::Bytes(const Descriptor& file) {
  struct stat status {};
  if (file.number() < 0 || fstat(file.number(), &status) != 0) fail("cannot open: {}", std::strerror(errno));
  if (S_ISDIR(status.st_mode)) fail("this is a folder, not a file");
  if (S_ISCHR(status.st_mode) || S_ISBLK(status.st_mode)) fail("this is a device, not a file");
  const auto size = static_cast<std::size_t>(status.st_size);
  if (!S_ISREG(status.st_mode) || size == 0) {
    *this = owning(read_stream(file.number()));
    return;
  }
  if (size <= kSmallFile) {
    std::string contents(size, '\0');
    if (pread(file.number(), contents.data(), size, 0) == status.st_size) {
      *this = owning(std::move(contents));
      return;
    }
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

Bytes Bytes::slice(std::string_view part) const {
  Bytes bytes = *this;
  bytes.view_ = part;
  return bytes;
}

void Bytes::release(std::string_view part) const {
  if (!mapped_ || part.empty()) return;
  const std::size_t before = reinterpret_cast<std::uintptr_t>(part.data()) % static_cast<std::size_t>(getpagesize());
  madvise(const_cast<char*>(part.data() - before), before + part.size(), MADV_DONTNEED);
}

std::string digest(const Bytes& bytes) {
  return digest(bytes.view(), [&](std::string_view part) { bytes.release(part); });
}

std::string file_digest(const fs::path& path) {
  return at_place(path, [&] { return digest(Bytes(path)); });
}

void check_writable(const fs::path& path) {
  const fs::path target = resolved(path);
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
  const fs::path target = resolved(path);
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

TemporaryFolder::TemporaryFolder() : TemporaryFolder(resolved(fs::temp_directory_path()) / "ordito-") {}

TemporaryFolder::~TemporaryFolder() {
  try {
    if (!released_) remove_tree(path_);
  } catch (const fs::filesystem_error&) {
    return;  // It is left to whoever cleans the temporary folder.
  }
}

void remove_tree(const fs::path& path) {
  std::error_code error;
  fs::remove_all(path, error);
  if (!error) return;
  if (fs::is_directory(fs::symlink_status(path))) {
    fs::permissions(path, fs::perms::owner_all, fs::perm_options::add);
    for (const fs::path& inside : std::vector<fs::path>(fs::directory_iterator(path), {})) remove_tree(inside);
  }
  fs::remove(path);
}

std::vector<fs::path> files_under(const fs::path& folder) {
  std::vector<fs::path> files = FolderWalk(folder).files;
  std::sort(files.begin(), files.end());
  return files;
}

bool is_present(const fs::path& path) {
  std::error_code ignored;
  return fs::exists(fs::symlink_status(path, ignored));
}

fs::path resolved(const fs::path& path) {
  std::error_code error;
  fs::path whole = fs::weakly_canonical(fs::absolute(path), error);
  if (error) whole = fs::absolute(path).lexically_normal();
  return whole.has_filename() ? whole : whole.parent_path();
}

fs::path location_of(const fs::path& path) {
  const fs::path whole = path.has_filename() ? fs::absolute(path) : fs::absolute(path).parent_path();
  const fs::path name = whole.filename();
  return name.empty() || name == "." || name == ".." ? resolved(whole) : resolved(whole.parent_path()) / name;
}

bool is_within(const fs::path& inner, const fs::path& outer) {
  const fs::path relative = resolved(inner).lexically_relative(resolved(outer));
  return !relative.empty() && *relative.begin() != "..";
}

bool matches_glob(std::string_view glob, const fs::path& name) {
  if (glob.ends_with('/')) glob.remove_suffix(1);
  for (const std::string_view start : {"./", "**/"}) {
    if (glob.starts_with(start)) glob.remove_prefix(start.size());
  }
  const std::string plain(glob);
  const int flags = plain.find("**") == std::string::npos ? FNM_PATHNAME : 0;
  for (auto first = name.begin(); first != name.end(); ++first) {
    fs::path parts;
    for (auto last = first; last != name.end(); ++last) {
      if (fnmatch(plain.c_str(), (parts /= *last).c_str(), flags) == 0) return true;
    }
  }
  return false;
}

bool is_our_own(const fs::path& path) {
  return std::any_of(path.begin(), path.end(),
                     [](const fs::path& part) { return part.string().starts_with(".ordito-"); });
}

}  // namespace ordito
