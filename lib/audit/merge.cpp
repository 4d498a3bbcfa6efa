#include "audit/audit.hpp"
#include "base/digest.hpp"
#include "base/text.hpp"
#include "formats/table.hpp"

namespace ordito::commands {
namespace {

/// What every shard of one audit has in common.
Json identity_of(const Json& head) {
  const Json& shard = head.at("shard");
  return {{"number of shards", shard.at("count")},
          {"list of inputs", {shard.at("listing"), shard.at("inputs")}},
          {"options", head.at("options")},
          {"command", head.at("command")},
          {"version", head.at("version")},
          {"baseline", head.value("baseline", "")},
          {"sizes of the inputs, so one is from before a change", shard.value("sizes", "")}};
}

class Merger {
 public:
  void add(const fs::path& path) {
    const Report shard = read_report(path);
    if (!shard.head.contains("shard") || !shard.inputs)
      fail("{}: it is not the report of a shard; those come from --shard I/N", path.string());
    const Json identity = identity_of(shard.head);
    if (shards_.empty()) head_ = shard.head;
    for (const Json expected = identity_of(head_); const auto& [name, value] : expected.items()) {
      if (identity[name] == value) continue;
      fail("{} and {} are not shards of one audit: they differ in the {}", shards_.begin()->second.path.string(),
           path.string(), name);
    }
    const std::size_t index = shard.head["shard"].at("index");
    if (shards_.contains(index))
      fail("shard {} is given twice: by {} and by {}", index, shards_[index].path.string(), path.string());
    if (index < 1 || index > count() || shard.inputs->size() != (total() + count() - index) / count()) {
      fail("{}: it does not have the inputs of shard {} of {}", path.string(), index, count());
    }
    check_current(path, shard);
    shards_[index] = {path, entries_.size()};
    for (std::size_t i = 0; i < shard.inputs->size(); ++i) {
      const Json entry = (*shard.inputs)[i];
      static_cast<void>(status_of(entry));
      entries_.push_back(entry);
    }
    Json& devices = head_.at("devices");
    for (const Json& device : shard.head.at("devices")) {
      if (std::find(devices.begin(), devices.end(), device) == devices.end()) devices.push_back(device);
    }
  }

  [[nodiscard]] std::size_t unverified() const { return unverified_; }

  Report finish() {
    std::vector<std::string> missing;
    for (std::size_t index = 1; index <= count() && missing.size() < 20; ++index) {
      if (!shards_.contains(index)) missing.push_back(std::to_string(index));
    }
    if (!missing.empty()) fail("missing {} of {} shards: {}", count() - shards_.size(), count(), joined(missing, ", "));

    Report report("");
    JsonList& inputs = report.inputs.emplace();
    for (std::size_t i = 0; i < total(); ++i)
      inputs.push_back(entries_[shards_[i % count() + 1].first_entry + i / count()]);
    report.head = head_;
    report.head.erase("shard");
    report.head.erase("resumed");
    summarise(report);
    return report;
  }

 private:
  struct Shard {
    fs::path path;
    std::size_t first_entry;
  };

  /// The inputs are looked for where the shard ran, or else from here.
  void check_current(const fs::path& path, const Report& shard) {
    const Json& note = shard.head["shard"];
    const fs::path there = note.value("directory", "");
    std::string contents;
    bool found = shard.inputs && shard.inputs->size() == 0;
    for (std::size_t i = 0; shard.inputs && i < shard.inputs->size(); ++i) {
      const fs::path input =
          (is_present(there) ? there : "") / fs::path((*shard.inputs)[i].at("path").get<std::string>());
      found = found || is_present(input);
      contents = with_contents(contents, input);
    }
    if (!found || !note.contains("contents")) {
      ++unverified_;
    } else if (note["contents"] != contents) {
      fail("{}: an input of this shard has changed or gone since it was audited; run shard {} again", path.string(),
           json_text(note["index"]));
    }
  }

  [[nodiscard]] std::size_t count() const { return head_["shard"]["count"]; }
  [[nodiscard]] std::size_t total() const { return head_["shard"]["inputs"]; }

  Json head_;
  std::map<std::size_t, Shard> shards_;
  JsonList entries_;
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

Report merge(const std::vector<std::string>& paths, Console& console) {
  Merger merger;
  for (const std::string& path : shard_reports(paths)) in_saved_report(path, [&] { merger.add(path); });
  Report report = merger.finish();
  if (merger.unverified() > 0) {
    console.warn(fmt::format("for {}, whether the inputs have changed since could not be checked here",
                             counted(merger.unverified(), "shard")));
  }
  return report;
}

}  // namespace ordito::commands
