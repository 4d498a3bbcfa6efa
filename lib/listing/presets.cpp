#include "presets/presets.hpp"

#include "base/text.hpp"
#include "listing/listing.hpp"
#include "presets/support.hpp"

namespace ordito::listing {
namespace {

using namespace render;

struct PresetEntry {
  presets::Preset preset = {};
  std::string effect;
  std::string cause;
  process::Conditions conditions;
};

void map_json(JsonForm& form, PresetEntry& entry) {
  form("name", entry.preset);
  form("effect", entry.effect);
  form("cause", entry.cause);
  form.varying("environment", entry.conditions.environment);
  form.unless_empty("cpus", entry.conditions.cpus);
  form.unless_empty("fixed_addresses", entry.conditions.fixed_addresses);
}

}  // namespace

Report presets() {
  std::vector<PresetEntry> entries;
  Document page;
  for (const presets::Preset preset : presets::all_presets()) {
    const bool needs_cuda = preset == presets::Preset::atomics || preset == presets::Preset::order;
    if (needs_cuda && !presets::has_support_file("ordito-atomics")) continue;
    const presets::Control& info = presets::info_of(preset);
    PresetEntry& entry = entries.emplace_back(PresetEntry{preset, info.effect, info.cause, info.conditions({})});
    for (const auto& [name, value] : process::variables_to_preload(entry.conditions.preloads))
      entry.conditions.environment[name] = value;
    Row settings;
    for (const auto& [name, value] : entry.conditions.environment)
      settings.push_back(name + "=" + shown(shell_line(std::span(&value, 1))));
    page.heading(fmt::format("{}: {}", name_of(preset), info.effect));
    page.list(settings);
  }
  page.heading(fmt::format("{}: all of {}", presets::kGpu, presets::list_of(presets::gpu_presets())));
  return {"presets", Status::passed, {{"presets", members_of(entries)}}, page};
}

}  // namespace ordito::listing
