// Choosing devices by name, and describing them and the operations.
#pragma once

#include "base/report.hpp"
#include "device.hpp"

namespace ordito::commands {

/// Turns cpu, sim, cuda and cuda:N into ids without repeats. No names give cpu and every CUDA device, or else
/// `otherwise` beside cpu. A device that is absent is an error.
[[nodiscard]] std::vector<std::string> resolve_devices(const std::vector<std::string>& names,
                                                       const std::string& otherwise);

[[nodiscard]] std::unique_ptr<kernels::Device> open_device(const std::string& id);
/// The N of cuda:N.
[[nodiscard]] int cuda_ordinal(const std::string& id);

[[nodiscard]] Json describe(const kernels::DeviceInfo& info);
/// The versions of the compiler and of the libraries that shape results or speed.
[[nodiscard]] Json build_versions();

/// The CPU and the GPUs of this machine. A GPU that cannot be opened, being full or reserved, is left out.
[[nodiscard]] Json machine_hardware();

/// How two lists of devices differ, as a sentence; empty if they are the same hardware.
[[nodiscard]] std::string hardware_change(const Json& before, const Json& now);

[[nodiscard]] Report list_devices();
[[nodiscard]] Report list_operations();

}  // namespace ordito::commands
