// What an audit found.
#pragma once

#include "audit/entries.hpp"
#include "audit/options.hpp"
#include "render/report.hpp"

namespace ordito::audit {

/// All that shapes the results, once the options are resolved.
struct Plan : Settings {
  Members<Modes> modes;  ///< By operation.
  std::vector<std::string> devices;
};

/// Files of a folder that were not audited.
struct LeftOut {
  static constexpr const char* kHidden = "hidden";
  static constexpr const char* kIgnored = "ignored";

  std::string kind;  ///< An extension, `kHidden` or `kIgnored`.
  std::size_t count = 0;
  std::vector<std::string> paths;  ///< The first hundred.
};

struct Baseline {
  std::string path;
  std::vector<std::string> missing;
  std::size_t inputs = 0;
};

/// What `merge` needs to tell whether shards belong together, and are current.
struct Shard : Share {
  std::size_t inputs = 0;  ///< Of all the shards, as are the next two digests.
  std::string listing = {};
  std::string sizes = {};
  std::string directory = {};
  std::optional<std::string> contents = {};
};

struct Result {
  std::string command;
  std::string version = render::this_version();
  Members<std::string> versions;
  std::vector<std::uint64_t> drawn_seeds;
  Plan plan;
  hardware::Devices devices;
  std::vector<LeftOut> left_out;
  std::optional<Baseline> baseline;
  std::optional<Shard> shard;
  std::optional<std::size_t> resumed;
  Entries entries;
  render::Pictures pictures;

  [[nodiscard]] Status status() const {
    if (entries.count(Status::error) > 0) return Status::error;
    return entries.count(Status::failed) > 0 || (baseline && !baseline->missing.empty()) ? Status::failed
                                                                                         : Status::passed;
  }
};

void map_json(JsonForm& form, Plan& plan);

struct Ranking {
  std::vector<std::size_t> worst_first;  ///< All the entries.
  std::size_t flawed = 0;                ///< Those at its start that have a defect or did not pass.
};

[[nodiscard]] Ranking rank(const Entries& entries);
[[nodiscard]] render::Document describe(const Result& result);
[[nodiscard]] render::Report report_of(const Result& result);
/// Errors name the file.
[[nodiscard]] Result read_result(const fs::path& path);

}  // namespace ordito::audit
