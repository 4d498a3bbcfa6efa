#include "writers.hpp"

#define ZLIB_CONST
#include <zlib.h>

#include "base/digest.hpp"

namespace writers {
namespace {

template <class T>
std::string binary(T value, bool big_endian = false) {
  std::string bytes(reinterpret_cast<const char*>(&value), sizeof value);
  if (big_endian) std::reverse(bytes.begin(), bytes.end());
  return bytes;
}

class Writer {
 public:
  Writer(const TriangleMesh& mesh, Random& random)
      : mesh_(mesh), random_(random), ending_(std::array{"\n", "\r\n", "\r"}[random() % 3]) {}

  /// Faces come as soon as their vertices have, so negative indices count from the middle of the file.
  std::string obj() {
    std::string text = start();
    std::size_t written = 0;
    for (std::size_t i = 0; i < mesh_.faces.size(); i += 3) {
      const auto face = std::span(mesh_.faces).subspan(i, 3);
      for (; std::cmp_less_equal(written, *std::max_element(face.begin(), face.end())); ++written)
        text += line("v" + point(written, true) + comment());
      std::string corners;
      for (const std::int64_t corner : face) {
        corners +=
            blank(true) + std::to_string(random_() % 2 == 0 ? corner + 1 : corner - static_cast<std::int64_t>(written));
        corners += std::array{"", "/1", "//1", "/1/1"}[random_() % 4];
      }
      text += line("f" + corners + comment());
    }
    return text + line("vn nan 0 1") + "vt 0 0";
  }

  std::string off() {
    return start() + line("OFF" + comment()) + line(fmt::format("{} {} 0", mesh_.vertex_count(), mesh_.face_count())) +
           rows();
  }

  std::string text_ply() { return start() + ply_header("ascii", "float") + rows(); }

  std::string binary_ply(bool big) {
    std::string bytes = ply_header(big ? "binary_big_endian" : "binary_little_endian", big ? "double" : "float");
    for (const float x : mesh_.vertices) bytes += big ? binary<double>(x, true) : binary(x);
    for (std::size_t i = 0; i < mesh_.faces.size(); ++i)
      bytes += (i % 3 == 0 ? "\x03" : "") + binary(mesh_.faces[i], big);
    return bytes;
  }

  std::string text_stl() {
    std::string text = start() + line("solid a name");
    for (std::size_t i = 0; i < mesh_.faces.size(); i += 3) {
      text += line("facet normal 0 0 1") + line("outer" + blank() + "loop");
      for (const std::size_t corner : std::span(mesh_.faces).subspan(i, 3)) text += line("vertex" + point(corner));
      text += line("endloop") + line("endfacet");
    }
    return text + "endsolid";
  }

  [[nodiscard]] std::string binary_stl() const {
    std::string bytes =
        fmt::format("{:80}", "solid, though binary") + binary(static_cast<std::uint32_t>(mesh_.face_count()));
    for (std::size_t i = 0; i < mesh_.faces.size(); i += 3) {
      bytes += std::string(12, '\0');
      for (const std::size_t corner : std::span(mesh_.faces).subspan(i, 3))
        bytes += ordito::bytes_of(std::span(mesh_.vertices).subspan(3 * corner, 3));
      bytes += std::string(2, '\0');
    }
    return bytes;
  }

  [[nodiscard]] std::string glb() const {
    const std::string data = std::string(ordito::bytes_of(mesh_.vertices)).append(ordito::bytes_of(mesh_.faces));
    std::string json = fmt::format(
        R"({{"asset":{{"version":"2.0"}},"scenes":[{{"nodes":[0]}}],"nodes":[{{"mesh":0}}],"buffers":[{{"byteLength":{0}}}],)"
        R"("meshes":[{{"primitives":[{{"attributes":{{"POSITION":0}},"indices":1}}]}}],"bufferViews":[{{"buffer":0,"byteLength":{0}}}],)"
        R"("accessors":[{{"bufferView":0,"componentType":5126,"count":{1},"type":"VEC3"}},)"
        R"({{"bufferView":0,"byteOffset":{2},"componentType":5125,"count":{3},"type":"SCALAR"}}]}})",
        data.size(), mesh_.vertex_count(), 4 * mesh_.vertices.size(), mesh_.faces.size());
    json.resize((json.size() + 3) / 4 * 4, ' ');
    const auto size = [](std::size_t bytes) { return binary(static_cast<std::uint32_t>(bytes)); };
    return "glTF" + size(2) + size(28 + json.size() + data.size()) + size(json.size()) + "JSON" + json +
           size(data.size()) + std::string("BIN\0", 4) + data;
  }

