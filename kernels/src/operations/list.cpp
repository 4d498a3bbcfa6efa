#include "operations/list.hpp"

#include "device.hpp"

namespace ordito::kernels {

std::span<const Operation* const> operations() { return Operations::kAll; }

const Operation& operation_named(std::string_view name) {
  std::string names;
  for (const Operation* operation : operations()) {
    if (name == operation->name) return *operation;
    names += (names.empty() ? "" : ", ") + std::string(operation->name);
  }
  throw Error("there is no operation '" + std::string(name) + "'; there are " + names);
}

}  // namespace ordito::kernels
