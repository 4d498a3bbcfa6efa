// Some of cuDNN's kernels leave a few words in their workspace that differ between launches, and that no result
// depends on.
#pragma once

#include "replay/machine.hpp"

namespace ordito::inject {

/// Follows the calls of cuDNN's graph API from the libraries that are loaded by now.
void watch_workspaces();

/// Of the call that this thread is in; otherwise empty.
[[nodiscard]] replay::Span current_workspace();

}  // namespace ordito::inject
