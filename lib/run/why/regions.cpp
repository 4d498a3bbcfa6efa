// Names the parallel regions that the search has found.
#include <re2/re2.h>

#include "demangled.hpp"
#include "run/why/inquirer.hpp"
#include "trace/callers.hpp"

namespace ordito::run {
namespace {

/// Fills in `function`, if a symbol starts at the region's address, and `where`.
void look_up(const presets::Region& logged, Region& region) {
  // A task or a thread starts in a header of its library, and reaches the user's lines later.
  constexpr std::uint64_t kLookAhead = 8192;
  std::vector<trace::NativeFrame> frames{{logged.file, logged.address - 1, ""}};
  for (std::uint64_t step = 0; step < kLookAhead; step += 4) frames.push_back({logged.file, logged.address + step, ""});
  const std::vector<trace::Caller> callers = trace::looked_up(frames);
  std::vector<std::string> functions(frames.size());
  std::vector<std::string> places(frames.size());
  for (const trace::Caller& caller : callers) {
    functions[caller.frame] = caller.function;
    if (caller.is_users) places[caller.frame] = caller.place;
  }
  // In a stripped file, the name is that of some function before it.
  if (functions[1] != functions[0]) region.function = functions[1];
  for (std::size_t i = 1; i < frames.size() && functions[i] == functions[1] && region.where.empty(); ++i)
    region.where = places[i];
}

Region region_of(const search::VaryingRegion& found) {
  const presets::Region& logged = found.region;
  Region region{.id = logged.id,
                .library = fs::path(logged.file).filename(),
                .caller = inject::demangled(logged.caller),
                .is_race = found.is_alone && found.is_needed && logged.notes.empty(),
                .is_needed = found.is_needed,
                .notes = {logged.notes.begin(), logged.notes.end()}};
  look_up(logged, region);
  if (!logged.type.empty()) {
    constexpr std::string_view kLead = "typeinfo name for ";
    const std::string type = inject::demangled("_ZTS" + logged.type);
    region.function = type.starts_with(kLead) ? type.substr(kLead.size()) : logged.type;
    RE2::GlobalReplace(&region.function, R"(tbb::detail::d\d+::)", "tbb::");
  }
  if (region.function.empty()) region.function = region.caller.empty() ? region.id : region.caller;
  return region;
}

}  // namespace

void Inquirer::word_regions() {
  for (const search::VaryingRegion& found : finding_.regions) found_.regions.push_back(region_of(found));
  if (!finding_.in_turns) return;
  const bool is_race = std::ranges::any_of(found_.regions, &Region::is_race);
  for (Cause& cause : found_.causes) {
    if (is_race && cause.id == info_of(presets::Preset::turns).cause)
      cause.summary = "a parallel region has a data race";
  }
  if (!std::ranges::all_of(found_.regions, &Region::is_needed))
    note("The search ran out of runs, so some of the regions may not need the cure.");
  // The trial has passed, so this only looks it up.
  const Trial trial = trial_of(*finding_.in_turns);
  if (finding_.cure.regions != finding_.in_turns->regions && !trial.setting.empty()) {
    note(fmt::format("The runs also pass under '{}', where one of them took {}.", trial.setting,
                     render::shown_seconds(trial.seconds)));
  }
  note(std::string("A region's id changes when its file is built again.") +
       (finding_.in_turns->alone.empty() ? "" : " Running a region alone only hides what is wrong with it."));
}

}  // namespace ordito::run
