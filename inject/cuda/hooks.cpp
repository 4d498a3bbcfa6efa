#include "cuda/hooks.hpp"

#include <string_view>

#include "interpose/originals.hpp"

namespace ordito::cuda {
namespace {

using interpose::Listed;

void* as_given_by_driver(const Listed& hook);

/// A newer version of a function that is really another is not ours to take.
CUresult with_hook(CUresult result, const char* name, void** function) {
  if (result != CUDA_SUCCESS || *function == nullptr) return result;
  for (const Listed* hook = interpose::first_listed(); hook != nullptr; hook = hook->next) {
    if (hook->name != nullptr && std::string_view(hook->name) == name && as_given_by_driver(*hook) == *function)
      *function = hook->function;
  }
  return result;
}

}  // namespace

HOOK(cuGetProcAddress, "cuGetProcAddress", 11030, (const char* name, void** function, int version, cuuint64_t flags)) {
  return with_hook(UNHOOKED(cuGetProcAddress)(name, function, version, flags), name, function);
}

HOOK(cuGetProcAddress_v2, "cuGetProcAddress", 12000,
     (const char* name, void** function, int version, cuuint64_t flags, CUdriverProcAddressQueryResult* status)) {
  return with_hook(UNHOOKED(cuGetProcAddress_v2)(name, function, version, flags, status), name, function);
}

namespace {

void* as_given_by_driver(const Listed& hook) {
  const auto flags = std::string_view(hook.symbol).ends_with("_ptsz") ? CU_GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM
                                                                      : CU_GET_PROC_ADDRESS_LEGACY_STREAM;
  void* given = nullptr;
  return UNHOOKED(cuGetProcAddress)(hook.name, &given, hook.version, flags) == CUDA_SUCCESS ? given : nullptr;
}

}  // namespace

void attach_late() {
  std::map<void*, void*> given;
  for (const Listed* hook = interpose::first_listed(); hook != nullptr; hook = hook->next) {
    if (hook->name != nullptr && interpose::look_in(kDriver, hook->symbol) != nullptr)
      given.try_emplace(as_given_by_driver(*hook), hook->function);
  }
  given.erase(nullptr);
  interpose::attach_late(std::move(given));
}

}  // namespace ordito::cuda
