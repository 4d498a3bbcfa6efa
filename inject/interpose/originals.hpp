// A library's own functions, past any that take their place.
#pragma once

#include <dlfcn.h>

#include <atomic>
#include <initializer_list>

namespace ordito::interpose {

using Dlsym = void* (*)(void*, const char*) noexcept;

/// The C library's.
[[nodiscard, gnu::noinline]] inline Dlsym real_dlsym() {
  static std::atomic<void*> found;
  for (const char* version : {"GLIBC_2.34", "GLIBC_2.17", "GLIBC_2.2.5"}) {
    if (found == nullptr) found = dlvsym(RTLD_NEXT, "dlsym", version);
  }
  return reinterpret_cast<Dlsym>(found.load());
}

/// Null if the library is not loaded, or lacks it. One that is found stays loaded.
[[nodiscard]] inline void* look_in(const char* library, const char* symbol) {
  void* loaded = dlopen(library, RTLD_LAZY | RTLD_NOLOAD);
  return loaded == nullptr ? nullptr : real_dlsym()(loaded, symbol);
}

}  // namespace ordito::interpose
