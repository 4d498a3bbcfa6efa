// A program reads its graphs as it made them, whatever their twins have needed.
#pragma once

#include "cuda/driver.hpp"

namespace ordito::atomics {

/// From now on the program's queries leave our nodes out. Only a graph that allocates memory keeps any.
void hide_our_nodes();
[[nodiscard]] bool is_our_node(CUgraphNode node);

}  // namespace ordito::atomics
