// Which step and product of one followed run stands for which of another.
#pragma once

#include <set>

#include "process/record.hpp"

namespace ordito::run {

using Tokens = std::set<std::string, std::less<>>;

class Pairing {
 public:
  Pairing(const process::Record& first, const process::Record& second);

  /// These take numbers of the first run, and give those of the second.
  [[nodiscard]] std::optional<std::size_t> step(std::size_t number) const { return steps_[number]; }
  [[nodiscard]] std::optional<std::size_t> product(std::size_t number) const { return products_[number]; }

  /// Whether a text of the first run and one of the second differ in temporary names at most.
  [[nodiscard]] bool alike(std::string_view first, std::string_view second) const;
  /// Likewise for a word of a command, in which any path may be temporary.
  [[nodiscard]] bool alike_words(std::string_view first, std::string_view second) const;

 private:
  void pair_steps(const process::Record& first, const process::Record& second);
  void pair_products(const process::Record& first, const process::Record& second);

  Tokens unshared_;   ///< In the commands or paths of one run alone.
  Tokens temporary_;  ///< Those of them that are in paths.
  std::vector<std::optional<std::size_t>> steps_;
  std::vector<std::optional<std::size_t>> products_;
};

}  // namespace ordito::run
