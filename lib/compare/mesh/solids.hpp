// What cells have that faces do not: a type, and corners that each have a part to play.
#pragma once

#include "data/model.hpp"

namespace ordito::compare {

/// Makes both into columns, so that the matcher pairs only cells of one type, and turns only polygons.
void add_cell_columns(Model& model);

/// Turns each straight solid to start as its corners' positions say, whatever their numbers. The solids stay the same,
/// and none is turned inside out. False if there is none.
bool turn_solids(Model& model);

}  // namespace ordito::compare
