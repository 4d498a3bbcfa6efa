#include "ptx/analysis.hpp"

#include <algorithm>
#include <map>

#include "ptx/origins.hpp"
#include "ptx/waits.hpp"

namespace ordito::ptx {
namespace {

bool adds_in_bulk(const Statement& s) {
  if (s.effect != Effect::bulk && s.effect != Effect::shared_bulk && s.effect != Effect::unknown) return false;
  return s.has("add") && s.has_any({"reduce", "red", "atom"}) && (s.has_float_type() || s.has("tensor"));
}

/// A loop that swaps in the result of arithmetic on the old value.
bool adds_by_swap(const Statement& s, const Values& values) {
  if (s.effect != Effect::atomic || !s.has_any({"cas", "exch"})) return false;
  const std::set<const Statement*> dependents = values.dependents_of(s);
  bool found = false;
  values.trace_back(s.operands.back(), [&](const Statement& maker) {
    const bool is_arithmetic = maker.is_any({"add", "sub", "fma", "mad", "mul", "div"}) && maker.has_float_type();
    found = found || (is_arithmetic && dependents.contains(&maker));
    return maker.is_any({"mov", "cvt", "or", "and", "shl", "prmt", "selp", "bfi", "lop3"}) ? maker.sources()
                                                                                           : Operands();
  });
  return found;
}

/// A store of a float sum, of which one term was loaded from the same place.
bool adds_in_place(const Statement& s, const Values& values) {
  if (!s.is("st") || !s.is_access()) return false;
  bool adds = false;
  bool loads = false;
  values.trace_back(s.operands.at(1), [&](const Statement& maker) {
    adds = adds || (maker.is_any({"add", "sub", "fma"}) && maker.has_float_type());
    loads = loads || (maker.reads_memory() && maker.address() == s.address());
    return maker.is_any({"mov", "cvt", "selp", "add", "sub", "fma"}) ? maker.sources() : Operands();
  });
  return adds && loads;
}

/// A counter whose value says where to store. One that also says what to load only hands out work.
bool hands_out_places(const Statement& s, const Values& values) {
  if (!s.is("atom") || !s.has_any({"add", "inc", "dec"}) || s.has_float_type()) return false;
  bool stores = false;
  for (const Statement* user : values.dependents_of(s)) {
    if (!user->is_any({"ld", "st"}) || user->has_any({"shared", "local", "param"})) continue;
    bool is_placed = false;
    values.trace_back(user->address(), [&](const Statement& maker) {
      is_placed = is_placed || &maker == &s;
      return maker.is_any({"setp", "ld", "atom"}) ? Operands() : maker.sources();
    });
    if (is_placed && user->is("ld")) return false;
    stores = stores || is_placed;
  }
  return stores;
}

/// What the functions that a call leads to can do.
struct Reach {
  bool is_unknown = false;
  bool launches = false;
  bool adds = false;
  bool touches_memory = false;
  bool synchronises = false;
  bool has_collectives = false;
  bool swaps = false;
  bool makes_shared_pointers = false;
};

bool makes_shared_pointer(const Statement& s) {
  return s.is("mapa") || (s.is("cvta") && s.has("shared") && !s.has("to"));
}

void explore(const Module& module, const std::string& name, Reach& reach, std::set<std::string>& seen) {
  if (is_harmless_callee(name) || !seen.insert(name).second) return;
  const Item* item = module.find(name);
  if (item == nullptr || !item->is_defined) {
    reach.is_unknown = true;
    reach.launches = reach.launches || name.find("Launch") != std::string::npos;
    return;
  }
  reach.adds = reach.adds || has_float_adds(*item);
  for (const Statement& s : read_function(module, *item).body) {
    if (s.effect == Effect::call) explore(module, s.callee(), reach, seen);
    reach.is_unknown = reach.is_unknown || s.effect == Effect::unknown;
    reach.touches_memory =
        reach.touches_memory || s.is_access() || s.effect == Effect::bulk || s.effect == Effect::shared_bulk;
    reach.synchronises = reach.synchronises || s.effect == Effect::fence || s.effect == Effect::barrier ||
                         s.is("exit") || (s.is_access() && s.is_strong() && !s.is_float_add());
    reach.swaps = reach.swaps || (s.is("atom") && s.has_any({"cas", "exch"}));
    reach.has_collectives = reach.has_collectives || s.is_collective();
    reach.makes_shared_pointers = reach.makes_shared_pointers || makes_shared_pointer(s);
  }
}

class Analyser {
 public:
  Analyser(const Module& module, const Function& kernel, bool others_add)
      : module_(module),
        kernel_(kernel),
        body_(kernel.body),
        others_add_(others_add),
        blocks_(body_),
        values_(body_),
        origins_(module, kernel, values_),
        waits_(body_, blocks_, values_) {}

