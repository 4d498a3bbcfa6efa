#include "interpose/rebind.hpp"

#include <link.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <span>

#include "basics.hpp"

namespace ordito::interpose {
namespace {

using inject::at;
using inject::u64;

class Object {
 public:
  explicit Object(const dl_phdr_info& info) : base_(info.dlpi_addr), segments_(info.dlpi_phdr, info.dlpi_phnum) {}

  void rebind(const Replacements& replacements) const {
    std::map<ElfW(Sxword), u64> tags;
    for (const ElfW(Phdr) & segment : segments_) {
      for (const auto* entry = at<ElfW(Dyn)>(base_ + segment.p_vaddr);
           segment.p_type == PT_DYNAMIC && entry->d_tag != DT_NULL; ++entry)
        tags[entry->d_tag] = entry->d_un.d_val;
    }
    for (const auto& [table, size] : {std::pair{DT_JMPREL, DT_PLTRELSZ}, {DT_RELA, DT_RELASZ}}) {
      for (const ElfW(Rela) & slot : std::span(at<ElfW(Rela)>(tags[table]), tags[size] / sizeof(ElfW(Rela)))) {
        if (ELF64_R_SYM(slot.r_info) == 0 || slot.r_addend != 0) continue;
        const ElfW(Sym)& symbol = at<ElfW(Sym)>(tags[DT_SYMTAB])[ELF64_R_SYM(slot.r_info)];
        const auto found = replacements.by_symbol.find(at<char>(tags[DT_STRTAB] + symbol.st_name));
        if (found != replacements.by_symbol.end() && symbol.st_shndx == SHN_UNDEF)
          store(base_ + slot.r_offset, found->second);
      }
    }
  }

  void replace_addresses(const Replacements& replacements) const {
    constexpr u64 kMostBytes = 64 << 20;
    const auto [least, most] =
        std::pair(replacements.by_address.begin()->first, replacements.by_address.rbegin()->first);
    for (const ElfW(Phdr) & segment : segments_) {
      if (segment.p_type != PT_LOAD || (segment.p_flags & PF_W) == 0) continue;
      const u64 begin = base_ + segment.p_vaddr;
      for (u64 place = (begin + 7) / 8 * 8; place + 8 <= begin + std::min<u64>(segment.p_memsz, kMostBytes);
           place += 8) {
        void* value = *at<void*>(place);
        if (value >= least && value <= most && replacements.by_address.contains(value))
          store(place, replacements.by_address.at(value));
      }
    }
  }

 private:
  void store(u64 place, void* value) const {
    const auto size = static_cast<u64>(getpagesize());
    const bool is_protected = std::ranges::any_of(segments_, [&](const ElfW(Phdr) & segment) {
      const u64 begin = base_ + segment.p_vaddr;
      return segment.p_type == PT_GNU_RELRO && place >= begin && place < (begin + segment.p_memsz) / size * size;
    });
    if (is_protected && mprotect(at<void>(place / size * size), size, PROT_READ | PROT_WRITE) != 0) return;
    *at<void*>(place) = value;
    if (is_protected) mprotect(at<void>(place / size * size), size, PROT_READ);
  }

  u64 base_;
  std::span<const ElfW(Phdr)> segments_;
};

int attach_to(dl_phdr_info* info, std::size_t /*size*/, void* given) {
  auto& replacements = *static_cast<Replacements*>(given);
  if (replacements.first != nullptr && replacements.first != info->dlpi_name) return 0;
  replacements.first = nullptr;
  const std::string_view path = info->dlpi_name;
  const std::string_view name = path.substr(path.rfind('/') + 1);
  for (const char* spared : {"libcuda.so", "libnvidia-", "libcupti", "libordito_", "linux-", "ld-linux", "libc.so"}) {
    if (name.starts_with(spared)) return 0;
  }
  if (name.starts_with("libcudnn") && replacements.by_address.empty()) return 0;  // Its parts call each other.
  Object(*info).rebind(replacements);
  if (!replacements.by_address.empty()) Object(*info).replace_addresses(replacements);
  return 0;
}

}  // namespace

void rebind(Replacements replacements) { dl_iterate_phdr(attach_to, &replacements); }

}  // namespace ordito::interpose
