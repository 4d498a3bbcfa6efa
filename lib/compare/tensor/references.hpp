// Which arrays may count on the order of another's rows.
#pragma once

#include "compare/fields.hpp"
#include "compare/tensor/partners.hpp"

namespace ordito::compare {

[[nodiscard]] bool has_equal_rows(const Tensor& tensor);

class References {
 public:
  explicit References(std::span<Partner> partners);

  /// One that has an entry for each of so many rows, and cannot move with them. Null if there is none.
  [[nodiscard]] const Partner* follower_of(std::size_t rows) const;

  /// Those whose values may be numbers of so many rows. If `group` is given, not those that belong to others.
  [[nodiscard]] std::vector<Partner*> indices_of(std::size_t rows, const std::string* group) const;

  /// Whether its rows may hold the numbers of its own rows, as lists of neighbours do.
  [[nodiscard]] bool refers_to_itself(const Partner& partner) const;

  /// Its first tensor with each number as `in_b` has it, counting from 0 or from 1: each way that is possible.
  [[nodiscard]] std::vector<Tensor> renumbered(const Partner& index, std::span<const Row> in_b) const;

 private:
  struct Numbers {
    double least = HUGE_VAL;  ///< But for those that stand for none, such as -1.
    double most = 0;
    double most_of_a_column = 0;         ///< The least such. Other columns may hold ids or years.
    std::set<std::size_t> targets = {};  ///< The lengths that it can be for. None stands for any that is enough.
  };

  void note_followers(const Partner& partner);
  [[nodiscard]] std::optional<Numbers> numbers_in(const Partner& partner) const;
  void find_targets(const Partner& index, Numbers& numbers) const;

  std::map<std::string, std::set<std::size_t>> lengths_of_groups_;
  std::set<std::size_t> lengths_;
  std::map<std::size_t, std::size_t> axes_;  ///< How many have each size.
  std::map<std::size_t, const Partner*> followers_;
  const Partner* opaque_ = nullptr;
  std::map<const Partner*, Numbers> numbers_;
  std::map<std::size_t, std::map<std::string, std::vector<Partner*>>> bound_;  ///< By length and group, if it has one.
  std::multimap<double, Partner*> loose_;                                      ///< By their largest number.
};

}  // namespace ordito::compare
