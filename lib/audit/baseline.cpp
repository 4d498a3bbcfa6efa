#include "audit/baseline.hpp"

#include "audit/findings.hpp"
#include "audit/listing.hpp"
#include "base/text.hpp"

namespace ordito::audit {
namespace {

std::string counts_of(const InputFacts& input) {
  if (input.arrays) return counted(input.arrays->values, "value") + " in " + counted(input.arrays->groups, "group");
  return counted(input.mesh ? input.mesh->faces : 0, "face");
}

/// Empty if it has not changed.
std::string input_change(const InputFacts& before, const InputFacts& now) {
  if (counts_of(before) != counts_of(now))
    return fmt::format("the input changed: it had {}, and has {}", counts_of(before), counts_of(now));
  return before.digest == now.digest ? "" : "the input changed: its size is the same, and its data is not";
}

std::string result_change(const SeriesResult& before, const SeriesResult& now) {
  const std::string what = fmt::format("{} on {}", now.operation, now.device);
  if (!now.numbers || !before.numbers) return what + " has other bits than in the baseline";
  return fmt::format("{} is {}, and was {} in the baseline", what, json_text(json_double(now.numbers->first)),
                     json_text(json_double(before.numbers->first)));
}

struct Faults {
  std::vector<std::string> differing;
  std::vector<std::string> uncompared;
  std::size_t compared = 0;
};

Faults faults_between(const Entry& before, const Entry& now) {
  Faults faults;
  for (const SeriesResult& result : now.results) {
    if (!result.exact) continue;
    const auto saved = std::find_if(before.results.begin(), before.results.end(), [&](const SeriesResult& each) {
      return each.exact && each.operation == result.operation;
    });
    if (saved == before.results.end()) {
      const std::string fault = "the baseline has no mode-on result of " + result.operation;
      if (faults.uncompared.empty() || faults.uncompared.back() != fault) faults.uncompared.push_back(fault);
      continue;
    }
    ++faults.compared;
    if (!result.has_bits_of(*saved)) faults.differing.push_back(result_change(*saved, result));
  }
  if (faults.compared == 0 && faults.uncompared.empty())
    faults.uncompared.emplace_back("nothing ran with the mode on, so nothing was compared with the baseline");
  return faults;
}

/// A mesh that the baseline lacks may have no defect.
Faults defects_between(const std::optional<Entry>& before, const Entry& now) {
  if (before && !before->defects().shape)
    return {{}, {"the baseline is of a release that did not count all of these defects; save it anew"}};
  if (before) return {growth_between(before->defects(), now.defects()), {}, 1};
  std::vector<std::string> sentences = phrases_of(now.defects());
  for (std::string& sentence : sentences) sentence.insert(0, "it is not in the baseline, and has ");
  return {sentences, {}, 1};
}

}  // namespace

bool gates_alike(const Result& a, const Result& b) {
  const auto essence = [](const Entry& entry) {
    std::set<std::string> bits;
    for (const SeriesResult& each : entry.results) {
      if (each.exact) bits.insert(each.operation + each.digest + each.faces_digest);
    }
    return std::tuple(entry.path, entry.input.digest, entry.defects().shape.has_value(), bits);
  };
  bool alike = a.entries.size() == b.entries.size() && a.plan.seed == b.plan.seed && a.plan.samples == b.plan.samples;
  for (std::size_t i = 0; alike && i < a.entries.size(); ++i) {
    const Entry before = a.entries[i];
    const Entry now = b.entries[i];
    alike = essence(before) == essence(now) && growth_between(before.defects(), now.defects()).empty() &&
            growth_between(now.defects(), before.defects()).empty();
  }
  return alike;
}

SavedAudit::SavedAudit(const Options& options, const Result& now, const std::vector<std::string>& paths)
    : path_(options.baseline),
      saved_(read_result(path_)),
      only_input_(paths.size() == 1),
      of_defects_(options.no_operations),
      hardware_change_(of_defects_ ? "" : hardware::change_between(saved_.devices, now.devices)) {
  std::set<std::string> saved_paths;
  for (std::size_t i = 0; i < saved_.entries.size(); ++i) {
    const Entry entry = saved_.entries[i];
    if (entry.error) continue;
    by_path_.emplace(*saved_paths.insert(normal_path(entry.path)).first, i);
    by_digest_.emplace(entry.input.digest, i);
  }
  pairing_ = pair_inputs(saved_paths, options.inputs, paths);
  std::erase_if(pairing_.missing, [&](const std::string& path) {
    return std::ranges::any_of(options.inputs, [&](const std::string& folder) {
      return is_ignored(options, fs::path(path).lexically_relative(normal_path(folder)));
    });
  });

  std::vector<std::string> changes;
  note_change(changes, "seed", saved_.plan.seed, now.plan.seed);
  note_change(changes, "samples", saved_.plan.samples, now.plan.samples);
  note_change(changes, "obj_reader", saved_.plan.obj_reader, now.plan.obj_reader);
  note_change(changes, "dtype", saved_.plan.usual_dtype(), now.plan.usual_dtype());
  if (!changes.empty()) options_change_ = "the options changed: " + joined(changes, "; ");
  if (!hardware_change_.empty()) hardware_change_ += ", which must not matter with the mode on";
}

/// The entry of the same file; else of the same geometry, for one that was renamed; else the only one of each. Counts
/// of defects fit many meshes, so they are never lent to another file.
std::optional<Entry> SavedAudit::saved_entry(const Entry& entry) const {
  const auto is_another = [&](const std::string& path) {
    std::error_code ignored;
    return fs::exists(path, ignored) && !fs::equivalent(path, entry.path, ignored);
  };
  if (const auto found = pairing_.saved_as.find(normal_path(entry.path));
      found != pairing_.saved_as.end() && !(of_defects_ && is_another(found->second)))
    return saved_.entries[by_path_.at(found->second)];
  if (const auto found = by_digest_.find(entry.input.digest); found != by_digest_.end())
    return saved_.entries[found->second];
  if (!of_defects_ && only_input_ && by_path_.size() == 1) return saved_.entries[by_path_.begin()->second];
  return std::nullopt;
}

void SavedAudit::check(Entry& entry) const {
  if (entry.error) return;
  const std::optional<Entry> before = saved_entry(entry);
  const Faults faults = of_defects_ ? defects_between(before, entry)
                        : before    ? faults_between(*before, entry)
                                    : Faults{{}, {"the baseline does not have this input"}};
  Members<std::string> changed;
  if (before) {
    const std::string input = input_change(before->input, entry.input);
    const char* result = input.empty() && options_change_.empty()
                             ? "the result changed, though the input and the options did not"
                             : "the result changed";
    changed = {{"input", input},
               {"options", options_change_},
               {"hardware", hardware_change_},
               {"result", faults.differing.empty() || of_defects_ ? "" : result}};
    std::erase_if(changed, [](const auto& change) { return change.second.empty(); });
  }
  entry.baseline = {faults.compared, faults.differing.empty() && faults.uncompared.empty(), changed};
  for (const auto* list : {&faults.differing, &faults.uncompared})
    entry.failures.insert(entry.failures.end(), list->begin(), list->end());
  if (!faults.differing.empty()) entry.status = Status::failed;
  if (!faults.uncompared.empty()) entry.status = Status::error;
}

}  // namespace ordito::audit
