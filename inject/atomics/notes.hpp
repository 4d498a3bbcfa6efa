// The one note with which a program ends if some kernel that it launched may still vary.
#pragma once

#include <string>

#include "atomics/shadow.hpp"

namespace ordito::atomics {

void note(const std::string& symbol, const std::string& text);
/// They are read at the end, so they must last.
void note_findings(const std::string& symbol, const Findings& findings);

}  // namespace ordito::atomics
