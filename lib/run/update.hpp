// --update-baseline: new runs take the place of a saved report and of its kept files, all or nothing.
#pragma once

#include "run/result.hpp"

namespace ordito::run {

class Update {
 public:
  /// Refuses, before any run, a folder that holds something which the baseline does not account for.
  explicit Update(const Options& options);

  /// Where the runs are to keep their files meanwhile; empty if none are kept.
  [[nodiscard]] std::string staging() const { return name_.empty() ? fs::path() : waiting_.path() / "runs"; }

  [[nodiscard]] std::vector<fs::path> files() const { return {resolved(options_.baseline), resolved(folder_)}; }

  /// The result's groups then name their lasting places.
  void commit(Result& result);
  /// Whether the baseline lacks its files in the folder where they are to be.
  [[nodiscard]] bool adds_files() const { return !name_.empty() && old_.empty(); }

 private:
  /// While the result lives, no other update looks at the baseline's folder, or changes it.
  [[nodiscard]] Descriptor lock() const;
  void find_old_files();

  const Options& options_;
  TemporaryFolder waiting_;
  fs::path name_;    ///< Of the kept folder, as the report has it.
  fs::path folder_;  ///< Where that is now.
  std::vector<fs::path> old_;
};

}  // namespace ordito::run
