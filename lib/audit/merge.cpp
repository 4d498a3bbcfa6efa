#include "audit/merge.hpp"

#include "base/digest.hpp"
#include "base/text.hpp"
#include "formats/table.hpp"

namespace ordito::audit {
namespace {

/// What every shard of one audit has in common, each under the name that an error gives it.
Members<std::string> identity_of(const Result& result, const Shard& shard) {
  return {{"number of shards", std::to_string(shard.count)},
          {"list of inputs", shard.listing + std::to_string(shard.inputs)},
          {"options", json_text(json_of(result.plan))},
          {"command", result.command},
          {"version", result.version},
          {"baseline", result.baseline ? result.baseline->path : ""},
          {"sizes of the inputs, so one is from before a change", shard.sizes}};
}

/// False if that cannot be checked here. The inputs are looked for where the shard ran, or else from here.
bool is_known_current(const Shard& shard, const Entries& entries) {
  const fs::path directory = is_present(shard.directory) ? shard.directory : "";
  std::string contents;
  bool found = entries.size() == 0;
  for (std::size_t i = 0; i < entries.size(); ++i) {
    const fs::path input = directory / entries[i].path;
    found = found || is_present(input);
    contents = with_contents(contents, input);
  }
  if (!found || !shard.contents) return false;
  if (*shard.contents != contents)
    fail("an input of this shard has changed or gone since it was audited; run shard {} again", shard.index);
  return true;
}

class Merger {
 public:
  void add(const std::string& path) {
    const Result part = read_result(path);
    if (!part.shard) fail("{}: it is not the report of a shard; those come from --shard I/N", path);
    const Shard& shard = *part.shard;
    if (parts_.empty()) {
      whole_ = part;
      first_ = shard;
    }
    check_belongs(path, part, shard);
    if (!at_place(path, [&] { return is_known_current(shard, part.entries); })) ++unverified_;
    parts_[shard.index] = {path, entries_.size()};
    for (std::size_t i = 0; i < part.entries.size(); ++i) entries_.push_back(part.entries[i]);
    for (const kernels::DeviceInfo& device : part.devices) {
      if (std::find(whole_.devices.begin(), whole_.devices.end(), device) == whole_.devices.end())
        whole_.devices.push_back(device);
    }
  }

  Result finish(Console& console) {
    std::vector<std::string> missing;
    for (std::size_t index = 1; index <= first_.count && missing.size() < 20; ++index) {
      if (!parts_.contains(index)) missing.push_back(std::to_string(index));
    }
    if (!missing.empty())
      fail("missing {} of {} shards: {}", first_.count - parts_.size(), first_.count, joined(missing, ", "));
    if (unverified_ > 0) {
      console.warn(fmt::format("for {}, whether the inputs have changed since could not be checked here",
                               counted(unverified_, "shard")));
    }
    whole_.shard.reset();
    whole_.resumed.reset();
    whole_.entries = {};
    for (std::size_t i = 0; i < first_.inputs; ++i)
      whole_.entries.push_back(entries_[parts_[i % first_.count + 1].first_entry + i / first_.count]);
    return std::move(whole_);
  }

 private:
  struct Part {
    std::string path;
    std::size_t first_entry;
  };

  void check_belongs(const std::string& path, const Result& part, const Shard& shard) const {
    const Members<std::string> expected = identity_of(whole_, first_);
    Members<std::string> identity = identity_of(part, shard);
    if (shard.sizes.empty() || first_.sizes.empty()) identity.back() = expected.back();  // The first release has none.
    if (const auto other = std::mismatch(expected.begin(), expected.end(), identity.begin()).first;
        other != expected.end())
      fail("{} and {} are not shards of one audit: they differ in the {}", parts_.begin()->second.path, path,
           other->first);
    if (parts_.contains(shard.index))
      fail("shard {} is given twice: by {} and by {}", shard.index, parts_.at(shard.index).path, path);
    if (shard.index < 1 || shard.index > shard.count ||
        part.entries.size() != (shard.inputs + shard.count - shard.index) / shard.count) {
      fail("{}: it does not have the inputs of shard {} of {}", path, shard.index, shard.count);
    }
  }

  Result whole_;
  Shard first_;
  std::map<std::size_t, Part> parts_;
  Entries entries_;
  std::size_t unverified_ = 0;
};

}  // namespace

std::vector<std::string> shard_reports(const std::vector<std::string>& paths) {
  std::vector<std::string> reports;
  for (const std::string& path : paths) {
    if (!fs::is_directory(path)) {
      reports.push_back(path);
      continue;
    }
    const std::size_t before = reports.size();
    for (const fs::path& file : files_under(path)) {
      if (file.filename().string().starts_with("report-") && file.extension() == ".json")
        reports.push_back(path / file);
    }
    if (reports.size() == before) fail("{}: the folder has no shard's report, such as report-1-of-4.json", path);
  }
  return reports;
}

std::string with_contents(const std::string& so_far, const fs::path& path) {
  // A report has U+FFFD for the bytes of a name that are not UTF-8, so such a file cannot be found again.
  if (valid_utf8(path).find("\uFFFD") != std::string::npos) return so_far;
  try {
    return digest(so_far + (fs::is_regular_file(path) ? formats::content_digest(path) : "none"));
  } catch (const std::exception&) {
    return digest(so_far + "unreadable");
  }
}

Result merge(const std::vector<std::string>& reports, Console& console) {
  Merger merger;
  for (const std::string& path : reports) merger.add(path);
  return merger.finish(console);
}

}  // namespace ordito::audit
