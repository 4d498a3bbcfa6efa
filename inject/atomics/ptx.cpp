#include "atomics/ptx.hpp"

#include <algorithm>
#include <cctype>
#include <stdexcept>

namespace ordito::atomics {
namespace {

constexpr std::size_t kNone = std::string_view::npos;
constexpr std::string_view kSpace = " \t\r\n";

bool is_in_name(char c) { return std::isalnum(static_cast<unsigned char>(c)) != 0 || c == '_' || c == '$' || c == '%'; }

std::string_view trimmed(std::string_view text) {
  text.remove_prefix(std::min(text.find_first_not_of(kSpace), text.size()));
  return text.substr(0, text.find_last_not_of(kSpace) + 1);
}

std::size_t after(std::string_view text, std::string_view mark, std::size_t from) {
  const std::size_t found = text.find(mark, from);
  if (found == kNone) throw std::runtime_error("the PTX lacks a '" + std::string(mark) + "'");
  return found + mark.size();
}

std::string without_comments(std::string_view source) {
  std::string text;
  for (std::size_t at = 0; at < source.size();) {
    const std::string_view rest = source.substr(at);
    if (rest.starts_with("//")) {
      at = std::min(source.find('\n', at), source.size());
    } else if (rest.starts_with("/*")) {
      at = after(source, "*/", at + 2);
    } else {
      const std::size_t end =
          rest[0] == '"' ? std::min(source.find_first_of("\"\n", at + 1), source.size() - 1) + 1 : at + 1;
      text += source.substr(at, end - at);
      at = end;
    }
  }
  return text;
}

/// Splits where the separator is in no brackets.
std::vector<std::string> split(std::string_view text, char separator) {
  std::vector<std::string> parts;
  int depth = 0;
  std::size_t begin = 0;
  for (std::size_t i = 0; i <= text.size(); ++i) {
    const char c = i < text.size() ? text[i] : separator;
    depth += c == '(' || c == '[' || c == '{' ? 1 : c == ')' || c == ']' || c == '}' ? -1 : 0;
    if (c != separator || depth != 0) continue;
    if (const std::string_view part = trimmed(text.substr(begin, i - begin)); !part.empty()) parts.emplace_back(part);
    begin = i + 1;
  }
  return parts;
}

/// `text` ends with its semicolon.
Statement read_instruction(std::string_view text) {
  Statement statement{Statement::Kind::instruction, std::string(text)};
  text.remove_suffix(1);
  const auto take_word = [&] {
    const std::string_view word = text.substr(0, text.find_first_of(" \t\r\n[{("));
    text = trimmed(text.substr(word.size()));
    return word;
  };
  if (text.starts_with('@')) statement.guard = take_word().substr(1);
  statement.words = split(take_word(), '.');
  statement.operands = split(text, ',');
  for (std::string& operand : statement.operands)
    std::erase_if(operand, [](char c) { return kSpace.find(c) != kNone; });
  return statement;
}

/// Reads from just inside the opening brace, and gives the place after the closing one.
std::size_t read_body(std::string_view text, std::size_t at, std::vector<Statement>& body) {
  for (int depth = 1;;) {
    at = text.find_first_not_of(kSpace, at);
    if (at == kNone) throw std::runtime_error("a function of the PTX does not end");
    const std::string_view rest = text.substr(at);
    depth += rest[0] == '{' ? 1 : rest[0] == '}' ? -1 : 0;
    if (depth == 0) return at + 1;
    const auto name = static_cast<std::size_t>(std::ranges::find_if_not(rest, is_in_name) - rest.begin());
    if (name > 0 && text[after(text, "", text.find_first_not_of(kSpace, at + name))] == ':') {
      body.push_back({Statement::Kind::label, std::string(rest.substr(0, name))});
      at = after(text, ":", at);
      continue;
    }
    const bool is_line = rest.starts_with(".loc") && !rest.starts_with(".local");
    const std::size_t end = rest[0] == '{' || rest[0] == '}' ? at + 1 : after(text, is_line ? "\n" : ";", at);
    const std::string_view whole = trimmed(text.substr(at, end - at));
    body.push_back(name > 0 || rest[0] == '@' ? read_instruction(whole)
                                              : Statement{Statement::Kind::other, std::string(whole)});
    at = end;
  }
}

/// Gives the place after the function, or after its mere declaration.
std::size_t read_function(Module& module, std::size_t begin, std::size_t keyword) {
  const std::string_view text = module.text;
  Function function{text.substr(keyword).starts_with(".entry"), std::string(text.substr(begin, keyword - begin))};
  function.begin = begin;
  std::size_t at = text.find_first_not_of(kSpace, text.find_first_of(" \t\n(", keyword));
  if (at != kNone && text[at] == '(') at = after(text, ")", at);  // What it returns.
  const std::size_t head_end = text.find_first_of("({;", at);
  if (head_end == kNone) throw std::runtime_error("a function of the PTX does not end");
  function.name = trimmed(text.substr(at, head_end - at));
  at = head_end;
  if (text[at] == '(') {
    at = after(text, ")", head_end);
    function.parameters = split(text.substr(head_end + 1, at - head_end - 2), ',');
  }
  std::size_t open = text.find_first_of("{;", at);
  while (open != kNone && text[open] == ';' && text[open - 1] == '"')
    open = text.find_first_of("{;", open + 1);  // A pragma.
  if (open == kNone || text[open] == ';') return after(text, ";", at);
  function.attributes = text.substr(at, open - at);
  function.end = read_body(text, open + 1, function.body);
  return module.functions.emplace_back(std::move(function)).end;
}

void read_variable(Module& module, std::string_view line) {
  std::string declaration(line.substr(0, line.find_first_of("=;")));
  std::ranges::replace(declaration, '\t', ' ');
  const std::vector<std::string> words = split(declaration, ' ');
  if (words.size() < 3) return;
  const std::size_t bracket = words.back().find('[');
  const std::size_t count = bracket == kNone ? 1 : std::strtoull(&words.back()[bracket + 1], nullptr, 10);
  module.variables[words.back().substr(0, bracket)] = count * bytes_of_type(words[words.size() - 2].substr(1));
}

}  // namespace

bool Statement::has(std::string_view word) const {
  return std::ranges::any_of(words, [&](std::string_view each) { return each.substr(0, each.find("::")) == word; });
}

std::string Statement::address() const {
  const auto found = std::ranges::find_if(operands, [](const std::string& each) { return each.starts_with('['); });
  return found == operands.end() ? "" : found->substr(1, found->find(']') - 1);
}

Module read_ptx(std::string_view source) {
  Module module{without_comments(source)};
  const std::string_view text = module.text;
  for (std::size_t at = 0; at < text.size();) {
    const std::string_view line = text.substr(at, text.find('\n', at) - at);
    std::string_view rest = trimmed(line);
    for (const std::string_view linkage : {".visible", ".weak", ".extern", ".common"}) {
      if (rest.starts_with(linkage)) rest = trimmed(rest.substr(linkage.size()));
    }
    if (rest.starts_with(".entry") || rest.starts_with(".func")) {
      at = read_function(module, at, static_cast<std::size_t>(rest.data() - text.data()));
      continue;
    }
    if (rest.starts_with(".global")) read_variable(module, rest);
    if (rest.starts_with(".target")) {
      module.target = std::atoi(&text[after(text, "sm_", at)]);
      module.is_debug = rest.find("debug") != kNone;
    }
    at += line.size() + 1;
  }
  return module;
}

std::vector<std::string> names_in(std::string_view text) {
  std::vector<std::string> names;
  for (const auto* at = text.begin(); at != text.end();) {
    const auto* const end = std::find_if_not(at, text.end(), is_in_name);
    if (end != at && std::isdigit(static_cast<unsigned char>(*at)) == 0) names.emplace_back(at, end);
    at = end == at ? at + 1 : end;
  }
  return names;
}

unsigned bytes_of_type(std::string_view word) {
  const std::size_t letters = word.starts_with("bf") ? 2 : word.find_first_of("bfsu") == 0 ? 1 : word.size();
  const auto bits = static_cast<unsigned>(std::atoi(std::string(word.substr(letters)).c_str()));
  return bits / 8 * (word.ends_with("x2") ? 2 : 1);
}

}  // namespace ordito::atomics