  Analysis run(bool orders, int shared_room) {
    for (const Statement& s : body_) {
      if (s.effect == Effect::call) note_call(s);
      if (adds_in_bulk(s)) note(Reason::bulk_adds, s.words[0] + "." + s.words[1]);
      if (adds_by_swap(s, values_)) note(Reason::swaps);
      if (hands_out_places(s, values_)) note(Reason::counter);
      result_.has_shared_pointers = result_.has_shared_pointers || makes_shared_pointer(s);
    }
    if (adds_under_lock()) note(Reason::lock);
    adds_ = marks([&](const Statement& s) { return s.is_float_add() && can_wait(s); });
    choose_shared();
    choose_wide(shared_room);
    try {
      if (std::ranges::count(adds_, true) > 0) give_roles();
    } catch (const Refusal& refusal) {
      result_.notes.push_back(refusal.note);
      result_.roles.clear();
    }
    if (orders) plan_rounds();
    return result_;
  }

 private:
  void give_roles() {
    find_followers();
    const bool has_ordered_adds =
        std::ranges::any_of(body_, [&](const Statement& s) { return adds_[place_of(s)] && s.releases(); });
    for (const Statement& s : body_) refuse_obstacle(s, followers_[place_of(s)], has_ordered_adds);
    const Marks after_any = blocks_.after(adds_);
    for (std::size_t i = 0; i < body_.size(); ++i) {
      result_.roles.push_back(role_of(i, after_any[i]));
      if (adds_[i]) result_.pointers.merge(origins_.origin_of(body_[i]).arguments);
    }
    find_early();
    result_.depends_on_order = std::ranges::any_of(body_, [&](const Statement& s) { return is_ordered(s, values_); });
    plan_in_step();
    if (splits_carry()) throw Refusal(Reason::carry);
    if (!result_.steps.is_safe) throw Refusal(Reason::in_step);
  }

  void plan_rounds() {
    Requests& requests = result_.requests;
    requests = find_requests(module_, kernel_, marks([&](const Statement& s) { return role_is(s, Role::add); }));
    if (requests.asks.empty() || requests.obstacle.reason != Reason::none) return;
    plan_in_step();
    if (!result_.steps.is_safe) requests.obstacle = {Reason::in_step};
  }

  [[nodiscard]] bool role_is(const Statement& s, Role role) const {
    return (result_.roles.empty() ? Role::none : result_.roles[place_of(s)]) == role;
  }

  template <class Holds>
  [[nodiscard]] Marks marks(const Holds& holds) const {
    Marks marked;
    for (const Statement& s : body_) marked.push_back(holds(s));
    return marked;
  }

  [[nodiscard]] std::size_t place_of(const Statement& s) const { return &s - body_.data(); }

  void note(Reason reason, const std::string& detail = "") {
    if (std::ranges::count(result_.notes, Note{reason, detail}) == 0) result_.notes.push_back({reason, detail});
  }

  [[nodiscard]] bool adds_under_lock() {
    const Marks locked = blocks_.after(marks([&](const Statement& s) {
      if (s.effect == Effect::call) return reach_of(s).swaps;
      return s.is("atom") && !s.has("add") && waits_.is_polled(s) && waits_.tries_again(s) && !waits_.only_updates(s) &&
             !adds_by_swap(s, values_);
    }));
    return std::ranges::any_of(body_,
                               [&](const Statement& s) { return locked[place_of(s)] && adds_in_place(s, values_); });
  }

