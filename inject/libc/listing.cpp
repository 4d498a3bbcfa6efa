// Gives a folder's entries in an order of our choice. They are all read at the first call, as POSIX allows.
#include <dirent.h>
#include <fcntl.h>
#include <glob.h>
#include <linux/magic.h>
#include <sys/statfs.h>

#include <algorithm>
#include <cerrno>
#include <cstddef>
#include <cstdlib>
#include <cstring>
#include <utility>

#include "arith/random.hpp"
#include "interpose/replace.hpp"
#include "settings.hpp"

namespace ordito::inject {

extern "C" __attribute__((visibility("default"))) dirent64* replaced_readdir64(DIR* folder) __asm__("readdir64");

namespace {

struct Listing {
  std::atomic<DIR*> folder;
  dirent64** entries;
  std::size_t count;
  std::size_t next;
  int error;  ///< What ended the reading.
};

/// A table without a lock, which a fork could leave held.
std::array<Listing, 4096> listings;
std::atomic<std::size_t> used;

Listing* listing_of(const DIR* folder) {
  for (std::size_t i = 0; i < used; ++i) {
    if (listings[i].folder == folder) return &listings[i];
  }
  return nullptr;
}

void arrange(Listing& listing) {
  dirent64** const end = listing.entries + listing.count;
  const std::uint64_t way = settings().listing;
  if (way == 2) return std::reverse(listing.entries, end);
  std::sort(listing.entries, end, [&](const dirent64* a, const dirent64* b) {
    return way == 1 ? std::strcmp(a->d_name, b->d_name) < 0
                    : kernels::mix(hash_of(a->d_name) + way) < kernels::mix(hash_of(b->d_name) + way);
  });
}

/// Says whether there was memory for it.
bool append(Listing& listing, const dirent64& entry) {
  if ((listing.count & (listing.count - 1)) == 0) {
    void* larger = std::realloc(listing.entries, 2 * (listing.count + 1) * sizeof(void*));
    if (larger == nullptr) return false;
    listing.entries = static_cast<dirent64**>(larger);
  }
  void* copy = std::malloc(entry.d_reclen);
  if (copy != nullptr)
    listing.entries[listing.count++] = static_cast<dirent64*>(std::memcpy(copy, &entry, entry.d_reclen));
  return copy != nullptr;
}

void read_all(Listing& listing) {
  const auto next = ORIGINAL(readdir64);
  const int error = errno;
  errno = 0;
  for (const dirent64* entry = next(listing.folder); entry != nullptr && append(listing, *entry);
       entry = next(listing.folder))
    errno = 0;
  listing.error = std::exchange(errno, error);
  arrange(listing);
}

/// Null if the order is left alone.
Listing* opened(DIR* folder) {
  static std::atomic<bool> is_tallied;
  if (!is_tallied.exchange(true)) tally(protocol::event::kListed);
  if (settings().listing == 0) return nullptr;
  if (Listing* known = listing_of(folder)) return known;
  for (std::size_t i = 0; i < listings.size(); ++i) {
    if (DIR* none = nullptr; !listings[i].folder.compare_exchange_strong(none, folder)) continue;
    for (std::size_t seen = used; seen <= i && !used.compare_exchange_weak(seen, i + 1);) continue;
    read_all(listings[i]);
    return &listings[i];
  }
  return nullptr;
}

void forget(const DIR* folder) {
  Listing* listing = folder == nullptr ? nullptr : listing_of(folder);
  if (listing == nullptr) return;
  std::for_each(listing->entries, listing->entries + listing->count, std::free);
  std::free(std::exchange(listing->entries, nullptr));
  listing->count = listing->next = 0;
  listing->folder = nullptr;
}

/// The C library's own walks do not go through readdir as programs do.
void note_unsorted(bool is_unsorted) {
  if (is_unsorted && settings().listing != 0) tally(protocol::event::kListedAlone, program_invocation_short_name);
}

}  // namespace

// NOLINTBEGIN(bugprone-macro-parentheses)
#define REPLACE_WALKS(bits)                                                                                \
  REPLACE(int, scandir##bits, (const char* path, void* list, void* filter, void* order)) {                 \
    return note_unsorted(order == nullptr), ORIGINAL(scandir##bits)(path, list, filter, order);            \
  }                                                                                                        \
  REPLACE(int, scandirat##bits, (int folder, const char* path, void* list, void* filter, void* order)) {   \
    return note_unsorted(order == nullptr), ORIGINAL(scandirat##bits)(folder, path, list, filter, order);  \
  }                                                                                                        \
  REPLACE(void*, fts##bits##_open, (void* paths, int flags, void* order)) {                                \
    return note_unsorted(order == nullptr), ORIGINAL(fts##bits##_open)(paths, flags, order);               \
  }                                                                                                        \
  REPLACE(int, ftw##bits, (const char* path, void* visit, int files)) {                                    \
    return note_unsorted(true), ORIGINAL(ftw##bits)(path, visit, files);                                   \
  }                                                                                                        \
  REPLACE(int, nftw##bits, (const char* path, void* visit, int files, int flags)) {                        \
    return note_unsorted(true), ORIGINAL_OF_VERSION(nftw##bits, "GLIBC_2.3.3")(path, visit, files, flags); \
  }                                                                                                        \
  REPLACE(int, glob##bits, (const char* pattern, int flags, void* on_error, void* paths)) {                \
    note_unsorted((flags & (GLOB_NOSORT | GLOB_ALTDIRFUNC)) == GLOB_NOSORT &&                              \
                  std::strpbrk(pattern, "*?[") != nullptr);                                                \
    return ORIGINAL_OF_VERSION(glob##bits, "GLIBC_2.27")(pattern, flags, on_error, paths);                 \
  }
// NOLINTEND(bugprone-macro-parentheses)

REPLACE_WALKS()
REPLACE_WALKS(64)

/// GNU's find, du and grep sort a large folder by inode, to spare a disk, unless it lies in memory. So a folder on a
/// local disk is said to.
REPLACE(int, fstatfs64, (int file, struct statfs64* about)) {
  const int result = ORIGINAL(fstatfs64)(file, about);
  if (result != 0 || settings().listing == 0 || (fcntl(file, F_GETFL) & O_DIRECTORY) == 0) return result;
  const auto type = static_cast<std::uint32_t>(about->f_type);
  const bool is_remote = type == NFS_SUPER_MAGIC || type == AFS_SUPER_MAGIC || type == 0xFF534D42;  // The last is CIFS.
  if (about->f_blocks > 0 && !is_remote) about->f_type = TMPFS_MAGIC;
  return result;
}

static_assert(sizeof(struct statfs) == sizeof(struct statfs64));
REPLACE(int, fstatfs, (int file, struct statfs64* about)) { return replaced_fstatfs64(file, about); }

REPLACE(dirent64*, readdir64, (DIR * folder)) {
  Listing* listing = opened(folder);
  if (listing == nullptr) return ORIGINAL(readdir64)(folder);
  if (listing->next < listing->count) return listing->entries[listing->next++];
  if (listing->error != 0) errno = listing->error;
  return nullptr;
}

static_assert(offsetof(dirent, d_name) == offsetof(dirent64, d_name));
REPLACE(dirent64*, readdir, (DIR * folder)) { return replaced_readdir64(folder); }

REPLACE(int, readdir64_r, (DIR * folder, dirent64* entry, dirent64** result)) {
  Listing* listing = opened(folder);
  if (listing == nullptr) return ORIGINAL(readdir64_r)(folder, entry, result);
  *result = nullptr;
  if (listing->next >= listing->count) return listing->error;
  const dirent64* next = listing->entries[listing->next++];
  *result =
      static_cast<dirent64*>(std::memcpy(entry, next, offsetof(dirent64, d_name) + std::strlen(next->d_name) + 1));
  return 0;
}

REPLACE(int, readdir_r, (DIR * folder, dirent64* entry, dirent64** result)) {
  return replaced_readdir64_r(folder, entry, result);
}

REPLACE(long, telldir, (DIR * folder)) {
  const Listing* listing = opened(folder);
  return listing == nullptr ? ORIGINAL(telldir)(folder) : static_cast<long>(listing->next);
}

REPLACE(void, seekdir, (DIR * folder, long place)) {
  Listing* listing = opened(folder);
  if (listing == nullptr) return ORIGINAL(seekdir)(folder, place);
  listing->next = static_cast<std::size_t>(place);
}

REPLACE(void, rewinddir, (DIR * folder)) {
  forget(folder);
  ORIGINAL(rewinddir)(folder);
}

REPLACE(int, closedir, (DIR * folder)) {
  forget(folder);
  return ORIGINAL(closedir)(folder);
}

}  // namespace ordito::inject
