// A loop that only adds to a word by compare-and-swap has the effect of one atomic add: that of its last turn.
#include <algorithm>
#include <map>
#include <optional>
#include <utility>

#include "ptx/analysis.hpp"
#include "ptx/passes/passes.hpp"

namespace ordito::ptx {
namespace {

/// What a register holds in a turn of the loop. One that is none of these does not depend on the word.
enum class Holds {
  guess,
  sum,
  found,
  has_failed,
  has_succeeded,
  // For a number of 16 bits, LLVM swaps the word of 32 that it lies in.
  shifted_guess,
  half,
  half_sum,
  wide_sum,
  shifted_sum,
  other_half,
};

class SwapLoop {
 public:
  /// From its label to its branch.
  SwapLoop(std::span<const Statement> loop, const Values& values) : loop_(loop), values_(values) {}

  /// The statements in its place. None if it does more than add.
  std::optional<std::string> as_add() {
    swap_ = &*std::ranges::find_if(loop_, [](const Statement& s) { return s.is("atom") && s.has("cas"); });
    if (swap_ == loop_.data() + loop_.size() || !swap_->guard.empty()) return std::nullopt;
    find_guess();
    for (const Statement& s : loop_.subspan(1, loop_.size() - 2)) {
      if (!pass(s)) return std::nullopt;
    }
    const std::string& guard = loop_.back().guard;
    const bool repeats_on_failure =
        holds(names_in(guard).at(0), guard[0] == '!' ? Holds::has_succeeded : Holds::has_failed);
    if (!repeats_on_failure || (reload_ == nullptr && !holds(guess_, Holds::found))) return std::nullopt;
    const auto is_read_outside = [&](const std::string& name) {
      return !std::ranges::all_of(values_.readers_of(name), [&](const Statement* reader) { return has(reader); });
    };
    return std::ranges::any_of(dependent_, is_read_outside) ? std::nullopt : std::optional(text_);
  }

  /// The register that the first turn takes its guess from.
  [[nodiscard]] const std::string& guess() const { return guess_; }

 private:
  [[nodiscard]] bool has(const Statement* s) const { return s >= loop_.data() && s <= &loop_.back(); }

  [[nodiscard]] bool holds(const std::string& name, Holds what) const {
    return registers_.contains(name) && registers_.at(name) == what;
  }

  bool put(const std::string& name, Holds what) {
    registers_[name] = what;
    dependent_.insert(name);
    return names_in(name) == std::vector{name};
  }

  /// It is what the last turn found, or is loaded anew in each.
  void find_guess() {
    guess_ = swap_->operands.at(2);
    for (const Statement* s = swap_; s-- != loop_.data();) {
      if (s->written() != std::vector{guess_}) continue;
      if (s->is("ld") && s->address() == swap_->address() && s->bytes() == swap_->bytes()) reload_ = s;
      if (!s->is("mov")) return;
      guess_ = s->operands.at(1);
    }
    put(guess_, Holds::guess);
  }

  bool pass(const Statement& s) {
    const std::vector<std::string> read = s.read();
    const auto count = std::ranges::count_if(read, [&](const std::string& name) { return registers_.contains(name); });
    if (&s == reload_) return s.guard.empty() && put(s.operands[0], Holds::guess);
    if (count == 0) return pass_other(s);
    if (!s.guard.empty()) return false;
    const auto is = [&](std::size_t operand, Holds what) { return holds(s.operands.at(operand), what); };
    if (s.is("mov")) return registers_.contains(s.operands[1]) && put(s.operands[0], registers_[s.operands[1]]);
    if (&s == swap_) {
      text_ += add_;
      return count == 2 && is(2, Holds::guess) && is(3, Holds::sum) && put(s.operands[0], Holds::found);
    }
    if (s.is("setp") && s.has_any({"eq", "ne", "neu"}) && s.operands.size() == 3) {
      const bool compares =
          (is(1, Holds::guess) && is(2, Holds::found)) || (is(1, Holds::found) && is(2, Holds::guess));
      return compares && put(s.operands[0], s.has("eq") ? Holds::has_succeeded : Holds::has_failed);
    }
    if (!s.has_float_type()) return pass_half(s);
    const bool is_half = !shift_.empty();
    return count == 1 && add_.empty() && s.bytes() == (is_half ? 2 : swap_->bytes()) &&
           take_term(s, is_half ? Holds::half : Holds::guess) &&
           put(s.operands[0], is_half ? Holds::half_sum : Holds::sum);
  }

