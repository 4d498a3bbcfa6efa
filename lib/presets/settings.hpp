// The conditions that presets, trials and --vary are made of.
#pragma once

#include "process/conditions.hpp"

namespace ordito::presets {

/// `value`, followed by what the user has in the same variable.
[[nodiscard]] std::string before_users(const std::string& value, const char* name, const char* separator);
[[nodiscard]] std::string users_or(const char* name, const std::string& otherwise);
/// That loads our `sitecustomize`, which sets the frameworks up as they are imported.
[[nodiscard]] std::string python_path();

/// The library that several presets load. Without settings it has nothing to do.
[[nodiscard]] process::Conditions with_library(const process::Conditions& settings = {});
/// For the programs that `only` chooses, or for all if it is empty.
[[nodiscard]] process::Conditions confined(const process::Conditions& conditions, const std::string& only);

/// The program sees so many CPUs, and runs on no more.
[[nodiscard]] process::Conditions seeing_cpus(std::size_t count);
/// Idle threads of OpenMP and OpenBLAS sleep, where they would spin, and MKL does not count the real cores itself.
[[nodiscard]] process::Conditions for_pretended_cpus();
[[nodiscard]] process::Conditions shifted_clock(std::int64_t seconds);
[[nodiscard]] process::Conditions in_zone(const std::string& zone);
[[nodiscard]] process::Conditions in_locale(const std::string& locale);

/// What malloc gives is full of this byte, which is not 255.
[[nodiscard]] process::Conditions filling_heap(std::uint8_t byte);

constexpr std::size_t kSorted = 1;
/// The order 2 is the reverse of that, and any higher one a shuffle of its own.
[[nodiscard]] process::Conditions listing_folders(std::size_t order);

/// The levels of the x86-64 psABI.
enum class Instructions { v2, v3 };

/// Libraries pick no code for later instructions. The CPU must have these.
[[nodiscard]] process::Conditions using_at_most(Instructions level);

}  // namespace ordito::presets
