// What a program hands to the driver as a module: PTX, a cubin, or a fatbin with several of each.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace ordito::cuda {

/// Of one that is known only by its start.
[[nodiscard]] std::string_view image_at(const void* start);

/// One piece of an image, as it is stored.
struct Code {
  enum class Packing { none, lz4, zstd };

  bool is_ptx;
  int architecture;  ///< 90 for sm_90; 0 if the piece is the whole image.
  std::string_view bytes;
  Packing packing = Packing::none;
  std::size_t size = 0;  ///< Unpacked.
  bool fuses = true;     ///< Its assembler may fuse a product and a sum.
  int narrowness = 0;    ///< 2 if it is for one GPU alone, as sm_90a is, and 1 if for a family, as sm_100f is.

  /// Throws if it is damaged.
  [[nodiscard]] std::string unpacked() const;
};

/// The machine code for `binary`, and the PTX that comes nearest to `source`. These are the architectures that the
/// driver gives for a function of the image. It prefers the narrowest code that fits, and that comes first.
[[nodiscard]] std::vector<Code> code_in(std::string_view image, int binary, int source);

}  // namespace ordito::cuda
