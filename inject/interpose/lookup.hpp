// Replacements for a library that programs also open and search by themselves, as they do CUDA's. They are listed, so
// that dlsym gives them, and so that objects which the loader has bound past them can be bound again.
#pragma once

#include <map>

#include "interpose/replace.hpp"

namespace ordito::interpose {

struct Listed {
  const char* library;  ///< Its soname.
  const char* symbol;
  void* function;
  /// How the library's own lookup, if it has one, is asked for the function.
  const char* name = nullptr;
  int version = 0;
  const Listed* next = nullptr;
};

/// The list allocates nothing, since dlsym may be called before malloc works.
void list(Listed& replacement);
[[nodiscard]] const Listed* first_listed();

/// For a library that was not preloaded: sends what is already loaded to the replacements, and rewrites the addresses
/// that it has stored, of the libraries' exports and of `others`.
void attach_late(std::map<void*, void*> others);

}  // namespace ordito::interpose

// NOLINTBEGIN(bugprone-macro-parentheses)
/// As REPLACE, and lists it. The function's name begins with `replaced_`; what follows `parameters` goes to Listed.
#define ORDITO_REPLACE_IN(library, symbol, result, function, parameters, ...)                                 \
  ORDITO_DECLARE_AS(symbol, result, function, parameters);                                                    \
  __attribute__((constructor(200))) static void list_##function() {                                           \
    static ordito::interpose::Listed listed{library, symbol, reinterpret_cast<void*>(function), __VA_ARGS__}; \
    ordito::interpose::list(listed);                                                                          \
  }                                                                                                           \
  extern "C" result function parameters

#define REPLACE_IN(library, result, name, parameters) \
  ORDITO_REPLACE_IN(library, #name, result, replaced_##name, parameters)
// NOLINTEND(bugprone-macro-parentheses)
