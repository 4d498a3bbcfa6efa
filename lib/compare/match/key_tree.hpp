// A k-d tree (Bentley, 1975) for finding rows by distance. Sorting cannot do that, because noise changes the order.
#pragma once

#include <functional>

#include "compare/fields.hpp"

namespace ordito::compare {

/// The distance between two keys is their largest difference in any dimension.
class KeyTree {
 public:
  using MakeKey = std::function<void(Row row, std::span<double> key)>;

  KeyTree(std::span<const Row> rows, std::size_t dimensions, const MakeKey& make_key);

  struct Search {
    std::span<const double> key;
    double radius;
    std::size_t most;
    /// Rows whose entry is not kNoRow are left out. Such a row must stay so, since the tree forgets it. May be empty.
    std::span<const Row> taken;
    std::size_t most_steps = SIZE_MAX;  ///< Ways down the tree, those that end among taken rows too.
  };

  /// The nearest rows, nearest first. The work is bounded: among very many at nearly equal distance, some may be
  /// missed.
  [[nodiscard]] std::vector<Row> nearest(const Search& search);

  /// The rows, in an order that keeps near ones together.
  [[nodiscard]] std::span<const Row> rows() const { return rows_; }
  [[nodiscard]] std::span<const double> key(std::size_t place) const {
    return {&keys_[place * dimensions_], dimensions_};
  }

 private:
  struct Node {
    double split = 0;
    std::uint32_t axis = 0;
    bool all_taken = false;
  };
  /// A node that a search has yet to enter. The greatest goes first: the nearest and, among those, the deepest.
  struct Branch {
    double distance;  ///< None of its rows is nearer.
    std::size_t node, begin, end;

    bool operator<(const Branch& other) const {
      return distance != other.distance ? distance > other.distance : node < other.node;
    }
  };
  struct Entry;
  struct Walk;

  void build(std::size_t node, std::span<Entry> entries, const std::vector<double>& keys);
  void build_on_copy(std::size_t node, std::span<Entry> entries, const std::vector<double>& keys);
  void descend(Branch branch, Walk& walk);
  void visit_leaf(std::size_t node, std::size_t begin, std::size_t end, Walk& walk);

  std::size_t dimensions_;
  std::vector<Row> rows_;
  std::vector<double> keys_;
  std::vector<Node> nodes_;  ///< Node i has the children 2i and 2i + 1, which halve its range of rows.
  std::vector<std::pair<double, Row>> found_;
  std::vector<Branch> waiting_;  ///< A heap.
};

}  // namespace ordito::compare
