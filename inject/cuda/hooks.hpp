// Takes the place of the driver's functions, also for programs that find them by cuGetProcAddress.
#pragma once

#include "cuda/driver.hpp"
#include "interpose/lookup.hpp"

namespace ordito::cuda {

/// As interpose::attach_late, with the addresses that cuGetProcAddress may have given.
void attach_late();

}  // namespace ordito::cuda

// NOLINTBEGIN(bugprone-macro-parentheses)
/// Starts the definition of a hook. `name` is as cuGetProcAddress takes it, with a version that cudaTypedefs.h has for
/// that form.
#define HOOK(symbol, name, version, parameters) \
  ORDITO_REPLACE_IN(ordito::cuda::kDriver, #symbol, CUresult, replaced_##symbol, parameters, name, version)

/// The function that was hooked.
#define UNHOOKED(symbol) ORDITO_IN_DRIVER(decltype(&replaced_##symbol), #symbol)
// NOLINTEND(bugprone-macro-parentheses)
