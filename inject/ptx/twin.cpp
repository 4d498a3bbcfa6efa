#include <algorithm>
#include <map>
#include <utility>

#include "protocol.hpp"
#include "ptx/passes.hpp"

namespace ordito::ptx {
namespace {

constexpr int kLargeArgumentsVersion = 81;
constexpr int kPreservingVersion = 90;

std::string without(std::string text, Words directives) {
  for (const std::string_view directive : directives) {
    if (const std::size_t at = text.find(directive); at != std::string::npos) text.erase(at, directive.size());
  }
  return text;
}

/// The twin waits for no other block, so how many fit is only a matter of speed.
std::string attributes_of(const Function& kernel, int registers) {
  std::string text = kernel.attributes;
  for (const std::string_view directive : {".maxnreg", ".minnctapersm", ".maxnctapersm"}) {
    if (const std::size_t at = text.find(directive); at != std::string::npos)
      text.erase(at, text.find('.', at + 1) - at);
  }
  return text + "\n.maxnreg " + std::to_string(registers);
}

/// A call may change about half of the registers, so the twin would keep its values in memory even while it makes none.
/// These directives have the helpers, which seldom run, save what they use. The register of the return address follows
/// from the number, and ptxas wants another one for a callee than for its caller.
std::map<const Item*, std::string> preserving(const Module& helpers, const std::vector<const Item*>& used,
                                              int registers) {
  constexpr int kReserved = 18;
  std::map<const Item*, std::string> directives;
  std::map<const Item*, std::vector<const Item*>> callees;
  for (const Item* item : used) {
    if (item->kind == Item::Kind::function) callees[item] = used_items(helpers, read_statements(item->body));
  }
  std::set<const Item*> level(used.begin(), used.end());
  for (int count = registers - kReserved; !level.empty() && count > 0; count -= 2) {
    for (const Item* item : std::exchange(level, {})) {
      directives[item] = "\n.abi_preserve " + std::to_string(count) + "\n";
      level.insert(callees[item].begin(), callees[item].end());
    }
  }
  return directives;
}

template <class Change>
std::string text_of(const Item& item, const Change& change, const std::string& directives = "") {
  std::string head = without(std::string(item.head), {".visible", ".weak", ".common"});
  if (item.kind == Item::Kind::variable) {
    if (const std::size_t at = head.find(".const"); at != std::string::npos) head.replace(at, 6, ".global");
    return head + (item.body.empty() ? "" : "=" + std::string(item.body)) + ";\n";
  }
  head += directives;
  if (!item.is_defined) return head + ";\n";
  std::vector<Statement> body = read_statements(item.body);
  std::ranges::for_each(body, change);
  return head + "{\n" + text_of(body) + "}\n";
}

}  // namespace

std::vector<const Item*> used_items(const Module& module, const std::vector<Statement>& body) {
  std::set<std::string> used;
  std::vector<const Item*> open;
  const auto use = [&](std::string_view text) {
    for (const std::string& name : names_in(text)) {
      const Item* item = module.find(name);
      if (item != nullptr && used.insert(name).second) open.push_back(item);
    }
  };
  const auto use_all = [&](const std::vector<Statement>& statements) {
    for (const Statement& s : statements) std::ranges::for_each(s.operands, use);
  };
  for (use_all(body); !open.empty();) {
    const Item& item = *open.back();
    open.pop_back();
    if (item.kind == Item::Kind::function) use_all(read_statements(item.body));
  }
  std::vector<const Item*> items;
  for (const Item& item : module.items()) {
    if (used.contains(item.name)) items.push_back(&item);
  }
  return items;
}

void keep_rounding(Statement& s) {
  if (!s.is_any({"add", "sub", "mul"}) || !s.has_float_type() || s.has_any({"rn", "rz", "rm", "rp"})) return;
  s = Statement(std::string(s.text).insert(s.text.find(s.words[0] + ".") + s.words[0].size(), ".rn"));
}

Twin make_twin(const Module& module, Function kernel, const Analysis& analysis, const Module& helpers,
               const TwinOptions& options) {
  const auto adapt = [&](Statement& s) {
    read_constants_globally(s);
    if (!options.fuses) keep_rounding(s);
  };
  const std::vector<const Item*> used = used_items(module, kernel.body);
  std::ranges::for_each(kernel.body, adapt);
  const int architecture = std::atoi(&options.target.at(3));
  if (analysis.look_back.empty()) {
    put_off_adds(kernel, analysis, architecture);
  } else {
    fix_look_back(kernel, analysis.look_back);
  }
  Twin twin{"", bind_variables(used, kernel)};
  kernel.parameters.push_back(".param .align 8 .b8 ordito_argument[" + std::to_string(sizeof(protocol::TwinArgument)) +
                              "]");

  const bool preserves = options.newest_version >= kPreservingVersion && architecture >= 80;
  const int version = std::min(std::max(module.version, preserves ? kPreservingVersion : kLargeArgumentsVersion),
                               options.newest_version);
  std::string& text = twin.ptx;
  text = ".version " + std::to_string(version / 10) + "." + std::to_string(version % 10) + "\n.target " +
         options.target + "\n.address_size 64\n";
  for (const Item* item : used) {
    const auto bound = std::ranges::find(twin.variables, item->name, &Variable::name);
    if (bound == twin.variables.end() || bound->has_own_copy) text += text_of(*item, adapt);
  }
  const std::vector<const Item*> called = used_items(helpers, kernel.body);
  std::map<const Item*, std::string> directives;
  if (preserves) directives = preserving(helpers, called, options.registers);
  for (const Item* item : called)
    text += text_of(
        *item, [](const Statement&) {}, directives[item]);
  text += ".visible .entry " + kernel.name + std::string(protocol::kTwinSuffix) + "(";
  for (const std::string& each : kernel.parameters) text += (&each == kernel.parameters.data() ? "\n" : ",\n") + each;
  text += ")\n" + attributes_of(kernel, options.registers) + "\n{\n" + text_of(kernel.body) + "}\n";
  return twin;
}

}  // namespace ordito::ptx
