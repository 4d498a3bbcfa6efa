// `ordito merge`: the shards of an audit, joined.
#pragma once

#include "audit/audit.hpp"

namespace ordito::audit {

/// A path is a report, or a results folder that holds some.
[[nodiscard]] std::vector<std::string> shard_reports(const std::vector<std::string>& paths);
[[nodiscard]] Result merge(const std::vector<std::string>& reports, Console& console);

/// Folds one more of a shard's inputs into the digest `so_far`, for `merge` to see whether they have changed since.
[[nodiscard]] std::string with_contents(const std::string& so_far, const fs::path& path);

}  // namespace ordito::audit
