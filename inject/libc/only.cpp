#include "only.hpp"

#include "confine.hpp"
#include "settings.hpp"

namespace ordito::inject {
namespace {

std::string_view name_in(std::string_view entry) { return {entry.data(), std::min(entry.size(), entry.find('='))}; }

/// Empty if it is not set.
std::string_view value_of(char* const* environment, std::string_view prefix, std::string_view name) {
  for (char* const* entry = environment; *entry != nullptr; ++entry) {
    const std::string_view own = name_in(*entry);
    if (own.size() == prefix.size() + name.size() && own.starts_with(prefix) && own.ends_with(name))
      return *entry + own.size();
  }
  return {};
}

/// What the pipeline itself has set, such as a search path, stays as it would without --only. Its thread counts do not.
bool is_replaced(char* const* environment, std::string_view name) {
  return !value_of(environment, protocol::kThen, name).empty() &&
         (name.ends_with("_THREADS") || value_of(environment, "", name) == value_of(environment, protocol::kWas, name));
}

}  // namespace

bool is_chosen(char* const* arguments, char* const* environment) {
  const char* pattern = value_in(environment, protocol::kOnly);
  return pattern != nullptr && protocol::is_chosen(pattern, arguments);
}

void fill_environment(char* const* environment, char** chosen) {
  for (char* const* entry = environment; *entry != nullptr; ++entry) {
    const std::string_view name = name_in(*entry);
    if (name.starts_with(protocol::kThen)) {
      char* then = *entry + protocol::kThen.size();
      if (is_replaced(environment, name_in(then))) *chosen++ = then;
    } else if (!name.starts_with(protocol::kWas) && !name.starts_with(protocol::kOnly) &&
               !is_replaced(environment, name)) {
      *chosen++ = *entry;
    }
  }
  *chosen = nullptr;
}

}  // namespace ordito::inject
