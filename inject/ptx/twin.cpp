#include <algorithm>
#include <map>
#include <utility>

#include "protocol.hpp"
#include "ptx/passes/passes.hpp"

namespace ordito::ptx {
namespace {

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

std::string start_of_module(const TwinOptions& options) {
  return ".version " + std::to_string(options.newest_version / 10) + "." + std::to_string(options.newest_version % 10) +
         "\n.target " + options.target + "\n.address_size 64\n";
}

/// Gives the shuffles and votes from before Volta the form that later GPUs take.
std::string for_any_gpu(const std::vector<Statement>& body) {
  std::string text;
  for (const Statement& s : body) {
    const bool is_old = s.is_collective() && !s.has("sync");
    text += is_old ? "{ .reg .b32 %o_active;\nactivemask.b32 %o_active;\n" + with_lanes(s, "%o_active") + "}\n"
                   : s.text + "\n";
  }
  return text;
}

template <class Change>
std::string text_of(const Item& item, const Change& change, const std::string& directives = "") {
  const std::string head = without(std::string(item.head), {".visible", ".weak", ".common"});
  if (item.kind == Item::Kind::variable) return head + (item.body.empty() ? "" : "=" + std::string(item.body)) + ";\n";
  if (!item.is_defined) return head + directives + ";\n";
  std::vector<Statement> body = read_statements(item.body);
  std::ranges::for_each(body, change);
  return head + directives + "{\n" + for_any_gpu(body) + "}\n";
}

void leave_as_it_is(Statement& /*statement*/) {}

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

Function read_kernel(const Module& module, const Item& item) {
  Function kernel = read_function(module, item);
  Function adding = kernel;
  if (!add_in_place_of_swaps(adding)) return kernel;
  // An atomic add that stays would flush subnormal numbers, which the loop does not.
  const Analysis analysis = analyse(module, adding);
  for (std::size_t i = 0; i < analysis.roles.size(); ++i) {
    if (analysis.roles[i] != Role::add && is_in_place_of_swaps(adding.body[i])) return kernel;
  }
  return adding;
}

std::string retargeted(const Module& module, const Item& kernel, const TwinOptions& options) {
  const auto adapt = options.fuses ? leave_as_it_is : keep_rounding;
  std::string text = start_of_module(options);
  for (const Item* item : used_items(module, read_statements(kernel.body))) text += text_of(*item, adapt);
  return text + ".visible " + text_of(kernel, adapt);
}

Twin make_twin(const Module& module, Function kernel, const Analysis& analysis, const Module& helpers,
               const TwinOptions& options) {
  const auto adapt = [&](Statement& s) {
    read_constants_globally(s);
    if (!options.fuses || options.purpose == Purpose::unsteady) keep_rounding(s);
  };
  const std::vector<const Item*> used = used_items(module, kernel.body);
  refuse_what_cannot_be_bound(module, used, kernel);
  std::ranges::for_each(kernel.body, adapt);
  const int architecture = std::atoi(&options.target.at(3));
  if (options.purpose != Purpose::twin) {
    note_roundings(kernel, analysis, options.purpose == Purpose::unsteady);
  } else if (analysis.look_back.empty()) {
    put_off_adds(kernel, analysis, architecture);
  } else {
    fix_look_back(kernel, analysis.look_back);
  }
  Twin twin{"", bind_variables(used, kernel)};
  kernel.parameters.push_back(".param .align 8 .b8 ordito_argument[" + std::to_string(sizeof(protocol::TwinArgument)) +
                              "]");

  const bool preserves = options.newest_version >= kPreservingVersion && architecture >= 80;
  std::string& text = twin.ptx;
  text = start_of_module(options);
  for (const Item* item : used) {
    const auto bound = std::ranges::find(twin.variables, item->name, &Variable::name);
    if (bound != twin.variables.end() && !bound->has_own_copy) continue;
    std::string own = text_of(*item, adapt);
    if (item->kind == Item::Kind::variable && item->has(".const")) own.replace(own.find(".const"), 6, ".global");
    text += own;
  }
  const std::vector<const Item*> called = used_items(helpers, kernel.body);
  std::map<const Item*, std::string> directives;
  if (preserves) directives = preserving(helpers, called, options.registers);
  for (const Item* item : called) text += text_of(*item, leave_as_it_is, directives[item]);
  text += ".visible .entry " + kernel.name + std::string(protocol::kTwinSuffix) + "(";
  for (const std::string& each : kernel.parameters) text += (&each == kernel.parameters.data() ? "\n" : ",\n") + each;
  text += ")\n" + attributes_of(kernel, options.registers) + "\n{\n" + for_any_gpu(kernel.body) + "}\n";
  return twin;
}

}  // namespace ordito::ptx
