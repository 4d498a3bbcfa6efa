// The program and its libraries, as the loader has laid them out.
#pragma once

#include <link.h>

#include <array>
#include <span>
#include <utility>

#include "basics.hpp"

namespace ordito::interpose {

using Segment = ElfW(Phdr);
using Segments = std::span<const Segment>;

/// Calls `use(object, segment)` if one has the address. Not dladdr, which searches all the symbols of a library.
template <class Use>
void with_segment_at(std::uintptr_t address, const Use& use) {
  auto search = [&](const dl_phdr_info& object) {
    for (const Segment& segment : Segments(object.dlpi_phdr, object.dlpi_phnum)) {
      if (segment.p_type != PT_LOAD || address - object.dlpi_addr - segment.p_vaddr >= segment.p_memsz) continue;
      use(object, segment);
      return 1;
    }
    return 0;
  };
  using Search = decltype(search);
  const auto visit = [](dl_phdr_info* object, std::size_t /*size*/, void* given) {
    return (*static_cast<Search*>(given))(*object);
  };
  dl_iterate_phdr(visit, &search);
}

/// Calls `visit(symbol, relocation)` for each place where an object uses a symbol that it takes from another.
template <class Visit>
void for_each_import(std::uintptr_t base, Segments segments, const Visit& visit) {
  using inject::at;
  std::array<std::uintptr_t, DT_NUM> values{};
  for (const Segment& segment : segments) {
    for (const auto* each = at<const ElfW(Dyn)>(base + segment.p_vaddr);
         segment.p_type == PT_DYNAMIC && each->d_tag != DT_NULL; ++each) {
      if (each->d_tag < DT_NUM) values[each->d_tag] = each->d_un.d_ptr;
    }
  }
  for (const auto& [table, bytes] : {std::pair{DT_JMPREL, DT_PLTRELSZ}, {DT_RELA, DT_RELASZ}}) {
    if (values[table] < base) continue;  // The loader has made addresses of those that it uses.
    for (const ElfW(Rela) & use : std::span(at<const ElfW(Rela)>(values[table]), values[bytes] / sizeof(ElfW(Rela)))) {
      const ElfW(Sym)& symbol = at<const ElfW(Sym)>(values[DT_SYMTAB])[ELF64_R_SYM(use.r_info)];
      if (symbol.st_name != 0 && symbol.st_shndx == SHN_UNDEF)
        visit(at<const char>(values[DT_STRTAB]) + symbol.st_name, use);
    }
  }
}

}  // namespace ordito::interpose
