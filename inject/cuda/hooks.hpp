// Takes the place of the driver's functions, however a program finds them: by linking, by dlsym or by cuGetProcAddress.
#pragma once

#include <vector>

#include "cuda/driver.hpp"

namespace ordito::cuda {

struct Hook {
  const char* symbol;
  const char* name;  ///< As cuGetProcAddress takes it, with the version.
  int version;
  void* function;

  /// What cuGetProcAddress gives for it, or null.
  [[nodiscard]] void* as_given_by_driver() const;
};

[[nodiscard]] std::vector<Hook>& hooks();

/// Our function in place of another library's than the driver's, if `found` is one that we stand in for; else null.
[[nodiscard]] void* stand_in_for(const char* name, void* found);

/// For a library that was not preloaded: sends what is already loaded to the hooks.
void attach_late();

}  // namespace ordito::cuda

// NOLINTBEGIN(bugprone-macro-parentheses)
/// Starts the definition of a hook. The version is one that cudaTypedefs.h has for that form.
#define HOOK(symbol, name, version, parameters)                                                           \
  extern "C" __attribute__((visibility("default"))) CUresult hooked_##symbol parameters __asm__(#symbol); \
  __attribute__((constructor(200))) static void list_##symbol() {                                         \
    ordito::cuda::hooks().push_back({#symbol, name, version, reinterpret_cast<void*>(hooked_##symbol)});  \
  }                                                                                                       \
  extern "C" CUresult hooked_##symbol parameters

/// The function that was hooked.
#define UNHOOKED(symbol)                                                  \
  reinterpret_cast<decltype(&hooked_##symbol)>([] {                       \
    static void* const kFunction = ordito::cuda::find_in_driver(#symbol); \
    return kFunction;                                                     \
  }())
// NOLINTEND(bugprone-macro-parentheses)
