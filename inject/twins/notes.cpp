#include "twins/notes.hpp"

#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cstdio>
#include <mutex>
#include <set>
#include <vector>

#include "demangled.hpp"
#include "ptx/twin.hpp"
#include "sums/pool.hpp"

namespace ordito::atomics {
namespace {

struct Notes {
  std::mutex mutex;
  std::set<std::string> named;
  std::mutex watched_mutex;
  std::atomic<pid_t> process =
      0;  ///< That watches. One that is forked from it has neither its threads nor its findings.
  std::vector<std::pair<std::string, const Findings*>> watched;
};

Notes& notes() {
  static auto* const kNotes = new Notes;
  return *kNotes;
}

std::string shortened(const std::string& symbol) {
  constexpr std::size_t kLongest = 80;
  std::string name = inject::short_name(inject::demangled(symbol));
  std::ranges::replace_if(
      name, [](unsigned char c) { return c < ' ' || c > '~'; }, '?');
  return name.size() > kLongest ? name.substr(0, kLongest) + "..." : name;
}

}  // namespace

void note(const std::string& symbol, const protocol::Note& why) {
  constexpr std::size_t kMostKernels = 8;
  const std::string name = shortened(symbol);
  const std::scoped_lock lock(notes().mutex);
  if (!notes().named.insert(name).second) return;
  if (notes().named.size() <= kMostKernels)
    std::fprintf(stderr, "ordito: %s may still vary: %s\n", name.c_str(),
                 why.words(ptx::is_float_scan(symbol)).c_str());
  if (notes().named.size() == kMostKernels + 1)
    std::fputs("ordito: more kernels may; 'ordito trace --preset gpu' says which do\n", stderr);
}

void watch_findings(const std::string& symbol, const Findings& findings) {
  const std::scoped_lock lock(notes().watched_mutex);
  notes().process = getpid();
  Pools::when_quiet = note_findings;
  notes().watched.emplace_back(symbol, &findings);
}

[[gnu::destructor]] void note_findings() {
  if (notes().process != getpid()) return;
  const std::scoped_lock lock(notes().watched_mutex);
  std::erase_if(notes().watched, [](const auto& each) {
    const Findings& found = *each.second;
    using protocol::Reason;
    const Reason reason = load_volatile(&found.ran_out) != 0         ? Reason::no_room
                          : load_volatile(&found.added_plainly) != 0 ? Reason::unwatched_shared
                          : load_volatile(&found.rounded_early) != 0 ? Reason::rounded_early
                                                                     : Reason::none;
    if (reason != Reason::none) note(each.first, {reason});
    return reason != Reason::none;
  });
}

}  // namespace ordito::atomics
