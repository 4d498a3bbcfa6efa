// Writes the body of a twin from the snippets.
#include <algorithm>
#include <bit>
#include <utility>

#include "ptx/passes/group_adds.hpp"
#include "ptx/passes/passes.hpp"
#include "ptx/passes/snippets.hpp"
#include "ptx/passes/wide_words.hpp"
#include "ptx/terms.hpp"
#include "sums/wide_word.hpp"

namespace ordito::ptx {
namespace {

using namespace snippets;
using atomics::Type;
using std::to_string;

constexpr unsigned kMostTermsOfRun = 4;

std::string numbered(const char* name, unsigned number) { return name + to_string(number); }

/// Terms of a group whose words seem to be neighbours.
struct Run {
  unsigned first;
  unsigned count;
};

class TwinWriter {
 public:
  TwinWriter(const Function& kernel, const Analysis& analysis, int architecture, Emitter& emitter)
      : emitter_(emitter),
        kernel_(kernel),
        analysis_(analysis),
        values_(kernel.body),
        wide_(analysis, emitter),
        watches_(group_accesses(kernel, analysis)),
        has_shared_keys_(analysis.puts_off_shared && wide_.empty()),
        can_merge_(architecture >= 80),
        can_start_next_(architecture >= 90) {
    for (std::size_t i = 0; i < kernel.body.size(); ++i) {
      if (analysis.roles[i] == Role::add && analysis.wide[i].empty()) types_.insert(type_of(kernel.body[i]));
      has_accesses_ = has_accesses_ || analysis.roles[i] == Role::access;
    }
  }

  std::string write(const StepCode& steps) {
    const std::vector<Grouping> places = group_adds(kernel_, analysis_);
    std::string text = steps.start + std::string(kStart);
    // The rounding then waits on the device, once the twin's last block has begun.
    if (can_start_next_) text += "griddepcontrol.launch_dependents;\n";
    if (analysis_.puts_off_shared) text += move_in();
    for (std::size_t i = 0; i < kernel_.body.size(); ++i) {
      text += steps.before[i];
      if (analysis_.roles[i] == Role::access) text += take_accesses(i, steps);
      const Statement& s = kernel_.body[i];
      const Role role = analysis_.roles[i];
      const std::string turn = "mov.pred %o_turned, 1;\n";
      if (s.effect == Effect::branch && analysis_.turns.jumps_back[i]) text += s.guarded(turn);
      if (role == Role::meeting)
        text += emitter_.unless_skipped(s.guard, s.effect == Effect::leave ? leave() : finish());
      if (role == Role::add) text += take_add(s, analysis_.wide[i], places[i], analysis_.is_read_by_warp[i]);
      if (role == Role::none || role == Role::meeting) text += steps.itself[i];
      if (places[i].ends && analysis_.is_read_in_step[i]) text += finish();
      text += steps.after[i] + (analysis_.turns.falls_back[i] ? turn : "");
    }
    return text + leave();
  }

 private:
  std::string fill(std::string_view snippet, const Emitter::Fillings& fillings = {}) {
    return emitter_.fill(snippet, fillings);
  }

  std::string of_page(std::string_view snippet, const std::string& key, Type type) {
    return fill(snippet, {{"KEY", key},
                          {"PAGE_BITS", to_string(atomics::page_bits(type))},
                          {"PAGE_MASK", to_string((atomics::kCells - 1) << atomics::size_bits(type))},
                          {"SCALE", to_string(8 >> atomics::size_bits(type))},
                          {"TAG", to_string(atomics::tag_of(0, type))}});
  }

  /// Puts an access's address, as the shadow knows it, into `key`.
  [[nodiscard]] std::string key_of(const Statement& s, const std::string& key) const {
    std::string text = generic_address(key, s, values_);
    const std::string to_key = "add.s64 " + key + ", " + key + ", %o_to_key;\n";
    if (s.space == Space::shared && has_shared_keys_) return text + to_key;
    if (s.space == Space::generic && has_shared_keys_) text += "isspacep.shared %o_p, " + key + ";\n@%o_p " + to_key;
    return text;
  }

