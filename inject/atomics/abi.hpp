// What a rewritten kernel, the library that launches it and a trace agree on.
#pragma once

#include <string_view>

#include "ordito/exact/detail/host_device.hpp"

namespace ordito::atomics {

/// The exact twin of a kernel has its name and one of these. The second keeps to the registers of the largest block.
constexpr std::string_view kTwin = "_ordito_exact";
constexpr std::string_view kLeanTwin = "_ordito_exact_lean";
constexpr int kLeanRegisters = 64;

/// Programs name it, and their twins assume this file and shadow.hpp. A change to either needs a new name beside it.
constexpr const char* kLaunchFunction = "ordito_atomics_launch_1";

struct Page;
struct Shadow;

/// A twin's last argument.
struct TwinArgument {
  Page* table;
  kernels::u64 mask;
  Shadow* shadow;
  /// The CUfunction that must follow it, with the arguments (shadow, a Report* or null, bool measures).
  void* rounder;
  unsigned rounder_blocks;
};

constexpr unsigned kRounderThreads = 256;

/// What the rounding kernel tells the host about a kernel.
struct Report {
  kernels::u64 most_pages;
  kernels::u64 most_words;
  kernels::u64 rounded_early;
};

/// The name of the kernel that a symbol is a twin of; otherwise the symbol.
constexpr std::string_view original_of(std::string_view symbol) {
  for (const std::string_view suffix : {kTwin, kLeanTwin}) {
    if (symbol.ends_with(suffix)) return symbol.substr(0, symbol.size() - suffix.size());
  }
  return symbol;
}

}  // namespace ordito::atomics