  const Reach& reach_of(const Statement& call) {
    const auto [found, is_new] = reaches_.try_emplace(call.callee());
    std::set<std::string> seen;
    if (is_new) explore(module_, call.callee(), found->second, seen);
    return found->second;
  }

  [[nodiscard]] bool module_adds_in(Item::Kind kind) const {
    return std::ranges::any_of(module_.items(), [&](const Item& item) {
      return item.kind == kind && item.name != kernel_.name && has_float_adds(item);
    });
  }

  void note_call(const Statement& call) {
    const bool is_first = !reaches_.contains(call.callee());
    const Reach& reach = reach_of(call);
    result_.has_shared_pointers = result_.has_shared_pointers || reach.makes_shared_pointers;
    if (reach.adds) note(Reason::called);
    if (!is_first || !reach.is_unknown) return;
    if (reach.launches && (others_add_ || module_adds_in(Item::Kind::kernel))) note(Reason::launched);
    if (others_add_ || module_adds_in(Item::Kind::function)) note(Reason::unseen);
  }

  [[nodiscard]] bool may_be_shared(const Statement& s) const {
    if (s.space != Space::generic) return s.space != Space::global;
    if (!result_.has_shared_pointers) return false;
    const Origin origin = origins_.origin_of(s);
    return origin.may_be_anything || !origin.shared.empty();
  }

  bool can_wait(const Statement& add) {
    if (add.space == Space::cluster) {
      note(Reason::cluster);
    } else if (add.has("sys") && !is_scatter_of_xla(kernel_.name)) {
      note(Reason::system_scope);
    } else if (values_.is_result_used(add)) {
      const auto pointers = origins_.origin_of(add).arguments;
      const std::string where =
          pointers.size() == 1 ? " through argument " + std::to_string(pointers.begin()->first + 1) : "";
      note(Reason::value_used, where);
    } else {
      return true;
    }
    return false;
  }

  /// Adds in shared memory wait only if every use of it is one that can be watched.
  void choose_shared() {
    const bool is_watchable = std::ranges::none_of(body_, [&](const Statement& s) {
      const bool is_hidden = s.effect == Effect::call && (reach_of(s).touches_memory || reach_of(s).synchronises);
      return is_hidden || s.effect == Effect::bulk || s.effect == Effect::shared_bulk || s.is("cp") ||
             s.space == Space::cluster;
    });
    for (const Statement& s : body_) {
      if (!adds_[place_of(s)] || !may_be_shared(s)) continue;
      const Origin origin = origins_.origin_of(s);
      if (is_watchable) {
        result_.puts_off_shared = true;
        shared_sums_.shared.insert(origin.shared.begin(), origin.shared.end());
        shared_sums_.may_be_anything = shared_sums_.may_be_anything || !origins_.always_has_variable(s);
        continue;
      }
      if (s.space == Space::shared) adds_[place_of(s)] = false;
      if (s.space == Space::shared || !origin.shared.empty()) note(Reason::unwatched_shared);
    }
  }

  /// A word can have another form only if each of its uses is known, is of whole words, and races with no add.
  void choose_wide(int room) {
    result_.wide.resize(body_.size());
    if (!result_.puts_off_shared || shared_sums_.may_be_anything || shared_sums_.shared.contains("")) return;
    std::vector<std::string> wide(body_.size());
    std::map<std::string, Layout> variables;
    for (const Statement& s : body_) {
      if (!s.is_access() || !may_touch_shared_sum(s)) continue;
      const std::set<std::string> names = origins_.origin_of(s).shared;
      const bool fits = adds_[place_of(s)] ? s.has("f32") : !s.is_strong() && !s.has("cg") && s.bytes() % 4 == 0;
      if (!fits || names.size() != 1 || !origins_.always_has_variable(s)) return;
      const std::string& name = wide[place_of(s)] = *names.begin();
      variables[name] = origins_.layout_of(name);
    }
    for (const auto& [name, layout] : variables) room -= static_cast<int>(layout.bytes + layout.alignment);
    if (room < 0) return;
    result_.wide = std::move(wide);
    result_.wide_variables = std::move(variables);
  }

