#include "ptx/module.hpp"

#include <algorithm>

#include "ptx/scopes.hpp"

namespace ordito::ptx {
namespace {

constexpr std::size_t kNone = std::string_view::npos;

std::size_t place_of(std::string_view text, std::string_view marks, std::size_t from) {
  const std::size_t found = text.find_first_of(marks, from);
  if (found == kNone) throw Refusal(Reason::cut_short);
  return found;
}

std::size_t end_of_line(std::string_view text, std::size_t at) { return std::min(text.find('\n', at), text.size()); }

std::string without_comments(std::string_view source) {
  std::string text;
  text.reserve(source.size());
  for (std::size_t at = 0; at < source.size();) {
    const std::string_view rest = source.substr(at);
    std::size_t end = at + 1;
    if (rest.starts_with("//")) {
      at = end_of_line(source, at);
      continue;
    }
    if (rest.starts_with("/*")) {
      at = std::min(source.find("*/", at + 2), source.size() - 2) + 2;
      text += ' ';
      continue;
    }
    while (end < source.size() && source[end] != '"' && source[end] != (rest[0] == '"' ? '\n' : '/')) ++end;
    if (rest[0] == '"') end = std::min(end + 1, source.size());
    text += source.substr(at, end - at);
    at = end;
  }
  return text;
}

/// The place of the bracket that closes the one at `open`.
std::size_t closing(std::string_view text, std::size_t open) {
  const char close = text[open] == '{' ? '}' : ')';
  int depth = 0;
  for (std::size_t at = open; at < text.size(); ++at) {
    if (text[at] == text[open]) ++depth;
    if (text[at] == close && --depth == 0) return at;
  }
  throw Refusal(Reason::cut_short);
}

std::size_t find_directive(std::string_view text, std::string_view directive) {
  for (std::size_t at = text.find(directive); at != kNone; at = text.find(directive, at + 1)) {
    if (at + directive.size() == text.size() || !is_in_name(text[at + directive.size()])) return at;
  }
  return kNone;
}

/// Past the keyword, attributes in brackets, and what the function returns.
std::string_view from_name_on(std::string_view head) {
  head.remove_prefix(std::min(find_directive(head, ".entry"), find_directive(head, ".func")));
  head = trimmed(head.substr(place_of(head, " \t\r\n(", 0)));
  while (head.starts_with('(') || head.starts_with(".attribute"))
    head = trimmed(head.substr(closing(head, place_of(head, "(", 0)) + 1));
  return head;
}

std::string_view leading_name(std::string_view text) {
  return text.substr(0, std::ranges::find_if_not(text, is_in_name) - text.begin());
}

}  // namespace

bool Item::has(std::string_view directive) const { return find_directive(head, directive) != kNone; }

Module::Module(std::string_view source) : text_(without_comments(source)) {
  const std::string_view text = text_;
  for (std::size_t at = 0; (at = text.find_first_not_of(kSpace, at)) != kNone;) {
    const std::string_view line = text.substr(at, end_of_line(text, at) - at);
    const std::string_view word = line.substr(0, line.find_first_of(kSpace));
    if (word == ".target") target = leading_name(trimmed(line.substr(word.size())));
    if (word == ".section") {
      at = closing(text, place_of(text, "{", at)) + 1;
    } else if (word == ".version" || word == ".target" || word == ".address_size" || word == ".file" ||
               word == ".loc") {
      at += line.size();
    } else {
      at = read_item(at);
    }
  }
}

std::size_t Module::read_item(std::size_t at) {
  const std::string_view text = text_;
  std::size_t end = place_of(text, "{;=", at);
  Item item{Item::Kind::variable, "", text.substr(at, end - at), "", true};
  if (item.has(".entry") || item.has(".func")) {
    while (text[end] == ';' && trimmed(text.substr(at, end - at)).ends_with('"'))
      end = place_of(text, "{;", end + 1);  // A pragma.
    item.head = text.substr(at, end - at);
    item.kind = item.has(".entry") ? Item::Kind::kernel : Item::Kind::function;
    item.name = leading_name(from_name_on(item.head));
    item.is_defined = text[end] == '{';
  } else if (const auto names = names_in(item.head.substr(0, item.head.find('[')));
             !names.empty() && !item.has(".alias")) {
    item.name = names.back();
  }
  const std::size_t last = text[end] == '{' ? closing(text, end) : place_of(text, ";", end);
  if (last > end) item.body = text.substr(end + 1, last - end - 1);
  if (item.name.empty() || item.head.starts_with(".pragma")) return last + 1;
  if (const auto [place, is_new] = places_.try_emplace(item.name, items_.size()); !is_new && item.is_defined)
    place->second = items_.size();
  items_.push_back(std::move(item));
  return last + 1;
}

int Module::architecture() const { return target.size() > 3 ? std::atoi(&target[3]) : 0; }

const Item* Module::find(const std::string& name) const {
  const auto found = places_.find(name);
  return found == places_.end() ? nullptr : &items_[found->second];
}

Function read_function(const Module& module, const Item& item) {
  Function function{item.name, {}, "", read_statements(item.body)};
  make_names_unique(function.body, [&](const std::string& name) {
    return module.find(name) != nullptr || name.starts_with(kOwnRegisters);
  });
  std::string_view rest = trimmed(from_name_on(item.head).substr(item.name.size()));
  if (rest.starts_with('(')) {
    const std::size_t end = closing(rest, 0);
    function.parameters = split(rest.substr(1, end - 1), ',');
    rest.remove_prefix(end + 1);
  }
  function.attributes = trimmed(rest);
  return function;
}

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

std::optional<Place> argument_read_by(const Statement& s, const Function& kernel) {
  if (!s.is("ld") || !s.has("param")) return std::nullopt;
  const std::string address = s.address();
  const std::string base = address.substr(0, address.find('+'));
  const auto found =
      std::ranges::find_if(kernel.parameters, [&](const std::string& each) { return names_in(each).back() == base; });
  if (found == kernel.parameters.end()) return std::nullopt;
  return Place(found - kernel.parameters.begin(),
               base == address ? 0 : std::strtoull(&address[base.size() + 1], nullptr, 0));
}

namespace {

void note_accumulator(std::vector<Statement>& statements) {
  const Statement& move = statements.back();
  if (!move.is("mov") || move.operands.size() != 2 || !move.operands[0].starts_with(kAnyOrder)) return;
  const auto maker = std::find_if(statements.rbegin(), statements.rend(), [&](const Statement& s) {
    return std::ranges::count(s.written(), move.operands[1]) > 0;
  });
  if (maker != statements.rend() && maker->is("atom")) maker->is_accumulators = true;
}

}  // namespace

std::vector<Statement> read_statements(std::string_view text) {
  std::vector<Statement> statements;
  for (std::size_t at = 0; (at = text.find_first_not_of(kSpace, at)) != kNone;) {
    const std::string_view rest = text.substr(at);
    const std::string_view name = leading_name(rest);
    const std::size_t after_name = text.find_first_not_of(kSpace, at + name.size());
    if (!name.empty() && after_name != kNone && text[after_name] == ':') {
      statements.emplace_back(std::string(name) + ":");
      at = after_name + 1;
    } else if (rest.starts_with(".loc") && !rest.starts_with(".local")) {
      at = end_of_line(text, at);
    } else {
      const std::size_t last = rest[0] == '{' || rest[0] == '}' ? at : place_of(text, ";", at);
      statements.emplace_back(std::string(text.substr(at, last + 1 - at)));
      at = last + 1;
      note_accumulator(statements);
    }
  }
  return statements;
}

std::string text_of(const std::vector<Statement>& statements) {
  std::string text;
  for (const Statement& statement : statements) text += statement.text + "\n";
  return text;
}

}  // namespace ordito::ptx
