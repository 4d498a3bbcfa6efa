// Walks the inputs of an audit: which files, which shard, which are done already.
#include "audit/audit.hpp"

#include "audit/auditor.hpp"
#include "audit/baseline.hpp"
#include "audit/journal.hpp"
#include "audit/listing.hpp"
#include "audit/merge.hpp"
#include "base/digest.hpp"
#include "base/text.hpp"
#include "formats/table.hpp"
#include "hardware/devices.hpp"
#include "render/preview.hpp"
#include "render/writers.hpp"

namespace ordito::audit {
namespace {

void check_inputs(const Options& options) {
  const int kinds = (options.inputs.empty() ? 0 : 1) + (options.values.empty() ? 0 : 1) + (options.random ? 1 : 0);
  if (kinds == 0) fail("give a mesh or a folder of meshes, or arrays with --values or --random");
  if (kinds > 1) fail("give only one of a mesh, --values and --random");
  if (!options.index.empty() && options.values.empty()) fail("--index needs --values");
  if (options.groups && !options.on_arrays()) fail("--groups needs --values or --random");
  if (options.dtype == kernels::Dtype::float64 && options.obj_reader == formats::ObjReader::tinyobjloader)
    fail("tinyobjloader reads float32, so it cannot be used with --dtype float64");
  if (!options.require.empty() && options.on_arrays()) fail("--require is about meshes, not arrays");
  if (options.no_operations && (options.on_arrays() || options.all_operations || !options.operations.empty()))
    fail("--ops none gives a mesh's defects alone, so it goes with no arrays and no other operation");
  if (options.resume && options.journal.empty()) fail("--resume needs --results-dir, where finished files are noted");
}

class DatasetAudit {
 public:
  DatasetAudit(const Options& options, Listing listing, Console& console)
      : options_(options),
        console_(console),
        paths_(std::move(listing.paths)),
        auditor_(options),
        alone_(options.on_arrays() || (paths_.size() == 1 && paths_ == options.inputs && !options.shard)) {
    if (!options.save.empty() && paths_.size() != 1) fail("--save needs one input, and there are {}", paths_.size());
    result_.command = options.command;
    result_.versions = hardware::build_versions();
    result_.drawn_seeds = auditor_.drawn_seeds();
    result_.plan = auditor_.plan();
    result_.devices = auditor_.devices();
    for (auto& [kind, group] : listing.left_out) result_.left_out.push_back(std::move(group));
    if (!options.baseline.empty()) result_.baseline = baseline_.emplace(options, result_, paths_).summary();
    // Results that drawn seeds gave, or that must be saved, cannot be taken from an earlier run.
    if (!options.journal.empty() && !options.on_arrays() && options.seed.value && options.save.empty())
      journal_.emplace(options.journal, result_.plan, options.resume);
    if (options.shard) {
      result_.shard = Shard{*options.shard,          paths_.size(),      digest(joined(paths_, "\n")),
                            digest_of_sizes(paths_), fs::current_path(), ""};
    }
  }

  Result run() {
    const Share share = options_.shard.value_or(Share{1, 1});
    for (std::size_t i = share.index - 1; i < paths_.size(); i += share.count) {
      if (auto& shard = result_.shard) shard->contents = with_contents(shard->contents.value_or(""), paths_[i]);
      Entry entry = entry_or_error(i);
      if (baseline_) baseline_->check(entry);
      result_.entries.push_back(entry);
    }
    if (options_.resume) result_.resumed = resumed_;
    if (options_.pictures) draw_the_worst();
    return std::move(result_);
  }

 private:
  /// Only the first inputs were drawn as they came, since the worst were not known yet.
  void draw_the_worst() {
    const render::Pictures first = std::exchange(result_.pictures, {});
    for (const std::size_t i : rank(result_.entries).worst_first) {
      if (result_.pictures.size() == render::kMostPreviews) break;
      const Entry entry = result_.entries[i];
      const auto drawn = std::ranges::find_if(first, [&](const Json& each) { return each["title"] == entry.path; });
      try {
        if (drawn != first.end()) {
          result_.pictures.push_back(*drawn);
        } else if (!entry.error && fs::is_regular_file(entry.path)) {
          result_.pictures.push_back(picture_of(auditor_.load(entry.path)));
        }
      } catch (const Error& error) {
        console_.warn(error.what());
      }
    }
  }

  Entry entry_or_error(std::size_t i) {
    try {
      return entry_of(i);
    } catch (const Error& error) {
      if (alone_) throw;
      console_.error(error.what());
      return {paths_[i], Status::error, error.what()};
    }
  }

  Entry entry_of(std::size_t i) {
    const std::string& path = paths_[i];
    const bool noted = journal_ && fs::is_regular_file(path);
    const std::string contents = noted ? formats::content_digest(path) : "";
    if (std::optional<Entry> entry = noted ? journal_->find(path, contents) : std::nullopt) {
      ++resumed_;
      return std::move(*entry);
    }
    const auto progress = [&](const std::string& step, double done) {
      console_.progress(alone_ ? step : fmt::format("file {} of {}", i + 1, paths_.size()),
                        (static_cast<double>(i) + done) / static_cast<double>(paths_.size()));
    };
    progress("reading", 0);
    const Input input = auditor_.load(path);
    for (const std::string& warning : input.facts.warnings) console_.warn(fmt::format("{}: {}", path, warning));
    Json picture;
    const bool draw = options_.pictures && result_.pictures.size() < render::kMostPreviews;
    Entry entry = auditor_.audit(input, progress, draw ? &picture : nullptr);
    if (draw) result_.pictures.push_back(std::move(picture));
    if (noted) journal_->add(path, contents, entry);
    return entry;
  }

  const Options& options_;
  Console& console_;
  std::vector<std::string> paths_;
  Auditor auditor_;
  Result result_;
  bool alone_;  ///< One input, whose error is the command's.
  std::optional<SavedAudit> baseline_;
  std::optional<Journal> journal_;
  std::size_t resumed_ = 0;
};

}  // namespace

Result perform(const Options& options, Console& console) {
  check_inputs(options);
  return DatasetAudit(options, list_inputs(options), console).run();
}

Result update_baseline(Options options, Console& console) {
  const fs::path path = std::exchange(options.baseline, "");
  Result result = perform(options, console);
  if (result.status() != Status::passed || (is_present(path) && gates_alike(read_result(path), result))) return result;
  fs::create_directories(path.parent_path());
  render::save(report_of(result), path);
  return result;
}

}  // namespace ordito::audit
