#include "ptx/origins.hpp"

#include <algorithm>
#include <utility>

namespace ordito::ptx {

Origin Origins::origin_of(const Statement& access) const {
  Origin origin;
  const std::set<std::string> roots = values_.trace_back(access.address(), [&](const Statement& s) {
    if (s.is_any({"mov", "cvta", "cvt", "add", "sub", "and", "or", "xor", "selp"})) return s.sources();
    if (s.is("mad")) return s.sources().last(1);
    if (s.is_any({"mul", "shl", "shr", "setp", "div", "rem", "bfe"})) return Operands();
    if (const std::optional<Place> argument = argument_read_by(s, kernel_)) {
      if (bytes_of_type(s.words.back()) == 8) origin.arguments.insert(*argument);
      return Operands();
    }
    // An index of 32 bits cannot be a generic pointer.
    origin.may_be_anything = origin.may_be_anything || s.bytes() >= 8 || !s.is("ld");
    return Operands();
  });
  for (const std::string& name : roots) {
    const Item* variable = module_.find(name);
    if (is_shared_variable(name)) origin.shared.insert(variable != nullptr && variable->has(".extern") ? "" : name);
    if (variable != nullptr && !is_shared_variable(name)) origin.variables.insert(name);
  }
  return origin;
}

bool Origins::is_shared_variable(const std::string& name) const {
  const Item* variable = module_.find(name);
  return local_shared_.contains(name) || (variable != nullptr && variable->has(".shared"));
}

Layout Origins::layout_of(const std::string& name) const {
  std::string text = split(local_shared_.contains(name) ? local_shared_.at(name) : module_.find(name)->head, ',').at(0);
  std::ranges::replace_if(
      text, [](char c) { return !is_in_name(c); }, ' ');
  const std::vector<std::string> words = split(text, ' ');
  Layout layout;
  for (std::size_t k = 1; k < words.size(); ++k) {
    const std::string& word = words[k];
    if (word == name) continue;
    const std::size_t number = std::strtoull(&word[word[0] == 'v' ? 1 : 0], nullptr, 0);
    (words[k - 1] == "align" ? layout.alignment : layout.bytes) *=
        std::max<std::size_t>({number, bytes_of_type(word), 1});
  }
  return layout;
}

bool Origins::always_has_variable(const Statement& access) const {
  std::vector<const Statement*> makers;
  std::set<std::string> others = values_.trace_back(access.address(), [&](const Statement& s) {
    makers.push_back(&s);
    return s.is_any({"mov", "cvta", "cvt", "add", "sub", "and", "or", "xor", "selp", "mad"}) ? s.sources() : Operands();
  });
  std::erase_if(others, [&](const std::string& name) { return is_shared_variable(name); });
  const auto has_one = [&](const std::string& operand) {
    const std::vector<std::string> names = names_in(operand);
    return names.size() == 1 && !others.contains(names[0]);
  };
  const auto passes_one_on = [&](const Statement& s) {
    if (s.is_any({"mov", "cvta", "cvt", "sub", "and"})) return has_one(s.operands.at(1));
    if (s.is_any({"add", "or", "xor"})) return has_one(s.operands.at(1)) || has_one(s.operands.at(2));
    if (s.is("selp")) return has_one(s.operands.at(1)) && has_one(s.operands.at(2));
    return s.is("mad") && has_one(s.operands.at(3));
  };
  for (std::size_t known = ~std::size_t{0}; std::exchange(known, others.size()) != others.size();) {
    for (const Statement* maker : makers) {
      if (!passes_one_on(*maker)) std::ranges::move(maker->written(), std::inserter(others, others.end()));
    }
  }
  return has_one(access.address());
}

}  // namespace ordito::ptx
