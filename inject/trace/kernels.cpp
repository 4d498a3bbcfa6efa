#include "trace/kernels.hpp"

#include <algorithm>

#include "demangled.hpp"
#include "trace/caller.hpp"

namespace ordito::inject {
namespace {

/// Our own kernel that hands out places within groups. Their sums are exact, so no result depends on its order.
constexpr const char* kOrderFree = "<ordito::kernels::CountRow>";

bool waits_for_others(std::string_view name, std::string_view library) {
  return std::ranges::any_of(std::array{"nccl", "nvshmem"}, [&](const char* word) {
    return name.find(word) < name.find_first_of("<(") || library.find(word) != std::string_view::npos;
  });
}

}  // namespace

Kernels::Kernels(replay::Journal& journal, replay::MemoryMap& map) : journal_(journal), map_(map) {
  const char* pattern = std::getenv(protocol::kTraceIgnore);
  if (pattern != nullptr && *pattern != 0 && regcomp(&ignored_.emplace(), pattern, REG_EXTENDED | REG_NOSUB) != 0)
    ignored_.reset();
}

Kernel& Kernels::add(const std::string& name) {
  const std::string library = calling_library();
  Kernel& kernel = all_.emplace_back(Kernel{journal_.add_kernel(name, library)});
  kernel.is_ignored =
      name.find(kOrderFree) != std::string::npos || (ignored_ && regexec(&*ignored_, name.c_str(), 0, nullptr, 0) == 0);
  if (kernel.is_ignored) journal_.write("ignored", kernel.id);
  if (waits_for_others(name, library)) kernel.obstacle = "it waits for other processes or devices";
  return kernel;
}

Kernel* Kernels::of(CUfunction handle) {
  if (const auto known = by_handle_.find(handle); known != by_handle_.end()) return known->second;
  std::string symbol = cuda::symbol_of(handle);
  if (symbol == protocol::kRounder || symbol == protocol::kShadowStarter) return by_handle_[handle] = nullptr;
  const bool is_twin = symbol.ends_with(protocol::kTwinSuffix);
  if (is_twin) symbol.resize(symbol.size() - protocol::kTwinSuffix.size());
  // A tuner loads one module after another, and gets the same handle for kernels of one name with other arguments.
  std::vector<cuda::Parameter> parameters = cuda::parameters_of(handle);
  const auto old = unloaded_.extract(handle);
  if (old && old.mapped() != nullptr && old.mapped()->symbol == symbol && old.mapped()->parameters == parameters)
    return by_handle_[handle] = old.mapped();
  Kernel& kernel = add(demangled(symbol));
  kernel.symbol = symbol;
  kernel.is_twin = is_twin;
  kernel.parameters = std::move(parameters);
  return by_handle_[handle] = &kernel;
}

void Kernels::find_variables(CUfunction handle, Kernel& kernel) {
  handle = cuda::function_of(handle);
  CUmodule module = nullptr;
  CALL(cuFuncLoad, handle);
  CALL(cuFuncGetModule, &module, handle);
  std::vector<std::shared_ptr<const cuda::Cubin>> candidates;
  {
    const std::lock_guard lock(cubins_mutex_);
    for (auto [each, end] = cubins_.equal_range(kernel.symbol); each != end; ++each) candidates.push_back(each->second);
  }
  // Several modules may have a kernel of this name. One whose variables are all found can be this one.
  std::string missing = "the code of its module was not seen";
  for (const auto& cubin : candidates) {
    const cuda::Cubin::Kernel& code = cubin->kernels.at(kernel.symbol);
    kernel.prints = kernel.prints || code.prints;
    kernel.sets_conditions = kernel.sets_conditions || code.sets_conditions;
    if (code.drives_graphs) kernel.obstacle = "it launches or changes a graph, which cannot be undone";
    if (code.uses_heap) kernel.obstacle = "it calls malloc or free, which cannot be undone";
    bool has_all = true;
    for (std::size_t i = 0; i < cubin->variables.size() && !mapped_.contains({module, cubin.get()}); ++i) {
      CUdeviceptr address = 0;
      std::size_t bytes = 0;
      if (DRIVER(cuModuleGetGlobal)(&address, &bytes, module, cubin->variables[i].c_str()) != CUDA_SUCCESS) {
        if (!missing.empty()) missing = "its module's variable " + demangled(cubin->variables[i]) + " was not found";
        has_all = false;
      } else if (map_.find(address) == nullptr) {
        map_.add({{address, bytes}, replay::Memory::device, cuda::current_device(), cuda::current_context(), this});
      }
    }
    if (has_all) mapped_.emplace(module, cubin.get());
    if (has_all) missing.clear();
  }
  if (!missing.empty()) throw Obstacle(missing);
}

void Kernels::note_module(std::string_view cubin) {
  const auto read = std::make_shared<const cuda::Cubin>(cuda::read_cubin(cubin));
  const std::lock_guard lock(cubins_mutex_);
  for (const auto& [name, kernel] : read->kernels) cubins_.emplace(name, read);
}

void Kernels::forget_modules() {
  for (const auto& [handle, kernel] : std::exchange(by_handle_, {})) unloaded_[handle] = kernel;
  mapped_.clear();
  map_.remove_owned_by(this);
}

}  // namespace ordito::inject