 private:
  std::string start() { return random_() % 2 == 0 ? "" : "\xEF\xBB\xBF"; }
  std::string comment() { return random_() % 4 == 0 ? " # C:\\scans\\" : ""; }
  std::string line(const std::string& text) { return text + std::array{"", " ", "\t"}[random_() % 3] + ending_; }

  std::string blank(bool may_continue = false) {
    if (may_continue && random_() % 8 == 0) return " \\" + ending_;
    return std::array{" ", "  ", "\t"}[random_() % 3];
  }

  std::string point(std::size_t vertex, bool may_continue = false) {
    std::string text;
    for (const float x : std::span(mesh_.vertices).subspan(3 * vertex, 3)) {
      const char* spelling = std::array{"{}", "{:.9g}", "{:+.8E}", "{:.17g}"}[random_() % 4];
      text += blank(may_continue) + fmt::format(fmt::runtime(spelling), x);
    }
    return text;
  }

  std::string rows() {
    std::string text;
    for (std::size_t v = 0; v < mesh_.vertex_count(); ++v) text += line(point(v));
    for (std::size_t i = 0; i < mesh_.faces.size(); i += 3)
      text += line(fmt::format("3 {} {} {}", mesh_.faces[i], mesh_.faces[i + 1], mesh_.faces[i + 2]));
    return text;
  }

  std::string ply_header(const std::string& format, const std::string& type) {
    std::string text =
        line("ply") + line("format " + format + " 1.0") + line(fmt::format("element vertex {}", mesh_.vertex_count()));
    for (const char* axis : {" x", " y", " z"}) text += line("property " + type + axis);
    return text + line(fmt::format("element face {}", mesh_.face_count())) +
           line("property list uchar int vertex_indices") + "end_header" + ending_;
  }

  const TriangleMesh& mesh_;
  Random& random_;
  std::string ending_;
};

}  // namespace

TriangleMesh random_mesh(Random& random, std::size_t faces) {
  TriangleMesh mesh;
  while (mesh.face_count() < faces || mesh.faces.size() % 3 != 0) {
    const std::size_t count = mesh.vertex_count();
    const bool is_new = count < 3 || random() % 3 == 0;
    mesh.faces.push_back(static_cast<std::int32_t>(is_new ? count : random() % count));
    for (int axis = 0; is_new && axis < 3; ++axis) {
      const auto exponent = static_cast<std::uint32_t>(random() % 4 == 0 ? random() % 255 : 120 + random() % 12);
      mesh.vertices.push_back(
          std::bit_cast<float>((static_cast<std::uint32_t>(random()) & 0x807fffff) | exponent << 23));
    }
  }
  return mesh;
}

std::map<std::string, std::string> in_every_format(const TriangleMesh& mesh, Random& random) {
  Writer writer(mesh, random);
  return {{"a.obj", writer.obj()},
          {"a.off", writer.off()},
          {"text.ply", writer.text_ply()},
          {"little.ply", writer.binary_ply(false)},
          {"big.PLY", writer.binary_ply(true)},
          {"text.stl", writer.text_stl()},
          {"binary.stl", writer.binary_stl()},
          {"a.glb", writer.glb()}};
}

std::string as_obj(const TriangleMesh& mesh, Random& random) { return Writer(mesh, random).obj(); }

std::string gzipped(const std::string& bytes) {
  z_stream stream{};
  deflateInit2(&stream, 9, Z_DEFLATED, 16 + MAX_WBITS, 8, Z_DEFAULT_STRATEGY);
  std::string packed(deflateBound(&stream, bytes.size()), '\0');
  stream.next_in = reinterpret_cast<const Bytef*>(bytes.data());
  stream.avail_in = static_cast<uInt>(bytes.size());
  stream.next_out = reinterpret_cast<Bytef*>(packed.data());
  stream.avail_out = static_cast<uInt>(packed.size());
  deflate(&stream, Z_FINISH);
  packed.resize(stream.total_out);
  deflateEnd(&stream);
  return packed;
}

}  // namespace writers
