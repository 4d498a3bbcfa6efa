#include "turns/modules.hpp"

#include <dlfcn.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>
#include <filesystem>
#include <vector>

#include "turns/system.hpp"

namespace ordito::turns {
namespace {

using inject::at;

std::atomic<Module*> modules = nullptr;
ORDITO_THREAD_LOCAL const Module* last_scope = nullptr;

bool is_own_code(const void* address) {
  static const Module* const kOwn = Module::glimpse(reinterpret_cast<void*>(&note_scope)).release();
  return kOwn->has(address);
}

/// libgomp has its locks in two versions, and an old C library gives the older.
void* symbol_in(void* library, const char* name) {
  void* found = std::strstr(name, "_lock") != nullptr ? dlvsym(library, name, "OMP_3.0") : nullptr;
  return found != nullptr ? found : dlsym(library, name);
}

}  // namespace

Module* Module::known(const void* address) {
  Module* module = modules;
  while (module != nullptr && !module->has(address)) module = module->next_;
  return module;
}

/// All at once, since a region's threads may run while another holds the loader's lock.
void Module::find_entries() {
  void* library = is_program_ ? nullptr : dlopen(path.c_str(), RTLD_LAZY | RTLD_NOLOAD | RTLD_NODELETE);
  for (std::size_t i = 0; i < kEntries.size(); ++i) {
    void* found = symbol_in(RTLD_NEXT, kEntries[i]);
    if (found == nullptr && library != nullptr) found = symbol_in(library, kEntries[i]);
    entries_[i] = is_own_code(found) ? nullptr : found;
  }
  dlerror();
}

std::unique_ptr<Module> Module::glimpse(const void* address) {
  std::unique_ptr<Module> module;
  const auto note = [&](const dl_phdr_info& object, const interpose::Segment& segment) {
    module = std::make_unique<Module>();
    module->path = object.dlpi_name;
    module->base = object.dlpi_addr;
    module->segments = {object.dlpi_phdr, object.dlpi_phnum};
    module->begin_ = object.dlpi_addr + segment.p_vaddr;
    module->size_ = segment.p_memsz;
  };
  interpose::with_segment_at(reinterpret_cast<std::uintptr_t>(address), note);
  std::error_code ignored;
  if (module && module->path.empty()) {
    module->is_program_ = true;
    module->path = std::filesystem::read_symlink("/proc/self/exe", ignored);
  }
  return module;
}

Module& Module::of(const void* address) {
  if (Module* module = known(address)) return *module;
  static auto* const kGenerated = new Module;
  Module* const found = glimpse(address).release();
  if (found == nullptr) return *kGenerated;
  Module& module = *found;
  module.find_entries();
  // Of two threads that come at once, both get the first one's.
  for (module.next_ = modules; known(address) == nullptr && !modules.compare_exchange_strong(module.next_, &module);)
    continue;
  return *known(address);
}

bool Module::has_text(std::string_view text) const {
  return std::ranges::any_of(segments, [&](const ElfW(Phdr) & segment) {
    return segment.p_type == PT_LOAD && (segment.p_flags & (PF_R | PF_W)) == PF_R &&
           memmem(at<char>(base + segment.p_vaddr), segment.p_filesz, text.data(), text.size()) != nullptr;
  });
}

void note_scope(const Module& module) { last_scope = &module; }

const Module& scope_of(const void* caller, Entry wanted) {
  if (last_scope != nullptr && last_scope->has(caller) && last_scope->entry(wanted) != nullptr) return *last_scope;
  // A call that ends a region's function seems to be ours.
  if (last_scope != nullptr && last_scope->entry(wanted) != nullptr && is_own_code(caller)) return *last_scope;
  if (const Module& module = Module::of(caller); module.entry(wanted) != nullptr) return *(last_scope = &module);
  if (last_scope != nullptr && last_scope->entry(wanted) != nullptr) return *last_scope;
  // Any library that can reach it.
  std::vector<std::uintptr_t> others;
  const auto visit = [](dl_phdr_info* loaded, std::size_t /*size*/, void* data) {
    for (const ElfW(Phdr) & segment : std::span(loaded->dlpi_phdr, loaded->dlpi_phnum)) {
      if (segment.p_type == PT_LOAD && (segment.p_flags & PF_X) != 0 &&
          (std::strstr(loaded->dlpi_name, "omp") != nullptr || std::strstr(loaded->dlpi_name, "tbb") != nullptr))
        static_cast<std::vector<std::uintptr_t>*>(data)->push_back(loaded->dlpi_addr + segment.p_vaddr);
    }
    return 0;
  };
  dl_iterate_phdr(visit, &others);
  for (const std::uintptr_t address : others) {
    if (const Module& module = Module::of(at<void>(address)); module.entry(wanted) != nullptr)
      return *(last_scope = &module);
  }
  dprintf(STDERR_FILENO, "ordito: %s is called, but no library that is loaded has it\n",
          kEntries[static_cast<std::size_t>(wanted)]);
  _exit(127);
}

}  // namespace ordito::turns
