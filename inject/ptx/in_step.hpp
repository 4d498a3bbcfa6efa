// Keeps a warp's lanes in step.
//
// Lanes that part at a branch meet again where its paths do, and kernels count on that although PTX does not promise
// it. The hardware gives it up for lanes that wait for a lock, as those in a twin's helpers may. So a twin notes which
// lanes go into such a stretch of code together, and has them wait for each other at its end.
#pragma once

#include "ptx/flow.hpp"

namespace ordito::ptx {

/// The lanes that go on together at a statement's end.
struct Parting {
  std::size_t statement;
  std::string condition;  ///< Under which they enter the stretch; empty if all do.
};

/// Every thread that enters it ends, or comes to its end. No lane in it waits for another.
struct Stretch {
  std::vector<Parting> entries;
  std::size_t end;  ///< The first statement after it.
};

struct Stretches {
  std::vector<Stretch> closed;
  Marks open_ends;  ///< Where lanes may be left apart, since waiting there could hang them.
};

/// Of the branches that have a statement which `parts` the lanes on some path, and whose end `matters`.
[[nodiscard]] Stretches find_stretches(std::span<const Statement> body, const Blocks& blocks, const Marks& parts,
                                       const Marks& waits, const Marks& matters);

}  // namespace ordito::ptx
