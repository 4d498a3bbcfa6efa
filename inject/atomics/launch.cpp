// libordito_atomics.so, which a program built under the preset loads: it launches a kernel's twin in its place, with a
// shadow, and then the kernel that rounds.
#include <driver_types.h>
#include <unistd.h>

#include <algorithm>
#include <bit>
#include <cstring>
#include <map>
#include <mutex>
#include <set>
#include <span>

#include "atomics/plan.hpp"
#include "atomics/pools.hpp"
#include "atomics/shadow.hpp"
#include "demangled.hpp"

namespace ordito::atomics {
namespace {

constexpr u64 kMebibyte = 1 << 20;
constexpr u64 kPageBytes = 1 << kPageBits;

struct Kernel {
  std::string name;
  Plan plan;
  CUfunction twin = nullptr;
  CUfunction lean_twin = nullptr;
  const Report* report = nullptr;               ///< In the host's memory,
  Report* report_on_device = nullptr;           ///< and as the device reaches it.
  std::set<std::pair<int, int>> measured = {};  ///< The magnitudes of grids and allocations whose need is known.
};

/// It is never destroyed, since programs launch kernels while they exit.
struct State {
  std::mutex mutex;
  std::map<u64, Pools> pools;  ///< By context.
  std::map<std::tuple<u64, CUfunction, std::string>, Kernel> kernels;
  std::set<std::string> said;
};

State& state() {
  static auto* const kState = new State;
  return *kState;
}

void say(const Kernel& kernel, const std::string& note) {
  const std::string line = "ordito: " + kernel.name + ": " + note + "\n";
  if (state().said.insert(line).second) std::fputs(line.c_str(), stderr);
}

void say_if_rounded_early(const Kernel& kernel) {
  if (kernel.report != nullptr && fresh(&kernel.report->rounded_early) != 0)
    say(kernel, "it reads or writes words that it has added to, so their sums are rounded there, and may vary");
}

[[gnu::destructor]] void say_the_rest() {
  const std::unique_lock lock(state().mutex, std::try_to_lock);
  for (auto each = state().kernels.begin(); lock && each != state().kernels.end(); ++each)
    say_if_rounded_early(each->second);
}

Kernel kernel_of(const std::string& symbol, const char* plan, CUfunction function) {
  Kernel kernel{inject::demangled(symbol), Plan::read(plan)};
  for (const std::string& note : kernel.plan.notes) say(kernel, note);
  if (!kernel.plan.has_twin) return kernel;
  CUmodule module = nullptr;
  CALL(cuFuncGetModule, &module, function);
  DRIVER(cuModuleGetFunction)(&kernel.twin, module, (symbol + std::string(kTwin)).c_str());
  DRIVER(cuModuleGetFunction)(&kernel.lean_twin, module, (symbol + std::string(kLeanTwin)).c_str());
  if (kernel.twin == nullptr) say(kernel, "its adds stay as they are: its code for this GPU has no exact form");
  // Our own memory, which can still be read once the context is gone.
  const auto page = static_cast<std::size_t>(getpagesize());
  void* memory = std::memset(operator new (page, std::align_val_t{page}), 0, page);
  CUdeviceptr on_device = 0;
  CALL(cuMemHostRegister, memory, page, CU_MEMHOSTREGISTER_DEVICEMAP);
  CALL(cuMemHostGetDevicePointer, &on_device, memory, 0);
  kernel.report = static_cast<Report*>(memory);
  kernel.report_on_device = at<Report>(on_device);
  return kernel;
}

/// The pages from the kernel's pointers to the ends of their allocations, in bytes; 0 if there is no telling.
u64 reach_of(const Plan& plan, void** arguments) {
  std::map<u64, u64> least_before;
  for (const auto& [argument, offset] : plan.pointers) {
    CUdeviceptr pointer = 0;
    CUdeviceptr base = 0;
    std::size_t bytes = 0;
    std::memcpy(&pointer, static_cast<char*>(arguments[argument]) + offset, sizeof pointer);
    std::array attributes{CU_POINTER_ATTRIBUTE_RANGE_START_ADDR, CU_POINTER_ATTRIBUTE_RANGE_SIZE};
    std::array<void*, 2> answers{&base, &bytes};
    if (DRIVER(cuPointerGetAttributes)(2, attributes.data(), answers.data(), pointer) != CUDA_SUCCESS || bytes == 0)
      continue;
    u64& least = least_before.try_emplace(base + bytes, pointer).first->second;
    least = std::min<u64>(least, pointer);
  }
  u64 reach = plan.variable_bytes == 0 ? 0 : plan.variable_bytes + 2 * kPageBytes;
  for (const auto& [end, least] : least_before) reach += end - least + 2 * kPageBytes;
  return plan.has_other_targets ? 0 : reach;
}

/// A pool cannot grow while a kernel runs. If the kernel can reach little, the pool has room for all of it. Otherwise
/// the first launch of each size gets a large one for a moment, and later ones what the launches so far have needed.
struct Need {
  Need(const Kernel& kernel, u64 reach, u64 blocks) : size(std::bit_width(blocks), std::bit_width(reach)) {
    static constexpr u64 kSmall = 128 * kMebibyte;
    static const char* const kGiven = std::getenv("ORDITO_SHADOW_MIB");
    if (kGiven != nullptr) {
      char* end = nullptr;
      bytes = std::strtoull(kGiven, &end, 10);
      if (*end != 0 || bytes == 0 || bytes >> 32 != 0)
        throw inject::Obstacle("ORDITO_SHADOW_MIB must be a whole number of MiB, from 1");
      bytes *= kMebibyte;
      return;
    }
    // Two doubles for each float, and some long sums. The worst terms need up to 80 times a page's bytes.
    const auto room_for = [](u64 pages) { return std::max(pages * 17 / 4, std::min(80 * pages, kSmall)); };
    bytes = reach == 0 ? u64{1} << 34 : room_for(reach);
    is_watched = bytes > kSmall;
    is_trial = is_watched && !kernel.measured.contains(size);
    if (!is_watched || is_trial) return;
    const u64 pages = fresh(&kernel.report->most_pages) * kPageBytes;
    bytes = std::max(std::clamp(room_for(pages), kSmall, bytes), 9 * fresh(&kernel.report->most_words));
  }

