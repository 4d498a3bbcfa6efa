#include <algorithm>
#include <map>
#include <utility>

#include "order/stops.hpp"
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

/// The twin has its own number of registers, and so of blocks that fit.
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
    text += s.is_old_collective()
                ? "{ .reg .b32 %o_active;\nactivemask.b32 %o_active;\n" + with_lanes(s, "%o_active") + "}\n"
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

/// Gives an operation on floats an explicit rounding, which forbids fusing it with another.
void keep_rounding(Statement& s) {
  if (!s.is_any({"add", "sub", "mul"}) || !s.has_float_type() || s.has_any({"rn", "rz", "rm", "rp"})) return;
  s = Statement(std::string(s.text).insert(s.text.find(s.words[0] + ".") + s.words[0].size(), ".rn"));
}

/// The program's constant memory is reached by its address in global memory.
void read_constants_globally(Statement& s) {
  const auto space = std::ranges::find(s.words, "const");
  if (space == s.words.end() || s.is("isspacep")) return;
  *space = s.is("ld") ? "global.nc" : "global";
  s = s.rewritten();
}

void leave_as_it_is(Statement& /*statement*/) {}

}  // namespace

Draft draft_twin(const Module& module, const Item& kernel, const TwinOptions& options) {
  Draft draft{module, options, read_function(module, kernel)};
  try {
    for (const auto pass : kPasses) pass(draft);
  } catch (const Refusal& refusal) {
    draft.notes.push_back(refusal.note);
    draft.is_cured = false;
  }
  return draft;
}

std::string retargeted(const Module& module, const Item& kernel, const TwinOptions& options) {
  const auto adapt = options.fuses ? leave_as_it_is : keep_rounding;
  std::string text = start_of_module(options);
  for (const Item* item : used_items(module, read_statements(kernel.body))) text += text_of(*item, adapt);
  return text + ".visible " + text_of(kernel, adapt);
}

std::string module_of(const Draft& twin, const Module& helpers, const Module& scheduler) {
  const TwinOptions& options = twin.options;
  const auto adapt = [&](Statement& s) {
    read_constants_globally(s);
    if (!options.fuses || options.purpose == Purpose::unsteady) keep_rounding(s);
  };
  Function kernel = twin.kernel;
  std::ranges::for_each(kernel.body, adapt);
  kernel.parameters.push_back(".param .align 8 .b8 ordito_argument[" + std::to_string(sizeof(protocol::TwinArgument)) +
                              "]");

  const bool preserves = options.newest_version >= kPreservingVersion && options.architecture() >= 80;
  std::string text = start_of_module(options);
  for (const Item* item : twin.used) {
    const auto bound = std::ranges::find(twin.variables, item->name, &Variable::name);
    if (bound != twin.variables.end() && !bound->has_own_copy) continue;
    std::string own = text_of(*item, adapt);
    if (item->kind == Item::Kind::variable && item->has(".const")) own.replace(own.find(".const"), 6, ".global");
    text += own;
  }
  const std::vector<const Item*> called = used_items(helpers, kernel.body);
  const int registers = twin.requests.asks.empty() ? options.registers : options.registers_in_rounds;
  std::map<const Item*, std::string> directives;
  if (preserves) directives = preserving(helpers, called, registers);
  for (const Item* item : called) text += text_of(*item, leave_as_it_is, directives[item]);
  const std::string traits = std::to_string(twin.requests.traits);
  const auto put_traits = [&](Statement& s) {
    if (s.is("mov") && s.operands.back() == ORDITO_TRAITS)
      s = Statement("mov.u32 " + s.operands[0] + ", " + traits + ";");
  };
  for (const Item* item : used_items(scheduler, kernel.body)) text += text_of(*item, put_traits);
  text += ".visible .entry " + kernel.name + std::string(protocol::kTwinSuffix) + "(";
  for (const std::string& each : kernel.parameters) text += (&each == kernel.parameters.data() ? "\n" : ",\n") + each;
  text += ")\n" + attributes_of(kernel, registers) + "\n{\n" + for_any_gpu(kernel.body) + "}\n";
  return text;
}

}  // namespace ordito::ptx
