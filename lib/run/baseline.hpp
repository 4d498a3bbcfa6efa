// Holds runs against a saved report.
#pragma once

#include "run/runner.hpp"

namespace ordito::run {

class Baseline {
 public:
  explicit Baseline(const Options& options) : options_(options), saved_(read_result(options.baseline)) {
    mask_secrets(saved_.options);
  }

  /// To be called with each distinct outcome. Bytes that no saved run wrote are compared with the kept files.
  void add(const Runner::Outcome& outcome, render::Pictures& pictures);

  /// Whether it would pass, which is not remembered.
  [[nodiscard]] bool passes(const Runner::Outcome& outcome);
  [[nodiscard]] bool matches() const { return matches_; }
  [[nodiscard]] const Result& saved() const { return saved_; }

  [[nodiscard]] bool keeps_files_in(const fs::path& folder) const;
  /// The files that both commands name, and whose bytes are others now.
  [[nodiscard]] std::vector<std::string> changed_inputs(const Result& now) const;
  [[nodiscard]] std::vector<std::string> changed_options(const Options& now) const;

  /// Whether the runs had the saved options, and wrote only saved bytes, or from the saved inputs only drifted as
  /// allowed.
  [[nodiscard]] bool is_same_as(const Result& now) const;

  /// Those of the first saved run's files.
  [[nodiscard]] std::set<std::string> digests() const;

  [[nodiscard]] BaselineCheck conclude(const Result& now) const;

 private:
  [[nodiscard]] bool has_digest_of(const Runner::Outcome& outcome) const;
  [[nodiscard]] std::optional<diff::Differences> nearest(const Runner::Outcome& outcome, render::Pictures* pictures);
  [[nodiscard]] const std::vector<fs::path>& kept_stores();
  [[nodiscard]] std::vector<std::string> notes_on_spread() const;
  [[nodiscard]] std::string result_change(const Result& now) const;

  const Options& options_;
  Result saved_;
  TemporaryFolder views_;
  std::optional<std::vector<fs::path>> stores_;
  std::optional<diff::Differences> worst_;
  bool matches_ = true;
  std::map<std::string, double> gaps_;  ///< The largest difference that was allowed in each file.
};

}  // namespace ordito::run