  std::pair<int, int> size;
  u64 bytes = 0;
  bool is_watched = false;
  bool is_trial = false;
};

/// The one that has the registers for this block, with the settings that the program has given the kernel.
CUfunction twin_for(const Kernel& kernel, CUfunction original, const dim3& block) {
  const auto get = [](CUfunction function, CUfunction_attribute attribute) {
    int value = 0;
    CALL(cuFuncGetAttribute, &value, attribute, function);
    return value;
  };
  const bool fits =
      block.x * block.y * block.z <= static_cast<unsigned>(get(kernel.twin, CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK));
  CUfunction twin = kernel.twin;
  // The lean one spills, but that costs less than running fewer threads at once than the kernel itself does.
  if (kernel.lean_twin != nullptr && (!fits || get(original, CU_FUNC_ATTRIBUTE_NUM_REGS) <= kLeanRegisters))
    twin = kernel.lean_twin;
  for (const auto attribute :
       {CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, CU_FUNC_ATTRIBUTE_PREFERRED_SHARED_MEMORY_CARVEOUT,
        CU_FUNC_ATTRIBUTE_NON_PORTABLE_CLUSTER_SIZE_ALLOWED}) {
    if (const int value = get(original, attribute); value != get(twin, attribute))
      CALL(cuFuncSetAttribute, twin, attribute, value);
  }
  return twin;
}

bool launch_twin(Kernel& kernel, Pools& pools, CUfunction original, const cudaLaunchConfig_t& given, void** arguments) {
  std::vector<CUlaunchAttribute> attributes;
  for (const auto& attribute : std::span(reinterpret_cast<const CUlaunchAttribute*>(given.attrs), given.numAttrs)) {
    if (attribute.id == CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_EVENT) {
      say(kernel, "its adds stay as they are: its launch signals an event, which would come before the sums");
      return false;
    }
    // That would let it start while the shadow is still being rounded.
    if (attribute.id != CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION) attributes.push_back(attribute);
  }
  const auto& [grid, block] = std::pair(given.gridDim, given.blockDim);
  const Pools::Place place(given.stream);
  const Need need(kernel, reach_of(kernel.plan, arguments), u64{grid.x} * grid.y * grid.z);
  Pools::Pool& pool = pools.take(place, need.bytes);
  std::vector<void*> all(arguments, arguments + kernel.plan.arguments);
  all.push_back(&pool.argument);
  const CUlaunchConfig config{grid.x,
                              grid.y,
                              grid.z,
                              block.x,
                              block.y,
                              block.z,
                              static_cast<unsigned>(given.dynamicSmemBytes),
                              given.stream,
                              attributes.data(),
                              static_cast<unsigned>(attributes.size())};
  if (DRIVER(cuLaunchKernelEx)(&config, twin_for(kernel, original, block), all.data(), nullptr) != CUDA_SUCCESS) {
    if (grid.x * grid.y * grid.z != 0)
      say(kernel, "its adds stay as they are: its exact form cannot be launched like this");
    return false;  // If the kernel itself cannot either, the program gets the usual error.
  }
  pools.round(place, pool, kernel.report_on_device, need.is_watched && place.graph == nullptr);
  if (!need.is_trial || place.graph != nullptr) return true;
  // A fault of the kernel shows at the program's next call. A trace rounds by itself, so that nothing is measured.
  if (DRIVER(cuEventSynchronize)(pool.idle) != CUDA_SUCCESS || fresh(&kernel.report->most_pages) == 0) return true;
  kernel.measured.insert(need.size);
  if (pool.bytes > Need(kernel, reach_of(kernel.plan, arguments), u64{grid.x} * grid.y * grid.z).bytes * 9 / 8)
    pools.free(pool);
  return true;
}

/// Otherwise allocating, or asking about an event, would break a capture.
struct Relaxed {
  Relaxed() { CALL(cuThreadExchangeStreamCaptureMode, &mode); }
  ~Relaxed() { DRIVER(cuThreadExchangeStreamCaptureMode)(&mode); }
  Relaxed(const Relaxed&) = delete;
  Relaxed& operator=(const Relaxed&) = delete;

