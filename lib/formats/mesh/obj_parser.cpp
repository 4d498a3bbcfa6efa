#include "formats/mesh/obj_parser.hpp"

#include <algorithm>

namespace ordito::formats {

ObjStatement classify_obj_statement(const Scanner& scanner, std::string_view keyword) {
  using Words = std::initializer_list<std::string_view>;
  const auto among = [&](Words words) { return std::find(words.begin(), words.end(), keyword) != words.end(); };
  if (among({"vn", "vt", "vp", "l", "p"})) return ObjStatement::numbers;
  if (among({"g", "o", "s", "usemtl", "mtllib", "mg", "usemap", "maplib", "lod", "bevel", "c_interp", "d_interp",
             "shadow_obj", "trace_obj"})) {
    return ObjStatement::name;
  }
  if (among({"surf", "curv", "curv2", "cstype", "deg", "bmat", "step", "parm", "trim", "hole", "scrv", "sp", "end",
             "con", "ctech", "stech"})) {
    return ObjStatement::curved;
  }
  if (keyword.find("\xC2\xA0") != std::string_view::npos) {
    scanner.fail("{} has a non-breaking space in it", excerpt(keyword));
  }
  const auto is_letter = [](char c) { return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || c == '_'; };
  const bool like_geometry = std::string_view("vVfF").find(keyword[0]) != std::string_view::npos &&
                             (keyword.size() == 1 || !is_letter(keyword[1]));
  if (like_geometry || !is_letter(keyword[0])) {
    scanner.fail("{} is not an OBJ statement; vertices start with 'v' and a space, faces with 'f'", excerpt(keyword));
  }
  return ObjStatement::unknown;
}

void ObjSkips::add(const ObjSkips& later) {
  if (unknown == 0) first_unknown = later.first_unknown;
  unknown += later.unknown;
  curved += later.curved;
}

void ObjSkips::warn(std::string_view text, Model& model) const {
  if (curved > 0) model.warnings.emplace_back("its free-form curves and surfaces are left out: they have no triangles");
  if (unknown > 0) {
    model.warnings.push_back(fmt::format("skipped {}, the first being {} on line {}",
                                         counted(unknown, "unknown statement"), excerpt(first_unknown),
                                         line_number(text, first_unknown.data())));
  }
}

}  // namespace ordito::formats
