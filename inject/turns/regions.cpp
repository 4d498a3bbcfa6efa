#include "turns/regions.hpp"

#include <dlfcn.h>
#include <execinfo.h>
#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <mutex>
#include <ranges>
#include <set>

#include "demangled.hpp"
#include "protocol.hpp"
#include "turns/patches.hpp"

namespace ordito::turns {
namespace {

void write_to(long file, const std::string& line) { system_call(SYS_write, file, line.data(), line.size()); }

void log(const std::string& line) {
  const char* path = std::getenv(protocol::kRegionLog);
  const long file = path == nullptr ? -1 : system_call(SYS_open, path, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0600);
  if (file < 0) return;
  write_to(file, line + "\n");
  system_call(SYS_close, file);
}

template <class Holds>
bool has_word(const char* variable, const char* otherwise, const Holds& holds) {
  const char* list = std::getenv(variable);
  for (const auto word : std::views::split(std::string_view(list != nullptr ? list : otherwise), ',')) {
    if (!word.empty() && holds(std::string_view(word.begin(), word.end()))) return true;
  }
  return false;
}

void say(const std::string& id, std::string name, const std::string& why) {
  constexpr std::size_t kMostNotes = 8;
  static SpinLock mutex;
  static auto* const kSaid = new std::set<std::string>;
  const std::scoped_lock lock(mutex);
  if (!kSaid->insert(id + why).second) return;
  log("note\t" + id + "\t" + why);
  std::ranges::replace_if(
      name, [](unsigned char c) { return c < ' ' || c > '~'; }, '?');
  if (kSaid->size() <= kMostNotes) write_to(STDERR_FILENO, "ordito: " + name + " may still vary: " + why + "\n");
}

/// The function of a region has no exported name, but one that leads to it often has.
std::string caller_in(const Module& module) {
  std::array<void*, 32> frames{};
  for (void* frame : std::span(frames.data(), backtrace(frames.data(), frames.size()))) {
    Dl_info found{};
    if (module.has(frame) && dladdr(frame, &found) != 0 && found.dli_sname != nullptr) return found.dli_sname;
  }
  return "-";
}

/// Says whether its regions of that kind can take turns, and names what in it cannot.
bool is_understood(Module& module, Kind kind) {
  std::atomic<int>& known = module.is_safe.at(static_cast<std::size_t>(kind));
  if (known != 0) return known > 0;
  bool is_safe = true;
  interpose::for_each_import(module.base, module.segments, [&](std::string_view symbol, const auto& /*relocation*/) {
    const Import use = judge_import(symbol, kind);
    if (use == Import::known) return;
    is_safe = is_safe && use != Import::forbids;
    const std::string name = inject::short_name(inject::demangled(std::string(symbol)));
    say(std::string(module.name()), std::string(module.name()),
        "it calls " + name +
            (use == Import::forbids ? ", so its regions take no turns" : ", whose order is not fixed"));
  });
  known = is_safe ? 1 : -1;
  return is_safe;
}

}  // namespace

Region::Region(const void* function, Kind kind, const char* type) : module(Module::of(function)), function_(function) {
  std::array<char, 20> offset{};
  std::snprintf(offset.data(), offset.size(), "%lx", reinterpret_cast<std::uintptr_t>(function) - module.base);
  id_ = std::string(module.name()) + "+0x" + offset.data();
  const std::string caller = caller_in(module);
  Dl_info own{};
  const std::string symbol = dladdr(function, &own) != 0 && own.dli_saddr == function ? own.dli_sname : "";
  const std::string what = type != nullptr && *type != 0 ? type + (*type == '*' ? 1 : 0) : "-";
  name_ = "the region " + id_ + (caller == "-" ? "" : " under " + inject::short_name(inject::demangled(caller)));
  constexpr std::array kKinds{"openmp", "tbb", "threads"};
  log("region\t" + id_ + "\t" + kKinds.at(static_cast<std::size_t>(kind)) + "\t" + module.path + "\t" + offset.data() +
      "\t" + what + "\t" + caller);

  const std::string names = std::string(module.name()) + " " + symbol + " " + what + " " + caller;
  const auto names_it = [&](std::string_view word) {
    return word == protocol::kAllRegions ? kind != Kind::threads : word == id_ || names.find(word) != std::string::npos;
  };
  mode = has_word(protocol::kAlone, "", names_it)                        ? Mode::alone
         : has_word(protocol::kRegions, protocol::kAllRegions, names_it) ? Mode::in_turns
                                                                         : Mode::free;
  if (mode != Mode::free && !is_understood(module, kind)) mode = Mode::free;
  // A pipeline's tasks are the runtime's own, and run on one thread.
  if (mode == Mode::free || module.name().starts_with("libtbb")) return;
  if (const std::size_t left = patch_atomics(module, function); left > 0)
    note_file(module, "some of its atomic instructions cannot be reached");
  module.takes_turns = true;
}

Region& Region::of(const void* function, Kind kind, const char* type) {
  static std::array<std::atomic<Region*>, 1024> lists;
  std::atomic<Region*>& list = lists[reinterpret_cast<std::uintptr_t>(function) / 16 % lists.size()];
  for (Region* made = nullptr;;) {
    Region* const first = list;
    for (Region* region = first; region != nullptr; region = region->next_) {
      if (region->function_ == function) return *region;
    }
    if (made == nullptr) made = new Region(function, kind, type);
    made->next_ = first;
    if (Region* expected = first; list.compare_exchange_strong(expected, made)) return *made;
  }
}

void Region::note(const std::string& why) const { say(id_, name_, why); }

void Region::log_sharing() {
  if (!shares_.exchange(true)) log("shares\t" + id_);
}

bool are_threads_asked_for() {
  const auto is_name = [](std::string_view word) { return word != protocol::kAllRegions; };
  return std::getenv(protocol::kRegionLog) != nullptr || has_word(protocol::kRegions, "", is_name) ||
         has_word(protocol::kAlone, "", is_name);
}

void note_file(const Module& module, const std::string& why) {
  const std::string name(module.name());
  if (module.takes_turns || has_word(protocol::kRegions, protocol::kAllRegions, [](std::string_view) { return true; }))
    say(name, name, why);
}

}  // namespace ordito::turns
