#include "interpose/lookup.hpp"

#include <link.h>

#include <cstring>
#include <utility>

#include "interpose/originals.hpp"
#include "interpose/rebind.hpp"

namespace ordito::interpose {
namespace {

const Listed* first = nullptr;

[[gnu::noinline]] void* replacement_for(void* library, const char* symbol) {
  for (const Listed* each = first; each != nullptr; each = each->next) {
    if (std::strcmp(each->symbol, symbol) != 0) continue;
    void* original = look_in(each->library, symbol);
    return original != nullptr && real_dlsym()(library, symbol) == original ? each->function : nullptr;
  }
  return nullptr;
}

/// An object that needs a library's symbol has loaded that library.
Replacements of_loaded_libraries() {
  Replacements replacements{{{"dlsym", reinterpret_cast<void*>(&dlsym)}, {"dlopen", reinterpret_cast<void*>(&dlopen)}},
                            {}};
  for (const Listed* each = first; each != nullptr; each = each->next) {
    if (void* original = look_in(each->library, each->symbol)) {
      replacements.by_symbol[each->symbol] = each->function;
      replacements.by_address.try_emplace(original, each->function);
    }
  }
  return replacements;
}

using Dlopen = void* (*)(const char*, int) noexcept;

[[gnu::noinline]] Dlopen real_dlopen() {
  static std::atomic<void*> found;
  if (found == nullptr) found = real_dlsym()(RTLD_NEXT, "dlopen");
  return reinterpret_cast<Dlopen>(found.load());
}

/// Such a library, as Taichi's is, binds to what it needs itself before a preloaded one.
[[gnu::noinline]] void* open_deeply(const char* path, int flags) {
  void* library = real_dlopen()(path, flags);
  const link_map* loaded = nullptr;
  if (library == nullptr || dlinfo(library, RTLD_DI_LINKMAP, static_cast<void*>(&loaded)) != 0) return library;
  rebind({of_loaded_libraries().by_symbol, {}, loaded->l_name});
  dlerror();  // Of our own lookups.
  return library;
}

}  // namespace

void list(Listed& replacement) { replacement.next = std::exchange(first, &replacement); }

const Listed* first_listed() { return first; }

void attach_late(std::map<void*, void*> others) {
  Dl_info ours{};
  Dl_info bound{};
  dladdr(reinterpret_cast<void*>(&attach_late), &ours);
  const bool is_preloaded =
      dladdr(real_dlsym()(dlopen(nullptr, RTLD_LAZY), "dlsym"), &bound) != 0 && bound.dli_fbase == ours.dli_fbase;
  if (is_preloaded) return;
  Replacements replacements = of_loaded_libraries();
  replacements.by_address.merge(others);
  rebind(std::move(replacements));
}

}  // namespace ordito::interpose

// These must end in a jump, since the C library finds the caller by the return address. CMakeLists.txt sees to that.

// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name)
extern "C" __attribute__((visibility("default"))) void* dlopen(const char* path, int flags) noexcept {
  // Where a name without a folder, or with $ORIGIN, leads depends on the caller.
  if ((flags & RTLD_DEEPBIND) != 0 && path != nullptr && std::strchr(path, '/') != nullptr &&
      std::strchr(path, '$') == nullptr)
    return ordito::interpose::open_deeply(path, flags);
  return ordito::interpose::real_dlopen()(path, flags);
}

// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name)
extern "C" __attribute__((visibility("default"))) void* dlsym(void* library, const char* name) noexcept {
  if (library != RTLD_NEXT && library != RTLD_DEFAULT) {
    if (void* replacement = ordito::interpose::replacement_for(library, name)) return replacement;
  }
  return ordito::interpose::real_dlsym()(library, name);
}
