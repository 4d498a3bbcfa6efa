#include "run/variation.hpp"

#include <clocale>

#include "presets/settings.hpp"
#include "run/machine.hpp"

namespace ordito::run {
namespace {

using presets::Preset;
using process::Conditions;

Conditions threads(std::size_t run) {
  const std::size_t own = process::usable_cpus();
  const std::array<std::size_t, 5> counts{own, 2 * own + 1, 1, std::min(4 * own, own + 64), own == 2 ? 3U : 2U};
  Conditions conditions = presets::seeing_cpus(counts[(run - 1) % counts.size()]);
  conditions.add(presets::for_pretended_cpus());
  return conditions;
}

/// The dates only go back: ahead of the files' times, or of an earlier run's, a command that removes old files would
/// remove new ones.
Conditions clock(std::size_t run) {
  constexpr std::int64_t kShift = ((397 * 24 + 5) * 60 + 7) * 60 + 11;  // Each field of the date changes.
  return presets::shifted_clock(-kShift * std::min<std::int64_t>(static_cast<std::int64_t>(run) - 1, 3));
}

/// Two zones that are 24 hours apart never share a date. POSIX's spelling needs no database, and names are for Java and
/// Node.
Conditions zone(std::size_t run) {
  const std::array<std::array<const char*, 2>, 3> zones{
      {{"Pacific/Kiritimati", "<+14>-14"}, {"Pacific/Pago_Pago", "<-11>11"}, {"Asia/Kathmandu", "<+0545>-5:45"}}};
  if (run == 1) return {};
  const auto& [name, rule] = zones[(run - 2) % zones.size()];
  return presets::in_zone(fs::exists(fs::path("/usr/share/zoneinfo") / name) ? name : rule);
}

/// Those that are installed, from the one that is furthest from the user's.
Conditions locale(std::size_t run) {
  const std::string own = presets::users_or("LC_ALL", presets::users_or("LC_CTYPE", presets::users_or("LANG", "C")));
  std::vector<std::string> names;
  for (const char* name : {"C", "de_DE.UTF-8", "fr_FR.UTF-8", "en_US.UTF-8", "C.UTF-8"}) {
    if (const locale_t found = newlocale(LC_ALL_MASK, name, nullptr)) {
      freelocale(found);
      names.emplace_back(name);
    }
  }
  const locale_t users = newlocale(LC_CTYPE_MASK, own.c_str(), nullptr);
  if (users == nullptr || own == "C" || own == "POSIX") std::rotate(names.begin(), names.begin() + 1, names.end());
  if (users != nullptr) freelocale(users);
  return run == 1 ? Conditions{} : presets::in_locale(names[(run - 2) % names.size()]);
}

Conditions listing(std::size_t run) {
  return run == 1 ? presets::with_library() : presets::listing_folders(run == 3 ? presets::kSorted : run);
}

Conditions instructions(std::size_t run) {
  if (run == 1) return {};
  const bool is_between = run % 2 == 1 && cpu_features().contains("avx512f");
  return presets::using_at_most(is_between ? presets::Instructions::v3 : presets::Instructions::v2);
}

constexpr std::array kVariables{
    Variable{Vary::threads, Preset::threads, "numbers of CPUs", true, threads},
    Variable{Vary::clock, Preset::clock, "dates", true, clock},
    Variable{Vary::timezone, Preset::timezone, "time zones", false, zone},
    Variable{Vary::locale, Preset::locale, "locales", false, locale},
    Variable{Vary::listing, Preset::listing, "orders of folder entries", true, listing},
    Variable{Vary::cpu_features, Preset::cpu_features, "instruction sets", false, instructions}};

}  // namespace

std::span<const Variable> variables() { return kVariables; }

std::vector<Variable> varied_by(const Options& options) {
  std::vector<Variable> varied;
  for (const Variable& variable : kVariables) {
    if (!options.varies(variable.what)) continue;
    if (variable.what != Vary::cpu_features || cpu_features().contains("avx")) {
      varied.push_back(variable);
    } else if (!options.varies(Vary::all)) {
      fail("--vary cpu-features needs an x86-64 CPU with AVX");
    }
  }
  return varied;
}

}  // namespace ordito::run
