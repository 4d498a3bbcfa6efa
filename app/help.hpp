// What tells of all the commands at once.
#pragma once

#include "command.hpp"

namespace ordito::app {

using Commands = std::vector<std::unique_ptr<Command>>;

/// The text of `ordito --help`.
[[nodiscard]] std::string overview(const Commands& commands);

/// For bash, zsh or fish.
[[nodiscard]] std::string completion_script(const Commands& commands, const std::string& shell);

}  // namespace ordito::app
