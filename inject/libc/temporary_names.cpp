// The C library draws temporary names from the kernel itself. These come from the thread's stream, and are still
// created exclusively, so a name that is taken gives way to the next.
#include <fcntl.h>
#include <sys/stat.h>

#include <cerrno>
#include <cstdarg>
#include <cstring>

#include "interpose/replace.hpp"
#include "random.hpp"
#include "settings.hpp"

namespace ordito::inject {
namespace {

bool is_on() {
  tally(protocol::event::kTemporaryName);
  return settings().fixes_temporary_names;
}

/// `create` gives a negative number for failure.
template <class Create>
int try_names(char* marks, std::size_t count, const Create& create) {
  constexpr std::string_view kLetters = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789";
  constexpr int kMostTries = 1 << 20;
  const int error = errno;
  for (int tries = 0; tries < kMostTries; ++tries) {
    for (std::size_t i = 0; i < count; ++i) {
      std::uint32_t bits = 0;
      fill_random(&bits, sizeof bits);
      marks[i] = kLetters[bits % kLetters.size()];
    }
    const int result = create();
    if (result >= 0) errno = error;
    if (result >= 0 || errno != EEXIST) return result;
  }
  return -1;
}

template <class Create>
int create_named(char* pattern, int suffix, const Create& create) {
  constexpr int kMarks = 6;
  const auto start = static_cast<std::ptrdiff_t>(std::strlen(pattern)) - suffix - kMarks;
  if (suffix >= 0 && start >= 0 && std::strncmp(pattern + start, "XXXXXX", kMarks) == 0)
    return try_names(pattern + start, kMarks, create);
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
  return try_names(const_cast<char*>(name.end()) - command.marks, command.marks, create);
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
