#include "ptx/look_back.hpp"

#include <algorithm>
#include <array>

#include "ptx/flow.hpp"

namespace ordito::ptx {
namespace {

using Operands = std::span<const std::string>;

/// As in their namespaces. Older ones have no number there.
int version_in(const std::string& symbol) {
  int version = 0;
  for (const std::string_view lead : {"CUB_", "_V_"}) {
    if (const std::size_t at = symbol.find(lead); at != std::string::npos)
      version = std::max(version, std::atoi(&symbol[at + lead.size()]));
  }
  return version;
}

/// The arguments whose pointers an access goes through.
std::set<std::string> arguments_under(const Statement& access, const Values& values) {
  std::set<std::string> names;
  values.trace_back(access.address(), [&](const Statement& s) {
    if (s.is("ld") && s.has("param") && s.bytes() >= 8) names.insert(names_in(s.address()).at(0));
    if (s.is("mad")) return Operands(s.operands).last(1);
    return s.is_any({"mov", "cvta", "add", "sub"}) ? Operands(s.operands).subspan(1) : Operands();
  });
  return names;
}

bool is_global(const Statement& s) { return s.space == Space::generic || s.space == Space::global; }

}  // namespace

bool is_float_scan(const std::string& symbol) {
  constexpr std::string_view kState = "ScanTileStateI";
  constexpr std::string_view kIntegers = "abchijlmnostxy";
  const std::size_t state = symbol.find(kState);
  if (state == std::string::npos || kIntegers.find(symbol[state + kState.size()]) != std::string_view::npos)
    return false;
  return std::ranges::any_of(std::array{"16DeviceScanKernel", "21DeviceScanByKeyKernel", "23DeviceReduceByKeyKernel",
                                        "9ScanAgent", "14ScanByKeyAgent", "16ReduceByKeyAgent"},
                             [&](const char* name) { return symbol.find(name) != std::string::npos; });
}

LookBack find_look_back(const Function& kernel) {
  constexpr int kFirstUnknownVersion = 300'200;
  if (version_in(kernel.name) >= kFirstUnknownVersion) throw Refusal("it is from CUB 3.2 or later");
  const Blocks blocks(kernel.body);
  const Values values(kernel.body);
  Marks waits;
  std::set<std::string> states;
  for (const Statement& s : kernel.body) {
    waits.push_back(s.effect == Effect::load && is_global(s) && s.is_strong() && blocks.is_in_loop(waits.size()));
    if (waits.back()) states.merge(arguments_under(s, values));
  }
  const Marks earlier = blocks.before(waits);
  const Marks later = blocks.after(waits);
  LookBack found;
  bool is_known = states.size() == 1;
  for (std::size_t i = 0; is_known && i < kernel.body.size(); ++i) {
    const Statement& s = kernel.body[i];
    if (s.effect != Effect::store || !is_global(s) || !arguments_under(s, values).contains(*states.begin())) continue;
    is_known = !earlier[i] || !later[i];
    if (earlier[i]) found.tile_stores.push_back(i);
    if (later[i]) found.running_stores.push_back(i);
  }
  if (!is_known || found.tile_stores.empty() || found.running_stores.empty())
    throw Refusal("its blocks look back in a way that is not known");
  return found;
}

void fix_look_back(Function& kernel, const LookBack& stores) {
  // The first block has no other to look at, and publishes all.
  std::string text = R"(
.reg .b32 %o_block;
.reg .pred %o_first, %o_skips_tile, %o_skips_running;
mov.u32 %o_block, %ctaid.x;
setp.eq.u32 %o_first, %o_block, 0;
and.b32 %o_block, %o_block, 31;
setp.ne.u32 %o_skips_running, %o_block, 0;
setp.eq.and.u32 %o_skips_tile, %o_block, 0, !%o_first;
)";
  for (std::size_t i = 0; i < kernel.body.size(); ++i) {
    const bool is_tiles = std::ranges::binary_search(stores.tile_stores, i);
    const bool is_guarded = is_tiles || std::ranges::binary_search(stores.running_stores, i);
    const std::string label = "$ordito_" + std::to_string(i);
    if (is_guarded) text += (is_tiles ? "@%o_skips_tile bra " : "@%o_skips_running bra ") + label + ";\n";
    text += kernel.body[i].text + "\n";
    if (is_guarded) text += label + ":\n";
  }
  kernel.body = read_statements(text);
}

}  // namespace ordito::ptx
