// Where the threads of a kernel that runs in rounds must stop and ask their scheduler, and whether it can run so.
#pragma once

#include "ptx/origins.hpp"
#include "ptx/waits.hpp"

namespace ordito::ptx {

/// What a launch must know of a twin that runs in rounds.
struct Rounds {
  bool is_in_grid = false;  ///< It asks in global memory, so its blocks must be resident.
  bool may_wait = false;    ///< For blocks that the kernel's own launch would have had running.
};

struct Requests {
  Marks asks;        ///< Empty if no result depends on the order of atomics.
  Marks polls;       ///< A thread may wait here. If it does not ask, it must let the others go on now and then.
  Marks acts;        ///< If idle threads may be skipped: the effects that can be a thread's first.
  Marks ends_alone;  ///< A counter that only moves one way, so a loop on it waits for no other thread.
  Rounds rounds;
  unsigned traits = 0;       ///< Of order::Trait, but for the operations and their sizes.
  bool leaves_adds = false;  ///< Of floats, which neither wait for the kernel's end nor can be asked for.
  Note obstacle;
  bool waits_for_other_work = false;  ///< By a word that it never writes. This is known of any kernel.
};

/// A pass that writes a body puts these before the statements, for the one that makes it run in rounds.
constexpr std::string_view kAsksAndPolls = R"(.pragma "asks and polls";)";
constexpr std::string_view kAsks = R"(.pragma "asks";)";
constexpr std::string_view kPolls = R"(.pragma "polls";)";
constexpr std::string_view kActs = R"(.pragma "acts";)";

/// An atomic whose effect, or whose thread, depends on those that came before.
[[nodiscard]] bool is_ordered(const Statement& s, const Values& values);

/// It says how the order of atomics shows in the results.
[[nodiscard]] inline bool is_about_order(const Note& note) {
  return note.reason == Reason::counter || note.reason == Reason::lock || note.reason == Reason::swaps;
}

/// `put_off` has the adds that go to a shadow.
[[nodiscard]] Requests find_requests(const Module& module, const Function& kernel, const Marks& put_off);

}  // namespace ordito::ptx
