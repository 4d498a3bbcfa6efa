#include "ptx/statement.hpp"

#include <algorithm>
#include <set>

namespace ordito::ptx {
namespace {

bool is_digit(char c) { return c >= '0' && c <= '9'; }

/// By the PTX manual, version 9.0. Textures are not coherent with a kernel's own writes.
bool is_harmless(const std::string& opcode) {
  // clang-format off
  static const std::set<std::string_view> kOpcodes{
      "abs", "activemask", "add", "addc", "alloca", "and", "applypriority", "bfe", "bfi", "bfind", "bmsk", "brev",
      "brkpt", "clz", "cnot", "copysign", "cos", "createpolicy", "cvt", "cvta", "div", "dp2a", "dp4a", "elect",
      "ex2", "fma", "fns", "getctarank", "griddepcontrol", "isspacep", "istypep", "lg2", "lop3", "mad", "mad24",
      "madc", "match", "max", "min", "mma", "mov", "movmatrix", "mul", "mul24", "nanosleep", "neg", "not", "or",
      "pmevent", "popc", "prefetch", "prefetchu", "prmt", "rcp", "redux", "rem", "rsqrt", "sad", "selp", "set",
      "setp", "shf", "shfl", "shl", "shr", "sin", "slct", "sqrt", "stackrestore", "stacksave", "sub", "subc", "suq",
      "szext", "tanh", "testp", "tex", "tld4", "trap", "txq", "vabsdiff", "vabsdiff2", "vabsdiff4", "vadd", "vadd2",
      "vadd4", "vavrg2", "vavrg4", "vmad", "vmax", "vmax2", "vmax4", "vmin", "vmin2", "vmin4", "vote", "vset",
      "vset2", "vset4", "vshl", "vshr", "vsub", "vsub2", "vsub4", "xor"};
  // clang-format on
  return kOpcodes.contains(opcode);
}

Effect effect_of_access(const Statement& s) {
  if (s.has_any({"async", "bulk", "mmio"})) return Effect::unknown;
  // A load with "nc", or an ldu, is of memory that the kernel has promised not to write.
  if (s.has_any({"local", "param", "const", "nc"}) || s.is("ldu")) return Effect::none;
  return s.is("ld") ? Effect::load : s.is("st") ? Effect::store : Effect::atomic;
}

Effect effect_of_copy(const Statement& s) {
  if (s.has_any({"commit_group", "wait_group", "wait_all", "prefetch"})) return Effect::none;
  if (s.has("mbarrier") && !s.has("bulk")) return Effect::barrier;
  if (s.has("bulk")) return s.has("global") ? Effect::bulk : Effect::shared_bulk;
  return s.has("global") ? Effect::load : Effect::unknown;
}

Effect effect_of(const Statement& s) {
  if (is_harmless(s.words[0])) return Effect::none;
  if (s.is_any({"ld", "ldu", "st", "atom", "red"})) return effect_of_access(s);
  if (s.is_any({"bra", "brx"})) return Effect::branch;
  if (s.is_any({"ret", "exit"})) return Effect::leave;
  if (s.is("call")) return Effect::call;
  if (s.is_any({"bar", "barrier", "mbarrier"})) return s.has("cluster") ? Effect::fence : Effect::barrier;
  if (s.is_any({"fence", "membar"})) {
    // These order memory for bulk copies and the like, which are judged by themselves.
    if ((s.has("proxy") && !s.has("alias")) || s.has("mbarrier_init")) return Effect::none;
    return s.has("cta") ? Effect::barrier : Effect::fence;
  }
  if (s.is("cp")) return effect_of_copy(s);
  if (s.is_any({"ldmatrix", "stmatrix", "wgmma", "mapa"})) return Effect::shared_bulk;
  if (s.is("wmma")) return s.has("mma") ? Effect::none : s.has("shared") ? Effect::shared_bulk : Effect::bulk;
  if (s.is_any({"multimem", "suld", "sust", "sured", "discard", "tensormap"})) return Effect::bulk;
  return Effect::unknown;
}

Space space_of(const Statement& s) {
  if (s.has("global")) return Space::global;
  if (std::ranges::count(s.words, "shared::cluster") > 0) return Space::cluster;
  return s.has("shared") ? Space::shared : Space::generic;
}

bool writes_first_operand(const Statement& s) {
  if (s.operands.empty() || s.operands[0].starts_with('[') || s.is("nanosleep")) return false;
  if (s.is_any({"bar", "barrier"})) return s.has("red");
  if (s.effect == Effect::call) return s.operands[0].starts_with('(');
  return s.effect != Effect::branch && s.effect != Effect::label;
}

}  // namespace

Statement::Statement(std::string whole) : text(std::move(whole)) {
  std::string_view rest(text.data(), text.size() - 1);
  if (text.ends_with(':')) {
    effect = Effect::label;
    operands.emplace_back(rest);
    return;
  }
  if (!text.starts_with('@') && !is_in_name(text[0])) return;
  const auto take_word = [&] {
    const std::string_view word = rest.substr(0, rest.find_first_of(" \t\r\n[{("));
    rest = trimmed(rest.substr(word.size()));
    return word;
  };
  if (rest.starts_with('@')) {
    guard = take_word().substr(1);
    if (guard.empty() || guard == "!") guard += take_word();
  }
  words = split(take_word(), '.');
  while (rest.starts_with('.')) std::ranges::move(split(take_word(), '.'), std::back_inserter(words));
  operands = split(rest, ',');
  for (std::string& operand : operands)
    std::erase_if(operand, [](char c) { return kSpace.find(c) != std::string_view::npos; });
  effect = words.empty() ? Effect::unknown : effect_of(*this);
  space = space_of(*this);
}

Statement Statement::rewritten() const {
  std::string whole;
  for (const std::string& word : words) whole += (&word == words.data() ? "" : ".") + word;
  for (const std::string& operand : operands) whole += (&operand == operands.data() ? " " : ", ") + operand;
  return Statement(guarded(whole + ";"));
}

bool Statement::is_any(Words opcodes) const {
  return std::ranges::any_of(opcodes, [&](std::string_view opcode) { return is(opcode); });
}

bool Statement::has(std::string_view word) const {
  return std::ranges::any_of(words, [&](std::string_view each) { return each.substr(0, each.find("::")) == word; });
}

bool Statement::has_any(Words others) const {
  return std::ranges::any_of(others, [&](std::string_view word) { return has(word); });
}

bool Statement::is_strong() const {
  return effect == Effect::atomic || (is_access() && has_any({"volatile", "relaxed", "acquire", "release", "cv"}));
}

bool Statement::has_float_type() const { return has_any({"f16", "f16x2", "bf16", "bf16x2", "f32", "f32x2", "f64"}); }

std::string Statement::address() const {
  // A copy names its place in shared memory first.
  const auto found = std::find_if(operands.begin() + (is("cp") ? 1 : 0), operands.end(),
                                  [](const std::string& each) { return each.starts_with('['); });
  return found == operands.end() ? "" : found->substr(1, found->find(']') - 1);
}

unsigned Statement::bytes() const {
  if (is("cp")) return static_cast<unsigned>(std::stoul(operands.at(2), nullptr, 0));
  unsigned each = 0;
  for (const std::string& word : words) each = std::max(each, bytes_of_type(word));
  return each * (has("v2") ? 2 : has("v4") ? 4 : has("v8") ? 8 : 1);
}

std::string Statement::callee() const {
  const auto found = std::ranges::find_if(operands, [](const std::string& each) { return !each.starts_with('('); });
  return found == operands.end() ? "" : *found;
}

std::vector<std::string> Statement::written() const {
  return writes_first_operand(*this) ? names_in(operands[0]) : std::vector<std::string>();
}

std::vector<std::string> Statement::read() const {
  std::vector<std::string> names = names_in(guard);
  for (std::size_t k = writes_first_operand(*this) ? 1 : 0; k < operands.size(); ++k) {
    for (std::string& name : names_in(operands[k])) names.push_back(std::move(name));
  }
  return names;
}

std::string with_lanes(const Statement& s, const std::string& lanes) {
  const std::string start =
      "{ .reg .b32 %o_acting;\n" +
      (s.guard.empty() ? "mov.b32 %o_acting, " : "vote.sync.ballot.b32 %o_acting, " + s.guard + ", ") + lanes + ";\n";
  if (s.is("activemask")) return start + s.guarded("mov.b32 " + s.operands.at(0) + ", %o_acting; }\n");
  std::string text = s.text;
  text.insert(text.size() - 1, ", %o_acting").insert(text.find(s.words[0] + ".") + s.words[0].size(), ".sync");
  return start + text + " }\n";
}

std::string in_local_memory(Statement access, const std::string& variable) {
  const std::string opcode = access.words[0];
  access.guard.clear();
  std::erase_if(access.words,
                [](const std::string& word) { return bytes_of_type(word) == 0 && word != "v2" && word != "v4"; });
  access.words.insert(access.words.begin(), {opcode, "local"});
  access.operands.resize(2);
  access.operands[opcode == "ld" ? 1 : 0] = "[" + variable + "]";
  return access.rewritten().text + "\n";
}

bool is_in_name(char c) {
  return is_digit(c) || (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || c == '_' || c == '$' || c == '%';
}

std::vector<std::string> names_in(std::string_view text) {
  std::vector<std::string> names;
  for (const auto* at = text.begin(); at != text.end();) {
    const auto* const end = std::find_if_not(at, text.end(), is_in_name);
    const bool is_directive = at != text.begin() && at[-1] == '.';
    if (end != at && !is_digit(*at) && !is_directive) names.emplace_back(at, end);
    at = end == at ? at + 1 : end;
  }
  return names;
}

std::string_view trimmed(std::string_view text) {
  text.remove_prefix(std::min(text.find_first_not_of(kSpace), text.size()));
  return text.substr(0, text.find_last_not_of(kSpace) + 1);
}

std::vector<std::string> split(std::string_view text, char separator) {
  std::vector<std::string> parts;
  int depth = 0;
  std::size_t begin = 0;
  for (std::size_t i = 0; i <= text.size(); ++i) {
    const char c = i < text.size() ? text[i] : separator;
    if (c == '(' || c == '[' || c == '{') ++depth;
    if (c == ')' || c == ']' || c == '}') --depth;
    if (c != separator || depth != 0) continue;
    if (const std::string_view part = trimmed(text.substr(begin, i - begin)); !part.empty()) parts.emplace_back(part);
    begin = i + 1;
  }
  return parts;
}

unsigned bytes_of_type(std::string_view word) {
  const std::size_t letters = word.starts_with("bf") ? 2 : word.find_first_of("bfsu") == 0 ? 1 : word.size();
  const auto bits = static_cast<unsigned>(std::atoi(std::string(word.substr(letters)).c_str()));
  return bits / 8 * (word.ends_with("x2") ? 2 : 1);
}

}  // namespace ordito::ptx