  std::string move_in() {
    const std::string slot =
        has_shared_keys_ ? std::string(kTakeSlot) : "mov.u32 %o_t, " + to_string(atomics::kNoSlot) + ";\n";
    const std::string text = fill(
        kMoveIn, {{"NUMBER", fill(kThreadNumber, {{"TO", "%o_place"}})}, {"CLEAR", wide_.clear()}, {"SLOT", slot}});
    return has_shared_keys_
               ? text +
                     fill(kFindKeys, {{"ROOM", std::string(kRoom)}, {"SHARED_KEYS", to_string(atomics::kSharedKeys)}})
               : text;
  }

  /// Leaves `i` at the last statement that it has taken.
  std::string take_accesses(std::size_t& i, const StepCode& steps) {
    const Statement& s = kernel_.body[i];
    if (!analysis_.wide[i].empty())
      return emitter_.unless_skipped(s.guard, key_of(s, "%o_key") + wide_.access(analysis_.wide[i], s));
    return analysis_.turns.early[i] ? by_turn(i, steps) : by_marks(i, steps);
  }

  std::string by_marks(std::size_t& i, const StepCode& steps) {
    const Trial trial = has_shared_keys_ ? Trial{i} : trial_from(i, kernel_, analysis_, steps);
    std::string first;
    std::string again;
    unsigned probes = 0;
    for (std::size_t k = std::exchange(i, trial.last); k <= trial.last; ++k) {
      again += watch(k) + steps.itself[k];
      Statement s = kernel_.body[k];
      if (trial.dependent.contains(k)) {  // A word that lacks its sum could lead anywhere.
        first += generic_address("%o_mine", s, values_) + "selp.b64 %o_mine, %o_mine, %o_shadow, %o_clear;\n";
        s.operands.at(1) = "[%o_mine]";
        s = s.rewritten();
      }
      for (const Type type : watches_[k].bytes() > 0 ? types_ : std::set<Type>())
        first += first_key(k) + probe(k, type);
      first += s.text + "\n";
      probes += watches_[k].bytes() > 0 ? 1 : 0;
    }
    return probes < 2 || types_.empty() ? again : fill(kByMarks, {{"FIRST", first}, {"AGAIN", again}});
  }

  /// From an early access to the last of those that follow it with nothing but plain work between.
  std::string by_turn(std::size_t& i, const StepCode& steps) {
    std::size_t last = i;
    for (std::size_t k = i + 1; k < kernel_.body.size() && steps.after[k - 1].empty() && steps.before[k].empty(); ++k) {
      const Statement& s = kernel_.body[k];
      const bool is_plain = !s.words.empty() && s.effect == Effect::none && !s.is_collective() && !s.has("param");
      const bool reads_argument = argument_read_by(s, kernel_).has_value();
      if (analysis_.turns.early[k]) last = k;
      if (k != last && (!(is_plain || reads_argument) || steps.itself[k] != s.text + "\n")) break;
    }
    std::string first;
    std::string later;
    for (std::size_t k = std::exchange(i, last); k <= last; ++k) {
      first += steps.itself[k];
      later += watch(k) + steps.itself[k];
    }
    return first == later ? first : fill(kByTurn, {{"FIRST", first}, {"LATER", later}});
  }

  static bool is_fresh(const Statement& s) {
    return (s.is_strong() || (s.is("ld") && s.has("cg"))) && s.space != Space::shared;
  }

  /// Puts that of the first byte that is watched into %o_key.
  [[nodiscard]] std::string first_key(std::size_t i) const {
    return key_of(kernel_.body[i], "%o_key") + "add.s64 %o_key, %o_key, " + to_string(watches_[i].begin) + ";\n";
  }

