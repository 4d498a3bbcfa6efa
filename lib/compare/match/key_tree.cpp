#include "compare/match/key_tree.hpp"

#include <oneapi/tbb/parallel_for.h>
#include <oneapi/tbb/parallel_invoke.h>

#include <algorithm>
#include <utility>

namespace ordito::compare {
namespace {

constexpr std::size_t kLeaf = 16;
constexpr std::size_t kMostLeaves = 128;

}  // namespace

struct KeyTree::Entry {
  double coordinate;
  std::size_t place;
};

struct KeyTree::Walk {
  const Search& search;
  double radius;
  std::size_t leaves = 0;
};

KeyTree::KeyTree(std::span<const Row> rows, std::size_t dimensions, const MakeKey& make_key)
    : dimensions_(dimensions), rows_(rows.size()), nodes_(2 * std::bit_ceil(rows.size() / kLeaf + 1)) {
  std::vector<double> keys(rows.size() * dimensions);
  std::vector<Entry> entries(rows.size());
  tbb::parallel_for(std::size_t{0}, rows.size(), [&](std::size_t i) {
    make_key(rows[i], {&keys[i * dimensions], dimensions});
    entries[i].place = i;
  });
  build(1, entries, keys);
  keys_.resize(keys.size());
  tbb::parallel_for(std::size_t{0}, rows.size(), [&](std::size_t i) {
    rows_[i] = rows[entries[i].place];
    std::copy_n(&keys[entries[i].place * dimensions], dimensions, &keys_[i * dimensions]);
  });
}

void KeyTree::build(std::size_t node, std::span<Entry> entries, const std::vector<double>& keys) {
  if (entries.size() <= kLeaf) return;
  if (constexpr std::size_t kFewerBy = 16;
      dimensions_ > 0 && entries.size() > 1024 && entries.size() * dimensions_ * kFewerBy <= keys.size())
    return build_on_copy(node, entries, keys);
  // The axis on which a sample is widest between its quartiles or, failing that, its ends.
  constexpr std::size_t kSample = 8;
  std::pair widest{-1.0, -1.0};
  std::size_t axis = 0;
  for (std::size_t k = 0; k < dimensions_; ++k) {
    std::array<double, kSample> sample{};
    for (std::size_t i = 0; i < kSample; ++i)
      sample[i] = keys[entries[i * entries.size() / kSample].place * dimensions_ + k];
    std::sort(sample.begin(), sample.end());
    const std::pair width{std::min(sample[4] - sample[1], sample[6] - sample[3]), sample[7] - sample[0]};
    if (width > widest) std::tie(widest, axis) = std::pair{width, k};
  }
  for (Entry& entry : entries) entry.coordinate = keys[entry.place * dimensions_ + axis];
  const std::size_t half = entries.size() / 2;
  std::nth_element(entries.begin(), entries.begin() + static_cast<std::ptrdiff_t>(half), entries.end(),
                   [](const Entry& a, const Entry& b) { return a.coordinate < b.coordinate; });
  nodes_[node] = {entries[half].coordinate, static_cast<std::uint32_t>(axis)};
  const auto low = [&] { build(2 * node, entries.first(half), keys); };
  const auto high = [&] { build(2 * node + 1, entries.subspan(half), keys); };
  if (entries.size() > 4096) {
    tbb::parallel_invoke(low, high);
  } else {
    low();
    high();
  }
}

/// A part whose keys lie together stays in the cache.
void KeyTree::build_on_copy(std::size_t node, std::span<Entry> entries, const std::vector<double>& keys) {
  std::vector<double> copy(entries.size() * dimensions_);
  std::vector<std::size_t> places(entries.size());
  for (std::size_t i = 0; i < entries.size(); ++i) {
    places[i] = std::exchange(entries[i].place, i);
    for (std::size_t k = 0; k < dimensions_; ++k) copy[i * dimensions_ + k] = keys[places[i] * dimensions_ + k];
  }
  build(node, entries, copy);
  for (Entry& entry : entries) entry.place = places[entry.place];
}

std::vector<Row> KeyTree::nearest(const Search& search) {
  found_.clear();
  Walk walk{search, search.radius};
  waiting_.assign({{0, 1, 0, rows_.size()}});
  for (std::size_t step = 0; step < search.most_steps && walk.leaves < kMostLeaves; ++step) {
    if (waiting_.empty() || waiting_.front().distance >= walk.radius) break;
    std::pop_heap(waiting_.begin(), waiting_.end());
    const Branch branch = waiting_.back();
    waiting_.pop_back();
    descend(branch, walk);
  }
  std::vector<Row> rows(found_.size());
  std::transform(found_.begin(), found_.end(), rows.begin(), [](const auto& found) { return found.second; });
  return rows;
}

/// Goes down to the leaf nearest to the key, and leaves the other side of each split for later.
void KeyTree::descend(Branch branch, Walk& walk) {
  while (walk.search.taken.empty() || !nodes_[branch.node].all_taken) {
    const auto [distance, node, begin, end] = branch;
    if (end - begin <= kLeaf) return visit_leaf(node, begin, end, walk);
    const std::size_t middle = begin + (end - begin) / 2;
    const double offset = walk.search.key[nodes_[node].axis] - nodes_[node].split;
    branch = {distance, 2 * node, begin, middle};
    Branch other{distance, 2 * node + 1, middle, end};
    if (offset >= 0) std::swap(branch, other);
    other.distance = std::max(distance, std::abs(offset));
    if (other.distance >= walk.radius) continue;
    waiting_.push_back(other);
    std::push_heap(waiting_.begin(), waiting_.end());
  }
}

void KeyTree::visit_leaf(std::size_t node, std::size_t begin, std::size_t end, Walk& walk) {
  const Search& search = walk.search;
  const auto is_taken = [&](Row row) { return !search.taken.empty() && search.taken[row] != kNoRow; };
  bool found_free = false;
  for (std::size_t i = begin; i < end; ++i) {
    double distance = 0;
    for (std::size_t k = 0; k < dimensions_ && distance < walk.radius; ++k) {
      distance = std::max(distance, std::abs(keys_[i * dimensions_ + k] - search.key[k]));
    }
    if (distance >= walk.radius || is_taken(rows_[i])) continue;
    found_free = true;
    const std::pair found{distance, rows_[i]};
    found_.insert(std::upper_bound(found_.begin(), found_.end(), found), found);
    if (found_.size() > search.most) found_.pop_back();
    if (found_.size() == search.most) walk.radius = found_.back().first;
  }
  if (found_free || search.taken.empty() || !std::all_of(rows_.data() + begin, rows_.data() + end, is_taken)) {
    ++walk.leaves;
    return;
  }
  nodes_[node].all_taken = true;
  for (; node > 1 && nodes_[node ^ 1].all_taken; node /= 2) nodes_[node / 2].all_taken = true;
}

}  // namespace ordito::compare
