#include "hardware/devices.hpp"

#include <hwy/highway.h>
#include <oneapi/tbb/version.h>

#include <charconv>

#include "base/text.hpp"
#include "math_forms.hpp"

namespace ordito::commands {
namespace {

constexpr std::string_view kCudaPrefix = "cuda:";

std::string hardware_of(const Json& devices) {
  std::vector<std::string> parts;
  for (const Json& device : devices) {
    if (device.at("simulated").get<bool>()) continue;
    parts.push_back(device.at("name"));
    if (device.contains("threads")) parts.back() += " with " + device["threads"].get<std::string>() + " threads";
    if (device.contains("cuda_driver")) parts.back() += " with driver " + device["cuda_driver"].get<std::string>();
  }
  return parts.empty() ? "a simulated device" : joined(parts, " and ");
}

Json guarantee(const std::string& operation, const char* device, const char* mode, bool runs, bool devices,
               bool order) {
  return {{"operation", operation}, {"device", device},          {"mode", mode},      {"available", true},
          {"per_run", runs},        {"across_devices", devices}, {"any_order", order}};
}

}  // namespace

int cuda_ordinal(const std::string& id) {
  int ordinal = -1;
  const char* end = id.data() + id.size();
  if (!id.starts_with(kCudaPrefix) || std::from_chars(id.data() + kCudaPrefix.size(), end, ordinal).ptr != end ||
      ordinal < 0) {
    fail("there is no device {}; there are cpu, sim, cuda and cuda:N", excerpt(id));
  }
  return ordinal;
}

std::vector<std::string> resolve_devices(const std::vector<std::string>& names, const std::string& otherwise) {
  if (names.empty()) {
    if (kernels::cuda_status().devices > 0) return resolve_devices({"cpu", "cuda"}, "");
    return resolve_devices({"cpu", otherwise}, "");
  }
  std::vector<std::string> ids;
  const auto add = [&](const std::string& id) {
    if (std::find(ids.begin(), ids.end(), id) == ids.end()) ids.push_back(id);
  };
  for (const std::string& typed : names) {
    const std::string name = lower_case(trimmed(typed));
    if (name == "cpu" || name == "sim") {
      add(name);
      continue;
    }
    const int first = name == "cuda" ? 0 : cuda_ordinal(name);
    const int count = kernels::cuda_status().devices;
    if (first >= count) static_cast<void>(kernels::open_cuda(first));  // Throws, with the reason.
    for (int ordinal = first; ordinal < (name == "cuda" ? count : first + 1); ++ordinal)
      add(fmt::format("cuda:{}", ordinal));
  }
  return ids;
}

std::unique_ptr<kernels::Device> open_device(const std::string& id) {
  if (id == "cpu") return kernels::open_cpu();
  return id == "sim" ? kernels::open_sim() : kernels::open_cuda(cuda_ordinal(id));
}

Json describe(const kernels::DeviceInfo& info) {
  Json device{{"id", info.id}, {"name", info.name}, {"simulated", info.simulated}};
  for (const auto& [name, value] : info.details) device[name] = value;
  return device;
}

Json build_versions() {
  return {{"compiler", ORDITO_COMPILER},
          {"cuda", ORDITO_CUDA_VERSION},
          {"onetbb", TBB_runtime_version()},
          {"highway", fmt::format("{}.{}.{}", HWY_MAJOR, HWY_MINOR, HWY_PATCH)}};
}

Json machine_hardware() {
  Json devices = Json::array({describe(kernels::open_cpu()->info())});
  for (int ordinal = 0; ordinal < kernels::cuda_status().devices; ++ordinal) {
    try {
      devices.push_back(describe(kernels::open_cuda(ordinal)->info()));
    } catch (const Error&) {
      continue;
    }
  }
  return devices;
}

std::string hardware_change(const Json& before, const Json& now) {
  if (hardware_of(before) == hardware_of(now)) return "";
  return fmt::format("the hardware was {}, and is {}", hardware_of(before), hardware_of(now));
}

Report list_devices() {
  Report report("devices");
  const kernels::CudaStatus cuda = kernels::cuda_status();
  std::vector<std::string> names{"cpu", "sim"};
  if (cuda.devices > 0) names.emplace_back("cuda");
  for (const std::string& id : resolve_devices(names, ""))
    report.head["devices"].push_back(describe(open_device(id)->info()));
  if (cuda.devices == 0) report.head["no_cuda"] = cuda.reason;
  report.head["versions"] = build_versions();
  return report;
}

Report list_operations() {
  Report report("ops");
  Json& rows = report.head["operations"];
  const bool cpu_repeats = kernels::open_cpu()->info().ordinary_repeats;
  // The simulation stands for the GPU, which need not be present.
  const bool gpu_repeats = kernels::open_sim()->info().ordinary_repeats;
  for (const kernels::Operation* operation : kernels::operations()) {
    for (const auto& [device, repeats] : {std::pair{"cpu", cpu_repeats}, {"sim", gpu_repeats}, {"cuda", gpu_repeats}}) {
      rows.push_back(guarantee(operation->name, device, "on", true, true, !operation->draws_samples));
      rows.push_back(guarantee(operation->name, device, "off", repeats, false, false));
    }
  }
  for (const char* device : {"cpu", "cuda"}) {
    for (const auto variant : {kernels::math::Variant::standard, kernels::math::Variant::intrinsic}) {
      const bool available = kernels::math::is_available(variant, std::string_view(device) == "cuda");
      rows.push_back(guarantee("math", device, kernels::math::name_of(variant), available, false, available));
      rows.back()["available"] = available;
    }
  }
  return report;
}

}  // namespace ordito::commands
