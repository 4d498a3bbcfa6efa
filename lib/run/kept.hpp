// The folders that --keep leaves, and finding them again beside a saved report.
#pragma once

#include "run/result.hpp"

namespace ordito::run {

/// Moves a group's store to the place that it names. {out} gets a name that is no placeholder.
void keep(const fs::path& store, Group& group);

/// Makes Git store the files in a --keep folder as they are: none ignored, and no line ending changed.
void protect_from_git(const fs::path& folder);

/// Looks for a saved group's folder from the report's folder, from those above it and from the working folder, since
/// all may have moved. If one has the group's digest, `view` becomes a store of links to it.
[[nodiscard]] std::optional<fs::path> find_kept(const Group& group, const fs::path& report, const diff::Ignore& ignore,
                                                const fs::path& view);

}  // namespace ordito::run