  CUstreamCaptureMode mode = CU_STREAM_CAPTURE_MODE_RELAXED;
};

}  // namespace
}  // namespace ordito::atomics

/// Says whether it has launched the kernel; otherwise the program does.
extern "C" __attribute__((visibility("default"))) int ordito_atomics_launch_1(const char* symbol, const char* plan,
                                                                              CUfunction function,
                                                                              const cudaLaunchConfig_t* config,
                                                                              void** arguments) try {
  using namespace ordito::atomics;
  const std::lock_guard lock(state().mutex);
  const Relaxed relaxed;
  unsigned long long context = 0;
  CALL(cuCtxGetId, nullptr, &context);
  auto found = state().kernels.find({context, function, symbol});
  if (found == state().kernels.end())
    found = state().kernels.try_emplace({context, function, symbol}, kernel_of(symbol, plan, function)).first;
  Kernel& kernel = found->second;
  say_if_rounded_early(kernel);
  return kernel.twin != nullptr && launch_twin(kernel, state().pools[context], function, *config, arguments) ? 1 : 0;
} catch (const std::exception& error) {
  if (DRIVER(cuCtxSynchronize)() != CUDA_SUCCESS) return 0;  // The program's own fault, which its launch will report.
  std::fprintf(stderr, "ordito: cannot make the adds of %s exact: %s\n", ordito::inject::demangled(symbol).c_str(),
               error.what());
  std::fflush(nullptr);
  _exit(2);
}
