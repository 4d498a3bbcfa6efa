#include "atomics/notes.hpp"

#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <mutex>
#include <vector>

#include "demangled.hpp"

namespace ordito::atomics {
namespace {

struct Notes {
  std::mutex mutex;
  pid_t process = getpid();
  std::vector<std::pair<std::string, std::string>> said;
  std::vector<std::pair<std::string, const Findings*>> watched;
};

Notes& notes() {
  static auto* const kNotes = new Notes;
  return *kNotes;
}

std::string shortened(std::string name) {
  constexpr std::size_t kLongest = 100;
  std::ranges::replace_if(
      name, [](unsigned char c) { return c < ' ' || c > '~'; }, '?');
  return name.size() > kLongest ? name.substr(0, kLongest) + "..." : name;
}

[[gnu::destructor]] void say_notes() {
  constexpr std::size_t kMostLines = 8;
  if (notes().process != getpid()) return;
  for (const auto& [symbol, findings] : notes().watched) {
    if (findings->rounded_early != 0)
      note(symbol, "it reads or writes words that it has added to, so their sums are rounded there");
    if (findings->added_plainly != 0)
      note(symbol, "its adds in shared memory stay as they are: it also uses that in ways that cannot be watched");
    if (findings->ran_out != 0)
      note(symbol, "some of its adds stayed as they were: there was no memory for their shadow");
  }
  const std::scoped_lock lock(notes().mutex);
  const auto& said = notes().said;
  if (said.empty()) return;
  std::string text = "ordito: these kernels may still vary; 'ordito trace' says whether they do:\n";
  for (std::size_t i = 0; i < std::min(said.size(), kMostLines); ++i)
    text += "  " + shortened(inject::demangled(said[i].first)) + ": " + said[i].second + "\n";
  if (said.size() > kMostLines) text += "  and " + std::to_string(said.size() - kMostLines) + " more\n";
  std::fputs(text.c_str(), stderr);
}

}  // namespace

void note(const std::string& symbol, const std::string& text) {
  const std::scoped_lock lock(notes().mutex);
  if (std::ranges::count(notes().said, std::pair(symbol, text)) == 0) notes().said.emplace_back(symbol, text);
}

void note_findings(const std::string& symbol, const Findings& findings) {
  const std::scoped_lock lock(notes().mutex);
  notes().watched.emplace_back(symbol, &findings);
}

}  // namespace ordito::atomics
