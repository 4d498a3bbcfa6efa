// The arrays of a folder are partners, as those of one file are: vertices.npy may not move without cells.npy.
#pragma once

#include "diff/walk.hpp"

namespace ordito::diff {

/// Makes `changed` what moved without its partners, and `reordered` what moved or was renumbered with them.
void hold_against_neighbours(const Listing& a, const Listing& b, Visitor& visitor, const compare::Tolerance& tolerance,
                             Walk& walked, const Holder* holder);

}  // namespace ordito::diff
