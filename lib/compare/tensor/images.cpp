#include <fmt/format.h>

#include "compare/compare.hpp"
#include "compare/fields.hpp"

namespace ordito::compare {
namespace {

constexpr std::array kChannels{"red", "green", "blue", "alpha"};

/// Each pixel of the map stands for a square of the image, and shows the worst of it.
class Mapper {
 public:
  explicit Mapper(const Image& image) : step_(1 + (std::max(image.width, image.height) - 1) / kLongestSide) {
    map_.width = (image.width + step_ - 1) / step_;
    map_.height = (image.height + step_ - 1) / step_;
    map_.pixels.resize(map_.width * map_.height);
  }

  /// `brightness` is from 0 to 1.
  void add(std::size_t x, std::size_t y, double brightness, double excess) {
    unsigned char& pixel = map_.pixels[y / step_ * map_.width + x / step_];
    const auto same = static_cast<unsigned char>(brightness * (PixelMap::kWithin - 1));
    pixel = std::max(pixel, excess > 1 ? PixelMap::kBeyond : excess > 0 ? PixelMap::kWithin : same);
  }

  [[nodiscard]] PixelMap finish() { return std::move(map_); }

 private:
  static constexpr std::size_t kLongestSide = 512;

  std::size_t step_;
  PixelMap map_;
};

void compare_pixels(const Image& a, const Image& b, const Tolerance& tolerance, bool want_map, Comparison& result) {
  const double white = a.samples.type == Scalar::u8 ? UINT8_MAX : UINT16_MAX;
  const Rule rule(tolerance, Scale::flat(white), a.samples.type);
  const bool has_colour = a.has_colour || b.has_colour;
  std::vector<std::size_t> channels = has_colour ? std::vector<std::size_t>{0, 1, 2} : std::vector<std::size_t>{0};
  if (a.has_alpha || b.has_alpha) channels.push_back(3);
  Mapper mapper(a);
  std::vector<double> ours(4 * a.width);
  std::vector<double> theirs(ours.size());
  std::uint64_t moved = 0;
  for (std::size_t y = 0; y < a.height; ++y) {
    a.samples.read(y * ours.size(), ours);
    b.samples.read(y * ours.size(), theirs);
    for (std::size_t x = 0; x < a.width; ++x) {
      double worst = 0;
      for (const std::size_t k : channels) {
        const auto place = [&] {
          return fmt::format("pixel ({}, {}), {}", x, y, has_colour || k == 3 ? kChannels[k] : "grey");
        };
        worst = std::max(worst, rule.measure(ours[4 * x + k], theirs[4 * x + k], result.spread, place));
      }
      moved += worst > 0 ? 1 : 0;
      if (want_map) mapper.add(x, y, (ours[4 * x] + ours[4 * x + 1] + ours[4 * x + 2]) / (3 * white), worst);
    }
  }
  result.count("differing_pixels", moved);
  if (want_map && moved > 0) result.pixel_map = mapper.finish();
}

}  // namespace

Comparison compare_images(const Image& a, const Image& b, const Tolerance& tolerance, bool want_map) {
  Comparison result;
  if (a.width != b.width || a.height != b.height)
    result.restructure(fmt::format("the size is {} x {} against {} x {}", a.width, a.height, b.width, b.height));
  if (a.samples.type != b.samples.type)
    result.restructure(
        fmt::format("the depth is {} bits against {}", 8 * size_of(a.samples.type), 8 * size_of(b.samples.type)));
  if (!result.restructured) compare_pixels(a, b, tolerance, want_map, result);
  compare_facts(a.facts, b.facts, result);
  result.conclude();
  return result;
}

}  // namespace ordito::compare
