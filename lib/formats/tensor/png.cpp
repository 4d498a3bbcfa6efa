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

using Decoder = std::unique_ptr<spng_ctx, decltype(&spng_ctx_free)>;

Decoder decoder_for(const Source& source) {
  Decoder decoder(spng_ctx_new(0), spng_ctx_free);
  if (!decoder) throw std::bad_alloc();
  check(spng_set_png_buffer(decoder.get(), source.view().data(), source.view().size()));
  return decoder;
}

void read_chunks(const Source& source, Image& image) {
  std::string_view rest = source.view();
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
  source.used({source.view().data(), rest.data()});
}

/// In a mask, the numbers are classes. Those that share a colour are told apart by their order among its entries.
void add_classes(const Source& source, const spng_ihdr& header, Image& image) {
  const Decoder decoder = decoder_for(source);
  std::size_t size = 0;
  check(spng_decoded_image_size(decoder.get(), SPNG_FMT_PNG, &size));
  std::vector<unsigned char> packed(size);
  check(spng_decode_image(decoder.get(), packed.data(), size, SPNG_FMT_PNG, 0));
  spng_plte palette{};
  spng_trns alphas{};
  check(spng_get_plte(decoder.get(), &palette));
  spng_get_trns(decoder.get(), &alphas);  // It fails where there is none.
  std::array<unsigned char, 256> ranks{};
  std::map<std::array<int, 4>, unsigned char> counts;
  for (std::size_t i = 0; i < ranks.size(); ++i) {
    const spng_plte_entry entry = i < palette.n_entries ? palette.entries[i] : spng_plte_entry{};
    ranks[i] = counts[{entry.red, entry.green, entry.blue, i < alphas.n_type3_entries ? alphas.type3_alpha[i] : 255}]++;
  }
  std::string classes;
  const unsigned depth = header.bit_depth;
  for (std::size_t row = 0; row < size; row += size / header.height) {
    for (std::size_t bit = 0; bit < std::size_t{header.width} * depth; bit += depth)
      classes += static_cast<char>(ranks[packed[row + bit / 8] >> (8 - depth - bit % 8) & ((1U << depth) - 1)]);
  }
  if (classes.find_first_not_of('\0') != std::string::npos)
    image.facts["numbers of pixels that share a colour of the palette"] = digest(classes);
}

}  // namespace

Image read_png(Source& source) {
  Image image;
  read_chunks(source, image);
  const Decoder decoder = decoder_for(source);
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
  if (header.color_type == SPNG_COLOR_TYPE_INDEXED) add_classes(source, header, image);
  image.samples = type.over(Bytes::owning(std::move(pixels)), shape);
  return image;
}

}  // namespace ordito::formats
