// One statement of PTX, and what it can do to memory.
#pragma once

#include <initializer_list>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace ordito::ptx {

enum class Effect {
  none,  ///< On registers, or on memory that no add can lie in. Also a declaration or a brace.
  label,
  branch,
  leave,
  call,
  load,
  store,
  atomic,
  barrier,      ///< It orders memory among the threads of a block.
  fence,        ///< It orders memory for others too.
  bulk,         ///< It reaches global memory by other ways than one address.
  shared_bulk,  ///< The same for shared memory alone.
  unknown,
};

enum class Space { generic, global, shared, cluster };

constexpr std::string_view kSpace = " \t\r\n";

/// The register that `in_any_order` of the public headers moves an atomic's result into.
constexpr std::string_view kAnyOrder = "ordito_any_order";

using Words = std::initializer_list<std::string_view>;
using Operands = std::span<const std::string>;

struct Statement {
  /// It is an instruction or a declaration with its semicolon, a label with its colon, or a brace.
  explicit Statement(std::string whole);

  std::string text;
  std::string guard;                  ///< Such as "!%p1", or empty.
  std::vector<std::string> words;     ///< Of the opcode: "ld", "global", "f32".
  std::vector<std::string> operands;  ///< Without spaces. A label's is its name.
  Effect effect = Effect::none;
  Space space = Space::generic;  ///< Of a load, a store or an atomic.
  bool is_accumulators = false;  ///< An atomic of our own accumulators, whose sums are the same in any order.

  /// After its words or operands have been changed.
  [[nodiscard]] Statement rewritten() const;
  /// Another instruction, under the guard of this one.
  [[nodiscard]] std::string guarded(const std::string& other) const {
    return guard.empty() ? other : "@" + guard + " " + other;
  }

  [[nodiscard]] bool is(std::string_view opcode) const { return !words.empty() && words[0] == opcode; }
  [[nodiscard]] bool is_any(Words opcodes) const;
  /// "shared" also stands for "shared::cta".
  [[nodiscard]] bool has(std::string_view word) const;
  [[nodiscard]] bool has_any(Words others) const;

  [[nodiscard]] bool is_access() const {
    return effect == Effect::load || effect == Effect::store || effect == Effect::atomic;
  }
  /// It may be meant to meet another thread's access with nothing to order the two.
  [[nodiscard]] bool is_strong() const;
  /// The lanes of a warp carry it out together.
  [[nodiscard]] bool is_collective() const { return has("sync") || is_any({"shfl", "vote"}); }
  /// One from before Volta, which does not name its lanes.
  [[nodiscard]] bool is_old_collective() const { return is_collective() && !has("sync"); }
  [[nodiscard]] bool may_be_global() const { return space == Space::generic || space == Space::global; }
  [[nodiscard]] bool is_block_barrier() const { return effect == Effect::barrier && !has("warp"); }
  [[nodiscard]] bool reads_memory() const { return effect == Effect::load || (effect == Effect::atomic && !is("red")); }
  [[nodiscard]] bool writes_memory() const { return effect == Effect::store || effect == Effect::atomic; }
  [[nodiscard]] bool releases() const { return is_access() && has_any({"release", "acq_rel"}); }
  [[nodiscard]] bool has_float_type() const;
  [[nodiscard]] bool is_float_add() const {
    return effect == Effect::atomic && has("add") && has_float_type() && !is_accumulators;
  }

  /// What an access has in brackets.
  [[nodiscard]] std::string address() const;
  /// What an atomic adds to its word, or combines or compares with it.
  [[nodiscard]] const std::string& term() const { return operands.at(is("atom") ? 2 : 1); }
  /// All the operands but the first.
  [[nodiscard]] Operands sources() const { return Operands(operands).subspan(1); }
  /// How many an access moves.
  [[nodiscard]] unsigned bytes() const;
  [[nodiscard]] std::string callee() const;
  [[nodiscard]] std::vector<std::string> written() const;
  [[nodiscard]] std::vector<std::string> read() const;
};

/// Of a guard.
[[nodiscard]] inline std::string negated(const std::string& guard) {
  return guard[0] == '!' ? guard.substr(1) : "!" + guard;
}
/// An activemask, or a shuffle or a vote from before Volta, for the lanes that a register has.
[[nodiscard]] std::string with_lanes(const Statement& statement, const std::string& lanes);
/// A load or a store, without its guard, of a local variable. It may be of a vector, or have a wider register than its
/// type, and memory converts as it would.
[[nodiscard]] std::string in_local_memory(Statement access, const std::string& variable);

[[nodiscard]] bool is_in_name(char c);
/// The registers, labels, parameters and variables in a piece of text.
[[nodiscard]] std::vector<std::string> names_in(std::string_view text);
[[nodiscard]] std::string_view trimmed(std::string_view text);
/// Splits where the separator is in no brackets.
[[nodiscard]] std::vector<std::string> split(std::string_view text, char separator);
/// Of a type such as "f16x2" or "u64"; 0 for another word.
[[nodiscard]] unsigned bytes_of_type(std::string_view word);

}  // namespace ordito::ptx
