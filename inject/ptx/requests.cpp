#include "ptx/requests.hpp"

#include <algorithm>
#include <array>

#include "order/stops.hpp"
#include "ptx/analysis.hpp"
#include "ptx/in_step.hpp"

namespace ordito::ptx {
namespace {

bool mentions(const Statement& s, std::string_view start) {
  return std::ranges::any_of(s.read(), [&](const std::string& name) { return name.starts_with(start); });
}

bool is_of_cluster(const Statement& s) {
  return s.space == Space::cluster || s.has("cluster") || s.is_any({"mapa", "getctarank"}) || mentions(s, "%cluster") ||
         mentions(s, "%ncluster");
}

/// One that is not for all the threads of a block, or that is waited for elsewhere than it is reached.
bool is_partial_barrier(const Statement& s) {
  if (s.is_any({"bar", "barrier"}) && !s.has("warp"))
    return s.has("arrive") || s.operands.size() > (s.has("red") ? 3 : 1);
  return s.has_any({"mbarrier", "wgmma", "bulk"});
}

/// By it a thread may know of the others of its warp or block.
bool has_neighbours(const Statement& s) {
  return s.has("shared") || s.is_collective() || s.effect == Effect::barrier || s.is_any({"activemask", "ldu"}) ||
         mentions(s, "%lane") || mentions(s, "%warp");
}

bool share_a_root(const Origin& a, const Origin& b) {
  const auto share = [](const auto& x, const auto& y) { return std::ranges::find_first_of(x, y) != x.end(); };
  return share(a.arguments, b.arguments) || share(a.variables, b.variables) || share(a.shared, b.shared);
}

/// As a vector or in 16 bits, where no register of ours can stand for it.
bool reads_oddly(const Statement& s, std::string_view special) {
  return s.is("mov") && mentions(s, special) && s.has_any({"v4", "u16", "s16", "b16"});
}

constexpr std::array kOperations{"add", "inc", "dec", "min", "max", "and", "or", "xor"};

bool is_atomic_access(const Statement& s) {
  return s.is_any({"ld", "st"}) && s.is_access() && s.has_any({"relaxed", "acquire", "release"});
}

bool is_single_float(const Statement& s) { return s.has_any({"f32", "f64"}) && !s.has_any({"v2", "v4", "v8"}); }

class RequestFinder {
 public:
  RequestFinder(const Module& module, const Function& kernel, const Marks& put_off)
      : module_(module),
        kernel_(kernel),
        body_(kernel.body),
        put_off_(put_off),
        blocks_(body_),
        values_(body_),
        origins_(module, kernel, values_),
        waits_(body_, blocks_, values_) {
    for (const Statement& s : body_) {
      if (s.effect == Effect::atomic) atomics_.push_back(&s);
    }
  }

  Requests run() {
    found_.waits_for_other_work =
        std::ranges::any_of(body_, [&](const Statement& s) { return waits_for_other_work(s); });
    const bool callee_has_order = look_into_callees();
    const auto has_order = [&](const Statement& s) {
      return is_ordered(s, values_) || (stays(s) && can_ask(s)) ||
             (is_atomic_access(s) && s.is("ld") && meets_atomic(s)) || clashes(s);
    };
    if (!callee_has_order && std::ranges::none_of(body_, has_order)) return found_;
    if (found_.waits_for_other_work) refuse(Reason::waits_for_host);
    if (kernel_.attributes.find("cluster") != std::string::npos) refuse(Reason::in_cluster);
    for (const Statement& s : body_) {
      found_.ends_alone.push_back(moves_one_way(s));
      if (s.is("atom") && may_wait_at(s)) locks_.push_back(&s);
    }
    for (const Statement& s : body_) {
      check(s);
      found_.asks.push_back(asks(s));
      found_.polls.push_back(found_.asks.back() ? may_wait_at(s) : polls(s));
      found_.rounds.may_wait = found_.rounds.may_wait || (found_.polls.back() && may_wait_for_blocks(s));
      found_.leaves_adds = found_.leaves_adds || (stays(s) && !found_.asks.back());
      if (found_.asks.back()) note_request(s);
    }
    if (!std::ranges::equal(found_.polls, found_.asks, std::less_equal<bool>())) addresses_.insert("");
    found_.rounds.may_wait = found_.rounds.may_wait && found_.rounds.is_in_grid;
    if (found_.rounds.may_wait) addresses_.insert("");
    found_.traits |= (found_.rounds.may_wait ? order::kDrawsBlocks : 0U) | (asks_in_block_ ? 0U : order::kNeverShared) |
                     (found_.rounds.is_in_grid ? 0U : order::kNeverGlobal) |
                     (addresses_.size() == 1 && !addresses_.contains("") ? order::kOnlyCounts : 0U);
    if (overlap(found_.asks, blocks_.after(found_.asks))) found_.traits |= order::kAsksAgain;
    const auto must_stay = [](const Statement& s) { return has_neighbours(s) || reads_oddly(s, "%tid"); };
    if (std::ranges::none_of(body_, must_stay) && !callee_knows_thread_ && found_.rounds.is_in_grid &&
        std::ranges::count(found_.polls, true) == 0)
      find_first_effects();
    return found_;
  }

