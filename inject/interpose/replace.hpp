// How the preloaded library takes the place of the C library's functions. It may be called before its constructors,
// from a signal handler, or between vfork and exec. It links to no C++ library.
#pragma once

#include <dlfcn.h>

#include <atomic>

// NOLINTBEGIN(bugprone-macro-parentheses)
/// Starts the definition of a function that programs get in place of the C library's.
#define REPLACE(result, name, parameters)                                                             \
  extern "C" __attribute__((visibility("default"))) result replaced_##name parameters __asm__(#name); \
  extern "C" result replaced_##name parameters

/// The function that was replaced. Before glibc 2.36, dlsym gives the oldest of a function's versions.
#define ORIGINAL_OF_VERSION(name, version)                                               \
  reinterpret_cast<decltype(&replaced_##name)>([] {                                      \
    static std::atomic<void*> found;                                                     \
    if (found == nullptr && *version != '\0') found = dlvsym(RTLD_NEXT, #name, version); \
    if (found == nullptr) found = dlsym(RTLD_NEXT, #name);                               \
    return found.load();                                                                 \
  }())

#define ORIGINAL(name) ORIGINAL_OF_VERSION(name, "")
// NOLINTEND(bugprone-macro-parentheses)
