// A block of a scan of CUB's publishes the sum of its tile, adds up what the earlier blocks have published until it
// meets one that is done, and then publishes its running sum. Which block it meets depends on timing. In the twin every
// 128th block publishes only its running sum, and the others only their tile's. Any block could have seen just that,
// had the stores or its loads come late, so the result is one that the kernel itself might give.
#include <algorithm>
#include <array>

#include "ptx/flow.hpp"
#include "ptx/passes/passes.hpp"

namespace ordito::ptx {
namespace {

/// The arguments whose pointers an access goes through.
Places arguments_under(const Statement& access, const Function& kernel, const Values& values) {
  Places places;
  values.trace_back(access.address(), [&](const Statement& s) {
    if (const auto place = argument_read_by(s, kernel); place && s.bytes() >= 8) places.insert(*place);
    if (s.is("mad")) return s.sources().last(1);
    return s.is_any({"mov", "cvta", "add", "sub"}) ? s.sources() : Operands();
  });
  return places;
}

/// How far apart the states of two blocks lie.
unsigned bytes_for_each_block(const Statement& store, const Values& values) {
  unsigned bytes = store.bytes();
  values.trace_back(store.address(), [&](const Statement& s) {
    const auto factor = s.is_any({"mul", "mad", "shl"}) ? std::strtoul(s.operands.at(2).c_str(), nullptr, 0) : 0;
    bytes = std::max<unsigned>(bytes, s.is("shl") ? 1U << factor % 16 : factor);
    return s.is_any({"mov", "cvta", "add"}) ? s.sources() : Operands();
  });
  return bytes;
}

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

void fix_look_back(Draft& draft) {
  Function& kernel = draft.kernel;
  if (!is_float_scan(kernel.name)) return;
  // A block that takes its tiles from a counter, or has them copied in bulk, is of another design.
  const auto is_other = [](const Statement& s) {
    return s.effect == Effect::unknown || s.effect == Effect::bulk || (s.effect == Effect::atomic && s.may_be_global());
  };
  const Blocks blocks(kernel.body);
  const Values values(kernel.body);
  Marks waits;
  Places states;
  for (const Statement& s : kernel.body) {
    waits.push_back(s.effect == Effect::load && s.may_be_global() && (s.is_strong() || s.has("cg")) &&
                    blocks.is_in_loop(waits.size()));
    if (waits.back()) states.merge(arguments_under(s, kernel, values));
  }
  // A store before the wait publishes the tile's sum, and one after it the running sum.
  const Marks earlier = blocks.before(waits);
  const Marks later = blocks.after(waits);
  Marks stores(kernel.body.size());
  bool is_known =
      !states.empty() && states.begin()->first == states.rbegin()->first && std::ranges::none_of(kernel.body, is_other);
  for (std::size_t i = 0; is_known && i < kernel.body.size(); ++i) {
    const Statement& s = kernel.body[i];
    if (s.effect != Effect::store || !s.may_be_global()) continue;
    const Places places = arguments_under(s, kernel, values);
    if (std::ranges::count(places, states.begin()->first, &Places::value_type::first) == 0) continue;
    draft.states.insert(places.begin(), places.end());
    draft.state_bytes = std::max(draft.state_bytes, bytes_for_each_block(s, values));
    is_known = !earlier[i] || !later[i];
    stores[i] = true;
  }
  if (!is_known || !overlap(stores, earlier) || !overlap(stores, later)) throw Refusal(Reason::look_back);
  draft.is_cured = true;
  if (draft.options.purpose != Purpose::twin) return;

  // Those blocks wait for each other in a chain, and the others read further back the fewer they are. The first block
  // has no other to look at, and publishes all.
  std::string text = R"(
.reg .b32 %o_block;
.reg .pred %o_first, %o_skips_tile, %o_skips_running;
mov.u32 %o_block, %ctaid.x;
setp.eq.u32 %o_first, %o_block, 0;
and.b32 %o_block, %o_block, 127;
setp.ne.u32 %o_skips_running, %o_block, 0;
setp.eq.and.u32 %o_skips_tile, %o_block, 0, !%o_first;
)";
  for (std::size_t i = 0; i < kernel.body.size(); ++i) {
    const char* guard = !stores[i] ? "" : earlier[i] ? "!%o_skips_tile" : later[i] ? "!%o_skips_running" : "";
    text += draft.emitter.unless_skipped(guard, kernel.body[i].text + "\n");
  }
  kernel.body = draft.emitter.body_of(text);
}

}  // namespace ordito::ptx
