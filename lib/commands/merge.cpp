#include "commands/audit.hpp"
#include "core/text.hpp"

namespace ordito::commands {
namespace {

std::vector<fs::path> list_reports(const std::vector<std::string>& paths) {
  std::vector<fs::path> reports;
  for (const std::string& path : paths) {
    if (!fs::is_directory(path)) {
      reports.emplace_back(path);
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

/// What every shard of one audit has in common.
Json identity_of(const Json& head) {
  const Json& shard = head.at("shard");
  return {{"number of shards", shard.at("count")}, {"list of inputs", {shard.at("listing"), shard.at("inputs")}},
          {"options", head.at("options")},         {"command", head.at("command")},
          {"version", head.at("version")},         {"baseline", head.value("baseline", "")}};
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

  [[nodiscard]] std::size_t count() const { return head_["shard"]["count"]; }
  [[nodiscard]] std::size_t total() const { return head_["shard"]["inputs"]; }

  Json head_;
  std::map<std::size_t, Shard> shards_;
  JsonList entries_;
};

}  // namespace

Report merge(const std::vector<std::string>& paths) {
  Merger merger;
  for (const fs::path& path : list_reports(paths)) in_saved_report(path, [&] { merger.add(path); });
  return merger.finish();
}

}  // namespace ordito::commands
