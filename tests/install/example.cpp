// Prints the volume of an OBJ file of triangles, and the bits of a sum that -ffast-math would flush to zero.
#include <bit>
#include <cstdio>
#include <fstream>
#include <ordito/ordito.hpp>
#include <string>
#include <vector>

int main(int argc, char** argv) {
  std::vector<float> vertices;
  std::vector<std::int32_t> faces;
  std::ifstream obj(argc > 1 ? argv[1] : "");
  for (std::string kind; obj >> kind;) {
    for (int k = 0; k < 3; ++k) {
      if (kind == "v") obj >> vertices.emplace_back();
      if (kind == "f" && obj >> faces.emplace_back()) --faces.back();
    }
  }
  std::printf("%.7g\n", ordito::volume({vertices, faces}));

  const std::vector<float> subnormals(1'000'000, std::bit_cast<float>(3U));
  std::printf("%u\n", std::bit_cast<unsigned>(ordito::sum(subnormals)));
}