  /// An offset stays within its variable, as the languages demand. So another variable has none of the sums.
  [[nodiscard]] bool may_touch_shared_sum(const Statement& s) const {
    if (!result_.puts_off_shared || !may_be_shared(s)) return false;
    return shared_sums_.may_be_anything || !origins_.always_has_variable(s) ||
           std::ranges::any_of(origins_.origin_of(s).shared,
                               [&](const std::string& name) { return shared_sums_.shared.contains(name); });
  }

  [[nodiscard]] static bool meets_others(const Statement& s) {
    return s.effect == Effect::barrier || s.effect == Effect::fence || s.is_collective();
  }

  /// What a thread may do once an add to global memory is known to it. Nothing else can count on a sum. It knows of its
  /// own adds, and learns of the others' where it meets them or listens.
  void find_followers() {
    const Marks adds = marks([&](const Statement& s) { return adds_[place_of(s)] && s.may_be_global(); });
    followers_ = blocks_.after(adds);
    result_.turns = blocks_.turns_around(adds);
    const bool is_told = std::ranges::any_of(body_, [&](const Statement& s) {
      const bool tells = meets_others(s) || (s.writes_memory() && s.is_strong() && !adds[place_of(s)]);
      return (followers_[place_of(s)] && tells) || (adds[place_of(s)] && s.releases());
    });
    // Otherwise a thread that has added tells only by ending, and none then waits at a place before all the adds.
    learnt_ = blocks_.after(marks([&](const Statement& s) {
      if (!meets_others(s) && !waits_.listens(s)) return false;
      if (is_told) return true;
      const Marks later = blocks_.after(place_of(s));
      return !std::ranges::equal(adds, later, std::less_equal<bool>());
    }));
    for (std::size_t i = 0; i < body_.size(); ++i) followers_[i] = followers_[i] || learnt_[i];
  }

  /// Lanes that are in step at a statement are in the same turn of each loop around it. So in the first, they know of
  /// no add that only another turn leads from. That is all the turns that most loops over a grid have.
  void find_early() {
    const bool has_jumps = std::ranges::any_of(body_, [](const Statement& s) { return s.is("brx"); });
    result_.turns.early = marks([&](const Statement& s) {
      const std::size_t i = place_of(s);
      return result_.turns.early[i] && role_is(s, Role::access) && !has_jumps && !learnt_[i] && !s.is_strong() &&
             !waits_.listens(s) && !may_touch_shared_sum(s);
    });
  }

  void refuse_obstacle(const Statement& s, bool follows, bool has_ordered_adds) {
    if (s.effect == Effect::unknown) throw Refusal(Reason::unknown_instruction, s.words.empty() ? s.text : s.words[0]);
    if (s.may_be_global() && waits_.may_wait_at(s)) throw Refusal(Reason::waits);
    const Reach reach = s.effect == Effect::call ? reach_of(s) : Reach{};
    if (reach.launches) throw Refusal(Reason::launches);
    if (reach.is_unknown) throw Refusal(Reason::unseen_call);
    if (reach.synchronises || (follows && reach.touches_memory)) throw Refusal(Reason::call);
    if (adds_[place_of(s)]) return;
    if (has_ordered_adds && s.may_be_global() && waits_.listens(s)) throw Refusal(Reason::acquires);
    if (follows && (s.effect == Effect::fence || (s.releases() && !s.has("cta")))) throw Refusal(Reason::fence);
    if (follows && s.effect == Effect::bulk) throw Refusal(Reason::bulk, s.words[0]);
  }

  [[nodiscard]] Role role_of(std::size_t i, bool is_after_add) const {
    const Statement& s = body_[i];
    if (adds_[i]) return Role::add;
    // A strong read may meet another block's add at any time.
    const bool is_exposed = followers_[i] || s.is_strong() || waits_.listens(s);
    if (s.is_access() && ((s.may_be_global() && is_exposed) || may_touch_shared_sum(s))) return Role::access;
    if (s.effect == Effect::leave && result_.puts_off_shared) return Role::meeting;
    const bool meets =
        s.effect == Effect::barrier || s.effect == Effect::fence || s.effect == Effect::leave || s.releases();
    return is_after_add && meets ? Role::meeting : Role::none;
  }

