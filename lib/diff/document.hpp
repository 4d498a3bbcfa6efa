// Differences in words, for `diff` and `run`.
#pragma once

#include "diff/diff.hpp"

namespace ordito::diff {

[[nodiscard]] render::Document describe(const Result& result);

/// A heading and a list for each of the first `most`.
void describe_files(const std::vector<FileDifference>& files, const std::string& prefix, std::size_t most,
                    render::Document& page);
/// All of a difference in one line.
[[nodiscard]] std::string message_of(const FileDifference& file);
[[nodiscard]] std::string verdict_of(Kind kind, Status status);

void describe_series(const std::vector<Series>& all, const std::string& prefix, render::Document& page);
void describe_ignored(const Ignored& ignored, render::Document& page);

}  // namespace ordito::diff
