#include "atomics/survey.hpp"

#include <algorithm>
#include <span>
#include <unordered_map>

namespace ordito::atomics {
namespace {

using Role = Survey::Role;
using Words = std::initializer_list<std::string_view>;

bool is_any(const Statement& s, Words opcodes) {
  return std::ranges::any_of(opcodes, [&](std::string_view opcode) { return s.is(opcode); });
}

bool has_any(const Statement& s, Words words) {
  return std::ranges::any_of(words, [&](std::string_view word) { return s.has(word); });
}

bool has_float_type(const Statement& s) { return has_any(s, {"f16", "f16x2", "bf16", "bf16x2", "f32", "f64"}); }

bool is_float_add(const Statement& s) { return is_any(s, {"atom", "red"}) && s.has("add") && has_float_type(s); }

/// A load with "nc" is of memory that the kernel has promised not to write.
bool is_access(const Statement& s) {
  return is_any(s, {"ld", "st", "atom", "red"}) && !has_any(s, {"shared", "local", "param", "const", "nc"});
}

bool is_barrier(const Statement& s) { return is_any(s, {"bar", "barrier", "mbarrier"}); }

bool is_fence(const Statement& s) {
  if (s.is("mbarrier") && !s.has("cluster")) return false;
  return is_any(s, {"membar", "fence"}) || has_any(s, {"release", "acq_rel"}) || (is_barrier(s) && s.has("cluster"));
}

/// Instructions that reach global memory by other ways than one address.
bool is_bulk_access(const Statement& s) {
  return (s.is("cp") && s.has("global")) || s.is("multimem") || is_any(s, {"suld", "sust", "sured"}) ||
         (s.is("wmma") && has_any(s, {"load", "store"}) && !s.has("shared"));
}

std::string callee_of(const Statement& call) {
  const auto found =
      std::ranges::find_if(call.operands, [](const std::string& each) { return !each.starts_with('('); });
  return found == call.operands.end() ? "" : *found;
}

class Surveyor {
 public:
  Surveyor(const Module& module, const Function& kernel) : module_(module), kernel_(kernel), body_(kernel.body) {}

  Survey run() {
    for (const Statement& s : body_) {
      if (s.is("call")) note_adds_in(callee_of(s));
    }
    if (std::ranges::none_of(body_, [](const Statement& s) { return is_float_add(s) || s.has("cas"); })) return result_;
    index_registers();
    if (std::ranges::any_of(body_,
                            [&](const Statement& s) { return s.has("cas") && is_float_sum(s.operands.back(), 8); }))
      note("its adds by compare-and-swap stay as they are; that is how bfloat16 is added before sm_90");
    std::vector<Role> roles(body_.size());
    for (std::size_t i = 0; i < body_.size(); ++i) {
      if (is_float_add(body_[i]) && can_wait(body_[i])) roles[i] = Role::add;
    }
    const auto first = static_cast<std::size_t>(std::ranges::find(roles, Role::add) - roles.begin());
    if (first == roles.size()) return result_;
    const std::size_t start = earliest_after(first);
    if (const std::string obstacle = obstacle_from(start); !obstacle.empty()) {
      note("its adds stay as they are: " + obstacle);
      return result_;
    }
    // After a barrier, another thread may be anywhere in the code.
    const bool meets = std::any_of(body_.begin() + static_cast<std::ptrdiff_t>(start), body_.end(), is_barrier);
    for (std::size_t i = 0; i < body_.size(); ++i) {
      const Statement& s = body_[i];
      if (roles[i] == Role::add) {
        follow(s.address());
      } else if (is_access(s) && (s.is("atom") || has_any(s, {"volatile", "relaxed", "acquire"}))) {
        roles[i] = Role::fresh_access;
      } else if (is_access(s) && (meets || i >= start)) {
        roles[i] = Role::access;
      } else if (i >= start && (is_barrier(s) || is_any(s, {"ret", "exit"}))) {
        roles[i] = Role::meeting;
      }
    }
    result_.roles = std::move(roles);
    return result_;
  }

 private:
  void note(const std::string& text) {
    if (std::ranges::find(result_.notes, text) == result_.notes.end()) result_.notes.push_back(text);
  }

  [[nodiscard]] const Function* find(const std::string& name) const {
    const auto found = std::ranges::find(module_.functions, name, &Function::name);
    return found == module_.functions.end() ? nullptr : &*found;
  }

  /// Whether `holds` for a statement of the function or of one that it calls. It is `otherwise` for an unknown
  /// function.
  template <class Holds>
  bool reaches(const std::string& name, const Holds& holds, bool otherwise, std::set<std::string>& seen) const {
    // CUDA's own: printf, assert, the heap, and the slow paths of its mathematics, which read constant tables.
    if (name == "vprintf" || name == "__assertfail" || name == "malloc" || name == "free" ||
        name.starts_with("__internal_") || !seen.insert(name).second)
      return false;
    const Function* function = find(name);
    if (function == nullptr) return otherwise;
    return std::ranges::any_of(function->body, [&](const Statement& s) {
      return holds(s) || (s.is("call") && reaches(callee_of(s), holds, otherwise, seen));
    });
  }

  void note_adds_in(const std::string& callee) {
    if (std::set<std::string> seen; reaches(callee, is_float_add, false, seen))
      note("the adds in a function that it calls stay as they are, because that is not inlined");
  }

  void index_registers() {
    for (const Statement& s : body_) {
      const bool writes = !s.operands.empty() && !s.operands[0].starts_with('[') && !is_any(s, {"bar", "barrier"});
      for (std::size_t k = 0; k < s.operands.size(); ++k) {
        for (const std::string& name : names_in(s.operands[k]))
          k == 0 && writes ? static_cast<void>(writers_.emplace(name, &s)) : static_cast<void>(read_.insert(name));
      }
    }
  }

