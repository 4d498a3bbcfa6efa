#include "cuda/hooks.hpp"

#include <dlfcn.h>
#include <link.h>

#include <atomic>
#include <cstring>
#include <string_view>

#include "interpose/rebind.hpp"

namespace ordito::cuda {
namespace {

/// A newer version of a function that is really another is not ours to take.
CUresult with_hook(CUresult result, const char* name, void** function) {
  if (result != CUDA_SUCCESS || *function == nullptr) return result;
  for (const Hook& hook : hooks()) {
    if (std::strcmp(hook.name, name) == 0 && hook.as_given_by_driver() == *function) *function = hook.function;
  }
  return result;
}

[[gnu::noinline]] void* hook_for(void* library, const char* name) {
  for (const Hook& hook : hooks()) {
    if (std::strcmp(hook.symbol, name) != 0) continue;
    void* drivers = look_in_driver(name);
    return drivers != nullptr && real_dlsym()(library, name) == drivers ? hook.function : nullptr;
  }
  return std::string_view(name).starts_with("cusparse") ? stand_in_for(name, real_dlsym()(library, name)) : nullptr;
}

Replacements hooks_by_symbol() {
  Replacements replacements{{{"dlsym", reinterpret_cast<void*>(&dlsym)}, {"dlopen", reinterpret_cast<void*>(&dlopen)}},
                            {}};
  for (const Hook& hook : hooks()) replacements.by_symbol[hook.symbol] = hook.function;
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
  Replacements replacements = hooks_by_symbol();
  replacements.first = loaded->l_name;
  rebind(std::move(replacements));
  return library;
}

}  // namespace

std::vector<Hook>& hooks() {
  static auto* const kHooks = new std::vector<Hook>;
  return *kHooks;
}

HOOK(cuGetProcAddress, "cuGetProcAddress", 11030, (const char* name, void** function, int version, cuuint64_t flags)) {
  return with_hook(UNHOOKED(cuGetProcAddress)(name, function, version, flags), name, function);
}

HOOK(cuGetProcAddress_v2, "cuGetProcAddress", 12000,
     (const char* name, void** function, int version, cuuint64_t flags, CUdriverProcAddressQueryResult* status)) {
  return with_hook(UNHOOKED(cuGetProcAddress_v2)(name, function, version, flags, status), name, function);
}

void* Hook::as_given_by_driver() const {
  const auto flags = std::string_view(symbol).ends_with("_ptsz") ? CU_GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM
                                                                 : CU_GET_PROC_ADDRESS_LEGACY_STREAM;
  void* given = nullptr;
  return UNHOOKED(cuGetProcAddress)(name, &given, version, flags) == CUDA_SUCCESS ? given : nullptr;
}

void attach_late() {
  Dl_info ours{};
  Dl_info first{};
  dladdr(reinterpret_cast<void*>(&attach_late), &ours);
  const bool is_preloaded =
      dladdr(real_dlsym()(dlopen(nullptr, RTLD_LAZY), "dlsym"), &first) != 0 && first.dli_fbase == ours.dli_fbase;
  if (is_preloaded) return;
  Replacements replacements = hooks_by_symbol();
  for (const Hook& hook : hooks()) {
    if (void* exported = look_in_driver(hook.symbol)) {
      replacements.by_address.try_emplace(exported, hook.function);
      replacements.by_address.try_emplace(hook.as_given_by_driver(), hook.function);
    }
  }
  replacements.by_address.erase(nullptr);
  rebind(std::move(replacements));
}

}  // namespace ordito::cuda

// These must end in a jump, since the C library finds the caller by the return address. CMakeLists.txt sees to that.

// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name)
extern "C" __attribute__((visibility("default"))) void* dlopen(const char* path, int flags) noexcept {
  // Where a name without a folder, or with $ORIGIN, leads depends on the caller.
  if ((flags & RTLD_DEEPBIND) != 0 && path != nullptr && std::strchr(path, '/') != nullptr &&
      std::strchr(path, '$') == nullptr)
    return ordito::cuda::open_deeply(path, flags);
  return ordito::cuda::real_dlopen()(path, flags);
}

// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name)
extern "C" __attribute__((visibility("default"))) void* dlsym(void* library, const char* name) noexcept {
  if (library != RTLD_NEXT && library != RTLD_DEFAULT && name[0] == 'c' && name[1] == 'u') {
    if (void* hook = ordito::cuda::hook_for(library, name)) return hook;
  }
  return reinterpret_cast<void* (*)(void*, const char*) noexcept>(ordito::cuda::real_dlsym())(library, name);
}
