#include "compare/match/match_rows.hpp"

#include <oneapi/tbb/parallel_sort.h>

#include <numeric>
#include <unordered_map>

#include "compare/match/key_tree.hpp"

namespace ordito::compare {
namespace {

/// Rows with more columns than this are searched by their first ones.
constexpr std::size_t kMostDimensions = 64;
constexpr std::size_t kCandidates = 16;
constexpr double kWorthAnotherGlance = 0.25;

KeyTree::MakeKey keys_of(const Fields& fields, Side side) {
  return [&fields, side](Row row, std::span<double> key) {
    for (std::size_t k = 0; k < key.size(); ++k) key[k] = fields[k].rule.key((fields[k].*side)[row]);
  };
}

void match_equal_rows(const Fields& fields, std::span<const Row> rows_a, std::span<const Row> rows_b,
                      Pairing& pairing) {
  const auto sorted = [&](std::span<const Row> rows, Side side) {
    std::vector<std::pair<std::uint64_t, Row>> hashes;
    hashes.reserve(rows.size());
    for (const Row row : rows) hashes.emplace_back(row_hash(fields, side, row), row);
    tbb::parallel_sort(hashes.begin(), hashes.end());
    return hashes;
  };
  const auto a = sorted(rows_a, &Field::a);
  const auto b = sorted(rows_b, &Field::b);
  for (std::size_t i = 0, j = 0; i < a.size() && j < b.size();) {
    if (a[i].first == b[j].first) {
      pairing.pair(a[i++].second, b[j++].second);
    } else {
      ++(a[i].first < b[j].first ? i : j);
    }
  }
}

/// Pairs the rows that a short search finds a partner for, and gives their share. A partner that is much nearer than
/// all others is found so. Long searches among taken rows would cost more than new trees of those that are left.
double match_at_a_glance(const Fields& fields, std::size_t dimensions, double radius, Pairing& pairing) {
  constexpr std::size_t kSteps = 4;
  const KeyTree nearby(unpaired(pairing.in_b), dimensions, keys_of(fields, &Field::a));
  KeyTree tree(unpaired(pairing.in_a), dimensions, keys_of(fields, &Field::b));
  double share = 0;
  for (std::size_t i = 0; i < nearby.rows().size(); ++i) {
    const Row a = nearby.rows()[i];
    for (const Row b : tree.nearest({nearby.key(i), radius, 1, pairing.in_a, kSteps})) {
      if (!std::isinf(radius) && row_excess(fields, a, b) > 1) continue;
      pairing.pair(a, b);
      share += 1 / static_cast<double>(nearby.rows().size());
    }
  }
  return share;
}

class NearMatcher {
 public:
  NearMatcher(const Fields& fields, std::span<const Row> rows_b, Pairing& pairing)
      : fields_(fields),
        pairing_(pairing),
        key_(std::min(fields.size(), kMostDimensions)),
        tree_(rows_b, key_.size(), keys_of(fields, &Field::b)) {}

  void take_nearest_free(Row a, std::span<const double> key) {
    for (const Row b : tree_.nearest({key, kKeyRadius, kCandidates, pairing_.in_a})) {
      if (row_excess(fields_, a, b) <= 1) return pairing_.pair(a, b);
    }
  }

  /// A row may have lost its partner to a neighbour. Looks for chains of rows that can each move on to another, and
  /// says whether it found any. Each row is entered once, so a call takes linear time.
  bool augment(std::span<const Row> starts) {
    reached_from_.assign(pairing_.in_a.size(), kNoRow);
    std::vector<std::pair<Row, Row>> queue;  // With the start of each.
    for (const Row start : starts) queue.emplace_back(start, start);
    bool found = false;
    for (std::size_t next = 0; next < queue.size(); ++next) {
      const auto [a, start] = queue[next];
      if (pairing_.in_b[start] != kNoRow) continue;
      for (Row b : neighbours_of(a)) {
        if (reached_from_[b] != kNoRow) continue;
        reached_from_[b] = a;
        if (pairing_.in_a[b] != kNoRow) {
          queue.emplace_back(pairing_.in_a[b], start);
          continue;
        }
        while (b != kNoRow) {
          const Row given_up = pairing_.in_b[reached_from_[b]];
          pairing_.pair(reached_from_[b], b);
          b = given_up;
        }
        found = true;
        break;
      }
    }
    return found;
  }

