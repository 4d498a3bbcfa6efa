// The kernels that the program has launched, and the variables of their modules.
#pragma once

#include <regex.h>

#include <deque>
#include <memory>
#include <mutex>
#include <optional>
#include <set>
#include <unordered_map>

#include "cuda/cubin.hpp"
#include "cuda/launch.hpp"
#include "protocol.hpp"
#include "replay/journal.hpp"
#include "replay/memory_map.hpp"
#include "replay/schedule.hpp"

namespace ordito::inject {

struct Kernel {
  std::size_t id = 0;       ///< In the journal.
  std::string symbol = {};  ///< For a twin, that of its kernel.
  bool is_twin = false;
  replay::Schedule schedule = {};
  std::string obstacle = {};  ///< Why it is never replayed.
  bool is_ignored = false;
  bool varies = false;
  bool is_miscured = false;
  bool prints = false;
  bool sets_conditions = false;
  std::vector<cuda::Parameter> parameters = {};
};

class Kernels {
 public:
  Kernels(replay::Journal& journal, replay::MemoryMap& map);

  /// `handle` is a CUfunction or, as the runtime passes it, a CUkernel. Null for those that serve the twins.
  [[nodiscard]] Kernel* of(CUfunction handle);
  /// For what is launched but is no one kernel.
  [[nodiscard]] Kernel& add(const std::string& name);

  [[nodiscard]] std::size_t size() const { return all_.size(); }

  /// Puts the variables of the kernel's module on the map. The device must be idle, since that may load the module.
  void find_variables(CUfunction handle, Kernel& kernel);

  /// Any thread may call this at any time.
  void note_module(std::string_view cubin);
  /// Handles and variables are found anew after a module has been unloaded.
  void forget_modules();

 private:
  replay::Journal& journal_;
  replay::MemoryMap& map_;
  std::optional<regex_t> ignored_;
  std::deque<Kernel> all_;
  std::unordered_map<CUfunction, Kernel*> by_handle_;
  std::unordered_map<CUfunction, Kernel*> unloaded_;
  std::set<std::pair<CUmodule, const cuda::Cubin*>> mapped_;
  std::mutex cubins_mutex_;
  std::unordered_multimap<std::string_view, std::shared_ptr<const cuda::Cubin>> cubins_;  ///< By their kernels.
};

}  // namespace ordito::inject
