// A module of PTX as a list of what it declares. A library's is megabytes long, so a body is read only when it is
// needed.
#pragma once

#include <optional>
#include <set>
#include <unordered_map>

#include "ptx/statement.hpp"
#include "reasons.hpp"

namespace ordito::ptx {

using protocol::Note;
using protocol::Reason;
using protocol::Refusal;

/// How the registers of our own code begin. `read_function` renames a program's that begin so too.
constexpr std::string_view kOwnRegisters = "%o_";

struct Item {
  enum class Kind { kernel, function, variable };

  Kind kind;
  std::string name;
  std::string_view head;  ///< Up to its body or its initial value.
  std::string_view body;  ///< Within the braces, or after the equals sign.
  bool is_defined;

  [[nodiscard]] bool has(std::string_view directive) const;
};

struct Function {
  std::string name;
  std::vector<std::string> parameters;  ///< Their declarations.
  std::string attributes;               ///< What stands between those and the body.
  std::vector<Statement> body;
};

class Module {
 public:
  /// Throws a Refusal for text that it cannot divide.
  explicit Module(std::string_view source);
  Module(const Module&) = delete;
  Module& operator=(const Module&) = delete;

  std::string target;  ///< Such as "sm_90a".

  /// 90 for sm_90a.
  [[nodiscard]] int architecture() const;
  [[nodiscard]] const std::vector<Item>& items() const { return items_; }
  /// Its definition if it has one; null if it is not declared.
  [[nodiscard]] const Item* find(const std::string& name) const;

 private:
  [[nodiscard]] std::size_t read_item(std::size_t at);

  std::string text_;
  std::vector<Item> items_;
  std::unordered_map<std::string, std::size_t> places_;
};

/// Each name in its body means one thing.
[[nodiscard]] Function read_function(const Module& module, const Item& item);
/// All that the statements use of a module, at any remove, in the module's order. A function may be there twice, as a
/// declaration and as a definition.
[[nodiscard]] std::vector<const Item*> used_items(const Module& module, const std::vector<Statement>& body);

/// In a kernel's arguments: the number of one, and an offset in it.
using Place = std::pair<std::size_t, std::size_t>;
using Places = std::set<Place>;
/// None unless the statement loads from one of the kernel's arguments.
[[nodiscard]] std::optional<Place> argument_read_by(const Statement& statement, const Function& kernel);

/// Without their notes of source lines.
[[nodiscard]] std::vector<Statement> read_statements(std::string_view text);
[[nodiscard]] std::string text_of(const std::vector<Statement>& statements);

}  // namespace ordito::ptx
