// `ordito check`: the jobs of a repository, each against its baseline, in one report.
#pragma once

#include "base/console.hpp"
#include "base/share.hpp"
#include "render/report.hpp"

namespace ordito::check {

constexpr const char* kBaselines = "ordito-baselines";

struct Outcome {
  render::Report report;
  bool updated = false;  ///< Its baseline was written.
};

struct Job {
  std::string name;
  /// It is called in a process of its own, in the project's folder.
  std::function<Outcome(Console& console)> work;
  fs::path folder;            ///< That its command runs in, or that it reads.
  bool needs_folder = false;  ///< It changes files there, which other jobs must not see.
};

struct Options {
  fs::path file;
  bool update = false;
  std::size_t parallel = 1;
  std::optional<Share> shard;
};

struct JobResult {
  std::string name;
  Status status = Status::error;
  bool updated = false;
  double seconds = 0;
  Json report;
  render::Document page;
};

struct Shard : Share {
  std::size_t jobs = 0;  ///< Of all the shards.
  std::string plan;      ///< A digest of the file, the commit, the names of those jobs, and our version.
};

struct Result {
  bool update = false;
  std::optional<Shard> shard;
  std::vector<JobResult> jobs;
};

/// The nearest ordito.yaml, in the working folder or above it.
[[nodiscard]] fs::path find_file();

/// Of this shard, if there is one. A job that cannot be checked does not stop the others.
[[nodiscard]] Result perform(std::vector<Job> jobs, const Options& options, Console& console);
/// Throws unless the reports are those of all the shards of one check.
[[nodiscard]] Result merge(const std::vector<std::string>& reports);

/// With the job's page, which a report has only if it is a shard's.
void map_json(JsonForm& form, JobResult& job);
[[nodiscard]] render::Report report_of(const Result& result);

}  // namespace ordito::check