  /// The one statement that writes it, if that has this opcode.
  [[nodiscard]] const Statement* maker_of(const std::string& name, std::string_view opcode) const {
    const auto writers = values_.writers_of(name);
    if (writers.size() != 1 || !writers[0]->guard.empty()) return nullptr;
    return writers[0]->is(opcode)  ? writers[0]
           : writers[0]->is("cvt") ? maker_of(writers[0]->operands.at(1), opcode)
                                   : nullptr;
  }

  /// It is 0 or 16.
  [[nodiscard]] bool picks_half(const std::string& shift) const {
    const Statement* bits = maker_of(shift, "shl");
    const Statement* bytes =
        bits != nullptr && bits->operands.at(2) == "3" ? maker_of(bits->operands[1], "and") : nullptr;
    return bytes != nullptr && bytes->operands.at(2) == "2";
  }

  [[nodiscard]] bool keeps_other_half(const std::string& mask) const {
    const Statement* inverse = maker_of(mask, "not");
    const Statement* ones = inverse != nullptr ? maker_of(inverse->operands.at(1), "shl") : nullptr;
    const Statement* low = ones != nullptr ? maker_of(ones->operands.at(1), "mov") : nullptr;
    return low != nullptr && low->operands.at(1) == "65535" && ones->operands.at(2) == shift_;
  }

  bool pass_half(const Statement& s) {
    const auto turns = [&](Holds from, Holds to) { return holds(s.operands.at(1), from) && put(s.operands[0], to); };
    const std::string& other = s.operands.back();
    if (s.is("shr") && shift_.empty()) return picks_half(shift_ = other) && turns(Holds::guess, Holds::shifted_guess);
    if (s.words == std::vector<std::string>{"cvt", "u16", "u32"}) return turns(Holds::shifted_guess, Holds::half);
    if (s.words == std::vector<std::string>{"cvt", "u32", "u16"}) return turns(Holds::half_sum, Holds::wide_sum);
    if (s.is("shl")) return other == shift_ && turns(Holds::wide_sum, Holds::shifted_sum);
    if (s.is("and")) return keeps_other_half(other) && turns(Holds::guess, Holds::other_half);
    return s.is("or") && ((holds(other, Holds::other_half) && turns(Holds::shifted_sum, Holds::sum)) ||
                          (holds(other, Holds::shifted_sum) && turns(Holds::other_half, Holds::sum)));
  }

  /// The terms may be made in the loop, as long as no turn leaves anything to the next.
  bool pass_other(const Statement& s) {
    for (const std::string& name : s.read()) {
      const auto is_later = [&](const Statement* writer) { return has(writer) && writer >= &s; };
      if (std::ranges::any_of(values_.writers_of(name), is_later)) return false;
    }
    for (const std::string& name : s.written()) registers_.erase(name);
    text_ += s.text + "\n";
    const bool writes_nothing = s.written().empty() == s.words.empty() && !s.is_collective() && !s.has("cc");
    return writes_nothing && (s.effect == Effect::none || (s.effect == Effect::load && !s.is_strong()));
  }

