#include "ptx/scopes.hpp"

#include <algorithm>
#include <array>
#include <map>
#include <utility>

namespace ordito::ptx {
namespace {

using Names = std::map<std::string, std::string, std::less<>>;

/// Not those of a range, such as %r<9>: a compiler numbers these itself.
std::vector<std::string> declared_by(const Statement& s) {
  if (s.effect == Effect::label) return s.operands;
  const auto declares = [&](const char* space) { return s.text.starts_with(space); };
  std::vector<std::string> names;
  if (!std::ranges::any_of(std::array{".reg", ".param", ".local", ".shared"}, declares)) return names;
  for (const std::string& part : split(s.text, ',')) {
    if (part.find('<') == std::string::npos) std::ranges::move(names_in(part), std::back_inserter(names));
  }
  return names;
}

}  // namespace

void make_names_unique(std::vector<Statement>& body, const std::function<bool(const std::string&)>& is_taken) {
  std::vector<Names> scopes(1);
  std::vector<std::size_t> scope_of;
  std::vector<std::size_t> outer{0};
  for (std::size_t here = 0; const Statement& s : body) {
    if (s.text == "{") {
      outer.push_back(std::exchange(here, scopes.size()));
      scopes.emplace_back();
    }
    for (const std::string& name : declared_by(s)) {
      if (here > 0 || is_taken(name)) scopes[here][name] = name + "$" + std::to_string(here);
    }
    scope_of.push_back(here);
    if (s.text == "}") here = outer[here];
  }
  for (std::size_t i = 0; i < body.size(); ++i) {
    if (scope_of[i] == 0 && scopes[0].empty()) continue;
    rename(body[i], [&](std::string_view name) -> const std::string* {
      for (std::size_t scope = scope_of[i];; scope = outer[scope]) {
        if (const auto found = scopes[scope].find(name); found != scopes[scope].end()) return &found->second;
        if (scope == 0) return nullptr;
      }
    });
  }
}

bool rename(Statement& s, const std::function<const std::string*(std::string_view)>& new_name) {
  std::string text;
  for (auto at = s.text.begin(); at != s.text.end();) {
    const auto end = std::max(std::find_if_not(at, s.text.end(), is_in_name), at + 1);
    const std::string_view word(at, end);
    const bool is_name = is_in_name(*at) && !text.ends_with('.') && (end == s.text.end() || !s.is(word) || *end != '.');
    const std::string* other = is_name ? new_name(word) : nullptr;
    text += other != nullptr ? *other : word;
    at = end;
  }
  if (text == s.text) return false;
  s = Statement(std::move(text));
  return true;
}

}  // namespace ordito::ptx
