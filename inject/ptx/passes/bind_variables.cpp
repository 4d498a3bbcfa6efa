#include <algorithm>
#include <array>

#include "ptx/passes/passes.hpp"
#include "ptx/scopes.hpp"

namespace ordito::ptx {
namespace {

/// Strings and tables that the compiler has made, and that nothing writes.
bool is_compilers(const Item& variable) {
  const auto starts_with = [&](const char* start) { return variable.name.starts_with(start); };
  return !variable.body.empty() && names_in(variable.body).empty() &&
         std::ranges::any_of(std::array{"$", "_$", "__unnamed_", "__const_", "__cudart_"}, starts_with);
}

void use_register(Statement& s, const std::string& variable, const std::string& name) {
  if (s.text.find(variable) == std::string::npos ||
      !rename(s, [&](std::string_view each) { return each == variable ? &name : nullptr; }))
    return;
  // Only a variable may have an offset outside brackets. A global address is its own generic one.
  if (s.is_any({"mov", "cvta"}) && s.operands.at(1).starts_with(name + "+")) {
    s.words = {"add", "s64"};
    s.operands = {s.operands[0], name, s.operands[1].substr(name.size() + 1)};
  }
  s = s.rewritten();
}

void refuse_what_cannot_be_bound(const Module& module, const std::vector<const Item*>& used, const Function& kernel) {
  bool asks_for_space = false;
  bool points_to_constant = false;
  const auto check_body = [&](const std::vector<Statement>& body, bool is_kernels) {
    for (const Statement& s : body) {
      asks_for_space = asks_for_space || (s.is("isspacep") && s.has_any({"const", "global"}));
      points_to_constant = points_to_constant || (s.is("cvta") && s.has("const"));
      if (s.text.starts_with(".global") || s.text.starts_with(".const")) throw Refusal(Reason::inner_variable);
      for (const std::string& name : s.read()) {
        const auto item = std::ranges::find(used, name, &Item::name);
        if (item == used.end()) continue;
        if ((*item)->kind != Item::Kind::variable && s.effect != Effect::call) throw Refusal(Reason::function_address);
        if ((*item)->kind == Item::Kind::variable && !(*item)->has(".shared") && !is_compilers(**item) && !is_kernels)
          throw Refusal(Reason::callees_variable);
      }
    }
  };
  check_body(kernel.body, true);
  for (const Item* item : used) {
    if (item->has(".texref") || item->has(".surfref") || item->has(".samplerref")) throw Refusal(Reason::texture);
    if (item->kind == Item::Kind::function) check_body(read_function(module, *item).body, false);
  }
  if (asks_for_space && points_to_constant) throw Refusal(Reason::asks_for_space);
}

}  // namespace

void bind_variables(Draft& draft) {
  if (!draft.is_cured) return;
  Function& kernel = draft.kernel;
  std::vector<Variable>& variables = draft.variables;
  draft.used = used_items(draft.module, kernel.body);
  refuse_what_cannot_be_bound(draft.module, draft.used, kernel);
  std::string loads;
  for (const Item* item : draft.used) {
    if (item->kind != Item::Kind::variable || item->has(".shared") || is_compilers(*item)) continue;
    if (std::ranges::count(variables, item->name, &Variable::name) > 0) continue;
    const std::string argument = "ordito_variable_" + std::to_string(variables.size());
    const std::string name = "%" + argument + "_at";
    variables.push_back({item->name, !item->body.empty() && names_in(item->body).empty()});
    for (Statement& s : kernel.body) use_register(s, item->name, name);
    kernel.parameters.push_back(".param .u64 " + argument);
    loads += ".reg .b64 " + name + "; ld.param.u64 " + name + ", [" + argument + "];";
    if (variables.back().has_own_copy)
      loads += "{.reg .pred %o_absent; setp.eq.u64 %o_absent, " + name + ", 0; @%o_absent mov.u64 " + name + ", " +
               item->name + ";}";
  }
  const std::vector<Statement> first = draft.emitter.body_of(loads);
  kernel.body.insert(kernel.body.begin(), first.begin(), first.end());
}

}  // namespace ordito::ptx