 private:
  [[nodiscard]] std::size_t place_of(const Statement& s) const { return &s - body_.data(); }

  /// Which threads act decides the order of their requests, so not even a harmless race may have a say in it.
  [[nodiscard]] bool is_steady(const Statement& load) const {
    const Origin read = origins_.origin_of(load);
    return !load.is_strong() && !callee_writes_ && std::ranges::none_of(writers_, [&](const Origin& written) {
      return read.may_be_anything || written.may_be_anything || share_a_root(read, written);
    });
  }

  void find_first_effects() {
    for (const Statement& s : body_) {
      if (s.writes_memory()) writers_.push_back(origins_.origin_of(s));
    }
    Marks ends;
    for (const Statement& s : body_) {
      // Nothing may come between a call and the stores of its arguments.
      const bool is_free = (s.effect == Effect::none && !(s.is("st") && s.has("param"))) || s.effect == Effect::label ||
                           s.effect == Effect::branch || s.effect == Effect::leave ||
                           (s.effect == Effect::load && is_steady(s));
      found_.acts.push_back(!is_free || found_.asks[place_of(s)]);
      ends.push_back(found_.acts.back() && s.guard.empty());
    }
    const Marks is_reached = blocks_.after(0, ends);
    for (std::size_t i = 1; i < body_.size(); ++i) found_.acts[i] = found_.acts[i] && is_reached[i];
    found_.traits |= order::kSkipsIdle;
  }

  void refuse(Reason reason, const std::string& detail = "") {
    if (found_.obstacle.reason == Reason::none) found_.obstacle = {reason, detail};
  }

  [[nodiscard]] bool stays(const Statement& s) const { return s.is_float_add() && !put_off_[place_of(s)]; }

  [[nodiscard]] bool can_ask(const Statement& s) const {
    const bool is_watched = s.has("sys") && !is_scatter_of_xla(kernel_.name);
    return !is_watched && !is_of_cluster(s) && s.bytes() <= 8 &&
           (s.effect != Effect::atomic || !s.has_float_type() || is_single_float(s));
  }

  [[nodiscard]] bool is_shared(const Statement& s) const {
    return s.space == Space::shared || (s.space == Space::generic && origins_.always_has_variable(s));
  }

  template <class Holds>
  [[nodiscard]] bool any_atomic(const Holds& holds) const {
    return std::ranges::any_of(atomics_, [&](const Statement* other) { return holds(*other); });
  }

  [[nodiscard]] bool meets_atomic(const Statement& s) const {
    return any_atomic([&](const Statement& other) { return may_meet(s, other); });
  }

  /// Two kinds of atomic on one word need not commute.
  [[nodiscard]] bool clashes(const Statement& s) const {
    return s.effect == Effect::atomic && !s.is_float_add() && can_ask(s) && any_atomic([&](const Statement& other) {
             return other.address() == s.address() &&
                    std::ranges::any_of(kOperations,
                                        [&](const char* word) { return s.has(word) != other.has(word); }) &&
                    !((is_warps_own(s) || is_warps_own(other)) && are_apart_in_warp(s, other));
           });
  }

  /// From nowhere can lanes come to both without waiting for each other.
  [[nodiscard]] bool are_apart_in_warp(const Statement& a, const Statement& b) const {
    const auto leading_to = [&](const Statement& s) {
      Marks one(body_.size());
      one[place_of(s)] = true;
      Marks all = blocks_.before(one, syncs_in(body_));
      all[place_of(s)] = true;
      return all;
    };
    return !overlap(leading_to(a), leading_to(b));
  }

