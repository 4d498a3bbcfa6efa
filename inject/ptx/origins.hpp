// Where the addresses of a kernel come from.
#pragma once

#include <map>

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

/// The first variable of a declaration in shared memory; nothing for another statement.
[[nodiscard]] inline std::string shared_declared_by(const Statement& s) {
  return s.text.starts_with(".shared") ? names_in(s.text.substr(0, s.text.find_first_of("[,"))).back() : "";
}

struct Layout {
  std::size_t bytes = 1;
  std::size_t alignment = 1;
};

class Origins {
 public:
  Origins(const Module& module, const Function& kernel, const Values& values)
      : module_(module), kernel_(kernel), values_(values) {
    for (const Statement& s : kernel.body) {
      if (std::string name = shared_declared_by(s); !name.empty()) local_shared_.emplace(std::move(name), s.text);
    }
  }

  [[nodiscard]] Origin origin_of(const Statement& access) const;
  [[nodiscard]] bool is_shared_variable(const std::string& name) const;
  /// Of a shared variable whose size is fixed.
  [[nodiscard]] Layout layout_of(const std::string& name) const;
  /// Whether the address is an offset from a shared variable, whichever way it was made.
  [[nodiscard]] bool always_has_variable(const Statement& access) const;

 private:
  const Module& module_;
  const Function& kernel_;
  const Values& values_;
  std::map<std::string, std::string_view> local_shared_;  ///< With their declarations.
};

}  // namespace ordito::ptx
