#include "audit/baseline.hpp"

#include <set>

#include "audit/series.hpp"
#include "base/text.hpp"
#include "hardware/devices.hpp"

namespace ordito::commands {
namespace {

std::string size_of(const Json& entry) {
  if (entry.contains("faces")) return counted(entry.at("faces"), "face");
  return counted(entry.at("values"), "value") + " in " + counted(entry.at("groups"), "group");
}

const Json* exact_result(const Json& entry, const Json& operation) {
  for (const Json& result : entry.at("results")) {
    if (result.at("operation") == operation && result.at("deterministic") == true) return &result;
  }
  return nullptr;
}

std::string result_change(const Json& before, const Json& now) {
  const std::string what =
      fmt::format("{} on {}", now["operation"].get<std::string>(), now["device"].get<std::string>());
  if (!now.contains("value")) return what + " has other bits than in the baseline";
  return fmt::format("{} is {}, and was {} in the baseline", what, json_text(now["value"]),
                     json_text(before.at("value")));
}

}  // namespace

std::string options_change(const Json& before, const Json& now, std::initializer_list<const char*> names) {
  std::vector<std::string> changes;
  for (const char* name : names) {
    const Json& was = before.at(name);
    if (was != now[name])
      changes.push_back(fmt::format("{} was {}, and is {}", name, json_text(was), json_text(now[name])));
  }
  return changes.empty() ? "" : "the options changed: " + joined(changes, "; ");
}

AuditBaseline::AuditBaseline(const fs::path& path, Json head, const std::vector<std::string>& operands,
                             const std::vector<std::string>& paths)
    : path_(path), saved_(read_report(path)), head_(std::move(head)), only_input_(paths.size() == 1) {
  if (!saved_.inputs)
    fail("{}: it is a report of {}, not of an audit", path.string(), json_text(saved_.head["command"]));
  in_saved_report(path_, [&] {
    for (std::size_t i = 0; i < saved_.inputs->size(); ++i) {
      const Json entry = (*saved_.inputs)[i];
      if (!entry.contains("results")) continue;
      by_path_.emplace(normal_path(entry.at("path")), i);
      by_digest_.emplace(entry.at("digest"), i);
    }
  });
  std::set<std::string> saved_paths;
  for (const auto& saved : by_path_) saved_paths.insert(saved.first);
  pairing_ = pair_inputs(saved_paths, operands, paths);
}

/// The entry of the same file; else of the same geometry, for one that was renamed; else the only one of each.
std::optional<Json> AuditBaseline::saved_entry(const Json& entry) const {
  if (const auto found = pairing_.saved_as.find(normal_path(entry.at("path"))); found != pairing_.saved_as.end())
    return (*saved_.inputs)[by_path_.at(found->second)];
  if (const auto found = by_digest_.find(entry["digest"]); found != by_digest_.end())
    return (*saved_.inputs)[found->second];
  if (only_input_ && by_path_.size() == 1) return (*saved_.inputs)[by_path_.begin()->second];
  return std::nullopt;
}

Json AuditBaseline::changes(const Json& before, const Json& entry) const {
  Json found = Json::object();
  if (before.at("digest") != entry["digest"] || size_of(before) != size_of(entry)) {
    found["input"] = size_of(before) == size_of(entry)
                         ? "the input changed: its size is the same, and its data is not"
                         : fmt::format("the input changed: it had {}, and has {}", size_of(before), size_of(entry));
  }
  const std::string options =
      options_change(saved_.head.at("options"), head_["options"], {"seed", "samples", "obj_reader"});
  if (!options.empty()) found["options"] = options;
  if (const std::string hardware = hardware_change(saved_.head.at("devices"), head_["devices"]); !hardware.empty()) {
    found["hardware"] = hardware + ", which must not matter with the mode on";
  }
  return found;
}

void AuditBaseline::check(Json& entry) const {
  if (!entry.contains("results")) return;
  in_saved_report(path_, [&] {
    const std::optional<Json> before = saved_entry(entry);
    std::vector<std::string> differing;
    std::vector<std::string> uncompared;
    std::size_t compared = 0;
    for (const Json& result : entry["results"]) {
      if (!before || result["deterministic"] != true) continue;
      const Json* saved = exact_result(*before, result["operation"]);
      if (saved == nullptr) {
        const std::string fault = "the baseline has no mode-on result of " + result["operation"].get<std::string>();
        if (uncompared.empty() || uncompared.back() != fault) uncompared.push_back(fault);
        continue;
      }
      ++compared;
      if (!have_same_bits(*saved, result)) differing.push_back(result_change(*saved, result));
    }
    if (compared == 0 && uncompared.empty()) {
      uncompared.emplace_back(before ? "nothing ran with the mode on, so nothing was compared with the baseline"
                                     : "the baseline does not have this input");
    }

    Json changed = before ? changes(*before, entry) : Json::object();
    if (!differing.empty()) {
      const bool explained = changed.contains("input") || changed.contains("options");
      changed["result"] =
          explained ? "the result changed" : "the result changed, though the input and the options did not";
    }
    entry["baseline"] = {
        {"compared", compared}, {"matches", differing.empty() && uncompared.empty()}, {"changed", changed}};
    for (const std::string& fault : differing) entry["failures"].push_back(fault);
    for (const std::string& fault : uncompared) entry["failures"].push_back(fault);
    if (!differing.empty()) set_status(entry, Status::failed);
    if (!uncompared.empty()) set_status(entry, Status::error);
  });
}

}  // namespace ordito::commands