  std::string probe(std::size_t i, Type type) {
    const Statement& s = kernel_.body[i];
    const std::int64_t bytes = watches_[i].bytes();
    return fill(kProbe, {{"ENTRY", of_page(kEntry, "%o_key", type)},
                         {"FRESH", is_fresh(s) ? ".volatile" : ""},
                         {"CROSSES", bytes > s.bytes() ? test_page("%o_key", type, bytes, "%o_clear") : ""}});
  }

  std::string watch(std::size_t i) {
    if (watches_[i].bytes() == 0) return "";
    std::string text = first_key(i);
    for (const Type type : types_) {
      text += fill(kWatch, {{"PROBE", probe(i, type)},
                            {"STRONG", is_fresh(kernel_.body[i]) ? "1" : "0"},
                            {"FINISH", finish()},
                            {"BYTES", to_string(watches_[i].bytes())},
                            {"TYPE", to_string(type)}});
    }
    return emitter_.unless_skipped(kernel_.body[i].guard, text);
  }

  /// Lowers `flag` unless the bytes lie in one page.
  static std::string test_page(const std::string& key, Type type, std::int64_t bytes, const std::string& flag) {
    const unsigned page = 1U << atomics::page_bits(type);
    return "cvt.u32.u64 %o_t, " + key + ";\nand.b32 %o_t, %o_t, " + to_string(page - 1) + ";\nsetp.le.and.u32 " + flag +
           ", %o_t, " + to_string(page - bytes) + ", " + flag + ";\n";
  }

  std::string test_loss(const std::string& old, const std::string& term) {
    return fill(kTestLoss, {{"OLD", old}, {"TERM", term}});
  }

  std::string keep_loss(const std::string& cell, const std::string& old, const std::string& term) {
    const auto call = [&](const char* function, const std::string& before, const std::string& added) {
      return fill(kCallToKeep, {{"FUNCTION", function}, {"CELL", cell}, {"OLD", before}, {"TERM", added}});
    };
    const std::string end = emitter_.new_label();
    std::string to_low;
    if (types_.contains(atomics::kDouble)) {
      to_low = fill(kAddToLow,
                    {{"CELL", cell},
                     {"OLD", old},
                     {"TERM", term},
                     {"CHUNK_BYTES", to_string(atomics::kChunkBytes)},
                     {"BLOCK_BYTES", to_string(atomics::kBlockBytes)},
                     {"HEADER_SHIFT", to_string(std::countr_zero(atomics::kBlockBytes / sizeof(atomics::Header)))},
                     {"LOW", to_string(offsetof(atomics::Header, low))},
                     {"TEST", test_loss("%o_earlier", "%o_error")},
                     {"CALL", call("ordito_keep_of_low", "%o_earlier", "%o_error")},
                     {"END", end}});
    }
    return fill(
        kKeepLoss,
        {{"TEST", test_loss(old, term)}, {"INLINE", to_low}, {"CALL", call("ordito_keep", old, term)}, {"END", end}});
  }

  /// A single add's atomic returns long after it is issued. So what it lost is looked at only when its registers are
  /// needed again, or when another thread could tell.
  std::string finish() {
    if (types_.empty()) return "";
    return keep_loss("%o_held_cell", "%o_held_old", "%o_held_term") + "mov.f64 %o_held_term, 0d0000000000000000;\n";
  }

  std::string leave() {
    if (!analysis_.puts_off_shared) return finish();
    // The helpers of wide words end with a fence of their own.
    return finish() + fill(kMoveOut, {{"ORDER", has_shared_keys_ ? "acq_rel" : "relaxed"},
                                      {"NO_SLOT", to_string(atomics::kNoSlot)},
                                      {"SLOTS", to_string(offsetof(atomics::Shadow, slots))}});
  }