  /// Its thread has stored to that word of shared memory, and has told no other warp since. An atomic of theirs that
  /// could meet this one would race with the store.
  [[nodiscard]] bool is_warps_own(const Statement& atomic) const {
    if (!is_shared(atomic)) return false;
    const std::vector<std::string> names = names_in(atomic.address());
    Marks starts;
    Marks stores;
    for (const Statement& s : body_) {
      const std::vector<std::string> written = s.written();
      starts.push_back(starts.empty() || s.is_block_barrier() || s.effect == Effect::fence ||
                       s.effect == Effect::call || s.releases() ||
                       std::ranges::find_first_of(written, names) != written.end());
      stores.push_back(s.is("st") && s.is_access() && s.guard.empty() && !is_atomic_access(s) &&
                       s.address() == atomic.address());
    }
    return !blocks_.after(starts, stores)[place_of(atomic)];
  }

  [[nodiscard]] bool moves_one_way(const Statement& s) const {
    return waits_.counts(s) && !any_atomic([&](const Statement& other) {
             const bool is_alike = other.has("add") == s.has("add") && other.term() == s.operands[2];
             return !is_alike && (other.address() == s.address() || may_meet(s, other));
           });
  }

  [[nodiscard]] bool may_wait_at(const Statement& s) const {
    return waits_.is_polled(s) && !found_.ends_alone[place_of(s)] && (s.is("ld") || waits_.tries_again(s));
  }

  [[nodiscard]] bool may_wait_for_blocks(const Statement& s) const {
    return !s.is_access() || (!is_shared(s) && !waits_.only_updates(s));
  }

  /// A loop that does nothing but wait.
  [[nodiscard]] bool spins(const Statement& s) const {
    Marks works;
    for (const Statement& each : body_) works.push_back(each.writes_memory() || each.is_block_barrier());
    return waits_.tries_again(s) && blocks_.is_in_loop(place_of(s), works);
  }

  /// Unless that takes a round, the thread could have the lock again before any other has tried.
  [[nodiscard]] bool unlocks(const Statement& store) const {
    return store.is_access() && std::ranges::any_of(locks_, [&](const Statement* lock) {
             return lock->bytes() == store.bytes() &&
                    (lock->address() == store.address() || (store.is_strong() && may_meet(*lock, store)));
           });
  }

  [[nodiscard]] bool may_meet(const Statement& a, const Statement& b) const {
    const Origin first = origins_.origin_of(a);
    const Origin second = origins_.origin_of(b);
    return (first.may_be_anything && second.may_be_anything) || share_a_root(first, second);
  }

  /// A volatile load is no atomic, and most of those in shared memory only read what another lane has just written.
  [[nodiscard]] bool asks(const Statement& s) {
    const bool is_atomic = is_atomic_access(s);
    const bool is_polled = s.is("ld") && waits_.is_polled(s) && (!is_shared(s) || spins(s));
    if (is_ordered(s, values_) || is_polled) {
      if (!can_ask(s)) refuse(s.has("sys") ? Reason::of_system : Reason::unknown_atomic, s.words.back());
      return true;
    }
    const bool sees_atomics = s.is("ld") && (is_atomic || (s.is_strong() && !is_shared(s) && meets_atomic(s)));
    return (stays(s) || sees_atomics || clashes(s) || (s.is("st") && s.bytes() > 1 && (is_atomic || unlocks(s)))) &&
           can_ask(s);
  }

  [[nodiscard]] bool polls(const Statement& s) const {
    if (s.is_any({"fence", "membar", "nanosleep"})) return blocks_.is_in_loop(place_of(s));
    return s.is("ld") && waits_.is_polled(s);
  }

  void note_request(const Statement& s) {
    asks_in_block_ = asks_in_block_ || s.space != Space::global;
    if (is_shared(s)) return;
    found_.rounds.is_in_grid = true;
    const bool is_counter = s.has("add") && !s.has_float_type() && is_same_for_all(s.address());
    if (is_counter) found_.traits |= order::kHasCounter;
    addresses_.insert(is_counter ? s.address() + std::to_string(s.bytes()) : "");
  }

