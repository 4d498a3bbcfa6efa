#include "ptx/passes/group_adds.hpp"

#include <algorithm>
#include <map>

#include "ptx/terms.hpp"

namespace ordito::ptx {
namespace {

/// A sum of multiples of registers; the empty name stands for 1. It ignores overflow, so the twin checks what follows
/// from it.
using Linear = std::map<std::string, std::uint64_t>;

Linear combined(Linear sum, const Linear& more, std::uint64_t factor) {
  for (const auto& [name, multiple] : more) sum[name] += factor * multiple;
  std::erase_if(sum, [](const auto& term) { return term.second == 0; });
  return sum;
}

bool is_constant(const Linear& x) { return x.size() == x.count(""); }
std::uint64_t constant_of(const Linear& x) { return x.contains("") ? x.at("") : 0; }

class Addresses {
 public:
  explicit Addresses(const Function& kernel) : values_(kernel.body) {}

  Linear of(const std::string& operand, int depth = 0) {
    constexpr int kDeepest = 24;
    if (const std::size_t plus = operand.find('+'); plus != std::string::npos)
      return combined(of(operand.substr(0, plus), depth), of(operand.substr(plus + 1), depth), 1);
    if (names_in(operand).empty()) return combined({}, {{"", 1}}, std::strtoull(operand.c_str(), nullptr, 0));
    if (const auto known = known_.find(operand); known != known_.end()) return known->second;
    const auto writers = values_.writers_of(operand);
    const bool is_plain = writers.size() == 1 && depth < kDeepest && writers[0]->operands[0] == operand;
    return known_[operand] = is_plain ? made_by(*writers[0], depth + 1) : Linear{{operand, 1}};
  }

 private:
  Linear made_by(const Statement& s, int depth) {
    Linear opaque{{s.operands[0], 1}};
    if (!s.is_any({"mov", "cvt", "cvta", "add", "sub", "or", "shl", "mul", "mad"}) || s.has_float_type() || s.has("hi"))
      return opaque;
    Linear a = of(s.operands.at(1), depth);
    if (s.operands.size() == 2) return a;
    const Linear b = of(s.operands[2], depth);
    if (s.is_any({"add", "sub"})) return combined(a, b, s.is("add") ? 1 : ~std::uint64_t{0});
    if (!is_constant(b)) return s.is("mad") ? combined(opaque, of(s.operands.at(3), depth), 1) : opaque;
    if (s.is("or")) return combined(a, b, 1);
    const std::uint64_t factor = s.is("shl") ? std::uint64_t{1} << constant_of(b) % 64 : constant_of(b);
    return combined(s.is("mad") ? of(s.operands.at(3), depth) : Linear{}, a, factor);
  }

  Values values_;
  std::map<std::string, Linear> known_;
};

/// What is certain within a basic block: that a register is some value, known by a number, plus a constant.
class Offsets {
 public:
  using Value = std::pair<std::size_t, std::uint64_t>;

  Value of(const std::string& operand) {
    const std::size_t plus = operand.find('+');
    Value value = values_.try_emplace(operand.substr(0, plus), ++count_, 0).first->second;
    if (plus != std::string::npos) value.second += std::strtoull(&operand[plus + 1], nullptr, 0);
    return value;
  }

  void pass(const Statement& s) {
    if (s.effect == Effect::label || s.text == "{" || s.text == "}")
      return values_.clear();  // A scope may have names of its own.
    const bool adds_constant = s.is("add") && s.has_any({"s64", "u64"}) && s.guard.empty() &&
                               s.operands.at(2).find_first_not_of("-0123456789") == std::string::npos;
    const Value sum = adds_constant ? of(s.operands[1] + "+" + s.operands[2]) : Value{};
    for (const std::string& name : s.written()) values_.erase(name);
    if (adds_constant) values_[s.operands[0]] = sum;
  }