  void plan_in_step() {
    const Marks& asks = result_.requests.asks;
    const bool is_in_rounds = !asks.empty();
    // In rounds, the lanes start a block as the last one left them.
    const auto could_tell = [&](const Statement& s) {
      return s.is("activemask") || s.is_old_collective() || (s.is_access() && may_be_shared(s));
    };
    const Accesses accesses{
        marks([&](const Statement& s) {
          return (!role_is(s, Role::none) && s.effect != Effect::leave) || (is_in_rounds && asks[place_of(s)]);
        }),
        result_.puts_off_shared || (is_in_rounds && std::ranges::any_of(body_, could_tell)),
        marks([&](const Statement& s) { return s.is_access() && (s.is("cp") || may_be_shared(s)); }),
        marks([&](const Statement& s) { return s.is_access() && s.may_be_global(); }),
        marks([&](const Statement& s) { return s.effect == Effect::atomic && !is_ordered(s, values_); }),
        marks([&](const Statement& s) {
          return s.has("sync") || s.is_any({"bar", "barrier", "mbarrier"}) ||
                 (waits_.is_polled(s) && !(is_in_rounds && result_.requests.ends_alone[place_of(s)])) ||
                 (s.effect == Effect::call && reach_of(s).has_collectives);
        }),
        is_in_rounds};
    result_.steps = plan_steps(body_, blocks_, accesses);
    const Marks reads =
        marks([&](const Statement& s) { return s.reads_memory() && role_is(s, Role::access) && may_be_shared(s); });
    const Marks is_read = blocks_.before(reads, syncs_in(body_));
    result_.is_read_by_warp = blocks_.before(reads, marks([](const Statement& s) { return s.is_block_barrier(); }));
    result_.is_read_in_step = marks([&](const Statement& s) {
      return role_is(s, Role::add) && may_be_shared(s) && is_read[place_of(s)] && result_.wide_variables.empty();
    });
  }

  [[nodiscard]] bool splits_carry() const {
    const Marks carries = carrying(body_);
    return std::ranges::any_of(body_,
                               [&](const Statement& s) { return carries[place_of(s)] && !role_is(s, Role::none); });
  }

  const Module& module_;
  const Function& kernel_;
  const std::vector<Statement>& body_;
  bool others_add_;
  Blocks blocks_;
  Values values_;
  Origins origins_;
  Waits waits_;
  std::map<std::string, Reach> reaches_;
  Marks adds_;
  Marks followers_;
  Marks learnt_;  ///< Those of them that may know of another thread's add.
  Origin shared_sums_;
  Analysis result_;
};

}  // namespace

Analysis analyse(const Module& module, const Function& kernel, bool others_add, bool orders, int shared_room) {
  const auto matters = [&](const Statement& s) {
    return s.effect == Effect::atomic || s.effect == Effect::call || adds_in_bulk(s) || (orders && s.is_strong());
  };
  return std::ranges::any_of(kernel.body, matters) ? Analyser(module, kernel, others_add).run(orders, shared_room)
                                                   : Analysis{};
}

bool is_harmless_callee(const std::string& name) {
  return name == "vprintf" || name == "__assertfail" || name == "malloc" || name == "cudaGraphSetConditional" ||
         name.starts_with("__internal_");
}

bool is_scatter_of_xla(const std::string& kernel) {
  return kernel.starts_with("input_scatter_fusion") || kernel.starts_with("wrapped_scatter");
}

bool has_float_adds(const Item& item) {
  const auto mentions = [&](std::string_view word) { return item.body.find(word) != std::string_view::npos; };
  if (item.kind == Item::Kind::variable || !(mentions("atom.") || mentions("red.") || mentions("cp.reduce")))
    return false;
  const std::vector<Statement> body = read_statements(item.body);
  if (std::ranges::any_of(body, [](const Statement& s) { return s.is_float_add() || adds_in_bulk(s); })) return true;
  const Values values(body);
  return std::ranges::any_of(body, [&](const Statement& s) { return adds_by_swap(s, values); });
}

}  // namespace ordito::ptx