  /// With +0 for -0, which marks a double that is not in use.
  static std::string load_terms(const Statement& add, unsigned first) {
    const Type type = type_of(add);
    std::string text;
    unsigned next = first;
    const auto take = [&](const std::string& value) {
      text += "add.rn.f32 " + numbered("%o_x", next++) + ", " + value + ", 0f00000000;\n";
    };
    for (const std::string& value : operands_of_terms(add)) {
      if (type == atomics::kDouble)
        text += "add.rn.f64 " + numbered("%o_d", next++) + ", " + value + ", 0d0000000000000000;\n";
      if (type == atomics::kFloat) take(value);
      if (type >= atomics::kFloat) continue;
      const bool is_pair = add.has_any({"f16x2", "bf16x2"});
      text += (is_pair ? "mov.b32 {%o_half0, %o_half1}, " : "mov.b16 %o_half0, ") + value + ";\n";
      for (unsigned k = 0; k < (is_pair ? 2 : 1); ++k) {
        const std::string half = numbered("%o_half", k);
        text += type == atomics::kHalf ? "cvt.f32.f16 %o_f, " + half + ";\n" : "mov.b32 %o_f, {0, " + half + "};\n";
        take("%o_f");
      }
    }
    return text;
  }

  /// Copies an add's terms and addresses, and after the last of its group adds them all.
  std::string take_add(const Statement& s, const std::string& variable, const Grouping& place, bool is_read_by_warp) {
    std::string text;
    if (place.begins) {
      runs_.clear();
      anchors_.clear();
      terms_ = 0;
      lanes_differ_ = place.lanes_differ;
      is_guarded_ = !s.guard.empty();
      if (is_guarded_)
        text = (s.guard[0] == '!' ? "not.pred %o_on, " + s.guard.substr(1) : "mov.pred %o_on, " + s.guard) + ";\n";
    }
    type_ = type_of(s);
    variable_ = variable;
    const std::string key = numbered("%o_a", terms_);
    const bool is_known = place.surely_follows;
    text += (is_known ? "" : key_of(s, key)) + load_terms(s, terms_);
    for (unsigned k = 0; k < count_terms(s); ++k, ++terms_) {
      anchors_.push_back(k > 0 || is_known ? anchors_.back() : terms_);
      const bool continues = (k > 0 || place.follows || is_known) && runs_.back().count < kMostTermsOfRun;
      if (!continues) runs_.push_back({terms_, 0});
      ++runs_.back().count;
    }
    if (s.space == Space::generic && analysis_.has_shared_pointers && !analysis_.puts_off_shared) {
      text += "isspacep.global %o_p, " + key + ";\n" + (is_guarded_ ? "" : "mov.pred %o_on, 1;\n");
      text += emitter_.unless_skipped("!%o_p", s.text + "\nst.global.u32 [%o_shadow+" +
                                                   to_string(offsetof(atomics::Shadow, added_plainly)) +
                                                   "], 1;\nmov.pred %o_on, 0;\n");
      is_guarded_ = true;
    }
    return place.ends ? text + emitter_.unless_skipped(is_guarded_ ? "%o_on" : "", add_group(is_read_by_warp)) : text;
  }

  [[nodiscard]] unsigned size() const { return 1U << atomics::size_bits(type_); }

  [[nodiscard]] std::string load_key(const std::string& to, unsigned term) const {
    return "add.s64 " + to + ", " + numbered("%o_a", anchors_[term]) + ", " +
           to_string((term - anchors_[term]) * size()) + ";\n";
  }

  /// A warp that reads its sums has many lanes at one word. Elsewhere merging wide words costs more than it saves.
  std::string add_group(bool is_read_by_warp) {
    std::string text;
    for (unsigned k = 0; k < terms_ && !variable_.empty(); ++k)
      text += load_key("%o_mine", k) + as_double("%o_term", k) +
              wide_.add(variable_, "%o_mine", "%o_term", is_read_by_warp);
    if (!variable_.empty()) return text;
    const std::string end = emitter_.new_label();
    if (can_merge_ && !lanes_differ_ && type_ != atomics::kDouble) text = merge(end);
    for (const Run& run : runs_) text += add_run(run);
    return text + end + ":\n";
  }

