#include "trace/original.hpp"

#include <cstring>

#include "twins/request.hpp"

namespace ordito::inject {
namespace {

std::vector<double> measure_roundings(const KernelLaunch& twin, const std::string& ptx, Gpu& gpu, CUstream stream,
                                      const replay::Rerun& rerun) {
  constexpr u64 kBytes = sizeof(protocol::Ledger);
  std::vector<double> ledger(std::tuple_size_v<protocol::Ledger>);
  const Span memory = gpu.allocate(kBytes, kBytes);
  CUmodule module = nullptr;
  try {
    CUfunction noting = nullptr;
    CALL(cuModuleLoadData, &module, ptx.c_str());
    CALL(cuModuleGetFunction, &noting, module, (twin.kernel->symbol + std::string(protocol::kTwinSuffix)).c_str());
    CALL(cuFuncSetAttribute, noting, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES,
         static_cast<int>(twin.saved().grid.shared_bytes));
    CALL(cuMemsetD8Async, memory.address, 0, kBytes, stream);
    rerun([&] { twin.queue_in_its_place(noting, memory.address, stream); });
    gpu.read({memory.address, kBytes}, reinterpret_cast<char*>(ledger.data()));
  } catch (const Obstacle&) {
    ledger.clear();
  }
  if (module != nullptr) DRIVER(cuModuleUnload)(module);
  gpu.release(memory);
  return ledger;
}

}  // namespace

const atomics::Yardstick& Originals::yardstick_for(const KernelLaunch& twin) try {
  if (const auto known = yardsticks_.find(twin.kernel); known != yardsticks_.end()) return known->second;
  const auto image = modules_.source_of(twin.original()).image;
  if (image == nullptr) throw Obstacle("the code of its module was not seen");
  constexpr int kFewestRegisters = 32;
  const int registers =
      std::max(cuda::attribute_of(twin.saved().function, CU_FUNC_ATTRIBUTE_NUM_REGS), kFewestRegisters);
  const atomics::LoadedCode loaded(*image, twin.original(), registers);
  return yardsticks_[twin.kernel] = atomics::Sources(loaded.code, loaded.architecture).yardstick_for(loaded.request);
} catch (const ptx::Refusal& refusal) {
  throw Obstacle(refusal.what());
}

replay::Original Originals::of(const KernelLaunch& twin, Gpu& gpu, CUstream stream) {
  const atomics::Yardstick& yardstick = yardstick_for(twin);
  replay::Original original{[&twin, stream] { twin.queue_original(stream); }, yardstick.summed, yardstick.computed,
                            yardstick.depends_on_order};
  for (const auto& [argument, offset] : yardstick.states) {
    Span& states =
        original.scratch.emplace_back(Span{0, (twin.saved().grid.blocks[0] + u64{32}) * yardstick.state_bytes});
    std::memcpy(&states.address, &twin.saved().arguments.at(argument).at(offset), sizeof states.address);
  }
  original.measure_roundings = [&, stream](const replay::Rerun& rerun, bool is_steady) {
    return measure_roundings(twin, is_steady ? yardstick.noting : yardstick.unsteady, gpu, stream, rerun);
  };
  return original;
}

}  // namespace ordito::inject
