#include "ptx/analysis.hpp"

#include <algorithm>
#include <map>

#include "protocol.hpp"
#include "ptx/flow.hpp"

namespace ordito::ptx {
namespace {

using Operands = std::span<const std::string>;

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
    return maker.is_any({"mov", "cvt", "or", "and", "shl", "prmt", "selp", "bfi", "lop3"})
               ? Operands(maker.operands).subspan(1)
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
    loads = loads || (maker.is("ld") && maker.address() == s.address());
    return maker.is_any({"mov", "cvt", "selp", "add", "sub", "fma"}) ? Operands(maker.operands).subspan(1) : Operands();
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
      return maker.is_any({"setp", "ld", "atom"}) ? Operands() : Operands(maker.operands).subspan(1);
    });
    if (is_placed && user->is("ld")) return false;
    stores = stores || is_placed;
  }
  return stores;
}

/// CUDA's own: printf, assert, and the slow paths of its mathematics, which read constant tables.
bool is_harmless_callee(const std::string& name) {
  return name == "vprintf" || name == "__assertfail" || name == "malloc" || name.starts_with("__internal_");
}

/// XLA gives its atomics LLVM's default scope, that of the system. Nothing reads a result of XLA's before it is whole.
bool is_scatter_of_xla(const std::string& kernel) {
  return kernel.starts_with("input_scatter_fusion") || kernel.starts_with("wrapped_scatter");
}

/// What the functions that a call leads to can do.
struct Reach {
  bool is_unknown = false;
  bool launches = false;
  bool adds = false;
  bool touches_memory = false;
  bool synchronises = false;
  bool makes_shared_pointers = false;
};

bool makes_shared_pointer(const Statement& s) {
  return s.is("mapa") || (s.is("cvta") && s.has("shared") && !s.has("to"));
}

void explore(const Module& module, const std::string& name, Reach& reach, std::set<std::string>& seen) {
  if (is_harmless_callee(name) || !seen.insert(name).second) return;
  const Item* item = module.find(name);
  if (item == nullptr || !item->is_defined || name.find("Launch") != std::string::npos) {
    reach.is_unknown = true;
    reach.launches = reach.launches || name.find("Launch") != std::string::npos;
    return;
  }
  reach.adds = reach.adds || has_float_adds(*item);
  for (const Statement& s : read_statements(item->body)) {
    if (s.effect == Effect::call) explore(module, s.callee(), reach, seen);
    reach.is_unknown = reach.is_unknown || s.effect == Effect::unknown;
    reach.touches_memory =
        reach.touches_memory || s.is_access() || s.effect == Effect::bulk || s.effect == Effect::shared_bulk;
    reach.synchronises = reach.synchronises || s.effect == Effect::fence || s.effect == Effect::barrier ||
                         s.is("exit") || (s.is_access() && s.is_strong() && !s.is_float_add());
    reach.makes_shared_pointers = reach.makes_shared_pointers || makes_shared_pointer(s);
  }
}

/// What an address is an offset from.
struct Origin {
  std::set<std::string> shared;  ///< Variables. Those of dynamic size all begin at one place, and have one name.
  std::set<std::pair<std::size_t, std::size_t>> arguments;
  bool may_be_anything = false;
};

class Analyser {
 public:
  Analyser(const Module& module, const Function& kernel, bool others_add)
      : module_(module), kernel_(kernel), body_(kernel.body), others_add_(others_add), blocks_(body_), values_(body_) {}

