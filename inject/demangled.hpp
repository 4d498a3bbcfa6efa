#pragma once

#include <cxxabi.h>

#include <cstdlib>
#include <memory>
#include <string>

namespace ordito::inject {

inline std::string demangled(const std::string& symbol) {
  const std::unique_ptr<char, void (*)(void*)> name(abi::__cxa_demangle(symbol.c_str(), nullptr, nullptr, nullptr),
                                                    std::free);
  return symbol.starts_with("_Z") && name ? name.get() : symbol;
}

/// Without its arguments, and those of its templates.
inline std::string short_name(const std::string& name) {
  constexpr std::string_view kAnonymous = "(anonymous namespace)::";
  std::string outer;
  int depth = 0;
  for (std::size_t i = name.starts_with("void ") ? 5 : 0; i < name.size(); ++i) {
    if (name.compare(i, kAnonymous.size(), kAnonymous) == 0) {
      i += kAnonymous.size() - 1;
    } else if (name[i] == '<' || name[i] == '(') {
      ++depth;
    } else if (name[i] == '>' || name[i] == ')') {
      --depth;
    } else if (depth == 0) {
      outer += name[i];
    }
  }
  // The namespaces of CUB and Thrust that hold their version.
  for (const char* lead : {"::CUB_", "::THRUST_", "::_V_"}) {
    const std::size_t at = outer.find(lead);
    const std::size_t end = at == std::string::npos ? at : outer.find("::", at + 2);
    if (end != std::string::npos && std::isdigit(outer[at + std::string_view(lead).size()]) != 0)
      outer.erase(at, end - at);
  }
  return outer;
}

}  // namespace ordito::inject
