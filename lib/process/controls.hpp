// Conditions that remove one source of differences between runs.
#pragma once

#include <cstdint>
#include <set>

#include "base/seed.hpp"
#include "process/child.hpp"

namespace ordito::process {

struct Control {
  std::string id;
  std::string change;   ///< What it does, in a few words.
  std::string summary;  ///< What the cause is, if this control removes the difference.
  std::string setting;  ///< What to put before the command to get the same effect.
  Conditions conditions;
  std::string untried = {};  ///< Why it cannot be tried here.
};

/// The controls of `run --why`. A cause may have several, the mildest first.
[[nodiscard]] std::vector<Control> standard_controls();

/// Settings that make PyTorch deterministic, delivered through a `sitecustomize` module in a temporary folder.
class TorchPreset {
 public:
  TorchPreset();

  /// Without a seed the random generators are left alone.
  [[nodiscard]] Conditions conditions(Seed seed) const;
  [[nodiscard]] const fs::path& folder() const { return folder_.path(); }
  /// Whether some run has imported torch, and so taken the settings.
  [[nodiscard]] bool was_applied() const;

 private:
  TemporaryFolder folder_;
};

/// The operations that PyTorch's warnings name as having no deterministic form.
[[nodiscard]] std::set<std::string> torch_warnings(std::string_view standard_error);

}  // namespace ordito::process
