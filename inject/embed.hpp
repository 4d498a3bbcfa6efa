#pragma once

/// Defines `const char name[]` as a file that the build has made, and a zero byte.
#define ORDITO_EMBED(name, path)                                                                   \
  asm(".pushsection .rodata\n.balign 16\n" #name ":\n.incbin \"" path "\"\n.byte 0\n.popsection"); \
  extern "C" __attribute__((visibility("hidden"))) const char name[]  // NOLINT(bugprone-macro-parentheses)
