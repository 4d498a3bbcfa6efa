#include "trace/advice.hpp"

#include <re2/re2.h>

namespace ordito::trace {
namespace {

using presets::Preset;

struct Cure {
  const char* library;  ///< A regular expression, as is the kernel.
  const char* kernel;
  std::optional<Preset> preset;
  const char* advice;
};

// The first that fits, and whose preset is not on already, counts.
const std::array kCures{
    Cure{"",
         "^a CUDA graph",
         {},
         "If none of its kernels varies alone, look for a missing dependency between its nodes."},
    Cure{"libtorch|libcudnn|libcublas", "", Preset::torch,
         "Run it under 'ordito exec --preset torch', which gives PyTorch kernels that repeat."},
    Cure{"", "^triton_", Preset::torch,
         "Run it under 'ordito exec --preset torch', so that torch.compile avoids atomics."},
    Cure{"libtorch", "", {}, "The preset 'torch' does not cover this. Do the operation on the CPU."},
    Cure{"xla|jax|tensorflow|libcublas", "", Preset::gpu_libraries,
         "Run it under 'ordito exec --preset gpu-libraries', which asks the library for algorithms that repeat."},
};

const char* advice_for(replay::Kind kind) {
  switch (kind) {
    case replay::Kind::noise:
      return "Look for a floating-point atomicAdd that the preset has left, and use <ordito/exact/accumulator.hpp> "
             "there.";
    case replay::Kind::reordered:
      return "Look for places that an atomic counter hands out. Sort the result, or find the places with a scan.";
    default:
      return "Look for threads that write one word, or read what another writes. compute-sanitizer's racecheck finds "
             "those in shared memory.";
  }
}

}  // namespace

void advise(Kernel& kernel, const presets::Presets& presets) {
  Variation& variation = *kernel.variation;
  const auto* const cure = std::ranges::find_if(kCures, [&](const Cure& each) {
    return RE2::PartialMatch(kernel.library, each.library) && RE2::PartialMatch(kernel.name, each.kernel) &&
           !(each.preset && presets.contains(*each.preset));
  });
  variation.advice = cure != kCures.end() ? cure->advice : advice_for(variation.kind);
  if (cure != kCures.end()) {
    variation.preset = cure->preset;
  } else if (variation.kind == replay::Kind::noise && !presets.contains(Preset::atomics)) {
    variation.advice =
        "Look for a floating-point atomicAdd. Run it under 'ordito exec --preset atomics', which makes that exact.";
  }
}

}  // namespace ordito::trace
