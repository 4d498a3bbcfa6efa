// --convert: a file as what the user's own program makes of it.
#pragma once

#include "formats/source.hpp"

namespace ordito::diff {

/// Throws unless it is GLOB=COMMAND, with {in} in the command.
void check_converter(const std::string& converter);

/// The first whose glob matches; null if none does.
[[nodiscard]] const std::string* find_converter(const std::vector<std::string>& converters, const fs::path& name);

/// The files that the command leaves in {out}, or without one what it prints. Throws if it fails or makes nothing.
/// `stored` is the file as it is stored. Errors do not name it.
[[nodiscard]] Folder convert(const std::string& converter, const formats::Source& stored);

}  // namespace ordito::diff