  /// Lowers `flag` unless a run's words are what they seem.
  [[nodiscard]] std::string test_neighbours(const Run& run, const std::string& flag) const {
    std::string text;
    for (unsigned k = run.first + 1; k < run.first + run.count; ++k) {
      if (anchors_[k] != k) continue;
      text += load_key("%o_wide", run.first) + "sub.s64 %o_wide, " + numbered("%o_a", k) + ", %o_wide;\n";
      text += "setp.eq.and.s64 " + flag + ", %o_wide, " + to_string((k - run.first) * size()) + ", " + flag + ";\n";
    }
    return text;
  }

  /// Puts the key of the term that a lane was dealt into %o_mine.
  [[nodiscard]] std::string find_own_key() const {
    std::string text = "mov.b64 %o_mine, %o_a0;\nmov.u32 %o_t, %o_place;\n";
    for (unsigned k = 1; k < terms_; ++k) {
      if (anchors_[k] != k) continue;
      text += "setp.ge.u32 %o_p, %o_place, " + to_string(k) + ";\n@%o_p mov.b64 %o_mine, " + numbered("%o_a", k) +
              ";\n@%o_p sub.u32 %o_t, %o_place, " + to_string(k) + ";\n";
    }
    return text + "mad.wide.u32 %o_mine, %o_t, " + to_string(size()) + ", %o_mine;\n";
  }

  std::string merge(const std::string& end) {
    constexpr unsigned kAtOnce = 3;  // So that their reductions overlap.
    std::string tests;
    for (const Run& run : runs_) {
      if (run.first > 0 && anchors_[run.first] == run.first)
        tests += "match.all.sync.b64 %o_t|%o_p, " + numbered("%o_a", run.first) +
                 ", %o_lanes;\nand.pred %o_merged, %o_merged, %o_p;\n";
      tests += test_neighbours(run, "%o_merged");
    }
    const auto deal = [&] {
      return fill(kDeal, {{"ADD", find_own_key() + "mov.pred %o_fits, 1;\n" +
                                      cell_of("%o_mine", add_slowly("%o_mine", "%o_term")) +
                                      add_held("mov.f64 %o_held_term, %o_term;\n")}});
    };
    std::string sums;
    std::string rests;
    for (unsigned k = 0; k < terms_; ++k) {
      const std::string x = numbered("%o_x", k);
      if (k > 0 && k % kAtOnce == 0)
        sums += fill(kMakeRoom,
                     {{"FIRST", to_string(k)}, {"AFTER", to_string(std::min(k + kAtOnce, terms_))}, {"DEAL", deal()}});
      tests += "abs.f32 %o_f, " + x + ";\nsetp.lt.and.f32 %o_merged, %o_f, 0f7d800000, %o_merged;\n";
      sums += fill(kSum, {{"X", x}, {"NUMBER", to_string(k)}});
      rests += "setp.ne.or.f32 %o_p, " + x + ", 0f00000000, %o_p;\n";
    }
    return fill(kMerge, {{"FEWEST", to_string(terms_ == 1 ? 4 : std::min(terms_, kAtOnce))},
                         {"TESTS", tests},
                         {"SUMS", sums},
                         {"TERMS", to_string(terms_)},
                         {"DEAL", deal()},
                         // A lane must see what another added for it.
                         {"MEET", has_accesses_ ? finish() + "bar.warp.sync %o_lanes;" : ""},
                         {"RESTS", rests},
                         {"END", end}});
  }

  /// Adds to %o_cell the term that `load_term` puts into %o_held_term.
  std::string add_held(const std::string& load_term) {
    return finish() + load_term + "mov.b64 %o_held_cell, %o_cell;\n" +
           atomic("%o_held_cell", "%o_held_old", "%o_held_term");
  }

  std::string add_slowly(const std::string& key, const std::string& term) {
    return fill(kAddSlowly, {{"KEY", key}, {"TYPE", to_string(type_)}, {"TERM", term}});
  }

  std::string cell_of(const std::string& key, const std::string& slowly) {
    return fill(kCell, {{"ENTRY", of_page(kEntry, key, type_)},
                        {"TAG", of_page(kTag, key, type_)},
                        {"CELL", of_page(kCellInPage, key, type_)},
                        {"SLOWLY", slowly}});
  }

