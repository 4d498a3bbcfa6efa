// Each add is changed by itself, with no branch, so this rests on none of the reasoning that a twin does.
#include "protocol.hpp"
#include "ptx/passes.hpp"
#include "ptx/terms.hpp"

namespace ordito::ptx {
namespace {

constexpr std::string_view kStart = R"(
.reg .b64 %o_ledger, %o_word, %o_entry;
.reg .b16 %o_h<2>, %o_old16;
.reg .b32 %o_old32;
.reg .f32 %o_f;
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

std::string widened(const std::string& to, const std::string& from, atomics::Type type) {
  if (type == atomics::kDouble) return "mov.b64 " + to + ", " + from + ";\n";
  const std::string single = type == atomics::kFloat  ? "mov.b32 %o_f, " + from
                             : type == atomics::kHalf ? "cvt.f32.f16 %o_f, " + from
                                                      : "mov.b32 %o_f, {0, " + from + "}";
  return single + ";\ncvt.f64.f32 " + to + ", %o_f;\n";
}

/// Adds one term to the word at %o_word, and moves that on.
std::string noted_add(const Statement& add, const std::string& term) {
  constexpr std::array kTypes{"f16", "bf16", "f32", "f64"};
  const atomics::Type type = type_of(add);
  const unsigned bits = atomics::size_bits(type);
  const std::string name = kTypes[type];
  const std::string old = "%o_old" + std::to_string(8 << bits);
  const std::string guard = add.guard.empty() ? "" : "@" + add.guard + " ";
  std::string text = guard + "atom" + (add.space == Space::global ? ".global" : "") +
                     (bits == 1 ? ".add.noftz." : ".add.") + name + " " + old + ", [%o_word], " + term + ";\n";
  text += widened("%o_old", old, type) + widened("%o_term", term, type) + std::string(kTwoSum);
  if (type != atomics::kDouble) {
    text += bits == 1 ? "cvt.rn.f32.f64 %o_f, %o_sum;\ncvt.rn." + name + ".f32 " + old + ", %o_f;\n"
                      : "cvt.rn.ftz.f32.f64 " + old + ", %o_sum;\n";
    text += widened("%o_kept", old, type) +
            "sub.rn.f64 %o_kept, %o_sum, %o_kept;\nadd.rn.f64 %o_error, %o_error, %o_kept;\n";
  }
  return text + "abs.f64 %o_error, %o_error;\nshr.u64 %o_entry, %o_word, " + std::to_string(bits) +
         ";\nand.b64 %o_entry, %o_entry, " + std::to_string(std::tuple_size_v<protocol::Ledger> - 1) +
         ";\nmad.lo.u64 %o_entry, %o_entry, 8, %o_ledger;\n" + guard + "red.global.add.f64 [%o_entry], %o_error;\n" +
         "add.u64 %o_word, %o_word, " + std::to_string(1 << bits) + ";\n";
}

}  // namespace

void note_roundings(Function& kernel, const Analysis& analysis) {
  std::string text(kStart);
  for (std::size_t i = 0; i < kernel.body.size(); ++i) {
    const Statement& s = kernel.body[i];
    if (analysis.roles.empty() || analysis.roles[i] != Role::add || s.space == Space::shared) {
      text += s.text + "\n";
      continue;
    }
    text += address_into("%o_word", s.address(), "mov.u64");
    for (const std::string& value : operands_of_terms(s)) {
      const bool is_pair = s.has_any({"f16x2", "bf16x2"});
      text += is_pair ? "mov.b32 {%o_h0, %o_h1}, " + value + ";\n" + noted_add(s, "%o_h0") + noted_add(s, "%o_h1")
                      : noted_add(s, value);
    }
  }
  kernel.body = read_statements(text);
}

}  // namespace ordito::ptx
