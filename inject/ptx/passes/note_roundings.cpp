// Each add is changed by itself, with no branch, so this rests on none of the reasoning that a twin does.
#include "protocol.hpp"
#include "ptx/analysis.hpp"
#include "ptx/passes/passes.hpp"
#include "ptx/terms.hpp"

namespace ordito::ptx {
namespace {

constexpr std::string_view kLedgerStart = R"(
.reg .b64 %o_ledger, %o_word, %o_entry;
.reg .b16 %o_h<2>, %o_old16;
.reg .b32 %o_old32, %o_is_shared;
.reg .f32 %o_f;
.reg .pred %o_p;
.reg .f64 %o_old64, %o_old, %o_term, %o_sum, %o_part, %o_error, %o_kept;
ld.param.u64 %o_ledger, [ordito_argument];
)";

/// Leaves the sum in a double, and what that has lost in %o_error.
constexpr std::string_view kTwoSum = R"(
add.rn.f64 %o_sum, %o_old, %o_term;
sub.rn.f64 %o_part, %o_sum, %o_old;
sub.rn.f64 %o_error, %o_sum, %o_part;
sub.rn.f64 %o_error, %o_old, %o_error;
sub.rn.f64 %o_part, %o_term, %o_part;
add.rn.f64 %o_error, %o_error, %o_part;
)";

constexpr std::string_view kError = R"(
sub.rn.f64 %o_kept, %o_sum, %o_kept;
add.rn.f64 %o_error, %o_error, %o_kept;
testp.notanumber.f64 %o_p, %o_error;
@%o_p mov.f64 %o_error, 0d0000000000000000;
)";

std::string widened(const std::string& to, const std::string& from, atomics::Type type) {
  if (type == atomics::kDouble) return "mov.b64 " + to + ", " + from + ";\n";
  const std::string single = type == atomics::kFloat  ? "mov.b32 %o_f, " + from
                             : type == atomics::kHalf ? "cvt.f32.f16 %o_f, " + from
                                                      : "mov.b32 %o_f, {0, " + from + "}";
  return single + ";\ncvt.f64.f32 " + to + ", %o_f;\n";
}

/// From a double, as an atomic add rounds.
std::string narrowed(const std::string& to, const std::string& from, atomics::Type type) {
  if (type == atomics::kDouble) return "mov.b64 " + to + ", " + from + ";\n";
  return "cvt.rn.ftz.f32.f64 %o_f, " + from + ";\n" +
         (type == atomics::kFloat  ? "mov.b32 "
          : type == atomics::kHalf ? "cvt.rn.f16.f32 "
                                   : "cvt.rn.bf16.f32 ") +
         to + ", %o_f;\n";
}

/// Adds one term to the word at %o_word, and moves that on. One in shared memory has no entry in the ledger; if it
/// `magnifies`, it adds eight times its error as well. An overflow counts as an infinite error, and what follows it, or
/// an infinite term, as none.
std::string noted_add(const Statement& add, const std::string& term, bool magnifies) {
  constexpr std::array kTypes{".noftz.f16 ", ".noftz.bf16 ", ".f32 ", ".f64 "};
  const atomics::Type type = type_of(add);
  const unsigned bits = atomics::size_bits(type);
  const std::string old = "%o_old" + std::to_string(8 << bits);
  const std::string guard = add.guard.empty() ? "" : ", " + add.guard;
  const std::string both = add.guard.empty() ? "" : ".and";
  const std::string adding = std::string(add.space == Space::global ? ".global" : "") + ".add" + kTypes[type];
  std::string text = add.guarded("atom" + adding + old + ", [%o_word], " + term + ";\n");
  text += widened("%o_old", old, type) + widened("%o_term", term, type) + std::string(kTwoSum) +
          narrowed(old, "%o_sum", type) + widened("%o_kept", old, type) + std::string(kError);
  if (magnifies && add.space != Space::global) {
    text += "mul.rn.f64 %o_part, %o_error, 0d4020000000000000;\n" + narrowed(old, "%o_part", type) + "setp.ne" + both +
            ".u32 %o_p, %o_is_shared, 0" + guard + ";\n@%o_p red" + adding + "[%o_word], " + old + ";\n";
  }
  return text + "abs.f64 %o_error, %o_error;\nshr.u64 %o_entry, %o_word, " + std::to_string(bits) +
         ";\nand.b64 %o_entry, %o_entry, " + std::to_string(std::tuple_size_v<protocol::Ledger> - 1) +
         ";\nmad.lo.u64 %o_entry, %o_entry, 8, %o_ledger;\nsetp.eq" + both + ".u32 %o_p, %o_is_shared, 0" + guard +
         ";\n@%o_p red.global.add.f64 [%o_entry], %o_error;\nadd.u64 %o_word, %o_word, " + std::to_string(1 << bits) +
         ";\n";
}

}  // namespace

void note_roundings(Draft& draft) {
  if (draft.options.purpose == Purpose::twin) return;
  Function& kernel = draft.kernel;
  const Analysis analysis = analyse(draft.module, kernel);
  const bool magnifies = draft.options.purpose == Purpose::unsteady;
  draft.is_cured = true;
  draft.depends_on_order = analysis.depends_on_order;
  const Values values(kernel.body);
  std::string text(kLedgerStart);
  for (std::size_t i = 0; i < kernel.body.size(); ++i) {
    const Statement& s = kernel.body[i];
    if (analysis.roles.empty() || analysis.roles[i] != Role::add) {
      text += s.text + "\n";
      continue;
    }
    text +=
        generic_address("%o_word", s, values) + "isspacep.shared %o_p, %o_word;\nselp.u32 %o_is_shared, 1, 0, %o_p;\n";
    for (const std::string& value : operands_of_terms(s)) {
      const bool is_pair = s.has_any({"f16x2", "bf16x2"});
      text += is_pair ? "mov.b32 {%o_h0, %o_h1}, " + value + ";\n" + noted_add(s, "%o_h0", magnifies) +
                            noted_add(s, "%o_h1", magnifies)
                      : noted_add(s, value, magnifies);
    }
  }
  kernel.body = draft.emitter.body_of(text);
}

}  // namespace ordito::ptx