  /// It is made from the kernel's arguments and variables alone, in one way.
  [[nodiscard]] bool is_same_for_all(const std::string& operand) const {
    bool is_plain = true;
    const std::set<std::string> roots = values_.trace_back(operand, [&](const Statement& maker) {
      const bool computes =
          maker.is_any({"mov", "cvta", "cvt", "add", "mul", "mad", "shl"}) || (maker.is("ld") && maker.has("param"));
      is_plain = is_plain && computes && maker.guard.empty() && values_.writers_of(maker.written()[0]).size() == 1;
      return maker.sources();
    });
    return is_plain && std::ranges::all_of(roots, [&](const std::string& name) {
             const auto declares_it = [&](const std::string& each) { return names_in(each).back() == name; };
             return module_.find(name) != nullptr || std::ranges::any_of(kernel_.parameters, declares_it);
           });
  }

  void check(const Statement& s) {
    if (s.effect == Effect::unknown || s.is("alloca") || reads_oddly(s, "%ctaid") || reads_oddly(s, "%nctaid"))
      refuse(Reason::unknown_instruction, s.words.empty() ? s.text : s.words[0]);
    if (is_of_cluster(s)) refuse(Reason::in_cluster);
    if (is_partial_barrier(s)) refuse(Reason::partial_barrier);
    if (s.effect != Effect::call || is_harmless_callee(s.callee())) return;
    const Item* callee = module_.find(s.callee());
    if (callee == nullptr || !callee->is_defined) refuse(Reason::hidden_stop);
  }

  /// A thread cannot stop in them, and they know only the resident blocks. Says whether one has an ordered atomic.
  bool look_into_callees() {
    bool has_order = false;
    for (const Item* item : used_items(module_, kernel_.body)) {
      if (item->kind != Item::Kind::function || is_harmless_callee(item->name)) continue;
      if (!module_.find(item->name)->is_defined) refuse(Reason::hidden_stop);
      const std::vector<Statement> body = read_function(module_, *item).body;
      const Values values(body);
      for (const Statement& s : body) {
        has_order = has_order || is_ordered(s, values);
        callee_writes_ = callee_writes_ || s.writes_memory();
        callee_knows_thread_ = callee_knows_thread_ || has_neighbours(s) || mentions(s, "%tid");
        const bool meets = s.is_collective() || s.is_any({"bar", "barrier", "activemask", "exit", "fence", "membar"});
        const bool is_virtual = mentions(s, "%ctaid") || mentions(s, "%nctaid") || is_of_cluster(s);
        if (meets || is_virtual || s.effect == Effect::unknown || is_ordered(s, values) ||
            (s.effect == Effect::load && s.is_strong()) ||
            (s.effect == Effect::call && module_.find(s.callee()) == nullptr))
          refuse(Reason::hidden_stop);
      }
    }
    return has_order;
  }

  [[nodiscard]] bool waits_for_other_work(const Statement& s) const {
    const bool only_reads = s.is("ld") || (s.is("atom") && s.has_any({"add", "or"}) && s.operands.at(2) == "0");
    if (!only_reads || is_shared(s) || !waits_.is_polled(s) || !waits_.tries_again(s)) return false;
    const Origin read = origins_.origin_of(s);
    const auto may_write_it = [&](const Statement& writer) {
      return &writer != &s && writer.writes_memory() && may_meet(s, writer);
    };
    return !(read.arguments.empty() && read.variables.empty()) && std::ranges::none_of(body_, may_write_it);
  }

  const Module& module_;
  const Function& kernel_;
  const std::vector<Statement>& body_;
  const Marks& put_off_;
  Blocks blocks_;
  Values values_;
  Origins origins_;
  Waits waits_;
  std::vector<const Statement*> atomics_;
  std::vector<const Statement*> locks_;
  std::set<std::string> addresses_;  ///< Of its counters, and an empty one for any other request in global memory.
  bool asks_in_block_ = false;
  bool callee_knows_thread_ = false;
  bool callee_writes_ = false;
  std::vector<Origin> writers_;
  Requests found_;
};

}  // namespace

bool is_ordered(const Statement& s, const Values& values) {
  return s.effect == Effect::atomic && !s.is_accumulators && (values.is_result_used(s) || s.has_any({"cas", "exch"}));
}

Requests find_requests(const Module& module, const Function& kernel, const Marks& put_off) {
  return RequestFinder(module, kernel, put_off).run();
}

}  // namespace ordito::ptx
