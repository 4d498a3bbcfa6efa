#include "cuda/cubin.hpp"

#include <elf.h>

#include <algorithm>
#include <cstring>

namespace ordito::cuda {
namespace {

template <class T>
T item(std::string_view bytes, std::size_t offset) {
  T value{};
  if (offset <= bytes.size() && sizeof value <= bytes.size() - offset)
    std::memcpy(&value, &bytes[offset], sizeof value);
  return value;
}

std::string_view part(std::string_view bytes, std::size_t offset, std::size_t size = std::string_view::npos) {
  return offset <= bytes.size() ? bytes.substr(offset, size) : "";
}

std::string_view name_at(std::string_view names, std::size_t offset) {
  const std::string_view rest = part(names, offset);
  return rest.substr(0, rest.find('\0'));
}

/// NVIDIA does not document these encodings, so a test pins them. An instruction has 128 bits, with its operation in
/// the lowest 9. From Hopper on, atomics on floats have operations of their own. Before that the type is in bits 73
/// to 75.
bool adds_floats(std::string_view code, int architecture) {
  for (std::size_t at = 0; architecture >= 70 && at + 16 <= code.size(); at += 16) {
    const auto operation = item<std::uint64_t>(code, at) & 0x1ff;
    const auto type = item<std::uint64_t>(code, at + 8) >> 9 & 7;
    if (architecture >= 90
            ? operation == 0x1a2 || operation == 0x1a3 || operation == 0x1a6
            : (operation == 0x18a || operation == 0x18e || operation == 0x1a8) && (type == 3 || type == 4 || type == 6))
      return true;
  }
  return false;
}

class Reader {
 public:
  explicit Reader(std::string_view bytes) : bytes_(bytes), header_(item<Elf64_Ehdr>(bytes, 0)) {}

  Cubin read(int architecture) {
    Cubin cubin;
    if (!bytes_.starts_with(ELFMAG)) return cubin;
    for (std::size_t i = 0; i < header_.e_shnum; ++i) {
      if (section(i).sh_type != SHT_SYMTAB) continue;
      symbols_ = contents(i);
      names_ = contents(section(i).sh_link);
    }
    for (std::size_t i = 0; i < symbols_.size() / sizeof(Elf64_Sym); ++i) {
      const std::string_view name = name_at(names_, symbol(i).st_name);
      const std::string_view home = section_name(symbol(i).st_shndx);
      const bool is_data = home.starts_with(".nv.global") || home == ".nv.constant3";
      if (is_data && symbol(i).st_size > 0 && !name.starts_with('$') && !name.starts_with("__unnamed_"))
        cubin.variables.emplace_back(name);
    }
    constexpr std::string_view kInfo = ".nv.info.";
    for (std::size_t i = 0; i < header_.e_shnum; ++i) {
      if (section_name(i).starts_with(".nv_debug_ptx_txt")) {
        std::string& text = cubin.ptx.emplace_back(contents(i));
        std::ranges::replace(text, '\0', '\n');
      }
      if (section_name(i) == ".note.nv.tkinfo" && forbids_fusing(contents(i))) cubin.fuses = false;
      if (section_name(i).starts_with(kInfo))
        cubin.kernels.emplace(section_name(i).substr(kInfo.size()), read_kernel(contents(i)));
    }
    constexpr std::string_view kCode = ".text.";
    for (std::size_t i = 0; architecture != 0 && i < header_.e_shnum; ++i) {
      if (!section_name(i).starts_with(kCode)) continue;
      const auto kernel = cubin.kernels.find(std::string(section_name(i).substr(kCode.size())));
      if (kernel != cubin.kernels.end()) kernel->second.adds_floats = adds_floats(contents(i), architecture);
    }
    return cubin;
  }

 private:
  [[nodiscard]] Elf64_Shdr section(std::size_t i) const {
    return item<Elf64_Shdr>(part(bytes_, header_.e_shoff), i * sizeof(Elf64_Shdr));
  }
  [[nodiscard]] std::string_view contents(std::size_t i) const {
    return part(bytes_, section(i).sh_offset, section(i).sh_size);
  }
  [[nodiscard]] std::string_view section_name(std::size_t i) const {
    return i < header_.e_shnum ? name_at(contents(header_.e_shstrndx), section(i).sh_name) : "";
  }
  [[nodiscard]] Elf64_Sym symbol(std::size_t i) const { return item<Elf64_Sym>(symbols_, i * sizeof(Elf64_Sym)); }

  /// Attributes are a format, a code and two bytes, which in format 4 count the bytes that follow.
  /// `cuobjdump -elf` shows code 15 as EIATTR_EXTERNS: the symbols that the kernel calls.
  [[nodiscard]] Cubin::Kernel read_kernel(std::string_view info) const {
    Cubin::Kernel kernel;
    for (std::size_t at = 0, size = 0; at + 4 <= info.size(); at += 4 + size) {
      size = info[at] == 4 ? item<std::uint16_t>(info, at + 2) : 0;
      for (std::size_t k = 0; info[at + 1] == 15 && k < size; k += 4) {
        const std::string_view name = name_at(names_, symbol(item<std::uint32_t>(info, at + 4 + k)).st_name);
        kernel.prints = kernel.prints || name == "vprintf";
        kernel.uses_heap = kernel.uses_heap || name == "malloc" || name == "free";
      }
    }
    return kernel;
  }

  std::string_view bytes_;
  Elf64_Ehdr header_;
  std::string_view symbols_;
  std::string_view names_;
};

}  // namespace

Cubin read_cubin(std::string_view bytes, int architecture) { return Reader(bytes).read(architecture); }

std::size_t size_of_cubin(const char* start) {
  const auto header = item<Elf64_Ehdr>({start, sizeof(Elf64_Ehdr)}, 0);
  const std::string_view sections(start + header.e_shoff, header.e_shnum * sizeof(Elf64_Shdr));
  std::size_t size =
      std::max<std::size_t>(header.e_shoff + sections.size(), header.e_phoff + header.e_phnum * header.e_phentsize);
  for (std::size_t at = 0; at < sections.size(); at += sizeof(Elf64_Shdr)) {
    const auto section = item<Elf64_Shdr>(sections, at);
    if (section.sh_type == SHT_PROGBITS || section.sh_type == SHT_STRTAB || section.sh_type == SHT_SYMTAB)
      size = std::max<std::size_t>(size, section.sh_offset + section.sh_size);
  }
  return size;
}

bool forbids_fusing(std::string_view options) {
  return options.find("fmad false") != std::string_view::npos || options.find("fmad=false") != std::string_view::npos;
}

}  // namespace ordito::cuda
