#include "run/variation.hpp"

#include <langinfo.h>

#include <clocale>

#include "presets/settings.hpp"
#include "presets/support.hpp"
#include "run/machine.hpp"

namespace ordito::run {
namespace {

using presets::Preset;
using process::Conditions;

Conditions threads(std::size_t run) {
  const std::size_t own = process::usable_cpus();
  const std::array<std::size_t, 5> counts{own, 2 * own + 1, 1, std::min(4 * own, own + 64), own == 2 ? 3U : 2U};
  const std::size_t count = counts[(run - 1) % counts.size()];
  // The preset also sets the variables that ask for so many threads.
  Conditions conditions =
      run == 1 ? presets::seeing_cpus(own) : presets::conditions_of({.presets = {Preset::threads}, .cpus = count});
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

bool is_installed(const char* name) {
  const locale_t found = newlocale(LC_ALL_MASK, name, nullptr);
  if (found != nullptr) freelocale(found);
  return found != nullptr;
}

std::string users_item(int category, nl_item item) {
  const locale_t users = newlocale(category, "", nullptr);
  if (users == nullptr) return "";
  std::string value = nl_langinfo_l(item, users);
  freelocale(users);
  return value;
}

constexpr const char* kGerman = "de_DE.UTF-8";

/// Where German is not installed, its numbers are those that we bring.
Conditions with_decimal_comma() {
  if (is_installed(kGerman)) return presets::in_locale(kGerman);
  const char* encoding = users_item(LC_CTYPE_MASK, CODESET) == "UTF-8" ? "C" : "C.UTF-8";
  Conditions conditions = presets::in_locale(encoding);
  conditions.add({{{"LC_ALL", ""},
                   {"LC_CTYPE", encoding},
                   {"LC_NUMERIC", kGerman},
                   {"LOCPATH", presets::before_users(presets::support_file("locales"), "LOCPATH", ":")}}});
  return conditions;
}

/// Runs 2 and 3 have the two decimal marks, and the one that the user lacks comes first.
Conditions locale(std::size_t run) {
  if (run == 1) return {};
  std::vector<Conditions> locales{with_decimal_comma()};
  for (const char* name : {"C", "en_US.UTF-8", "fr_FR.UTF-8", "C.UTF-8"}) {
    if (is_installed(name)) locales.push_back(presets::in_locale(name));
  }
  if (users_item(LC_NUMERIC_MASK, RADIXCHAR) == ",") std::swap(locales[0], locales[1]);
  return locales[(run - 2) % locales.size()];
}

const char* limit_of_locale() {
  return is_installed(kGerman)
             ? nullptr
             : "Locales differed in numbers and encoding, but not in how text sorts: install de_DE.UTF-8.";
}

const char* obstacle_to_instructions() {
  return cpu_features().contains("avx") ? nullptr : "it needs an x86-64 CPU with AVX";
}

const char* limit_of_instructions() {
  return "Code that asks the CPU itself, as ONNX Runtime does, kept this CPU's instruction sets.";
}

Conditions listing(std::size_t run) {
  return run == 1 ? presets::with_library() : presets::listing_folders(run == 3 ? presets::kSorted : run);
}

Conditions instructions(std::size_t run) {
  if (run == 1) return {};
  const bool is_between = run % 2 == 1 && cpu_features().contains("avx512f");
  return presets::using_at_most(is_between ? presets::Instructions::v3 : presets::Instructions::v2);
}

/// As a float these bytes are about 12 and -2e-16, and as an integer or a pointer none is small.
Conditions heap(std::size_t run) { return run == 1 ? Conditions{} : presets::filling_heap(run % 2 == 0 ? 0x41 : 0xa5); }

constexpr std::array kVariables{
    Variable{Vary::threads, Preset::threads, "numbers of CPUs", true, threads},
    Variable{Vary::clock, Preset::clock, "dates", true, clock},
    Variable{Vary::timezone, Preset::timezone, "time zones", false, zone},
    Variable{Vary::locale, Preset::locale, "locales", false, locale, nullptr, limit_of_locale},
    Variable{Vary::listing, Preset::listing, "orders of folder entries", true, listing},
    Variable{Vary::cpu_features, Preset::cpu_features, "instruction sets", false, instructions,
             obstacle_to_instructions, limit_of_instructions},
    Variable{Vary::heap, std::nullopt, "bytes in unset heap memory", false, heap}};

const char* obstacle_to(const Variable& variable, const Options& options) {
  if (options.runs < 2) return "run 1 has this machine's own conditions, so give --runs 2 or more";
  return variable.obstacle == nullptr ? nullptr : variable.obstacle();
}

}  // namespace

std::span<const Variable> variables() { return kVariables; }

std::vector<Variable> varied_by(const Options& options) {
  std::vector<Variable> varied;
  for (const Variable& variable : kVariables) {
    if (!options.varies(variable.what)) continue;
    const char* obstacle = obstacle_to(variable, options);
    if (obstacle == nullptr) {
      varied.push_back(variable);
    } else if (std::ranges::count(options.vary, variable.what) > 0) {
      fail("--vary {} would vary nothing: {}", name_of(variable.what), obstacle);
    }
  }
  return varied;
}

std::vector<std::string> limits_of_variation(const Options& options) {
  std::vector<std::string> limits;
  for (const Variable& variable : kVariables) {
    if (!options.varies(variable.what)) continue;
    if (const char* obstacle = obstacle_to(variable, options)) {
      limits.push_back(fmt::format("--vary {} was left out: {}.", name_of(variable.what), obstacle));
    } else if (variable.is_held_by(options)) {
      limits.push_back(fmt::format("The preset {} held that still{}.", name_of(variable.what),
                                   options.only.empty() ? "" : " for the programs of --only"));
    } else if (variable.limit != nullptr && variable.limit() != nullptr) {
      limits.emplace_back(variable.limit());
    }
  }
  return limits;
}

}  // namespace ordito::run
