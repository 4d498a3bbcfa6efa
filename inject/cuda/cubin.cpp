#include "cuda/cubin.hpp"

#include <elf.h>

#include <algorithm>
#include <cstring>
#include <set>
#include <utility>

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
/// the lowest 9.
class Instructions {
 public:
  Instructions(std::string_view code, int architecture)
      : code_(architecture >= 70 ? code : ""), architecture_(architecture) {}

  /// By an atomic of its own, or by a loop around a compare-and-swap, which is all that shared memory and halves have.
  [[nodiscard]] bool adds_floats() const {
    for (std::size_t i = 0; i < size(); ++i) {
      if (is_atomic_add(i) || (is_any(i, {0x18b, 0x18d, 0x1a9}) && is_in_loop_that_adds(i))) return true;
    }
    return false;
  }

  [[nodiscard]] bool calls_by_pointer() const {
    for (std::size_t i = 0; i < size(); ++i) {
      if ((low(i) & 0xfff) == 0x343) return true;
    }
    return false;
  }

 private:
  [[nodiscard]] std::size_t size() const { return code_.size() / 16; }
  [[nodiscard]] std::uint64_t low(std::size_t i) const { return item<std::uint64_t>(code_, 16 * i); }
  [[nodiscard]] bool is_any(std::size_t i, std::initializer_list<std::uint64_t> operations) const {
    return std::ranges::count(operations, low(i) & 0x1ff) > 0;
  }

  /// From Hopper on, atomics on floats have operations of their own. Before that the type is in bits 73 to 75.
  [[nodiscard]] bool is_atomic_add(std::size_t i) const {
    const auto type = item<std::uint64_t>(code_, 16 * i + 8) >> 9 & 7;
    return architecture_ >= 90 ? is_any(i, {0x1a2, 0x1a3, 0x1a6})
                               : is_any(i, {0x18a, 0x18e, 0x1a8}) && (type == 3 || type == 4 || type == 6);
  }

  /// In instructions from the next one. From Hopper on, the lowest bits of the distance lie apart.
  [[nodiscard]] std::int64_t distance_of_branch(std::size_t i) const {
    const std::int64_t high = static_cast<std::int64_t>(low(i)) >> 34;
    return (architecture_ >= 90 ? high * 256 + static_cast<std::int64_t>(low(i) >> 16 & 255) : high) / 4;
  }

  /// Such a loop is short. One that adds to a half may lie around another that swaps its word.
  [[nodiscard]] bool is_in_loop_that_adds(std::size_t swap) const {
    constexpr std::size_t kLongestLoop = 64;
    for (std::size_t last = swap; last < std::min(size(), swap + kLongestLoop); ++last) {
      const std::size_t first = last + 1 + distance_of_branch(last);
      if (!is_any(last, {0x147}) || first > swap || last - first > kLongestLoop) continue;
      for (std::size_t i = first; i < last; ++i) {
        const bool only_moves = is_any(i, {0x31, 0x35}) && (low(i) >> 24 & 255) == 255;  // HFMA2 of zero.
        if (is_any(i, {0x21, 0x23, 0x29, 0x2b, 0x30, 0x31, 0x35}) && !only_moves) return true;
      }
    }
    return false;
  }

  std::string_view code_;
  int architecture_;
};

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
    if (architecture != 0) read_instructions(cubin, architecture);
    return cubin;
  }

 private:
  static constexpr std::string_view kCode = ".text.";

  /// A function that is compiled separately has a section of its own, which its callers' relocations name.
  void read_instructions(Cubin& cubin, int architecture) const {
    const auto kernel_in = [&](std::size_t i) {
      return cubin.kernels.find(std::string(section_name(i).substr(kCode.size())));
    };
    std::multimap<std::size_t, std::size_t> callers;
    std::vector<std::size_t> adding;
    std::vector<std::size_t> by_pointer;
    for (std::size_t i = 0; i < header_.e_shnum; ++i) {
      const std::size_t size = section(i).sh_type == SHT_RELA ? sizeof(Elf64_Rela) : sizeof(Elf64_Rel);
      const bool relocates_code =
          section_name(i).starts_with(".rel") && section_name(section(i).sh_info).starts_with(kCode);
      for (std::size_t at = 0; relocates_code && at < contents(i).size(); at += size)
        callers.emplace(symbol(ELF64_R_SYM(item<Elf64_Rel>(contents(i), at).r_info)).st_shndx, section(i).sh_info);
      if (!section_name(i).starts_with(kCode)) continue;
      if (const auto kernel = kernel_in(i); kernel != cubin.kernels.end())
        kernel->second.hash = std::hash<std::string_view>()(contents(i));
      const Instructions code(contents(i), architecture);
      if (code.adds_floats()) adding.push_back(i);
      if (code.calls_by_pointer()) by_pointer.push_back(i);
    }
    std::set<std::size_t> entries;
    for (std::size_t i = 0; i < symbols_.size() / sizeof(Elf64_Sym); ++i) {
      constexpr unsigned kIsEntry = 0x10;
      if ((symbol(i).st_other & kIsEntry) != 0) entries.insert(symbol(i).st_shndx);
    }
    for (std::set<std::size_t> seen; !adding.empty();) {
      const std::size_t i = adding.back();
      adding.pop_back();
      if (!seen.insert(i).second) continue;
      if (const auto kernel = kernel_in(i); kernel != cubin.kernels.end()) kernel->second.adds_floats = true;
      for (auto [each, end] = callers.equal_range(i); each != end; ++each) adding.push_back(each->second);
      if (!entries.contains(i)) std::ranges::move(std::exchange(by_pointer, {}), std::back_inserter(adding));
    }
  }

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
        bool& uses_graphs = name == "cudaGraphSetConditional" ? kernel.sets_conditions : kernel.drives_graphs;
        uses_graphs = uses_graphs || name.starts_with("cudaGraph");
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
