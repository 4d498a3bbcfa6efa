#include "presets/tally.hpp"

#include <algorithm>
#include <ranges>

#include "base/text.hpp"
#include "protocol.hpp"

namespace ordito::presets {

namespace {

fs::path regions_beside(const fs::path& file) { return file.string() + "-regions"; }

void take_regions(const fs::path& file, Tally& tally) {
  if (!fs::exists(file)) return;
  const Bytes bytes(file);
  for (const std::string_view line : split_lines(bytes.view())) {
    std::vector<std::string> words;
    for (const auto word : std::views::split(trimmed(line), '\t')) words.emplace_back(word.begin(), word.end());
    std::ranges::replace(words, std::string("-"), std::string());
    if (words.size() < 2) continue;
    const auto known = tally.regions.find(words[1]);
    if (words[0] == "region" && words.size() == 7) {
      tally.regions.emplace(words[1], Region{words[1], words[2] == "threads", words[3],
                                             std::strtoull(words[4].c_str(), nullptr, 16), words[5], words[6]});
    } else if (words[0] == "shares" && known != tally.regions.end()) {
      known->second.shares = true;
    } else if (words[0] == "note" && words.size() == 3) {
      tally.unordered.insert(words[1] + " may still vary: " + words[2]);
      if (known != tally.regions.end()) known->second.notes.insert(words[2]);
    }
  }
  fs::remove(file);
}

}  // namespace

void merge(Regions& regions, const Regions& more) {
  for (const auto& [id, region] : more) {
    Region& known = regions.emplace(id, region).first->second;
    known.shares = known.shares || region.shares;
    known.notes.insert(region.notes.begin(), region.notes.end());
  }
}

void Tally::add_programs(const Tally& other) {
  unordered.insert(other.unordered.begin(), other.unordered.end());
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

process::Conditions tallied_in(const fs::path& file) {
  fs::remove(file);
  fs::remove(regions_beside(file));
  return {{{protocol::kTally, file}, {protocol::kRegionLog, regions_beside(file)}}};
}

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
  take_regions(regions_beside(file), tally);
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