  Analysis run() {
    for (const Statement& s : body_) {
      if (s.effect == Effect::call) note_call(s);
      if (adds_in_bulk(s)) note("its adds by '" + s.words[0] + "." + s.words[1] + "' stay as they are");
      if (adds_by_swap(s, values_)) note("its adds by compare-and-swap stay as they are");
      if (hands_out_places(s, values_)) note(protocol::kCounterNote);
      if (s.text.starts_with(".shared")) local_shared_.insert(names_in(s.text.substr(0, s.text.find('['))).back());
      result_.has_shared_pointers = result_.has_shared_pointers || makes_shared_pointer(s);
    }
    if (adds_under_lock()) note("it adds under a lock, which its threads take in any order");
    adds_ = marks([&](const Statement& s) { return s.is_float_add() && can_wait(s); });
    choose_shared();
    if (std::ranges::count(adds_, true) == 0) return result_;
    find_followers();
    if (const std::string obstacle = find_obstacle(); !obstacle.empty()) {
      note("its adds stay as they are: " + obstacle);
      return result_;
    }
    const Marks after_any = blocks_.after(adds_);
    for (std::size_t i = 0; i < body_.size(); ++i) result_.roles.push_back(role_of(i, after_any[i]));
    for (std::size_t i = 0; i < body_.size(); ++i) {
      if (adds_[i]) result_.pointers.merge(origin_of(body_[i]).arguments);
    }
    if (splits_carry()) {
      note("its adds stay as they are: it carries from one instruction to another across an access");
      result_.roles.clear();
    }
    return result_;
  }

 private:
  template <class Holds>
  [[nodiscard]] Marks marks(const Holds& holds) const {
    Marks marked;
    for (const Statement& s : body_) marked.push_back(holds(s));
    return marked;
  }

  [[nodiscard]] std::size_t place_of(const Statement& s) const { return &s - body_.data(); }

  void note(const std::string& text) {
    if (std::ranges::count(result_.notes, text) == 0) result_.notes.push_back(text);
  }