  /// Makes the add from the statement that adds a term to the `old` value.
  bool take_term(const Statement& s, Holds old) {
    if (!s.is_any({"add", "sub", "fma"}) || s.has_any({"rz", "rm", "rp", "sat", "relu", "f32x2"})) return false;
    const std::vector<std::string>& operands = s.operands;
    const std::string& type = s.words.back();
    const std::string bits = std::to_string(8 * s.bytes());
    const bool is_first = holds(operands[1], old);
    const std::string start = s.is("add") ? "mov.b" + bits : s.is("sub") ? "neg." + type : "mul.rn." + type;
    text_ += start + " %o_swapped_" + bits + ", " + (s.is("fma") ? operands[1] + ", " : "") +
             operands[s.is("add") && !is_first ? 1 : 2] + ";\n";
    std::string place = swap_->operands[1];
    if (!shift_.empty()) {
      const std::string base = names_in(place).at(0);
      add_ = "cvt.u64.u32 %o_swapped_64, " + shift_ + ";\nshr.u64 %o_swapped_64, %o_swapped_64, 3;\n" +
             "add.u64 %o_swapped_64, %o_swapped_64, " + base + ";\n";
      place.replace(1, base.size(), "%o_swapped_64");
    }
    add_ += "atom";
    for (const std::string& word : std::span(swap_->words).subspan(1)) {
      if (word != "cas" && bytes_of_type(word) == 0) add_ += "." + word;
    }
    add_ += (s.has_any({"f32", "f64"}) ? ".add." : ".add.noftz.") + type + " %o_unused_" + bits + ", " + place +
            ", %o_swapped_" + bits + ";\n";
    if (!shift_.empty() && swap_->space == Space::shared) return false;
    return s.is("fma") ? holds(operands[3], old) && !type.starts_with("bf")
                       : is_first || (s.is("add") && holds(operands[2], old));
  }

  std::span<const Statement> loop_;
  const Values& values_;
  const Statement* swap_ = nullptr;
  const Statement* reload_ = nullptr;
  std::string guess_;
  std::string shift_;  ///< Of the half that it adds to, if it does.
  std::map<std::string, Holds> registers_;
  std::set<std::string> dependent_;
  std::string add_;
  std::string text_;
};

/// The load of a first guess would have the sum so far rounded for nothing.
void drop_makers(std::vector<Statement>& body, std::set<std::string> names) {
  while (!names.empty()) {
    std::set<const Statement*> unused;
    const Values values(body);
    for (const std::string& name : std::exchange(names, {})) {
      for (const Statement* s : values.writers_of(name)) {
        if (!values.readers_of(name).empty() || s->written().size() > 1 || !s->is_any({"mov", "ld"}) ||
            s->has("acquire"))
          continue;
        unused.insert(s);
        if (s->is("mov")) names.insert(s->operands[1]);
      }
    }
    std::vector<Statement> kept;
    std::ranges::copy_if(body, std::back_inserter(kept), [&](const Statement& s) { return !unused.contains(&s); });
    body = std::move(kept);
  }
}

}  // namespace

void add_in_place_of_swaps(Draft& draft) {
  const std::vector<Statement>& body = draft.kernel.body;
  if (std::ranges::none_of(body, [](const Statement& s) { return s.has("cas"); })) return;
  const Values values(body);
  std::set<std::string> guesses;
  std::string text =
      ".reg .b16 %o_swapped_16, %o_unused_16; .reg .b32 %o_swapped_32, %o_unused_32;"
      ".reg .b64 %o_swapped_64, %o_unused_64;\n";
  for (auto at = body.begin(); at != body.end(); ++at) {
    text += at->text + "\n";
    if (at->effect != Effect::label) continue;
    const auto last = std::find_if(
        at + 1, body.end(), [](const Statement& s) { return s.effect == Effect::label || s.effect == Effect::branch; });
    if (last == body.end() || !last->is("bra") || last->guard.empty() || last->operands != at->operands) continue;
    SwapLoop loop({at, last + 1}, values);
    if (const std::optional<std::string> add = loop.as_add()) {
      text += *add;
      guesses.insert(loop.guess());
      at = last;
    }
  }
  if (guesses.empty()) return;
  Function adding = draft.kernel;
  adding.body = draft.emitter.body_of(text);
  drop_makers(adding.body, guesses);
  // An atomic add that stays would flush subnormal numbers, which the loop does not.
  const Analysis analysis = analyse(draft.module, adding);
  if (analysis.roles.empty() && draft.options.orders) return;
  for (std::size_t i = 0; i < analysis.roles.size(); ++i) {
    const Statement& s = adding.body[i];
    if (s.is("atom") && s.operands.at(0).find("_unused_") != std::string::npos && analysis.roles[i] != Role::add)
      return;
  }
  draft.kernel = std::move(adding);
}

}  // namespace ordito::ptx
