// NVIDIA does not document fatbins. The fields here are as cuobjdump shows them, and a test pins them to nvcc's output.
#include "cuda/image.hpp"

#include <lz4.h>
#include <zstd.h>

#include <algorithm>
#include <cstdint>
#include <cstring>
#include <stdexcept>

#include "cuda/cubin.hpp"

namespace ordito::cuda {
namespace {

constexpr std::uint32_t kWrapperMagic = 0x466243b1;
constexpr std::uint32_t kFatbinMagic = 0xba55ed50;
constexpr std::string_view kElfMagic = "\177ELF";

struct FatbinHeader {
  std::uint32_t magic;
  std::uint16_t version;
  std::uint16_t size;
  std::uint64_t entries_size;
};

struct EntryHeader {
  std::uint16_t kind;
  std::uint16_t version;
  std::uint32_t size;
  std::uint64_t padded_size;
  std::uint32_t packed_size;
  std::uint32_t options_place;
  std::uint32_t code_version;
  std::uint32_t architecture;
  std::uint64_t name_place;
  std::uint64_t flags;
  std::uint64_t unused;
  std::uint64_t unpacked_size;
};

template <class T>
T read(const char* from) {
  T value;
  std::memcpy(&value, from, sizeof value);
  return value;
}

std::vector<Code> entries_of(std::string_view fatbin) {
  constexpr std::uint16_t kPtx = 1;
  constexpr std::uint16_t kCubin = 2;
  constexpr std::uint64_t kLz4 = 0x2000;
  constexpr std::uint64_t kZstd = 0x8000;
  constexpr std::uint64_t kForOneGpu = 0x100000;
  constexpr std::uint64_t kForFamily = 0x200000;
  std::vector<Code> entries;
  for (std::size_t at = read<FatbinHeader>(fatbin.data()).size; at + sizeof(EntryHeader) <= fatbin.size();) {
    const auto header = read<EntryHeader>(&fatbin[at]);
    if (header.size < sizeof header || header.padded_size > fatbin.size() ||
        at + header.size + header.padded_size > fatbin.size())
      break;
    Code code{header.kind == kPtx, static_cast<int>(header.architecture),
              fatbin.substr(at + header.size, header.padded_size)};
    code.fuses = !forbids_fusing(fatbin.substr(at, header.size));
    code.narrowness = (header.flags & kForOneGpu) != 0 ? 2 : (header.flags & kForFamily) != 0 ? 1 : 0;
    if ((header.flags & (kLz4 | kZstd)) != 0) {
      code.packing = (header.flags & kZstd) != 0 ? Code::Packing::zstd : Code::Packing::lz4;
      code.bytes = code.bytes.substr(0, header.packed_size);
      code.size = header.unpacked_size;
    }
    if (header.kind == kPtx || header.kind == kCubin) entries.push_back(code);
    at += header.size + header.padded_size;
  }
  return entries;
}

}  // namespace

std::string_view image_at(const void* start) {
  const auto* bytes = static_cast<const char*>(start);
  if (strnlen(bytes, 4) < 4) return "";
  if (read<std::uint32_t>(bytes) == kWrapperMagic) return image_at(read<const void*>(bytes + 8));
  if (read<std::uint32_t>(bytes) == kFatbinMagic)
    return {bytes, read<FatbinHeader>(bytes).size + read<FatbinHeader>(bytes).entries_size};
  return {bytes, std::string_view(bytes, 4) == kElfMagic ? size_of_cubin(bytes) : std::strlen(bytes)};
}

std::string Code::unpacked() const {
  std::string whole(packing == Packing::none ? bytes : "");
  if (packing != Packing::none) {
    whole.resize(size);
    const std::size_t made =
        packing == Packing::zstd
            ? ZSTD_decompress(whole.data(), size, bytes.data(), bytes.size())
            : LZ4_decompress_safe(bytes.data(), whole.data(), static_cast<int>(bytes.size()), static_cast<int>(size));
    if (made > size) throw std::runtime_error("its code cannot be unpacked");
  }
  if (is_ptx) whole.resize(std::strlen(whole.c_str()));
  return whole;
}

std::vector<Code> code_in(std::string_view image, int binary, int source) {
  if (image.size() < sizeof(FatbinHeader)) return {};
  if (read<std::uint32_t>(image.data()) != kFatbinMagic) return {{!image.starts_with(kElfMagic), 0, image}};
  std::vector<Code> chosen = entries_of(image);
  int nearest = 0;
  for (const Code& code : chosen) {
    if (code.is_ptx && (nearest == 0 || std::abs(code.architecture - source) < std::abs(nearest - source)))
      nearest = code.architecture;
  }
  std::erase_if(chosen, [&](const Code& code) { return code.architecture != (code.is_ptx ? nearest : binary); });
  std::ranges::stable_sort(chosen, std::greater(), &Code::narrowness);
  return chosen;
}

}  // namespace ordito::cuda
