// The C library draws temporary names from the kernel itself. These come from the thread's stream, and a name that is
// taken gives way to the next. A program counts on more than the one file: it removes that, or adds to its name.
#include <dirent.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cerrno>
#include <climits>
#include <csignal>
#include <cstdarg>
#include <cstdio>
#include <cstdlib>
#include <cstring>

#include "interpose/replace.hpp"
#include "random.hpp"
#include "settings.hpp"

namespace ordito::inject {
namespace {

/// By the hash of a name, the command of the job that drew it last. All of a user's jobs on the machine share it.
using Holders = std::array<std::atomic<pid_t>, std::size_t{1} << 18>;

Holders* map_holders() {
  if (rlimit most{}; getrlimit(RLIMIT_FSIZE, &most) != 0 || most.rlim_cur < sizeof(Holders)) return nullptr;
  std::array<char, 64> path{};
  std::snprintf(path.data(), path.size(), "/dev/shm/ordito-names-%u", geteuid());
  const int file = open(path.data(), O_RDWR | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0600);
  if (file < 0) return nullptr;
  const bool is_usable =
      status_of(file).st_uid == geteuid() && fchmod(file, 0600) == 0 && posix_fallocate(file, 0, sizeof(Holders)) == 0;
  void* memory = is_usable ? mmap(nullptr, sizeof(Holders), PROT_READ | PROT_WRITE, MAP_SHARED, file, 0) : MAP_FAILED;
  close(file);
  return memory == MAP_FAILED ? nullptr : static_cast<Holders*>(memory);
}

Holders* holders() {
  static std::atomic<Holders*> mapped;
  if (mapped == nullptr) mapped = map_holders();
  return mapped;
}

/// Where jobs cannot keep out of each other's way, names stay random.
bool is_on() {
  tally(protocol::event::kTemporaryName);
  return settings().fixes_temporary_names && holders() != nullptr;
}

/// Until this job ends. It fails if another that still runs has the name.
bool hold(std::uint64_t name) {
  const char* job = value_in(environ, protocol::kJob);
  const auto own = job == nullptr ? getpid() : static_cast<pid_t>(std::strtol(job, nullptr, 10));
  std::atomic<pid_t>& holder = (*holders())[name % holders()->size()];
  pid_t last = holder;
  return last == own || ((last == 0 || kill(last, 0) != 0) && holder.compare_exchange_strong(last, own));
}

bool begins_an_entry(int folder, std::string_view stem) {
  alignas(dirent64) std::array<char, 4096> entries{};
  for (long size = 0; (size = syscall(SYS_getdents64, folder, entries.data(), entries.size())) > 0;) {
    for (long at = 0; at < size;) {
      const auto* entry = reinterpret_cast<const dirent64*>(&entries[at]);
      if (std::string_view(entry->d_name).starts_with(stem)) return true;
      at += entry->d_reclen;
    }
  }
  return false;
}

/// `path` ends with its random letters. They are free if no other job holds them, and none has left a file under them.
bool reserve(std::string_view path) {
  std::array<char, PATH_MAX> place{'.'};
  const std::size_t start = path.rfind('/') + 1;
  std::memcpy(place.data(), path.data(), std::min(start, place.size() - 1));
  path.remove_prefix(start);
  const struct stat status = status_of(AT_FDCWD, place.data());
  if (!hold(hash_of(path) + status.st_ino + (status.st_dev << 10))) return false;
  const int folder = open(place.data(), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
  if (folder < 0) return true;
  const bool is_left = begins_an_entry(folder, path);
  close(folder);
  return !is_left;
}

/// `create` gives a negative number for failure.
template <class Create>
int try_names(const char* path, char* marks, std::size_t count, const Create& create) {
  constexpr std::string_view kLetters = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789";
  constexpr int kMostTries = 1 << 20;
  const int error = errno;
  for (int tries = 0; tries < kMostTries; ++tries) {
    for (std::size_t i = 0; i < count; ++i) {
      std::uint32_t bits = 0;
      fill_random(&bits, sizeof bits);
      marks[i] = kLetters[bits % kLetters.size()];
    }
    if (status_of(AT_FDCWD, path).st_nlink > 0 || !reserve({path, marks + count})) continue;
    const int result = create();
    if (result >= 0) errno = error;
    if (result >= 0 || errno != EEXIST) return result;
  }
  errno = EEXIST;
  return -1;
}

template <class Create>
int create_named(char* pattern, int suffix, const Create& create) {
  constexpr int kMarks = 6;
  const auto start = static_cast<std::ptrdiff_t>(std::strlen(pattern)) - suffix - kMarks;
  if (suffix >= 0 && start >= 0 && std::strncmp(pattern + start, "XXXXXX", kMarks) == 0)
    return try_names(pattern, pattern + start, kMarks, create);
  errno = EINVAL;
  return -1;
}

/// GNU's mktemp(1) draws a name by itself, and prints the one that it has passed to open or mkdir. So its marks are
/// drawn again in place. With -u it creates nothing and is left alone, since two jobs would get the same name.
struct {
  std::size_t marks = 0;
  std::string_view after;   ///< The rest of the template,
  std::string_view suffix;  ///< and that of --suffix.
} command;

__attribute__((constructor)) void notice_mktemp(int count, char** arguments) {
  if (count == 0 || without_folder(arguments[0]) != "mktemp" || !is_on()) return;
  command.marks = std::strlen("XXXXXXXXXX");
  for (int i = 1; i < count; ++i) {
    std::string_view word = arguments[i];
    if (word.starts_with("--suffix=")) {
      word.remove_prefix(std::strlen("--suffix="));
      command.suffix = word;
    } else if (word == "--suffix" && i + 1 < count) {
      command.suffix = arguments[++i];
    } else if (word == "--" || word.starts_with("--s")) {
      command.marks = 0;  // The template is not certain, so its name stays random.
      return;
    } else if (word.starts_with('-')) {
      if (!word.starts_with("--") && word.find('p') == word.size() - 1) ++i;
    } else if (const std::size_t last = word.rfind('X'); last != std::string_view::npos) {
      command.marks = last - word.find_last_not_of('X', last);
      word.remove_prefix(last + 1);
      command.after = word;
    }
  }
}

template <class Create>
int create_for_mktemp(const char* path, const Create& create) {
  std::string_view name = command.marks == 0 ? "" : path;
  for (const std::string_view end : {command.suffix, command.after})
    name.remove_suffix(name.ends_with(end) ? end.size() : name.size());
  if (command.marks == 0 || name.size() < command.marks) return create();
  return try_names(path, const_cast<char*>(name.end()) - command.marks, command.marks, create);
}

}  // namespace

REPLACE(int, open, (const char* path, int flags, ...)) {
  std::va_list more;
  va_start(more, flags);
  const mode_t mode = (flags & O_CREAT) != 0 || (flags & O_TMPFILE) == O_TMPFILE ? va_arg(more, mode_t) : 0;
  va_end(more);
  const auto create = [&] { return ORIGINAL(open)(path, flags, mode); };
  return (flags & O_EXCL) != 0 ? create_for_mktemp(path, create) : create();
}

REPLACE(int, mkdir, (const char* path, mode_t mode)) {
  return create_for_mktemp(path, [&] { return ORIGINAL(mkdir)(path, mode); });
}

REPLACE(int, mkostemps, (char* pattern, int suffix, int flags)) {
  if (!is_on()) return ORIGINAL(mkostemps)(pattern, suffix, flags);
  return create_named(pattern, suffix,
                      [&] { return open(pattern, (flags & ~O_ACCMODE) | O_RDWR | O_CREAT | O_EXCL, 0600); });
}

REPLACE(int, mkostemps64, (char* pattern, int suffix, int flags)) { return replaced_mkostemps(pattern, suffix, flags); }
REPLACE(int, mkstemps, (char* pattern, int suffix)) { return replaced_mkostemps(pattern, suffix, 0); }
REPLACE(int, mkstemps64, (char* pattern, int suffix)) { return replaced_mkostemps(pattern, suffix, 0); }
REPLACE(int, mkostemp, (char* pattern, int flags)) { return replaced_mkostemps(pattern, 0, flags); }
REPLACE(int, mkostemp64, (char* pattern, int flags)) { return replaced_mkostemps(pattern, 0, flags); }
REPLACE(int, mkstemp, (char* pattern)) { return replaced_mkostemps(pattern, 0, 0); }
REPLACE(int, mkstemp64, (char* pattern)) { return replaced_mkostemps(pattern, 0, 0); }

REPLACE(char*, mkdtemp, (char* pattern)) {
  if (!is_on()) return ORIGINAL(mkdtemp)(pattern);
  return create_named(pattern, 0, [&] { return mkdir(pattern, 0700); }) == 0 ? pattern : nullptr;
}

}  // namespace ordito::inject
