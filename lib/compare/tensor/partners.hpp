// Arrays with equally many rows are one table, whose rows may move only together. Numbers of those rows must have been
// renumbered to match. Anything else that has an entry for each row holds them in place.
#pragma once

#include "compare/tensor/tensors.hpp"
#include "data/content.hpp"

namespace ordito::compare {

/// An array of two results, or labels that stand for the items of a list.
struct Partner {
  enum class Role {
    leads,    ///< Its rows may come in another order.
    follows,  ///< It counts only beside one of its length that leads.
    stays,    ///< Its order is data.
    opaque,   ///< It may hold anything. Its tensors are empty, but may have its bytes for a length.
  };

  std::string name;
  Role role = Role::opaque;
  std::array<Tensor, 2> tensors = {};  ///< Of one shape and type.
  Limits limits = {};
  bool moves_alone = false;  ///< Even with no partner, as points do.
  Comparison found = {};     ///< With the rows in place, until they are explained.
  /// The numbered groups or files of a series may each have an order of their own. Its name has # for the numbers.
  std::string series = {};
  std::string step = {};

  bool is_explained = false;  ///< `found` is under another order, or other numbers.
  std::string obstacle = {};  ///< Why its rows may not move.

  [[nodiscard]] std::size_t rows() const { return tensors[0].shape.empty() ? 0 : tensors[0].shape[0]; }
  [[nodiscard]] std::size_t width() const { return tensors[0].size() / rows(); }
  /// Whether the obstacle is worth telling: its own rows are those of the other side, in another order.
  [[nodiscard]] bool is_held() const;
};

/// It leads if its rows can move at all. None unless they have rows, and one shape and type.
[[nodiscard]] std::optional<Partner> partner_of(const std::string& name, const Tensor& a, const Tensor& b,
                                                const Limits& limits);

/// For equally many things on each side that are known by a hash of each. It follows.
[[nodiscard]] Partner partner_of(const std::string& name, const std::array<std::vector<std::int64_t>, 2>& labels);

/// Adds the lists of two trees that have one of those lengths, and those of whole numbers. Lists with the
/// same items in any order are taken out of the trees, and may move along.
void add_lists(Tree& a, Tree& b, const std::string& name, const std::set<std::size_t>& lengths,
               const Tolerance& tolerance, std::vector<Partner>& partners);

/// Those of the partners that lead.
[[nodiscard]] std::set<std::size_t> lengths_of(std::span<const Partner> partners);

/// Looks for one order for each length that explains what differs.
void explain_by_order(std::vector<Partner>& partners);

}  // namespace ordito::compare
