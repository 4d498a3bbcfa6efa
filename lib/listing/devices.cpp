#include "hardware/devices.hpp"

#include "base/text.hpp"
#include "listing/listing.hpp"

namespace ordito::listing {
namespace {

using namespace render;

struct Devices {
  hardware::Devices devices;
  std::optional<std::string> no_cuda;  ///< Why there is no GPU.
  Members<std::string> versions = hardware::build_versions();
};

void map_json(JsonForm& form, Devices& result) {
  form.varies(true);
  form("devices", result.devices);
  form("no_cuda", result.no_cuda);
  form("versions", result.versions);
}

Document describe(const Devices& result) {
  Document page;
  std::vector<Row> rows{{"Device", "Hardware", "Details"}};
  for (const kernels::DeviceInfo& device : result.devices) {
    Row details;
    for (const auto& [key, value] : device.details) details.push_back(key + " " + shown(value));
    rows.push_back({device.id, shown(device.name), joined(details, ", ")});
  }
  page.table(std::move(rows), "lll");
  if (result.no_cuda) page.paragraph("No CUDA device: " + shown(*result.no_cuda) + ".");
  page.mark_varying_from(0);
  return page;
}

}  // namespace

render::Report devices() {
  using Kind = hardware::DeviceId::Kind;
  Devices result;
  std::vector<hardware::DeviceId> wanted{{Kind::cpu}, {Kind::sim}};
  if (const kernels::CudaStatus cuda = kernels::cuda_status(); cuda.devices > 0) {
    wanted.push_back({Kind::cuda});
  } else {
    result.no_cuda = cuda.reason;
  }
  for (const hardware::DeviceId& id : hardware::resolve(wanted, Kind::cpu))
    result.devices.push_back(hardware::open(id)->info());
  return {"devices", Status::passed, members_of(result), describe(result)};
}

}  // namespace ordito::listing
