#include "formats/wrong_content.hpp"

#include "base/error.hpp"
#include "base/text.hpp"

namespace ordito::formats {
namespace {

std::string start_of(std::string_view bytes) { return lower_case(trimmed(without_bom(bytes.substr(0, 1024)))); }

void refuse_placeholders(std::string_view bytes) {
  if (bytes.empty()) fail("the file is empty");
  if (trimmed(without_bom(bytes)).empty()) fail("the file is empty but for white space");
  if (start_of(bytes).starts_with("version https://git-lfs"))
    fail("it is a Git LFS pointer, not the file itself; run 'git lfs pull'");
}

}  // namespace

void refuse_stubs(std::string_view bytes) {
  constexpr std::size_t kLongestSignature = 16;
  refuse_placeholders(bytes);
  const bool is_line = is_text(bytes) && bytes.ends_with('\n') && static_cast<unsigned char>(bytes[0]) < 0x80;
  if (bytes.size() < kLongestSignature && !is_line)
    fail("the file is truncated: it has only {}", counted(bytes.size(), "byte"));
}

void refuse_wrong_content(std::string_view bytes) {
  refuse_placeholders(bytes);
  if (bytes.starts_with("PK\x03\x04")) fail("it is a zip archive; unpack it first");
  const std::string start = start_of(bytes);
  if (!start.starts_with('<')) return;
  const auto has = [&](const char* tag) { return start.find(tag) != std::string::npos; };
  if (has("<vtkfile")) fail("it is VTK; name it .vtu or .vtp");
  for (const auto& [element, name] :
       {std::pair{"<collada", "COLLADA"}, {"<x3d", "X3D"}, {"<amf", "AMF"}, {"<svg", "SVG"}}) {
    if (has(element) && !has("<html")) fail("it is {}, which is not read; export it as OBJ, PLY, STL or glTF", name);
  }
  if (has("<html") || has("<!doctype html") || has("<head") || start.starts_with("<?xml"))
    fail("it is a web page (HTML or XML), not a mesh; download the raw file");
}

}  // namespace ordito::formats
