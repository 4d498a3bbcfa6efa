// Holds an audit's mode-on results against a saved report. They must match on any hardware.
#pragma once

#include <map>

#include "audit/pairing.hpp"
#include "base/report.hpp"

namespace ordito::commands {

/// How the named options differ from a saved report's, as a sentence; empty if they are the same.
[[nodiscard]] std::string options_change(const Json& before, const Json& now, std::initializer_list<const char*> names);

class AuditBaseline {
 public:
  /// `head` is the new report's, with its options and devices. `paths` are the files that `operands` gave.
  AuditBaseline(const fs::path& path, Json head, const std::vector<std::string>& operands,
                const std::vector<std::string>& paths);

  /// Adds "baseline" to the entry, and fails it if a result differs or could not be compared.
  void check(Json& entry) const;

  /// The baseline's inputs that lay in one of the audited folders and are there no more.
  [[nodiscard]] const std::vector<std::string>& missing() const { return pairing_.missing; }
  [[nodiscard]] std::size_t size() const { return by_path_.size(); }

 private:
  [[nodiscard]] std::optional<Json> saved_entry(const Json& entry) const;
  [[nodiscard]] Json changes(const Json& before, const Json& entry) const;

  fs::path path_;
  Report saved_;
  Json head_;
  bool only_input_;
  std::map<std::string, std::size_t> by_path_;
  std::map<std::string, std::size_t> by_digest_;
  Pairing pairing_;
};

}  // namespace ordito::commands
