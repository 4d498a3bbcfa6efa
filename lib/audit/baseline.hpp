// Holds an audit's mode-on results against a saved report. They must match on any hardware. With no operations,
// it is the counts of defects that must not grow.
#pragma once

#include <map>

#include "audit/pairing.hpp"
#include "audit/result.hpp"

namespace ordito::audit {

/// Whether the two have the same in all that a baseline is asked for.
[[nodiscard]] bool gates_alike(const Result& a, const Result& b);

class SavedAudit {
 public:
  /// `now` has the new audit's plan and devices. `paths` are the files that the options' inputs gave.
  SavedAudit(const Options& options, const Result& now, const std::vector<std::string>& paths);

  [[nodiscard]] Baseline summary() const { return {path_, pairing_.missing, by_path_.size()}; }

  /// Gives the entry its baseline check, and fails it if a result differs or could not be compared.
  void check(Entry& entry) const;

 private:
  [[nodiscard]] std::optional<Entry> saved_entry(const Entry& entry) const;

  std::string path_;
  Result saved_;
  bool only_input_;
  bool of_defects_;
  std::string options_change_;
  std::string hardware_change_;
  std::map<std::string, std::size_t> by_path_;
  std::map<std::string, std::size_t> by_digest_;
  Pairing pairing_;
};

}  // namespace ordito::audit
