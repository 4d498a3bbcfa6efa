// Reports are committed and posted, so tokens and passwords stay out of them. Those that the environment or any command
// has are remembered, and masked in the two places through which all output passes: a Report, and the terminal.
#pragma once

#include "render/report.hpp"

namespace ordito::render {

constexpr std::string_view kMask = "[masked]";

/// A line for a shell, or any other text. Its secrets are remembered.
[[nodiscard]] std::string masked(const std::string& text);
/// A command's words.
[[nodiscard]] std::vector<std::string> masked(const std::vector<std::string>& words);

/// Remembers the secrets among these words.
void note_secrets(const std::vector<std::string>& words);

/// Masks all that are remembered, also where an excerpt has cut one.
[[nodiscard]] std::string without_secrets(std::string text);
void remove_secrets(Report& report);

}  // namespace ordito::render
