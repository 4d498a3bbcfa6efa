#include "interpose/rebind.hpp"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>

#include "interpose/objects.hpp"

namespace ordito::interpose {
namespace {

using inject::at;
using inject::u64;

class Object {
 public:
  explicit Object(const dl_phdr_info& info) : base_(info.dlpi_addr), segments_(info.dlpi_phdr, info.dlpi_phnum) {}

  void rebind(const Replacements& replacements) const {
    for_each_import(base_, segments_, [&](const char* symbol, const ElfW(Rela) & slot) {
      const auto found = replacements.by_symbol.find(symbol);
      if (found != replacements.by_symbol.end() && slot.r_addend == 0) store(base_ + slot.r_offset, found->second);
    });
  }

  void replace_addresses(const Replacements& replacements) const {
    constexpr u64 kMostBytes = 64 << 20;
    const auto [least, most] =
        std::pair(replacements.by_address.begin()->first, replacements.by_address.rbegin()->first);
    for (const Segment& segment : segments_) {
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
    const bool is_protected = std::ranges::any_of(segments_, [&](const Segment& segment) {
      const u64 begin = base_ + segment.p_vaddr;
      return segment.p_type == PT_GNU_RELRO && place >= begin && place < (begin + segment.p_memsz) / size * size;
    });
    if (is_protected && mprotect(at<void>(place / size * size), size, PROT_READ | PROT_WRITE) != 0) return;
    *at<void*>(place) = value;
    if (is_protected) mprotect(at<void>(place / size * size), size, PROT_READ);
  }

  u64 base_;
  Segments segments_;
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
