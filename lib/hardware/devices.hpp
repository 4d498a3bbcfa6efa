// Choosing devices by name, and describing them in reports.
#pragma once

#include "base/json_form.hpp"
#include "device.hpp"

namespace ordito::hardware {

struct DeviceId {
  enum class Kind { cpu, sim, cuda };

  Kind kind = Kind::cpu;
  std::optional<int> ordinal = {};  ///< Of a GPU. None stands for all of them, until `resolve`.

  [[nodiscard]] static DeviceId parse(const std::string& text);
  [[nodiscard]] std::string text() const;
  [[nodiscard]] bool is_gpu() const { return kind == Kind::cuda; }
  bool operator==(const DeviceId&) const = default;
};

/// Each device once, and an error for one that is absent. None gives cpu and every GPU, or else cpu and `otherwise`.
[[nodiscard]] std::vector<DeviceId> resolve(const std::vector<DeviceId>& wanted, DeviceId::Kind otherwise);

[[nodiscard]] std::unique_ptr<kernels::Device> open(const DeviceId& id);

using Devices = std::vector<kernels::DeviceInfo>;

/// The CPU and the GPUs of this machine. A GPU that cannot be opened, being full or reserved, is left out.
[[nodiscard]] Devices of_this_machine();

/// Empty if the device has no such detail.
[[nodiscard]] std::string detail_of(const kernels::DeviceInfo& device, std::string_view name);

/// How two lists of devices differ, as a sentence; empty if they are the same hardware.
[[nodiscard]] std::string change_between(const Devices& before, const Devices& now);

/// The versions of the compiler and of the libraries that shape results or speed.
[[nodiscard]] Members<std::string> build_versions();

}  // namespace ordito::hardware

namespace ordito::kernels {

void map_json(JsonForm& form, DeviceInfo& device);

}  // namespace ordito::kernels
