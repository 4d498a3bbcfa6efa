// As much of PTX's syntax as a rewrite needs: a module's functions, and their statements.
#pragma once

#include <map>
#include <string>
#include <string_view>
#include <vector>

namespace ordito::atomics {

struct Statement {
  enum class Kind { instruction, label, other };

  Kind kind = Kind::other;
  std::string text = {};                   ///< Whole. A label's is its name.
  std::string guard = {};                  ///< Such as "!%p1", or empty.
  std::vector<std::string> words = {};     ///< Of the opcode: "ld", "global", "f32".
  std::vector<std::string> operands = {};  ///< Without spaces.

  [[nodiscard]] bool is(std::string_view opcode) const { return !words.empty() && words[0] == opcode; }
  [[nodiscard]] bool has(std::string_view word) const;
  /// The operand in brackets, without them; empty if there is none.
  [[nodiscard]] std::string address() const;
};

struct Function {
  bool is_kernel = false;
  std::string linkage = {};  ///< Such as ".visible ".
  std::string name = {};
  std::vector<std::string> parameters = {};  ///< Their declarations.
  std::string attributes = {};               ///< What stands between those and the body.
  std::vector<Statement> body = {};
  std::size_t begin = 0, end = 0;  ///< In the module's text.
};

struct Module {
  std::string text;  ///< Without comments.
  int target = 0;    ///< 90 for sm_90.
  bool is_debug = false;
  std::vector<Function> functions = {};               ///< Those that are defined.
  std::map<std::string, std::size_t> variables = {};  ///< The bytes of those in global memory.
};

/// Throws for a function that does not end.
[[nodiscard]] Module read_ptx(std::string_view source);

/// The registers, labels, parameters and variables in a piece of text.
[[nodiscard]] std::vector<std::string> names_in(std::string_view text);

/// Of a type such as "f16x2" or "u64"; 0 for another word.
[[nodiscard]] unsigned bytes_of_type(std::string_view word);

}  // namespace ordito::atomics
