// Python's pickles, protocols 2 to 5, as data. No name is imported and no call is made: a call is only written down.
#pragma once

#include <deque>

#include "formats/source.hpp"

namespace ordito::formats {

struct Pickled {
  enum class Kind {
    none,
    truth,
    whole,
    long_whole,
    real,
    text,
    bytes,
    list,
    tuple,
    set,
    dict,
    global,
    call,
    reference
  };

  Kind kind = Kind::none;
  std::int64_t whole = 0;              ///< Or the bits of a real.
  std::string_view text = {};          ///< Of text, bytes and a long number; a global's name.
  std::vector<Pickled*> items = {};    ///< What was appended. For a call, they follow the callee and the arguments.
  std::vector<Pickled*> entries = {};  ///< Keys and values in turn.
  Pickled* state = nullptr;            ///< For a reference, the id that the writer's code resolves; a global's module.

  /// "module.name" of a global, or of the one that a call calls; else empty.
  [[nodiscard]] std::string full_name() const;
  /// A call whose result was given no items, entries or state.
  [[nodiscard]] bool is_bare_call() const {
    return kind == Kind::call && items.size() == 2 && entries.empty() && state == nullptr;
  }
};

/// Owns the objects of any number of pickles.
class Unpickler {
 public:
  explicit Unpickler(Allowance& allowance) : allowance_(allowance) {}

  /// Takes one pickle from the start of `bytes`, which must outlive this. Throws Unsupported at an unknown opcode.
  [[nodiscard]] const Pickled& load(std::string_view& bytes);

  [[nodiscard]] Pickled* add(Pickled object);
  [[nodiscard]] const std::deque<Pickled>& objects() const { return objects_; }
  /// One more value that the pickle spells out, whether or not it has an object of its own.
  void count_use();
  [[nodiscard]] std::size_t uses() const { return uses_; }

 private:
  Allowance& allowance_;
  std::deque<Pickled> objects_;
  std::size_t uses_ = 0;
  int depth_ = 0;
};

}  // namespace ordito::formats
