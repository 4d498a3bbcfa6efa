// What the first runs' texts hint at, before any trial.
#pragma once

#include "run/runner.hpp"

namespace ordito::run {

/// The lines of the failing outputs that differ between the runs.
class UnsteadyLines {
 public:
  UnsteadyLines(const Runner& runner, const Result& result);

  void add_to(presets::Clues& clues) const;
  /// Shows the lines and the flag that leaves them out, if the runs then pass and other lines are still compared.
  [[nodiscard]] std::optional<std::string> advice(const diff::Options& gate) const;

 private:
  void add_texts(std::string_view first, std::string_view other);

  fs::path first_;
  std::vector<fs::path> others_;
  std::vector<std::string> lines_;  ///< As the first run has them.
  std::set<std::string> shapes_;    ///< A pattern for each, and for its partners, that holds for any numbers.
  std::set<std::string> steady_;
  bool has_same_words_ = true;
};

}  // namespace ordito::run
