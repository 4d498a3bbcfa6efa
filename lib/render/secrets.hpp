// Reports are committed and posted, so the tokens and passwords in a command stay out of them.
#pragma once

#include "render/report.hpp"

namespace ordito::render {

constexpr std::string_view kMask = "[masked]";

/// A line for a shell, or any other text.
[[nodiscard]] std::string masked(const std::string& text);
/// A command's words.
[[nodiscard]] std::vector<std::string> masked(const std::vector<std::string>& words);

/// Masks the secrets of `words` and of the environment wherever the report repeats them, as in what the command
/// printed.
void mask_echoes(const std::vector<std::string>& words, Report& report);

}  // namespace ordito::render
