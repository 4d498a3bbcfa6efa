#include "run/machine.hpp"

#include <gnu/libc-version.h>
#include <unistd.h>

#include <fstream>

#include "base/digest.hpp"
#include "base/files.hpp"
#include "base/text.hpp"
#include "presets/settings.hpp"
#include "process/descendants.hpp"

namespace ordito::run {
namespace {

std::string own_timezone() {
  constexpr std::string_view kDatabase = "zoneinfo/";
  const std::string file = resolved("/etc/localtime");
  const std::size_t at = file.find(kDatabase);
  const std::string zone =
      presets::users_or("TZ", at == std::string::npos ? "UTC" : file.substr(at + kDatabase.size()));
  return zone == "Etc/UTC" ? "UTC" : zone;
}

/// A version need not show in a file's name, but its first page has the build's id.
std::string version_of(const fs::path& library) {
  std::array<char, 4096> start{};
  std::ifstream(library).read(start.data(), start.size());
  return fmt::format("{} ({})", printable(library.filename().string()), digest(bytes_of(start)).substr(0, 8));
}

}  // namespace

void map_json(JsonForm& form, Machine& machine) {
  form("cpus", machine.cpus);
  form("cpu_features", machine.cpu_features);
  form("timezone", machine.timezone);
  form("locale", machine.locale);
  form("threads", machine.threads);
  form("libraries", machine.libraries);
  form.unless_empty("folder", machine.folder);
  form.unless_empty("memory_gib", machine.memory);
}

const std::set<std::string>& cpu_features() {
  static const std::set<std::string> kFound = [] {
    std::set<std::string> found;
    std::ifstream info("/proc/cpuinfo");
    for (std::string word; info >> word && word != "bogomips";) {
      for (const char* start : {"sse", "avx", "fma", "f16c", "amx", "asimd", "sve"}) {
        if (word.starts_with(start)) found.insert(word);
      }
    }
    return found;
  }();
  return kFound;
}

void LibraryWatch::look() {
  constexpr std::size_t kEvery = 20;
  if (++calls_ > kEvery && calls_ % kEvery != 0) return;
  for (const process::Process& process : process::descendants()) {
    if (process.name == "keeper") continue;
    std::ifstream maps(fmt::format("/proc/{}/maps", process.id));
    for (std::string line; std::getline(maps, line);) {
      if (line.find(" r-xp ") != std::string::npos && line.find(".so") != std::string::npos &&
          line.find('/') != std::string::npos)
        paths_.insert(line.substr(line.find('/')));
    }
  }
}

Machine LibraryWatch::machine() const {
  Machine machine{process::usable_cpus(), {cpu_features().begin(), cpu_features().end()}, own_timezone(), {}, {}, {}};
  for (const char* name : {"LC_COLLATE", "LC_CTYPE", "LC_MESSAGES", "LC_NUMERIC", "LC_TIME"})
    machine.locale[name] = presets::users_or("LC_ALL", presets::users_or(name, presets::users_or("LANG", "C")));
  for (const char* name : {"OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"}) {
    if (const std::string count = presets::users_or(name, ""); !count.empty()) machine.threads[name] = count;
  }
  for (const fs::path library : paths_) {
    const std::string name = library.filename();
    if (name.starts_with("libordito_") || !fs::is_regular_file(library)) continue;
    machine.libraries.emplace(printable(name.substr(0, name.find_first_of(".-"))), version_of(library));
  }
  machine.libraries["libc"] = fmt::format("glibc {}", gnu_get_libc_version());
  machine.memory = static_cast<std::size_t>(sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE) + (1L << 29)) >> 30;
  return machine;
}

}  // namespace ordito::run
