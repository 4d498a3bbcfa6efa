// The names of tolerances and of --apart that have matched nothing so far. A mistyped one would leave a gate to pass on
// the default.
#pragma once

#include "compare/comparison.hpp"
#include "data/content.hpp"

namespace ordito::diff {

class Unmatched {
 public:
  explicit Unmatched(const compare::Tolerance& tolerance);

  [[nodiscard]] bool any() const { return !globs_.empty() || !apart_.empty(); }
  void note_file(const std::string& name);
  void note_field(const std::string& name) { note(name, compare::names_field); }
  void note_fields(const Content& content, const std::string& group = "");
  /// There is a file whose fields cannot be known.
  void excuse() {
    globs_.clear();
    apart_.clear();
  }

  /// With the nearest name that was seen.
  [[nodiscard]] std::optional<std::string> complaint() const;

 private:
  void note(const std::string& name, bool (*matches)(const std::string&, const std::string&));
  void note_keys(const Tree& tree, const std::string& path);

  std::set<std::string> globs_;
  std::set<std::string> apart_;
  std::set<std::string> seen_;
};

}  // namespace ordito::diff
