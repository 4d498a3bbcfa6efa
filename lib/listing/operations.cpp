#include "device.hpp"
#include "listing/listing.hpp"
#include "math_forms.hpp"

namespace ordito::listing {
namespace {

using namespace render;

/// When an operation gives the same bits.
struct Guarantee {
  std::string operation;
  std::string device;
  std::string mode;
  bool available;
  bool per_run;
  bool across_devices;
  bool any_order;
};

void map_json(JsonForm& form, Guarantee& guarantee) {
  form("operation", guarantee.operation);
  form("device", guarantee.device);
  form("mode", guarantee.mode);
  form("available", guarantee.available);
  form("per_run", guarantee.per_run);
  form("across_devices", guarantee.across_devices);
  form("any_order", guarantee.any_order);
}

std::vector<Guarantee> guarantees() {
  std::vector<Guarantee> all;
  const bool cpu_repeats = kernels::open_cpu()->info().ordinary_repeats;
  // The simulation stands for the GPU, which need not be present.
  const bool gpu_repeats = kernels::open_sim()->info().ordinary_repeats;
  for (const kernels::Operation* operation : kernels::operations()) {
    for (const auto& [device, repeats] : {std::pair{"cpu", cpu_repeats}, {"sim", gpu_repeats}, {"cuda", gpu_repeats}}) {
      all.push_back({operation->name, device, "on", true, true, true, !operation->draws_samples});
      all.push_back({operation->name, device, "off", true, repeats, false, false});
    }
  }
  for (const char* device : {"cpu", "cuda"}) {
    for (const auto variant : {kernels::math::Variant::standard, kernels::math::Variant::intrinsic}) {
      const bool available = is_available(variant, std::string_view(device) == "cuda");
      all.push_back({"math", device, name_of(variant), available, available, false, available});
    }
  }
  return all;
}

Document describe(const std::vector<Guarantee>& all) {
  std::vector<Row> rows{{"Operation", "Device", "Mode", "Per run", "Across devices", "In any order"}};
  for (const Guarantee& each : all) {
    rows.push_back({each.operation, each.device, each.mode});
    for (const bool holds : {each.per_run, each.across_devices, each.any_order})
      rows.back().emplace_back(!each.available ? "no such form" : holds ? "yes" : "no");
  }
  Document page;
  page.paragraph(
      "Whether results have the same bits from run to run, across devices, and for the input in any order. The sim "
      "device is simulated.");
  page.table(std::move(rows), "llllll");
  return page;
}

}  // namespace

render::Report operations() {
  const std::vector<Guarantee> all = guarantees();
  return {"ops", Status::passed, {{"operations", json_of(all)}}, describe(all)};
}

}  // namespace ordito::listing
