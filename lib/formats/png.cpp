// PNG, as its pixels. A palette, the filters, the interlacing and the chunks of text and time are metadata.
#include <spng.h>

#include "base/digest.hpp"
#include "formats/numbers.hpp"
#include "formats/readers.hpp"

namespace ordito::formats {
namespace {

void check(int status) {
  if (status != 0) fail("the PNG is damaged or truncated: {}", spng_strerror(status));
}

void read_chunks(std::string_view rest, Image& image) {
  constexpr std::size_t kSignature = 8, kFrame = 12;
  constexpr std::array kKnown{"IHDR", "PLTE", "tRNS", "IDAT", "IEND", "tEXt", "zTXt", "iTXt", "tIME"};
  rest.remove_prefix(kSignature);
  for (std::string_view type; type != "IEND";) {
    if (rest.size() < kFrame) fail("the PNG is truncated: it ends before IEND");
    const std::size_t size = load<std::uint32_t>(rest.data(), std::endian::big);
    check_fits(size, rest.size() - kFrame, "bytes for a chunk");
    type = rest.substr(4, 4);
    if (type == "CgBI") throw Unsupported("it is Apple's own kind of PNG");
    image.has_alpha = image.has_alpha || type == "tRNS";
    if (std::ranges::count(kKnown, type) == 0) image.facts["chunk " + printable(type)] += digest(rest.substr(8, size));
    rest.remove_prefix(kFrame + size);
  }
  if (!rest.empty()) image.facts["bytes after the end"] = digest(rest);
}

}  // namespace

Image read_png(Source& source) {
  Image image;
  read_chunks(source.view(), image);
  const std::unique_ptr<spng_ctx, decltype(&spng_ctx_free)> decoder(spng_ctx_new(0), spng_ctx_free);
  if (!decoder) throw std::bad_alloc();
  check(spng_set_png_buffer(decoder.get(), source.view().data(), source.view().size()));
  spng_ihdr header{};
  check(spng_get_ihdr(decoder.get(), &header));
  image.width = header.width;
  image.height = header.height;
  image.has_colour = (header.color_type & 2) != 0;
  image.has_alpha = image.has_alpha || (header.color_type & 4) != 0;
  const ElementType type{header.bit_depth == 16 ? Scalar::u16 : Scalar::u8, std::endian::native};
  const Shape shape{image.height, image.width, 4};
  const std::size_t size = count_of({count_of(shape), type.size()});
  source.allowance().take(size);
  // Deflate packs no better than 1,032 to 1.
  if (image.width * image.height / 8 * header.bit_depth / 1032 > source.view().size())
    fail("the PNG is truncated: it is too short for {} x {} pixels", image.width, image.height);
  std::string pixels(size, '\0');
  check(spng_decode_image(decoder.get(), pixels.data(), size, header.bit_depth == 16 ? SPNG_FMT_RGBA16 : SPNG_FMT_RGBA8,
                          SPNG_DECODE_TRNS));
  image.samples = type.over(Bytes::owning(std::move(pixels)), shape);
  return image;
}

}  // namespace ordito::formats
