// The one way to take the place of a library's function. A replacement is exported under that function's symbol, so the
// loader binds programs to it. lookup.hpp serves those that ask for it in another way.
// The C library's may be called before our constructors, from a signal handler, or between vfork and exec.
#pragma once

#include <dlfcn.h>

#include <atomic>

namespace ordito::interpose {

/// An original is looked up as our library is loaded, if not before. Later, dlsym could wait for ever for a thread that
/// is loading a library, and would clear the program's dlerror.
template <class Find>
struct Original {
  static void* get() {
    static_cast<void>(kAtStart);
    if (found == nullptr) found = Find()();
    return found;
  }

  static inline std::atomic<void*> found;
  static inline const bool kAtStart = get() != nullptr || dlerror() != nullptr;
};

template <class Find>
void* original(Find /*find*/) {
  return Original<Find>::get();
}

}  // namespace ordito::interpose

// NOLINTBEGIN(bugprone-macro-parentheses)
/// Its callers paste and quote a name at once, since headers make macros of the names of functions.
#define ORDITO_DECLARE_AS(symbol, result, function, parameters) \
  extern "C" __attribute__((visibility("default"))) result function parameters __asm__(symbol)

/// Starts the definition of a function that programs get in place of the next library's.
#define REPLACE(result, name, parameters)                        \
  ORDITO_DECLARE_AS(#name, result, replaced_##name, parameters); \
  extern "C" result replaced_##name parameters

/// The function that was replaced. Before glibc 2.36, dlsym gives the oldest of a function's versions.
#define ORIGINAL_OF_VERSION(name, version)                                        \
  reinterpret_cast<decltype(&replaced_##name)>(ordito::interpose::original([] {   \
    void* found = *version == '\0' ? nullptr : dlvsym(RTLD_NEXT, #name, version); \
    return found != nullptr ? found : dlsym(RTLD_NEXT, #name);                    \
  }))

#define ORIGINAL(name) ORIGINAL_OF_VERSION(name, "")
// NOLINTEND(bugprone-macro-parentheses)
