#include "presets/settings.hpp"

#include <fmt/format.h>

#include "presets/support.hpp"
#include "process/child.hpp"
#include "protocol.hpp"

namespace ordito::presets {

std::string before_users(const std::string& value, const char* name, const char* separator) {
  const std::string users = process::environment_value(name);
  return users.empty() ? value : value + separator + users;
}

std::string users_or(const char* name, const std::string& otherwise) {
  const std::string users = process::environment_value(name);
  return users.empty() ? otherwise : users;
}

std::string python_path() { return before_users(support_file("python"), "PYTHONPATH", ":"); }

process::Conditions with_library(const process::Conditions& settings) {
  process::Conditions conditions{.preloads = {support_file(protocol::kLibrary)}};
  conditions.add(settings);
  return conditions;
}

process::Conditions confined(const process::Conditions& conditions, const std::string& only) {
  if (only.empty()) return conditions;
  process::Conditions outer{.only = only, .confined = {conditions}, .held = conditions.held};
  outer.held.only = only;
  return with_library(outer);
}

process::Conditions seeing_cpus(std::size_t count) {
  return with_library({{{protocol::kCpus, std::to_string(count)}}, count});
}

process::Conditions for_pretended_cpus() {
  return {{{"OMP_WAIT_POLICY", users_or("OMP_WAIT_POLICY", "passive")},
           {"MKL_DYNAMIC", users_or("MKL_DYNAMIC", "false")},
           {"OPENBLAS_THREAD_TIMEOUT", users_or("OPENBLAS_THREAD_TIMEOUT", "4")}}};
}

process::Conditions shifted_clock(std::int64_t seconds) {
  return with_library({{{protocol::kClockShift, std::to_string(seconds)}}});
}

process::Conditions in_zone(const std::string& zone) { return {{{"TZ", zone}}}; }

process::Conditions in_locale(const std::string& locale) {
  return {{{"LC_ALL", locale}, {"LANG", locale}, {"LANGUAGE", ""}}};
}

process::Conditions filling_heap(std::uint8_t byte) {
  // The thread's cache hands blocks out without filling them. glibc fills with the complement.
  const std::string fill = fmt::format("glibc.malloc.tcache_count=0:glibc.malloc.perturb={}", 255 - byte);
  return {{{"GLIBC_TUNABLES", before_users(fill, "GLIBC_TUNABLES", ":")}}};
}

process::Conditions listing_folders(std::size_t order) {
  return with_library({{{protocol::kListing, std::to_string(order)}}});
}

process::Conditions using_at_most(Instructions level) {
  const auto by_level = [&](const char* v2, const char* v3) { return level == Instructions::v2 ? v2 : v3; };
  // Before glibc 2.33 the names end in _Usable. Each version passes over those that it does not know.
  const std::string off = std::string("glibc.cpu.hwcaps=-AVX512F,-AVX512F_Usable") +
                          by_level(",-AVX2,-FMA,-FMA4,-AVX,-AVX2_Usable,-FMA_Usable,-FMA4_Usable,-AVX_Usable", "");
  const std::string numpy =
      std::string("AVX512F AVX512CD AVX512_SKX AVX512_CLX AVX512_CNL AVX512_ICL AVX512_SPR X86_V4") +
      by_level(" AVX F16C FMA3 AVX2 X86_V3", "");
  return {{{"GLIBC_TUNABLES", before_users(off, "GLIBC_TUNABLES", ":")},
           {"OPENBLAS_CORETYPE", by_level("Nehalem", "Haswell")},
           {"MKL_CBWR", by_level("COMPATIBLE", "AVX2")},
           {"NPY_DISABLE_CPU_FEATURES", numpy},
           // NumPy warns of the names that are another version's. A script may replace either of these.
           {"PYTHONPATH", python_path()},
           {"PYTHONWARNINGS", users_or("PYTHONWARNINGS", "") + ",ignore:During parsing environment variable"},
           {"ATEN_CPU_CAPABILITY", by_level("default", "avx2")},
           {"ONEDNN_MAX_CPU_ISA", by_level("SSE41", "AVX2")}}};
}

}  // namespace ordito::presets
