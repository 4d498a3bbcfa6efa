// The steps from a kernel to its twin. Each analyses the body that the last one left, and may throw a Refusal.
#pragma once

#include <array>

#include "ptx/twin.hpp"

namespace ordito::ptx {

/// Turns each loop that only adds or subtracts by compare-and-swap into one atomic add.
void add_in_place_of_swaps(Draft& draft);
/// Makes CUB's and Thrust's scans of floats repeat.
void fix_look_back(Draft& draft);
/// Has the adds that can wait for the kernel's end go to a shadow, keeps lanes in step, and marks the requests.
void put_off_adds(Draft& draft);
/// Gives the atomics whose order could be seen a fixed one.
void run_in_rounds(Draft& draft);
/// For any purpose but a twin, those adds stay, and each notes in a protocol::Ledger how much it rounded away.
void note_roundings(Draft& draft);
/// A module of its own would have other variables than the program's. So the kernel gets their addresses as arguments.
void bind_variables(Draft& draft);

inline constexpr std::array kPasses{add_in_place_of_swaps, fix_look_back,  put_off_adds,
                                    run_in_rounds,         note_roundings, bind_variables};

}  // namespace ordito::ptx