  /// Whether an operand holds the bits of a floating-point sum, moved or packed so many times at most.
  [[nodiscard]] bool is_float_sum(const std::string& operand, int steps) const {
    for (const std::string& name : names_in(operand)) {
      for (auto [each, end] = writers_.equal_range(name); steps > 0 && each != end; ++each) {
        const Statement& s = *each->second;
        if (is_any(s, {"add", "fma"}) && has_float_type(s)) return true;
        if (is_any(s, {"mov", "cvt", "or", "and", "shl", "prmt", "selp"}) &&
            std::any_of(s.operands.begin() + 1, s.operands.end(),
                        [&](const std::string& from) { return is_float_sum(from, steps - 1); }))
          return true;
      }
    }
    return false;
  }

  bool can_wait(const Statement& add) {
    if (add.has("shared")) {
      note("its adds in shared memory stay as they are");
      return false;
    }
    const std::vector<std::string> results = add.is("atom") ? names_in(add.operands.at(0)) : std::vector<std::string>();
    if (std::ranges::none_of(results, [&](const std::string& name) { return read_.contains(name); })) return true;
    Surveyor apart(module_, kernel_);
    apart.writers_ = writers_;
    apart.follow(add.address());
    const auto& pointers = apart.result_.pointers;
    const std::string where =
        pointers.size() == 1 ? " through argument " + std::to_string(pointers.begin()->first + 1) : "";
    note("an add" + where + " stays as it is: the kernel uses the value that it returns");
    return false;
  }

  /// The first statement that a thread can reach once it has been at `start`, by way of any branch back.
  [[nodiscard]] std::size_t earliest_after(std::size_t start) const {
    std::unordered_map<std::string, std::size_t> labels;
    for (std::size_t i = 0; i < body_.size(); ++i) {
      if (body_[i].kind == Statement::Kind::label) labels.emplace(body_[i].text, i);
    }
    for (std::size_t i = body_.size(); i-- > start;) {
      if (body_[i].is("brx")) return 0;
      if (body_[i].is("bra")) start = std::min(start, labels[body_[i].operands.at(0)]);
    }
    return start;
  }

  [[nodiscard]] std::string obstacle_from(std::size_t start) const {
    if (module_.is_debug) return "it is compiled for debugging, with -G";
    if (module_.target < 70) return "it is compiled for a GPU from before Volta";
    const auto later = std::span(body_).subspan(start);
    if (std::ranges::any_of(later, is_fence))
      return "a fence follows them, so a sum may be read before the kernel ends";
    const auto is_hidden = [](const Statement& s) {
      return is_access(s) || is_bulk_access(s) || is_fence(s) || is_barrier(s) || s.is("exit");
    };
    for (const Statement& s : std::ranges::any_of(later, is_barrier) ? std::span(body_) : later) {
      if (is_bulk_access(s)) return "it also has '" + s.words[0] + "' instructions, whose addresses cannot be watched";
      if (std::set<std::string> seen; s.is("call") && reaches(callee_of(s), is_hidden, true, seen))
        return "it calls a function that is not inlined, and may read a sum";
    }
    return "";
  }

  /// Walks back from an address to the arguments and variables that it is an offset from.
  void follow(const std::string& address) {
    std::vector<std::string> open = names_in(address);
    while (!open.empty()) {
      const std::string name = std::move(open.back());
      open.pop_back();
      if (!followed_.insert(name).second) continue;
      if (const auto found = module_.variables.find(name); found != module_.variables.end())
        result_.variable_bytes += found->second;
      for (auto [each, end] = writers_.equal_range(name); each != end; ++each) follow(*each->second, name, open);
    }
  }

  void follow(const Statement& s, const std::string& name, std::vector<std::string>& open) {
    if (s.is("cvta") && s.has("shared")) return note("its adds in shared memory stay as they are");
    if (s.is("ld") || is_any(s, {"shfl", "atom"})) {
      if (!note_argument(s, name)) result_.has_other_targets = true;
    } else if (is_any(s, {"mov", "cvta", "add", "sub", "and", "or", "selp", "mad"})) {
      for (std::size_t k = s.is("mad") ? 3 : 1; k < (s.is("selp") ? 3 : s.operands.size()); ++k)
        std::ranges::move(names_in(s.operands[k]), std::back_inserter(open));
    }
  }

  bool note_argument(const Statement& load, const std::string& result) {
    const std::string address = load.address();
    const std::string base = address.substr(0, address.find('+'));
    const auto found = std::ranges::find_if(kernel_.parameters,
                                            [&](const std::string& each) { return names_in(each).back() == base; });
    if (!load.has("param") || found == kernel_.parameters.end() || bytes_of_type(load.words.back()) != 8) return false;
    const std::vector<std::string> results = names_in(load.operands[0]);
    const std::size_t offset = base == address ? 0 : std::strtoull(&address[base.size() + 1], nullptr, 0);
    result_.pointers.emplace(found - kernel_.parameters.begin(),
                             offset + 8 * (std::ranges::find(results, result) - results.begin()));
    return true;
  }

  const Module& module_;
  const Function& kernel_;
  const std::vector<Statement>& body_;
  std::unordered_multimap<std::string, const Statement*> writers_;
  std::set<std::string> read_;
  std::set<std::string> followed_;
  Survey result_;
};

}  // namespace

Survey survey(const Module& module, const Function& kernel) { return Surveyor(module, kernel).run(); }

}  // namespace ordito::atomics
