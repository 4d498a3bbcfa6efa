// The code of a twin that keeps its sums in shared memory, in words as sums/wide_word.hpp has them.
#pragma once

#include "ptx/analysis.hpp"

namespace ordito::ptx {

class WideWords {
 public:
  WideWords(const Analysis& analysis, Emitter& emitter) : variables_(analysis.wide_variables), emitter_(emitter) {}

  [[nodiscard]] bool empty() const { return variables_.empty(); }
  /// How much they have grown.
  [[nodiscard]] int bytes() const;

  /// For snippets::kMoveIn. What another block has left could look like the address of a long sum.
  [[nodiscard]] std::string clear() const;
  /// Of a double to the word whose generic address is in `key`.
  [[nodiscard]] std::string add(const std::string& variable, const std::string& key, const std::string& term,
                                bool merges) const;
  /// In place of a load or a store, whose generic address is in %o_key.
  [[nodiscard]] std::string access(const std::string& variable, const Statement& s) const;
  /// Has the kernel's own addresses lie in the new variables.
  void rename_in(std::vector<Statement>& body) const;

 private:
  [[nodiscard]] std::string name_of(const std::string& variable) const;
  [[nodiscard]] std::string find(const std::string& variable, const std::string& key) const;

  const std::map<std::string, Layout>& variables_;
  Emitter& emitter_;
};

}  // namespace ordito::ptx
