// Whether plain text, whose name says nothing, has a structure that spans lines.
#include "base/text.hpp"
#include "formats/readers.hpp"

namespace ordito::formats {
namespace {

bool starts_as_number(std::string_view text) {
  return !text.empty() && std::string_view("0123456789+-.").find(text[0]) != std::string_view::npos;
}

bool depends_on_its_place(std::string_view line) {
  static constexpr std::array<std::string_view, 18> kFirstWords{
      "f",     "l",      "newmtl",   "ply", "OFF", "solid", "facet", "SECTION", "POINTS",
      "CELLS", "$Nodes", "Vertices", "G0",  "G00", "G1",    "G01",   "---",     "-"};
  const std::string_view text = trimmed(line);
  if (text.empty()) return false;
  const std::string_view first = text.substr(0, text.find_first_of(" \t"));
  const std::string_view rest = trimmed(text.substr(first.size()));
  // f and l are common words, and index vertices only before numbers.
  const bool is_keyword =
      std::ranges::count(kFirstWords, first) > 0 && (first.size() > 1 || first == "-" || starts_as_number(rest));
  const bool is_nested = text.data() != line.data() && !starts_as_number(text);
  const bool is_section =
      text.starts_with('[') && text.find(']') + 1 == text.size() && !starts_as_number(text.substr(1));
  const bool goes_on = std::string_view("{[(,:\\").find(text.back()) != std::string_view::npos;
  return is_keyword || is_nested || is_section || goes_on || text.starts_with('<');
}

}  // namespace

bool lines_stand_alone(std::string_view text) {
  for (text = without_bom(text); !text.empty();) {
    if (depends_on_its_place(take_line(text))) return false;
  }
  return true;
}

}  // namespace ordito::formats
