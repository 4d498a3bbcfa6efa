#include "trace/advice.hpp"

#include <re2/re2.h>

namespace ordito::trace {
namespace {

using presets::Preset;
using protocol::Reason;
using replay::Kind;

bool is_in(const Kernel& kernel, const char* libraries) { return RE2::PartialMatch(kernel.library, libraries); }

bool is_scan(const Kernel& kernel) { return kernel.name.find("ScanTileState") != std::string::npos; }

/// What the preset `gpu` would do for the kernel that has not been done. Empty if nothing.
std::string effect_of_preset(const Kernel& kernel, const presets::Presets& presets) {
  const Variation& found = *kernel.variation;
  if (is_in(kernel, "xla|jax|tensorflow"))
    return presets.contains(Preset::gpu_libraries) ? "" : "makes XLA's kernels repeat";
  if (is_in(kernel, "^libtorch")) return presets.contains(Preset::torch) ? "" : "gives PyTorch kernels that repeat";
  if (is_in(kernel, "^libcudnn|^libcublas")) {
    const bool is_asked = presets.contains(Preset::torch) && presets.contains(Preset::gpu_libraries);
    return is_asked ? "" : "has PyTorch, JAX and TensorFlow ask this library for algorithms that repeat";
  }
  if (presets.contains(Preset::order)) return "";
  if (found.cure == Cure::order && found.left.reason == Reason::none) return "gives its atomics a fixed order";
  if (presets.contains(Preset::atomics)) return "";
  if (found.cure == Cure::twin && found.left.reason == Reason::none)
    return is_scan(kernel) ? "makes its scan repeat" : "makes its adds exact";
  // CuPy, Numba and Warp keep a kernel's PTX only when they are asked to.
  const bool gets_ptx = found.cure == Cure::no_ptx && is_in(kernel, R"(driver\.cpython|^warp\.so)");
  if (found.kind != Kind::noise) return gets_ptx ? "gives atomics a fixed order" : "";
  if (is_in(kernel, "^libcusparse") && RE2::PartialMatch(kernel.name, "(csr|coo)mv"))
    return "makes its products with a vector exact";
  if (is_scan(kernel) && is_in(kernel, R"(^warp\.so|^cub\.cpython)")) return "gives Warp and CuPy a scan that repeats";
  return gets_ptx || found.cure == Cure::unknown ? "makes a floating-point atomicAdd exact" : "";
}

std::string advice_without_preset(const Kernel& kernel) {
  const Variation& found = *kernel.variation;
  if (kernel.is_graph) return "If none of its kernels varies alone, look for a missing dependency between its nodes.";
  if (is_in(kernel, "^libtorch")) return "No preset covers this. Do the operation on the CPU.";
  if (is_in(kernel, "^libcu|xla|jax|tensorflow"))
    return "No preset covers this. Choose another algorithm of the library.";
  if (found.cure == Cure::no_ptx)
    return "It has only machine code. If you have its source, build it anew under 'ordito exec --preset gpu'.";
  if (found.left.reason == Reason::unordered) {
    return "Under the preset " + found.left.cause() +
           ". For a counter, find each thread's places with a scan, or sort the results by a key afterwards.";
  }
  if (found.kind != Kind::noise) {
    return "Look for threads that write one word, or read what another writes. compute-sanitizer's racecheck finds "
           "those in shared memory.";
  }
  if (found.left.reason != Reason::none)
    return "Under the preset " + found.left.words(is_scan(kernel)) +
           ". Use <ordito/exact/accumulator.hpp> there, or ordito::cumsum for a scan.";
  return "Look for sums whose order depends on timing, and use <ordito/exact/accumulator.hpp> there.";
}

}  // namespace

void advise(Kernel& kernel, const presets::Presets& presets) {
  Variation& variation = *kernel.variation;
  const std::string effect = kernel.is_graph ? "" : effect_of_preset(kernel, presets);
  variation.preset = effect.empty() ? std::nullopt : std::optional<std::string>(presets::kGpu);
  variation.advice =
      effect.empty() ? advice_without_preset(kernel) : "Run it under 'ordito exec --preset gpu', which " + effect + ".";
}

}  // namespace ordito::trace
