// Walks the inputs of an audit: which files, which shard, which are done already.
#include "audit/audit.hpp"

#include "audit/auditor.hpp"
#include "audit/baseline.hpp"
#include "audit/journal.hpp"
#include "audit/listing.hpp"
#include "base/digest.hpp"
#include "base/text.hpp"
#include "document/preview.hpp"
#include "formats/table.hpp"
#include "hardware/devices.hpp"

namespace ordito::commands {
namespace {

void check_inputs(const AuditOptions& options) {
  const int kinds = (options.inputs.empty() ? 0 : 1) + (options.values.empty() ? 0 : 1) + (options.random > 0 ? 1 : 0);
  if (kinds == 0) fail("give a mesh or a folder of meshes, or arrays with --values or --random");
  if (kinds > 1) fail("give only one of a mesh, --values and --random");
  if (!options.index.empty() && options.values.empty()) fail("--index needs --values");
  if (options.groups && !options.on_arrays()) fail("--groups needs --values or --random");
  if (options.resume && options.journal.empty()) fail("--resume needs --results-dir, where finished files are noted");
}

class DatasetAudit {
 public:
  DatasetAudit(const AuditOptions& options, Listing listing, Console& console)
      : options_(options),
        console_(console),
        paths_(std::move(listing.paths)),
        auditor_(options),
        report_(options.command) {
    alone_ = options.on_arrays() || (paths_.size() == 1 && paths_ == options.inputs && options.shards == 0);
    if (!options.save.empty() && paths_.size() != 1) fail("--save needs one input, and there are {}", paths_.size());
    Json& head = report_.head;
    head["versions"] = build_versions();
    head["seed"] = auditor_.settings()["seed"];
    if (!options.seed) head["seeds"] = auditor_.drawn_seeds();
    head["options"] = auditor_.settings();
    head["devices"] = auditor_.devices();
    for (const auto& [kind, group] : listing.left_out)
      head["left_out"].push_back({{"kind", kind}, {"count", group.count}, {"paths", group.paths}});
    if (!options.baseline.empty()) {
      baseline_.emplace(options.baseline, head, options.inputs, paths_);
      head["baseline"] = options.baseline;
      head["missing"] = baseline_->missing();
      head["baseline_inputs"] = baseline_->size();
    }
    // Results that drawn seeds gave, or that must be saved, cannot be taken from an earlier run.
    if (!options.journal.empty() && !options.on_arrays() && options.seed && options.save.empty()) {
      journal_.emplace(options.journal, Json{head["version"], head["options"]}, options.resume);
    }
    if (options.shards > 0) {
      head["shard"] = {{"index", options.shard},           {"count", options.shards},
                       {"inputs", paths_.size()},          {"listing", digest(joined(paths_, "\n"))},
                       {"sizes", digest_of_sizes(paths_)}, {"directory", fs::current_path().string()}};
    }
  }

  Report run() {
    JsonList& entries = report_.inputs.emplace();
    std::string contents;
    const std::size_t first = options_.shards > 0 ? options_.shard - 1 : 0;
    for (std::size_t i = first; i < paths_.size(); i += std::max<std::size_t>(options_.shards, 1)) {
      if (options_.shards > 0) contents = with_contents(contents, paths_[i]);
      Json entry = entry_or_error(i);
      if (baseline_) baseline_->check(entry);
      entries.push_back(entry);
    }
    if (options_.shards > 0) report_.head["shard"]["contents"] = contents;
    if (options_.resume) report_.head["resumed"] = resumed_;
    summarise(report_);
    return std::move(report_);
  }

 private:
  Json entry_or_error(std::size_t i) {
    try {
      return entry_of(i);
    } catch (const Error& error) {
      if (alone_) throw;
      console_.error(error.what());
      Json entry{{"path", paths_[i]}, {"error", error.what()}};
      set_status(entry, Status::error);
      return entry;
    }
  }

  Json entry_of(std::size_t i) {
    const std::string& path = paths_[i];
    const bool noted = journal_ && fs::is_regular_file(path);
    const std::string contents = noted ? formats::content_digest(path) : "";
    if (std::optional<Json> entry = noted ? journal_->find(path, contents) : std::nullopt) {
      ++resumed_;
      return std::move(*entry);
    }
    const auto progress = [&](const std::string& step, double done) {
      console_.progress(alone_ ? step : fmt::format("file {} of {}", i + 1, paths_.size()),
                        (static_cast<double>(i) + done) / static_cast<double>(paths_.size()));
    };
    progress("reading", 0);
    const AuditInput input = auditor_.load(path);
    for (const Json& warning : input.description["warnings"]) console_.warn(path + ": " + warning.get<std::string>());
    Json picture;
    const bool draw = options_.pictures && report_.pictures.size() < kMostPreviews;
    Json entry = auditor_.audit(input, progress, draw ? &picture : nullptr);
    if (draw) report_.pictures.push_back(std::move(picture));
    if (noted) journal_->add(path, contents, entry);
    return entry;
  }

  const AuditOptions& options_;
  Console& console_;
  std::vector<std::string> paths_;
  Auditor auditor_;
  Report report_;
  bool alone_;  ///< One input, whose error is the command's.
  std::optional<AuditBaseline> baseline_;
  std::optional<Journal> journal_;
  std::size_t resumed_ = 0;
};

}  // namespace

void summarise(Report& report) {
  Json summary{{"passed", 0}, {"failed", 0}, {"error", 0}};
  Status worst = report.head.value("missing", Json::array()).empty() ? Status::passed : Status::failed;
  for (std::size_t i = 0; report.inputs && i < report.inputs->size(); ++i) {
    const Status status = status_of((*report.inputs)[i]);
    summary[name_of(status)] = summary[name_of(status)].get<std::size_t>() + 1;
    worst = std::max(worst, status);
  }
  report.head["summary"] = summary;
  set_status(report.head, worst);
}

Report audit(const AuditOptions& options, Console& console) {
  check_inputs(options);
  return DatasetAudit(options, list_inputs(options), console).run();
}

}  // namespace ordito::commands