  [[nodiscard]] bool adds_under_lock() const {
    const Marks locked = blocks_.after(marks([&](const Statement& s) {
      return s.is("atom") && s.has_any({"cas", "exch"}) && values_.is_result_used(s) && !adds_by_swap(s, values_) &&
             blocks_.is_in_loop(place_of(s));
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
    if (reach.adds) note("the adds in a function that it calls stay as they are, because that is not inlined");
    if (!is_first || !reach.is_unknown) return;
    if (reach.launches && (others_add_ || module_adds_in(Item::Kind::kernel)))
      note("the adds of the kernels that it launches stay as they are");
    if (others_add_ || module_adds_in(Item::Kind::function))
      note("any adds in what it calls through a pointer, or in another file, stay as they are");
  }

  [[nodiscard]] Origin origin_of(const Statement& access) const {
    Origin origin;
    const std::set<std::string> roots = values_.trace_back(access.address(), [&](const Statement& s) {
      const Operands sources = Operands(s.operands).subspan(1);
      if (s.is_any({"mov", "cvta", "cvt", "add", "sub", "and", "or", "xor", "selp"})) return sources;
      if (s.is("mad")) return sources.last(1);
      if (s.is_any({"mul", "shl", "shr", "setp", "div", "rem", "bfe"})) return Operands();
      if (s.is("ld") && note_argument(s, origin)) return Operands();
      // An index of 32 bits cannot be a generic pointer.
      origin.may_be_anything = origin.may_be_anything || access.space == Space::shared || s.bytes() >= 8 || !s.is("ld");
      return Operands();
    });
    for (const std::string& name : roots) {
      const Item* variable = module_.find(name);
      if (variable != nullptr && variable->has(".shared")) origin.shared.insert(variable->has(".extern") ? "" : name);
      if (local_shared_.contains(name)) origin.shared.insert(name);
    }
    return origin;
  }

  bool note_argument(const Statement& load, Origin& origin) const {
    const std::string address = load.address();
    const std::string base = address.substr(0, address.find('+'));
    const auto found = std::ranges::find_if(kernel_.parameters,
                                            [&](const std::string& each) { return names_in(each).back() == base; });
    if (!load.has("param") || found == kernel_.parameters.end()) return false;
    const std::size_t offset = base == address ? 0 : std::strtoull(&address[base.size() + 1], nullptr, 0);
    if (bytes_of_type(load.words.back()) == 8) origin.arguments.emplace(found - kernel_.parameters.begin(), offset);
    return true;
  }

  [[nodiscard]] bool may_be_shared(const Statement& s) const {
    if (s.space != Space::generic) return s.space != Space::global;
    if (!result_.has_shared_pointers) return false;
    const Origin origin = origin_of(s);
    return origin.may_be_anything || !origin.shared.empty();
  }

  [[nodiscard]] static bool may_be_global(const Statement& s) {
    return s.space == Space::generic || s.space == Space::global;
  }

  bool can_wait(const Statement& add) {
    if (add.space == Space::cluster) {
      note("its adds in the shared memory of a cluster stay as they are");
    } else if (add.has("sys") && !is_scatter_of_xla(kernel_.name)) {
      note("its adds of system scope stay as they are, since the host or another device may be watching");
    } else if (values_.is_result_used(add)) {
      const auto pointers = origin_of(add).arguments;
      const std::string where =
          pointers.size() == 1 ? " through argument " + std::to_string(pointers.begin()->first + 1) : "";
      note("an add" + where + " stays as it is: the kernel uses the value that it returns");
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
      const Origin origin = origin_of(s);
      if (is_watchable) {
        result_.puts_off_shared = true;
        shared_sums_.shared.insert(origin.shared.begin(), origin.shared.end());
        shared_sums_.may_be_anything = shared_sums_.may_be_anything || origin.shared.empty();
        continue;
      }
      if (s.space == Space::shared) adds_[place_of(s)] = false;
      if (s.space == Space::shared || !origin.shared.empty())
        note("its adds in shared memory stay as they are: it also uses that in ways that cannot be watched");
    }
  }

  [[nodiscard]] bool may_touch_shared_sum(const Statement& s) const {
    if (!result_.puts_off_shared || !may_be_shared(s)) return false;
    const Origin origin = origin_of(s);
    const bool is_vague = origin.shared.empty() || (s.space == Space::generic && origin.may_be_anything);
    return is_vague || shared_sums_.may_be_anything || std::ranges::any_of(origin.shared, [&](const std::string& name) {
             return shared_sums_.shared.contains(name);
           });
  }

  /// What any thread may do once an add to global memory is known to it: later in its own order, or past a barrier.
  void find_followers() {
    followers_ = blocks_.after(marks([&](const Statement& s) { return adds_[place_of(s)] && may_be_global(s); }));
    const Marks met = marks([&](const Statement& s) { return followers_[place_of(s)] && s.effect == Effect::barrier; });
    if (std::ranges::count(met, true) == 0) return;
    // All threads pass the plain barriers in one order, so none is still at one that lies only before the adds.
    const auto is_plain = [](const Statement& s) {
      return s.is_any({"bar", "barrier"}) &&
             (s.has("warp") || s.has("red") || s.operands == std::vector<std::string>{"0"});
    };
    const bool are_plain =
        std::ranges::all_of(body_, [&](const Statement& s) { return s.effect != Effect::barrier || is_plain(s); });
    const Marks earlier = blocks_.before(met);
    const Marks beyond = blocks_.after(marks(
        [&](const Statement& s) { return s.effect == Effect::barrier && (!are_plain || !earlier[place_of(s)]); }));
    for (std::size_t i = 0; i < body_.size(); ++i) followers_[i] = followers_[i] || beyond[i];
  }

  /// A loop that goes on until another thread, or the host, has written something. A counter that hands out work is
  /// none, nor is a swap that is tried again with the value that it found.
  [[nodiscard]] bool may_wait_at(const Statement& s) const {
    if (!s.is_any({"ld", "atom"}) || !s.is_access() || !s.is_strong() || s.has("cg") || !may_be_global(s)) return false;
    if (s.has_any({"add", "inc", "dec"}) && s.operands.at(2) != "0") return false;
    if (!values_.is_result_used(s) || !blocks_.is_in_loop(place_of(s))) return false;
    const std::set<const Statement*> dependents = values_.dependents_of(s);
    if (s.has("cas") && std::ranges::any_of(values_.writers_of(s.operands.at(2)), [&](const Statement* writer) {
          return writer == &s || dependents.contains(writer);
        }))
      return false;
    return std::ranges::any_of(dependents, [&](const Statement* user) {
      return user->effect == Effect::branch || user->effect == Effect::leave || user->effect == Effect::call ||
             (user->is("st") && user->space != Space::global);
    });
  }

  [[nodiscard]] std::string obstacle_at(const Statement& s, bool follows, bool has_ordered_adds) {
    if (s.effect == Effect::unknown)
      return "it has a '" + (s.words.empty() ? s.text : s.words[0]) + "' instruction, whose effect is not known";
    if (may_wait_at(s)) return "it may wait for other work, which may wait for a sum";
    const Reach reach = s.effect == Effect::call ? reach_of(s) : Reach{};
    if (reach.launches) return "it launches kernels, which may read a sum";
    if (reach.is_unknown) return "it calls code that cannot be seen, and may read a sum";
    if (reach.synchronises || (follows && reach.touches_memory))
      return "it calls a function that is not inlined, and may read a sum";
    if (adds_[place_of(s)]) return "";
    if (has_ordered_adds && s.is_any({"ld", "atom"}) && s.is_access() && s.is_strong() && !s.has("cg") &&
        may_be_global(s) && values_.is_result_used(s))
      return "they release what it has written, and it may acquire that";
    if (follows && (s.effect == Effect::fence || (s.releases() && !s.has("cta"))))
      return "a fence follows them, so a sum may be read before the kernel ends";
    if (follows && s.effect == Effect::bulk)
      return "it also has '" + s.words[0] + "' instructions, whose addresses cannot be watched";
    return "";
  }

  [[nodiscard]] std::string find_obstacle() {
    const bool has_ordered_adds =
        std::ranges::any_of(body_, [&](const Statement& s) { return adds_[place_of(s)] && s.releases(); });
    for (const Statement& s : body_) {
      if (std::string obstacle = obstacle_at(s, followers_[place_of(s)], has_ordered_adds); !obstacle.empty())
        return obstacle;
    }
    return "";
  }

  [[nodiscard]] Role role_of(std::size_t i, bool is_after_add) const {
    const Statement& s = body_[i];
    if (adds_[i]) return Role::add;
    // A strong read may meet another block's add at any time.
    const bool is_exposed = followers_[i] || (s.is_strong() && !s.has("cg"));
    if (s.is_access() && ((may_be_global(s) && is_exposed) || may_touch_shared_sum(s))) return Role::access;
    if (s.effect == Effect::leave && result_.puts_off_shared) return Role::meeting;
    const bool meets =
        s.effect == Effect::barrier || s.effect == Effect::fence || s.effect == Effect::leave || s.releases();
    return is_after_add && meets ? Role::meeting : Role::none;
  }

  /// The carry flag does not outlast a call, which our code may make.
  [[nodiscard]] bool splits_carry() const {
    bool is_awaited = false;
    for (std::size_t i = body_.size(); i-- > 0;) {
      if (is_awaited && result_.roles[i] != Role::none) return true;
      if (body_[i].has("cc")) is_awaited = false;
      if (body_[i].is_any({"addc", "subc", "madc"})) is_awaited = true;
    }
    return false;
  }

  const Module& module_;
  const Function& kernel_;
  const std::vector<Statement>& body_;
  bool others_add_;
  Blocks blocks_;
  Values values_;
  std::map<std::string, Reach> reaches_;
  std::set<std::string> local_shared_;
  Marks adds_;
  Marks followers_;
  Origin shared_sums_;
  Analysis result_;
};

}  // namespace

Analysis analyse(const Module& module, const Function& kernel, bool others_add) {
  if (is_float_scan(kernel.name)) {
    Analysis scan;
    try {
      scan.look_back = find_look_back(kernel);
    } catch (const Refusal& refusal) {
      scan.notes.push_back(std::string("its scan stays as it is: ") + refusal.what());
    }
    if (has_float_adds(*module.find(kernel.name))) scan.notes.emplace_back("the adds in its scan stay as they are");
    return scan;
  }
  const auto matters = [](const Statement& s) {
    return s.effect == Effect::atomic || s.effect == Effect::call || adds_in_bulk(s);
  };
  return std::ranges::any_of(kernel.body, matters) ? Analyser(module, kernel, others_add).run() : Analysis{};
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
