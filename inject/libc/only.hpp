// --only: the presets' conditions travel in the environment, unused, until a program that matches is started.
#pragma once

namespace ordito::inject {

[[nodiscard]] bool is_chosen(char* const* arguments, char* const* environment);

/// Fills `chosen`, which has room for as many entries as `environment`, with the chosen program's variables.
void fill_environment(char* const* environment, char** chosen);

}  // namespace ordito::inject