 private:
  std::map<std::string, Value> values_;
  std::size_t count_ = 0;
};

}  // namespace

// The earlier adds of a group are made with its last, so nothing that could tell may lie between them.
std::vector<Grouping> group_adds(const Function& kernel, const Analysis& analysis) {
  std::vector<Grouping> places(kernel.body.size());
  Addresses addresses(kernel);
  Offsets offsets;
  Offsets::Value next_word;
  const Statement* last = nullptr;
  unsigned terms = 0;
  const auto end_group = [&] {
    if (last != nullptr) places[last - kernel.body.data()].ends = true;
    last = nullptr;
    terms = 0;
  };
  for (std::size_t i = 0; i < kernel.body.size(); ++i) {
    const Statement& s = kernel.body[i];
    const Offsets::Value word = analysis.roles[i] == Role::add ? offsets.of(s.address()) : Offsets::Value{};
    offsets.pass(s);
    if (analysis.roles[i] != Role::add) {
      const bool changes_guard =
          last != nullptr && !last->guard.empty() && std::ranges::count(s.written(), names_in(last->guard).at(0)) > 0;
      if (analysis.roles[i] != Role::none || (s.effect != Effect::none && !s.is_access()) || changes_guard) end_group();
      continue;
    }
    // Such an add is made at once if its word turns out to lie in shared memory.
    const bool is_alone = s.space == Space::generic && analysis.has_shared_pointers && !analysis.puts_off_shared;
    if (last != nullptr &&
        (is_alone || s.guard != last->guard || type_of(s) != type_of(*last) ||
         analysis.wide[i] != analysis.wide[last - kernel.body.data()] || terms + count_terms(s) > kMostTermsOfGroup))
      end_group();
    places[i].begins = last == nullptr;
    places[i].follows = last != nullptr && combined(addresses.of(s.address()), addresses.of(last->address()),
                                                    ~std::uint64_t{0}) == Linear{{"", last->bytes()}};
    places[i].surely_follows = last != nullptr && s.space == last->space && word == next_word;
    places[i].lanes_differ = addresses.of(s.address()).contains("%tid.x");
    next_word = {word.first, word.second + s.bytes()};
    last = &s;
    terms += count_terms(s);
    if (is_alone || (!analysis.steps.empty() && analysis.steps.waits_after[i])) end_group();
  }
  end_group();
  return places;
}

// Later accesses are watched with the first, so no add, and no way to learn of one, may lie between them.
std::vector<Watch> group_accesses(const Function& kernel, const Analysis& analysis) {
  constexpr std::int64_t kMostBytes = 64;
  std::vector<Watch> watches(kernel.body.size());
  Offsets offsets;
  std::map<std::tuple<std::size_t, Space, bool>, std::pair<std::size_t, std::uint64_t>> firsts;
  for (std::size_t i = 0; i < kernel.body.size(); ++i) {
    const Statement& s = kernel.body[i];
    const Steps& steps = analysis.steps;
    const bool is_watched = analysis.roles[i] == Role::access && analysis.wide[i].empty();
    const bool is_plain =
        !s.is_collective() && !s.is_strong() && !s.has("cg") && (s.effect == Effect::none || s.is_access());
    if (!is_plain || (!steps.empty() && (steps.waits_before[i] || (i > 0 && steps.waits_after[i - 1])))) firsts.clear();
    const auto [base, offset] = is_watched ? offsets.of(s.address()) : Offsets::Value{};
    offsets.pass(s);
    if (!is_watched) continue;
    watches[i] = {0, s.bytes()};
    if (!is_plain || !s.guard.empty() || s.address().find('-') < s.address().find('+')) continue;
    const auto [first, is_new] = firsts.try_emplace({base, s.space, analysis.turns.early[i]}, i, offset);
    Watch& watch = watches[first->second.first];
    const auto begin = static_cast<std::int64_t>(offset - first->second.second);
    const Watch both{std::min(watch.begin, begin), std::max(watch.end, begin + s.bytes())};
    if (is_new || begin > watch.end || begin + s.bytes() < watch.begin || both.bytes() > kMostBytes) {
      first->second = {i, offset};
    } else {
      watch = both;
      watches[i] = {};
    }
  }
  return watches;
}

Trial trial_from(std::size_t first, const Function& kernel, const Analysis& analysis, const StepCode& steps) {
  Trial trial{first};
  std::set<std::string> inputs;
  std::set<std::string> made;
  std::set<std::string> loaded;
  const auto has_any_of = [](const std::set<std::string>& set, const std::vector<std::string>& names) {
    return std::ranges::any_of(names, [&](const std::string& name) { return set.contains(name); });
  };
  for (std::size_t i = first; i < kernel.body.size(); ++i) {
    const Statement& s = kernel.body[i];
    const bool computes = s.is_any({"add", "sub",  "mul", "mad", "fma", "div", "neg", "abs", "min",  "max", "mov",
                                    "cvt", "cvta", "shl", "shr", "and", "or",  "xor", "not", "setp", "selp"}) &&
                          !s.has("cc");
    const bool loads = s.is("ld") && !s.is_strong() && !s.has("cg") && analysis.wide[i].empty();
    const bool is_next = i == first || (steps.before[i].empty() && steps.after[i - 1].empty());
    if (!is_next || !(computes || loads) || !s.guard.empty() || analysis.turns.early[i]) break;
    const bool depends = has_any_of(loaded, s.read());
    const bool may_be_global = s.space == Space::global || (s.space == Space::generic && s.is_access());
    for (const std::string& name : s.read()) {
      if (!made.contains(name)) inputs.insert(name);
    }
    if (has_any_of(inputs, s.written()) || (loads && depends && !may_be_global)) break;
    if (loads && s.has("param") && !argument_read_by(s, kernel)) break;
    if (loads && depends) trial.dependent.insert(i);
    for (const std::string& name : s.written()) {
      made.insert(name);
      if (depends || analysis.roles[i] == Role::access) loaded.insert(name);
    }
    if (analysis.roles[i] == Role::access) trial.last = i;
  }
  return trial;
}

}  // namespace ordito::ptx
