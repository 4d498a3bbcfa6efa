// How control and values move through a function.
#pragma once

#include <algorithm>
#include <functional>
#include <set>
#include <span>
#include <unordered_map>

#include "ptx/statement.hpp"

namespace ordito::ptx {

/// One for each statement.
using Marks = std::vector<bool>;

/// Whether any statement has both marks.
[[nodiscard]] inline bool overlap(const Marks& some, const Marks& others) {
  return !std::ranges::equal(some, others, [](bool a, bool b) { return !a || !b; });
}

class Blocks {
 public:
  struct Block {
    std::size_t begin;
    std::size_t end;
    std::vector<std::size_t> next = {};  ///< The one that follows it in the text comes first.
    std::vector<std::size_t> previous = {};
  };

  explicit Blocks(std::span<const Statement> body);

  [[nodiscard]] std::span<const Block> all() const { return blocks_; }

  /// The statements that a thread can reach once it has been at a marked one, if it goes past none of the `stops`.
  [[nodiscard]] Marks after(const Marks& marked, const Marks& stops = {}) const { return spread(marked, stops, true); }
  /// Those from which it can reach a marked one.
  [[nodiscard]] Marks before(const Marks& marked, const Marks& stops = {}) const {
    return spread(marked, stops, false);
  }
  [[nodiscard]] Marks after(std::size_t statement, const Marks& stops = {}) const;
  [[nodiscard]] bool is_in_loop(std::size_t statement, const Marks& stops = {}) const {
    return after(statement, stops)[statement];
  }

  /// Of the loops that have a marked statement.
  struct Turns {
    Marks jumps_back;  ///< Such a loop begins again if this is a branch, and is taken,
    Marks falls_back;  ///< or if the thread goes on from here in the text.
    Marks early;       ///< Those that a marked one leads to only by another turn of a loop that they lie in.
  };
  [[nodiscard]] Turns turns_around(const Marks& marked) const;

 private:
  struct Loop {
    std::size_t head;
    std::vector<std::size_t> ends = {};
    std::vector<bool> has = {};  ///< One for each block.
  };

  /// Those that are entered at their head alone.
  [[nodiscard]] std::vector<Loop> loops() const;
  [[nodiscard]] Marks spread(const Marks& marked, const Marks& stops, bool forward) const;

  std::vector<Block> blocks_;
};

/// The statements over which the carry flag must last. It does not outlast a call, which our code may make.
[[nodiscard]] Marks carrying(std::span<const Statement> body);

class Values {
 public:
  explicit Values(std::span<const Statement> body);

  [[nodiscard]] std::span<const Statement* const> writers_of(const std::string& name) const {
    return of(writers_, name);
  }
  [[nodiscard]] std::span<const Statement* const> readers_of(const std::string& name) const {
    return of(readers_, name);
  }
  [[nodiscard]] bool is_result_used(const Statement& statement) const;

  /// All the statements that read what it writes, at any remove.
  [[nodiscard]] std::set<const Statement*> dependents_of(const Statement& statement) const;

  /// Visits the statements that make an operand, and goes on through those operands of each that `visit` gives. Returns
  /// the names that nothing writes, such as those of variables.
  std::set<std::string> trace_back(const std::string& operand,
                                   const std::function<Operands(const Statement&)>& visit) const;

 private:
  using Index = std::unordered_map<std::string, std::vector<const Statement*>>;

  [[nodiscard]] static std::span<const Statement* const> of(const Index& index, const std::string& name);

  Index writers_;
  Index readers_;
};

}  // namespace ordito::ptx
