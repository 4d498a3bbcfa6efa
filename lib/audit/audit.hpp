// `ordito audit`, and the subcommand of each operation.
#pragma once

#include <map>

#include "base/console.hpp"
#include "base/report.hpp"

namespace ordito::commands {

struct AuditOptions {
  std::string command = "audit";
  std::vector<std::string> inputs;  ///< Meshes and folders.
  std::vector<std::string> operations;
  std::vector<std::string> devices;
  std::size_t runs = 16;
  std::string deterministic = "both";
  std::map<std::string, std::string> operation_modes;  ///< An operation's own setting, which overrides `deterministic`.
  std::optional<std::uint64_t> seed = 1234;            ///< None: each run draws its own.
  std::size_t samples = 100'000;
  std::string obj_reader = "ordito";
  std::string fail_on = "broken";

  std::string values;
  std::string index;
  std::size_t random = 0;
  std::optional<std::size_t> groups;

  std::string save;
  std::string baseline;
  std::size_t shard = 0;  ///< From 1; 0 if the work is not shared.
  std::size_t shards = 0;
  fs::path journal;  ///< Where finished files are noted; may be empty.
  bool resume = false;
  bool pictures = false;

  [[nodiscard]] bool on_arrays() const { return !values.empty() || random > 0; }
};

[[nodiscard]] Report audit(const AuditOptions& options, Console& console);

/// Sets an audit's "summary" and status from its inputs.
void summarise(Report& report);

/// Joins the reports of all the shards of an audit. A path is a report, or a results folder that holds some.
[[nodiscard]] Report merge(const std::vector<std::string>& paths, Console& console);
[[nodiscard]] std::vector<std::string> shard_reports(const std::vector<std::string>& paths);

/// Folds the contents of one more of a shard's inputs into `so_far`, for `merge` to see whether they have changed
/// since.
[[nodiscard]] std::string with_contents(const std::string& so_far, const fs::path& path);

}  // namespace ordito::commands
