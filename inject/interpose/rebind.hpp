// A library that is loaded after a program has started comes too late for the loader's bindings, and for the addresses
// that CUDA's runtime has already asked the driver for. So it rewrites both.
#pragma once

#include <map>
#include <string_view>

namespace ordito::interpose {

struct Replacements {
  std::map<std::string_view, void*> by_symbol;
  std::map<void*, void*> by_address;
  const char* first = nullptr;  ///< If given, the loader's own name of an object. Those before it are left alone.
};

/// In all that is loaded, but for the system's libraries, the driver's and ours.
void rebind(Replacements replacements);

}  // namespace ordito::interpose
