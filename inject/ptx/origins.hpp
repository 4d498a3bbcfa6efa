// Where the addresses of a kernel come from.
#pragma once

#include "ptx/flow.hpp"
#include "ptx/module.hpp"

namespace ordito::ptx {

/// What an address is an offset from.
struct Origin {
  std::set<std::string> shared;     ///< Variables. Those of dynamic size all begin at one place, and have one name.
  std::set<std::string> variables;  ///< The others.
  Places arguments;
  bool may_be_anything = false;
};

class Origins {
 public:
  Origins(const Module& module, const Function& kernel, const Values& values)
      : module_(module), kernel_(kernel), values_(values) {
    for (const Statement& s : kernel.body) {
      if (s.text.starts_with(".shared")) local_shared_.insert(names_in(s.text.substr(0, s.text.find('['))).back());
    }
  }

  [[nodiscard]] Origin origin_of(const Statement& access) const;
  [[nodiscard]] bool is_shared_variable(const std::string& name) const;
  /// Whether the address is an offset from a shared variable, whichever way it was made.
  [[nodiscard]] bool always_has_variable(const Statement& access) const;

 private:
  const Module& module_;
  const Function& kernel_;
  const Values& values_;
  std::set<std::string> local_shared_;
};

}  // namespace ordito::ptx
