// What the build tells the launching library about a kernel, as a string in the program.
#pragma once

#include <sstream>
#include <string>
#include <vector>

namespace ordito::atomics {

struct Plan {
  bool has_twin = false;
  std::size_t arguments = 0;
  bool has_other_targets = false;
  std::size_t variable_bytes = 0;
  std::vector<std::pair<std::size_t, std::size_t>> pointers = {};
  std::vector<std::string> notes = {};

  [[nodiscard]] std::string text() const {
    std::ostringstream out;
    out << has_twin << ' ' << arguments << ' ' << has_other_targets << ' ' << variable_bytes << ' ' << pointers.size();
    for (const auto& [argument, offset] : pointers) out << ' ' << argument << ' ' << offset;
    for (const std::string& note : notes) out << '|' << note;
    return out.str();
  }

  static Plan read(const char* text) {
    std::istringstream in(text);
    in.imbue(std::locale::classic());
    Plan plan;
    std::size_t count = 0;
    in >> plan.has_twin >> plan.arguments >> plan.has_other_targets >> plan.variable_bytes >> count;
    plan.pointers.resize(count);
    for (auto& [argument, offset] : plan.pointers) in >> argument >> offset;
    in.ignore();
    for (std::string note; std::getline(in, note, '|');) plan.notes.push_back(note);
    return plan;
  }
};

}  // namespace ordito::atomics
