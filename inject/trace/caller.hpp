// Who launched a kernel.
#pragma once

#include "replay/journal.hpp"

namespace ordito::inject {

/// The file name of the first library or program on this thread's stack that is no part of CUDA.
[[nodiscard]] std::string calling_library();

/// Writes this thread's native stack, and its Python stack if there is one. It may wait for Python's lock, so the other
/// threads must be free to run.
void note_callers(const replay::Journal& journal, std::size_t id);

/// The same with Python's frames alone, which is far quicker.
void note_python_callers(const replay::Journal& journal, std::size_t id);

}  // namespace ordito::inject