  std::string atomic(const std::string& cell, const std::string& old, const std::string& term) {
    return fill(kAtomic, {{"CELL", cell}, {"OLD", old}, {"TERM", term}});
  }

  /// `body` acts on the first of each list of registers.
  std::string for_each(unsigned count, const std::string& body,
                       std::initializer_list<std::pair<const char*, const char*>> lists) {
    if (count == 1) return body;
    std::string shift;
    for (const auto& [type, name] : lists) {
      for (unsigned k = 1; k < count; ++k)
        shift += "mov." + std::string(type) + " " + numbered(name, k - 1) + ", " + numbered(name, k) + ";\n";
    }
    return fill(kEach, {{"COUNT", to_string(count)}, {"BODY", body}, {"SHIFT", shift}});
  }

  [[nodiscard]] std::string as_double(const std::string& to, unsigned term) const {
    return type_ == atomics::kDouble ? "mov.f64 " + to + ", " + numbered("%o_d", term) + ";\n"
                                     : "cvt.f64.f32 " + to + ", " + numbered("%o_x", term) + ";\n";
  }

  /// Leaves the first word's double in %o_cell.
  std::string find_run(const Run& run) {
    const std::string key = "%o_mine";
    std::string text = load_key(key, run.first) + "mov.pred %o_fits, 1;\n";
    if (run.count > 1)
      text += test_page(key, type_, std::int64_t{run.count} * size(), "%o_fits") + test_neighbours(run, "%o_fits");
    std::string copies;
    for (unsigned k = 0; k < run.count; ++k) {
      copies += load_key(numbered("%o_c", k), run.first + k) + as_double(numbered("%o_e", k), run.first + k);
      if (type_ == atomics::kDouble)  // Sums of larger ones could overflow.
        text += "abs.f64 %o_part, " + numbered("%o_d", run.first + k) +
                ";\nsetp.lt.and.f64 %o_fits, %o_part, 0d7be0000000000000, %o_fits;\n";
    }
    return text +
           cell_of(key, copies + for_each(run.count, add_slowly("%o_c0", "%o_e0"), {{"b64", "%o_c"}, {"f64", "%o_e"}}));
  }

  std::string swap_terms(const Run& run, unsigned lanes) {
    std::string exchanges;
    std::string cells;
    for (unsigned step = 1; step < lanes; step *= 2) {
      for (unsigned k = 0; k < lanes; ++k) {
        if ((k & step) == 0)
          exchanges +=
              fill(kExchange,
                   {{"STEP", to_string(step)}, {"FIRST", numbered("%o_y", k)}, {"SECOND", numbered("%o_y", k + step)}});
      }
    }
    for (unsigned k = 0; k < lanes; ++k)
      cells +=
          fill(kNeighboursCell,
               {{"LANE", to_string(k)}, {"SEGMENT", to_string((32 - lanes) << 8 | 31)}, {"CELL", numbered("%o_c", k)}});
    return fill(kSwap, {{"EXCHANGES", exchanges},
                        {"LAST_LANE", to_string(lanes - 1)},
                        {"COUNT", to_string(run.count)},
                        {"CELLS", cells}});
  }

