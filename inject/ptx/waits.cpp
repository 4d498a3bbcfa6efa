#include "ptx/waits.hpp"

#include <algorithm>
#include <cctype>

namespace ordito::ptx {

bool Waits::tries_again(const Statement& s) const {
  Marks moves_on(body_.size());
  for (const std::string& name : names_in(s.address())) {
    for (const Statement* writer : values_.writers_of(name)) moves_on[place_of(*writer)] = true;
  }
  return blocks_.is_in_loop(place_of(s), moves_on);
}

bool Waits::only_updates(const Statement& s) const {
  if (!s.has("cas")) return false;
  const std::set<const Statement*> dependents = values_.dependents_of(s);
  const auto sources_of = [&](const std::string& operand) {
    std::set<std::string> names{operand};
    values_.trace_back(operand, [&](const Statement& maker) {
      if (!maker.is("mov")) return Operands();
      names.insert(maker.operands.at(1));
      return maker.sources();
    });
    return names;
  };
  const std::set<std::string> expected = sources_of(s.operands.at(2));
  const auto is_expected = [&](const std::string& operand) {
    return std::ranges::any_of(sources_of(operand), [&](const std::string& name) { return expected.contains(name); });
  };
  const auto is_found = [&](const Statement* writer) { return writer == &s || dependents.contains(writer); };
  return std::ranges::any_of(values_.writers_of(s.operands[2]), is_found) &&
         std::ranges::any_of(dependents, [&](const Statement* user) {
           return user->is("setp") && user->has_any({"eq", "ne", "neu"}) && is_expected(user->operands.at(1)) &&
                  is_expected(user->operands.at(2));
         });
}

bool Waits::listens(const Statement& s) const {
  if (s.is_accumulators) return false;
  return s.reads_memory() && (s.is_strong() || (s.has("cg") && tries_again(s))) && values_.is_result_used(s);
}

bool Waits::is_polled(const Statement& s) const {
  return listens(s) && blocks_.is_in_loop(place_of(s)) &&
         std::ranges::any_of(values_.dependents_of(s), [&](const Statement* user) {
           return user->effect == Effect::branch || user->effect == Effect::leave || user->effect == Effect::call ||
                  (user->is("st") && user->space != Space::global);
         });
}

bool Waits::counts(const Statement& s) const {
  if (!s.is("atom") || !s.has_any({"add", "inc", "dec"})) return false;
  const auto is_zero = [](const std::string& operand) {
    const bool has_letter = operand.size() > 1 && operand[0] == '0' && std::isalpha(operand[1]) != 0;
    return names_in(operand).empty() && operand.find_first_not_of("-0U", has_letter ? 2 : 0) == std::string::npos;
  };
  bool may_be_zero = is_zero(s.operands.at(2));
  const std::set<std::string> roots = values_.trace_back(s.operands[2], [&](const Statement& maker) {
    const bool copies = maker.is_any({"mov", "cvt"});
    may_be_zero = may_be_zero || !copies || is_zero(maker.operands.at(1));
    return copies ? maker.sources() : Operands();
  });
  return !may_be_zero && std::ranges::all_of(roots, [](const std::string& name) { return name == "%ntid"; });
}

}  // namespace ordito::ptx