 private:
  /// In a crowd the nearest may all be taken, so the nearest free ones come too.
  const std::vector<Row>& neighbours_of(Row a) {
    const auto [entry, is_new] = neighbours_.try_emplace(a);
    if (!is_new) return entry->second;
    keys_of(fields_, &Field::a)(a, key_);
    std::vector<Row> rows = tree_.nearest({key_, kKeyRadius, kCandidates, pairing_.in_a});
    for (const Row b : tree_.nearest({key_, kKeyRadius, 4 * kCandidates, {}})) rows.push_back(b);
    std::ranges::copy_if(rows, std::back_inserter(entry->second),
                         [&](Row b) { return row_excess(fields_, a, b) <= 1; });
    return entry->second;
  }

  const Fields& fields_;
  Pairing& pairing_;
  std::vector<double> key_;
  KeyTree tree_;
  std::unordered_map<Row, std::vector<Row>> neighbours_;
  std::vector<Row> reached_from_;
};

}  // namespace

Pairing Pairing::in_order(std::size_t rows) {
  Pairing pairing(rows, rows);
  std::iota(pairing.in_b.begin(), pairing.in_b.end(), 0);
  pairing.in_a = pairing.in_b;
  return pairing;
}

void Pairing::pair_as(const Pairing& part, std::span<const Row> rows_a, std::span<const Row> rows_b) {
  for (std::size_t i = 0; i < part.in_b.size(); ++i) {
    if (part.in_b[i] != kNoRow) pair(rows_a[i], rows_b[part.in_b[i]]);
  }
}

std::optional<Row> Pairing::first_displaced() const {
  for (Row a = 0; a < in_b.size(); ++a) {
    if (in_b[a] != a && in_b[a] != kNoRow) return a;
  }
  return std::nullopt;
}

std::vector<Row> unpaired(std::span<const Row> partners) {
  std::vector<Row> rows;
  for (Row row = 0; row < partners.size(); ++row) {
    if (partners[row] == kNoRow) rows.push_back(row);
  }
  return rows;
}

void match_rows(const Fields& fields, Pairing& pairing) {
  const std::vector<Row> rows_b = unpaired(pairing.in_a);
  match_equal_rows(fields, unpaired(pairing.in_b), rows_b, pairing);
  if (unpaired(pairing.in_b).empty() || unpaired(pairing.in_a).empty()) return;

  const std::size_t dimensions = std::min(fields.size(), kMostDimensions);
  while (match_at_a_glance(fields, dimensions, kKeyRadius, pairing) > kWorthAnotherGlance) continue;
  const KeyTree nearby(unpaired(pairing.in_b), dimensions, keys_of(fields, &Field::a));
  if (nearby.rows().empty()) return;
  NearMatcher matcher(fields, rows_b, pairing);
  for (std::size_t i = 0; i < nearby.rows().size(); ++i) matcher.take_nearest_free(nearby.rows()[i], nearby.key(i));
  while (!unpaired(pairing.in_a).empty() && matcher.augment(unpaired(pairing.in_b))) continue;
}

void match_remaining_rows(const Fields& fields, std::size_t dimensions, Pairing& pairing) {
  if (fields.empty()) return;
  dimensions = std::min({dimensions, fields.size(), kMostDimensions});
  while (match_at_a_glance(fields, dimensions, HUGE_VAL, pairing) > kWorthAnotherGlance) continue;
  // What is left lies far from anything free, so one partner is as good as another.
  const KeyTree ours(unpaired(pairing.in_b), dimensions, keys_of(fields, &Field::a));
  const KeyTree theirs(unpaired(pairing.in_a), dimensions, keys_of(fields, &Field::b));
  for (std::size_t i = 0; i < std::min(ours.rows().size(), theirs.rows().size()); ++i)
    pairing.pair(ours.rows()[i], theirs.rows()[i]);
}

}  // namespace ordito::compare