  std::string add_run(const Run& run) {
    std::string text = find_run(run);
    if (run.count == 1) return text + add_held(as_double("%o_held_term", run.first));
    const bool swaps = type_ != atomics::kDouble;
    const unsigned count = swaps && run.count == 3 ? 4 : run.count;
    text += "setp.ne.u64 %o_p, %o_cell, 0;\n";
    for (unsigned k = 0; k < count; ++k) {
      const std::string cell = numbered("%o_c", k);
      text += k < run.count ? "add.s64 " + cell + ", %o_cell, " + to_string(8 * k) + ";\nselp.b64 " + cell + ", " +
                                  cell + ", 0, %o_p;\n"
                            : "mov.b64 " + cell + ", 0;\n";
      if (swaps)
        text += "mov.f32 " + numbered("%o_y", k) + ", " +
                (k < run.count ? numbered("%o_x", run.first + k) : "0f00000000") + ";\n";
    }
    if (swaps) text += swap_terms(run, count);
    std::string tests = "mov.pred %o_q, 0;\n";
    for (unsigned k = 0; k < count; ++k) {
      const std::string term = numbered("%o_e", k);
      text += swaps ? "cvt.f64.f32 " + term + ", " + numbered("%o_y", k) + ";\n" : as_double(term, run.first + k);
      text += atomic(numbered("%o_c", k), numbered("%o_old", k), term);
      tests += test_loss(numbered("%o_old", k), term);
    }
    text += tests + emitter_.unless_skipped("%o_q", for_each(count, keep_loss("%o_c0", "%o_old0", "%o_e0"),
                                                             {{"b64", "%o_c"}, {"f64", "%o_old"}, {"f64", "%o_e"}}));
    // A lane must see what another added for it. And lanes that a call has parted would swap no more.
    return swaps ? text + "@%o_swapped bar.warp.sync -1;\n" : text;
  }

  Emitter& emitter_;
  const Function& kernel_;
  const Analysis& analysis_;
  Values values_;
  WideWords wide_;
  std::vector<Watch> watches_;
  bool has_shared_keys_;  ///< Sums in shared memory wait in the shadow.
  bool can_merge_;
  bool can_start_next_;
  std::set<Type> types_;  ///< Of the sums in the shadow.
  bool has_accesses_ = false;

  // The group that is being gathered.
  Type type_ = atomics::kFloat;
  std::string variable_;  ///< If its words are wide.
  std::vector<Run> runs_;
  std::vector<unsigned>
      anchors_;  ///< For each term, the first from which its word surely follows. Only those have a key.
  unsigned terms_ = 0;
  bool is_guarded_ = false;
  bool lanes_differ_ = false;
};

}  // namespace

void put_off_adds(Draft& draft) {
  if (draft.options.purpose != Purpose::twin) return;
  const std::vector<Statement>& body = draft.kernel.body;
  const Analysis analysis =
      analyse(draft.module, draft.kernel, draft.options.others_add, draft.options.orders, draft.options.shared_room);
  draft.notes.insert(draft.notes.end(), analysis.notes.begin(), analysis.notes.end());
  const Requests& requests = draft.requests = analysis.requests;
  if (!requests.asks.empty() && requests.obstacle.reason != Reason::none)
    throw Refusal(requests.obstacle.reason, requests.obstacle.detail);
  if (analysis.roles.empty() && requests.asks.empty()) return;
  StepCode steps = code_for(body, analysis.steps, draft.emitter);
  for (std::size_t i = 0; i < requests.asks.size(); ++i) {
    if (requests.asks[i] || requests.polls[i])
      steps.itself[i].insert(0, !requests.asks[i] ? kPolls : requests.polls[i] ? kAsksAndPolls : kAsks);
    if (!requests.acts.empty() && requests.acts[i])
      steps.before[i] += draft.emitter.unless_skipped(body[i].guard, std::string(kActs));
  }
  const WideWords wide(analysis, draft.emitter);
  std::string text;
  if (analysis.roles.empty()) {
    text = steps.start;
    for (std::size_t i = 0; i < body.size(); ++i) text += steps.before[i] + steps.itself[i] + steps.after[i];
  } else {
    text = TwinWriter(draft.kernel, analysis, draft.options.architecture(), draft.emitter).write(steps);
    draft.is_cured = draft.has_sums = true;
    draft.pointers = analysis.pointers;
    if (analysis.puts_off_shared) draft.shared_bytes = int{sizeof(atomics::Tenant)} + wide.bytes();
  }
  draft.kernel.body = draft.emitter.body_of(text);
  if (draft.has_sums) wide.rename_in(draft.kernel.body);
}

}  // namespace ordito::ptx
