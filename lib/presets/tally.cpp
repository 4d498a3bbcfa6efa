#include "presets/tally.hpp"

#include "base/text.hpp"
#include "protocol.hpp"

namespace ordito::presets {

void Tally::add_programs(const Tally& other) {
  started.insert(other.started.begin(), other.started.end());
  loaded.insert(other.loaded.begin(), other.loaded.end());
  bypassing.insert(other.bypassing.begin(), other.bypassing.end());
  cleared.insert(other.cleared.begin(), other.cleared.end());
  listing_alone.insert(other.listing_alone.begin(), other.listing_alone.end());
}

std::vector<std::string> Tally::unreached() const {
  std::set<std::string> names = bypassing;
  names.insert(cleared.begin(), cleared.end());
  for (const std::string& name : started) {
    if (!loaded.contains(name)) names.insert(name);
  }
  names.erase("ldconfig");  // Python asks it where libraries lie, which no date or CPU changes.
  return {names.begin(), names.end()};
}

process::Conditions tallied_in(const fs::path& file) { return {{{protocol::kTally, file}}}; }

Tally take_tally(const fs::path& file, const fs::path& program) {
  namespace event = protocol::event;
  std::map<std::string, std::map<std::string, std::size_t>> counts;
  const Bytes bytes = fs::exists(file) ? Bytes(file) : Bytes();
  for (std::string_view line : split_lines(bytes.view())) {
    line.remove_suffix(1);
    const std::size_t space = line.find(' ');
    ++counts[std::string(line.substr(0, space))][std::string(line.substr(space + 1))];
  }
  fs::remove(file);

  Tally tally;
  tally.processes = counts[event::kProcess].size();
  for (const auto& [process, count] : counts[event::kThread]) tally.threads += count;
  tally.imported_torch = counts.contains(event::kTorch);
  tally.listed_folders = counts.contains(event::kListed);
  tally.made_temporary_names = counts.contains(event::kTemporaryName);
  tally.chose_a_program = counts.contains(event::kChosen);
  if (counts.contains(event::kClockRuns)) tally.clock_runner = counts[event::kClockRuns].begin()->first;
  tally.started.insert(program.filename());
  for (const auto& [name, count] : counts[event::kStart]) {
    if (count > counts[event::kNoStart][name]) tally.started.insert(name);
  }
  for (const auto& [name, count] : counts[event::kBareStart]) {
    if (count > counts[event::kNoBareStart][name]) tally.cleared.insert(name);
  }
  for (const auto& [name, count] : counts[event::kListedAlone]) tally.listing_alone.insert(name);
  for (const auto& [name, count] : counts[event::kLoaded]) tally.loaded.insert(name);
  for (const auto& [name, count] : counts[event::kUnreached]) tally.bypassing.insert(name);
  return tally;
}

}  // namespace ordito::presets
