// Rows move only with their partners: the other arrays and lists of their length, and whatever refers to them by
// number.
#pragma once

#include "compare/tensor/tensors.hpp"
#include "data/content.hpp"

namespace ordito::compare {

/// An array of two results, or labels that stand for the items of a list.
struct Partner {
  enum class Role {
    leads,    ///< Its rows may come in another order.
    follows,  ///< It counts only beside one of its length that leads, as lines of text do.
    stays,    ///< Its order is data.
    counts,   ///< The whole numbers of a tree, which may be those of rows.
    opaque,   ///< It has no tensors, and may hold anything.
  };

  std::string name;
  Role role = Role::opaque;
  std::array<Tensor, 2> tensors = {};  ///< Of one shape and type.
  Comparison found = {};               ///< With the rows in place, until they are explained.
  /// Numbered groups whose members are called alike, as time steps are, may each have an order of their own.
  std::string group = {};
  std::string member = {};

  bool is_explained = false;  ///< `found` is under another order, or other numbers.
  std::string obstacle = {};  ///< Why its rows may not move.

  [[nodiscard]] std::size_t rows() const { return tensors[0].shape.empty() ? 0 : tensors[0].shape[0]; }
  [[nodiscard]] std::size_t width() const { return tensors[0].size() / rows(); }
  [[nodiscard]] bool may_move() const { return role <= Role::follows; }
};

[[nodiscard]] inline bool is_numbered(const std::string& group) {
  return group.find_first_of("0123456789") != std::string::npos;
}

/// It leads if its rows can move at all. None unless they have one shape and type.
[[nodiscard]] std::optional<Partner> partner_of(const std::string& name, const Tensor& a, const Tensor& b);

/// For things that are known by a hash of each.
[[nodiscard]] Partner partner_of(const std::string& name, const std::array<std::vector<std::int64_t>, 2>& labels);

/// Adds the lists of two trees that have one of those lengths, and those of whole numbers. With `takes`, lists with
/// the same items in another order are taken out of the trees, and may move along.
void add_lists(Tree& a, Tree& b, const std::string& name, const std::set<std::size_t>& lengths, bool takes,
               std::vector<Partner>& partners);

/// Looks for one order for each length that explains what differs.
void explain_by_order(std::span<Partner> partners, const Tolerance& tolerance);

/// The lengths of those whose rows differ from each other and stayed in place, with a name for each.
[[nodiscard]] std::map<std::size_t, std::string> still_rows_of(std::span<const Partner> partners);

}  // namespace ordito::compare
