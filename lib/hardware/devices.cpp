#include "hardware/devices.hpp"

#include <hwy/highway.h>
#include <oneapi/tbb/version.h>

#include <charconv>

#include "base/text.hpp"

namespace ordito::hardware {
namespace {

using Kind = DeviceId::Kind;

std::string hardware_of(const Devices& devices) {
  std::vector<std::string> parts;
  for (const kernels::DeviceInfo& device : devices) {
    if (device.simulated) continue;
    std::string& part = parts.emplace_back(device.name);
    if (const std::string threads = detail_of(device, "threads"); !threads.empty())
      part += " with " + threads + " threads";
    if (const std::string driver = detail_of(device, "cuda_driver"); !driver.empty()) part += " with driver " + driver;
  }
  return parts.empty() ? "a simulated device" : joined(parts, " and ");
}

}  // namespace

DeviceId DeviceId::parse(const std::string& text) {
  constexpr std::string_view kPrefix = "cuda:";
  const std::string name = lower_case(trimmed(text));
  for (const Kind kind : {Kind::cpu, Kind::sim, Kind::cuda}) {
    if (name == DeviceId{kind}.text()) return {kind};
  }
  int ordinal = -1;
  const char* end = name.data() + name.size();
  if (!name.starts_with(kPrefix) || std::from_chars(name.data() + kPrefix.size(), end, ordinal).ptr != end ||
      ordinal < 0)
    fail("there is no device {}; there are cpu, sim, cuda and cuda:N", excerpt(name));
  return {Kind::cuda, ordinal};
}

std::string DeviceId::text() const {
  if (!is_gpu()) return kind == Kind::cpu ? "cpu" : "sim";
  return ordinal ? fmt::format("cuda:{}", *ordinal) : "cuda";
}

std::vector<DeviceId> resolve(const std::vector<DeviceId>& wanted, Kind otherwise) {
  if (wanted.empty())
    return resolve({{Kind::cpu}, {kernels::cuda_status().devices > 0 ? Kind::cuda : otherwise}}, otherwise);
  std::vector<DeviceId> ids;
  const auto add = [&](const DeviceId& id) {
    if (std::find(ids.begin(), ids.end(), id) == ids.end()) ids.push_back(id);
  };
  for (const DeviceId& id : wanted) {
    if (!id.is_gpu()) {
      add(id);
      continue;
    }
    const int first = id.ordinal.value_or(0);
    const int count = kernels::cuda_status().devices;
    if (first >= count) static_cast<void>(kernels::open_cuda(first));  // Throws, with the reason.
    for (int ordinal = first; ordinal < (id.ordinal ? first + 1 : count); ++ordinal) add({Kind::cuda, ordinal});
  }
  return ids;
}

std::unique_ptr<kernels::Device> open(const DeviceId& id) {
  if (id.is_gpu()) return kernels::open_cuda(id.ordinal.value_or(0));
  return id.kind == Kind::sim ? kernels::open_sim() : kernels::open_cpu();
}

Devices of_this_machine() {
  Devices devices{kernels::open_cpu()->info()};
  for (int ordinal = 0; ordinal < kernels::cuda_status().devices; ++ordinal) {
    try {
      devices.push_back(kernels::open_cuda(ordinal)->info());
    } catch (const Error&) {
      continue;
    }
  }
  return devices;
}

std::string detail_of(const kernels::DeviceInfo& device, std::string_view name) {
  for (const auto& [key, value] : device.details) {
    if (key == name) return value;
  }
  return "";
}

std::string change_between(const Devices& before, const Devices& now) {
  if (hardware_of(before) == hardware_of(now)) return "";
  return fmt::format("the hardware was {}, and is {}", hardware_of(before), hardware_of(now));
}

Members<std::string> build_versions() {
  return {{"compiler", ORDITO_COMPILER},
          {"cuda", ORDITO_CUDA_VERSION},
          {"onetbb", TBB_runtime_version()},
          {"highway", fmt::format("{}.{}.{}", HWY_MAJOR, HWY_MINOR, HWY_PATCH)}};
}

}  // namespace ordito::hardware

namespace ordito::kernels {

void map_json(JsonForm& form, DeviceInfo& device) {
  form("id", device.id);
  form("name", device.name);
  form("simulated", device.simulated);
  form.others(device.details, {"id", "name"});
}

}  // namespace ordito::kernels
