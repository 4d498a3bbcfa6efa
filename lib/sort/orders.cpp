// Records are sorted by position and bytes, and faces by their corners. Equal records, as at a seam, are told apart by
// the order in which the faces come to use them.
#include "sort/orders.hpp"

#include <oneapi/tbb/parallel_for.h>
#include <oneapi/tbb/parallel_sort.h>

#include <charconv>
#include <numeric>
#include <ostream>

#include "arith/random.hpp"
#include "base/error.hpp"
#include "base/names.hpp"

namespace ordito::sort {
namespace {

/// For each record, the place of the first that is equal to it.
Numbers ranks_of(const Records& file, const Pool& pool) {
  struct Ranked {
    std::array<std::uint64_t, 3> position;
    std::uint32_t record;
  };
  std::vector<Ranked> all(pool.records.size());
  for (std::uint32_t i = 0; i < all.size(); ++i) {
    all[i].record = i;
    for (std::size_t k = 0; k < 3 && !pool.positions.empty(); ++k) {
      const auto bits = std::bit_cast<std::uint64_t>(pool.positions[i][k]);
      all[i].position[k] = bits >> 63 != 0 ? ~bits : bits | std::uint64_t{1} << 63;
    }
  }
  const auto precedes = [&](const Ranked& a, const Ranked& b) {
    if (const auto order = a.position <=> b.position; order != 0) return order < 0;
    for (const Pool& each : file.pools) {
      if (&each != &pool && (!each.follows_vertices || pool.positions.empty())) continue;
      if (const auto order = each.records[a.record] <=> each.records[b.record]; order != 0) return order < 0;
    }
    return false;
  };
  tbb::parallel_sort(all, precedes);
  Numbers ranks(all.size());
  for (std::uint32_t i = 0; i < all.size(); ++i)
    ranks[all[i].record] = i > 0 && !precedes(all[i - 1], all[i]) ? ranks[all[i - 1].record] : i;
  return ranks;
}

/// The faces, as they compare under some numbers for the records.
class Ranking {
 public:
  Ranking(const Records& file, const std::vector<Numbers>& numbers)
      : file_(file), numbers_(numbers), starts_(file.faces.size()) {}

  /// Finds the corner from which a face is least, and says whether there is just one.
  bool rotate(std::uint32_t face) {
    const std::size_t corners = file_.slots_of(face).size() / file_.pools.size();
    bool is_plain = true;
    starts_[face] = 0;
    for (std::uint32_t start = 1; start < corners && file_.sections[file_.faces[face].section].rotates; ++start) {
      const auto order = compare(face, start, face, starts_[face]);
      if (order <= 0) is_plain = order < 0;
      if (order < 0) starts_[face] = start;
    }
    return is_plain;
  }

  [[nodiscard]] std::strong_ordering compare(std::uint32_t a, std::uint32_t b) const {
    if (const auto order = file_.faces[a].section <=> file_.faces[b].section; order != 0) return order;
    if (const auto order = compare(a, starts_[a], b, starts_[b]); order != 0) return order;
    return gaps_of(a) <=> gaps_of(b);
  }

  [[nodiscard]] Numbers sorted() {
    struct Keyed {
      std::array<std::uint32_t, 3> key;
      std::uint32_t face;
    };
    std::vector<Keyed> all(starts_.size());
    tbb::parallel_for(std::size_t{0}, all.size(), [&](std::size_t i) {
      const auto face = static_cast<std::uint32_t>(i);
      rotate(face);
      all[i] = {{file_.faces[i].section, number_at(face, starts_[i], 0), number_at(face, starts_[i], 1)}, face};
    });
    tbb::parallel_sort(all, [&](const Keyed& a, const Keyed& b) {
      const auto order = a.key <=> b.key;
      return (order != 0 ? order : compare(a.face, b.face)) < 0;
    });
    Numbers faces(all.size());
    std::ranges::transform(all, faces.begin(), &Keyed::face);
    return faces;
  }

  [[nodiscard]] Numbers& starts() { return starts_; }

 private:
  /// 0 past its end.
  [[nodiscard]] std::uint32_t number_at(std::uint32_t face, std::size_t start, std::size_t place) const {
    const std::span<const Slot> slots = file_.slots_of(face);
    if (place >= slots.size()) return 0;
    const std::size_t i = place + start * numbers_.size();
    const Slot& slot = slots[i < slots.size() ? i : i - slots.size()];
    return slot.size == 0 ? 1
                          : numbers_[static_cast<std::uint32_t>(place) % static_cast<std::uint32_t>(numbers_.size())]
                                    [slot.record] +
                                2;
  }

  [[nodiscard]] std::strong_ordering compare(std::uint32_t a, std::size_t from_a, std::uint32_t b,
                                             std::size_t from_b) const {
    for (std::size_t place = 0;; ++place) {
      const std::uint32_t ours = number_at(a, from_a, place);
      const std::uint32_t theirs = number_at(b, from_b, place);
      if (ours != theirs || ours == 0) return ours <=> theirs;
    }
  }

  [[nodiscard]] std::string gaps_of(std::uint32_t face) const {
    std::string bytes;
    file_.walk(
        face, [&](std::string_view gap) { bytes += gap; }, [&](std::size_t /*place*/) { bytes += '\0'; });
    return bytes;
  }

  const Records& file_;
  const std::vector<Numbers>& numbers_;
  Numbers starts_;
};

/// Faces that are unlike all others come first. The rest are reached from records that have their numbers, so that two
/// parts which lie on each other do not trade faces.
class Untier {
 public:
  Untier(const Records& file, std::vector<Numbers>& numbers)
      : file_(file), numbers_(numbers), ranking_(file, numbers), is_done_(file.faces.size()) {
    for (std::size_t pool = 0; pool < numbers.size(); ++pool) {
      Numbers sizes(numbers[pool].size());
      for (const std::uint32_t rank : numbers[pool]) ++sizes[rank];
      std::vector<bool>& is_tied = is_tied_.emplace_back(sizes.size());
      for (std::size_t i = 0; i < sizes.size() && !file.pools[pool].is_inline; ++i) {
        is_tied[i] = sizes[numbers[pool][i]] > 1;
        has_ties_ = has_ties_ || is_tied[i];
      }
      left_.push_back(std::move(sizes));
    }
  }

  void run() {
    if (!has_ties_) return;
    const Numbers faces = ranking_.sorted();
    Numbers plain;
    for (std::size_t i = 0; i < faces.size(); ++i) {
      const auto is_like = [&](std::size_t other) {
        return other < faces.size() && ranking_.compare(faces[i], faces[other]) == 0;
      };
      if (!is_like(i - 1) && !is_like(i + 1) && ranking_.rotate(faces[i])) {
        plain.push_back(faces[i]);
        continue;
      }
      const std::span<const Slot> slots = file_.slots_of(faces[i]);
      for (std::size_t k = 0; k < slots.size(); k += numbers_.size()) waiting_.emplace_back(slots[k].record, faces[i]);
    }
    std::ranges::sort(waiting_);
    for (const std::uint32_t face : plain) take(face);
    reached_.clear();
    for (const auto& [vertex, face] : waiting_) {
      if (!is_tied_[0][vertex] && (reached_.empty() || reached_.back() != vertex)) reached_.push_back(vertex);
    }
    std::ranges::sort(reached_, {}, [&](std::uint32_t vertex) { return numbers_[0][vertex]; });
    spread();
    for (const std::uint32_t face : faces) {
      if (is_done_[face]) continue;
      take(face);
      spread();
    }
    for (std::size_t pool = 0; pool < numbers_.size(); ++pool) {
      for (std::uint32_t record = 0; record < numbers_[pool].size(); ++record) give_number(pool, record);
    }
  }

 private:
  /// From the last place of its kind downwards, so that it differs from those that are still tied.
  void give_number(std::size_t pool, std::uint32_t record) {
    if (!is_tied_[pool][record]) return;
    is_tied_[pool][record] = false;
    numbers_[pool][record] += --left_[pool][numbers_[pool][record]];
    if (pool == 0) reached_.push_back(record);
  }

  void take(std::uint32_t face) {
    is_done_[face] = true;
    const std::span<const Slot> slots = file_.slots_of(face);
    for (std::size_t k = 0; k < slots.size(); ++k) {
      const Slot& slot = slots[(k + ranking_.starts()[face] * numbers_.size()) % slots.size()];
      if (slot.size > 0) give_number(k % numbers_.size(), slot.record);
    }
  }

  void spread() {
    for (std::size_t next = 0; next < reached_.size(); ++next) {
      Numbers around;
      for (const auto& [vertex, face] : std::ranges::equal_range(waiting_, reached_[next], {}, &Use::first)) {
        if (is_done_[face]) continue;
        ranking_.rotate(face);
        around.push_back(face);
      }
      std::ranges::sort(around, [&](std::uint32_t a, std::uint32_t b) { return ranking_.compare(a, b) < 0; });
      for (const std::uint32_t face : around) take(face);
    }
    reached_.clear();
  }

  using Use = std::pair<std::uint32_t, std::uint32_t>;

  const Records& file_;
  std::vector<Numbers>& numbers_;
  Ranking ranking_;
  std::vector<std::vector<bool>> is_tied_;
  std::vector<Numbers> left_;  ///< By rank, how many have it still.
  bool has_ties_ = false;
  std::vector<bool> is_done_;
  std::vector<Use> waiting_;  ///< The vertices of faces that are like another, each with its face.
  Numbers reached_;
};

void append_number(std::string& text, const Records& file, std::uint64_t number) {
  std::array<char, 24> bytes{};
  if (!file.binary)
    return static_cast<void>(
        text.append(bytes.data(), std::to_chars(bytes.begin(), bytes.end(), number + file.first_number).ptr));
  const std::size_t size = size_of(file.binary->type);
  const bool is_signed = name_of(file.binary->type)[0] == 'i';
  if (precision_of(file.binary->type) != Precision::integer || std::bit_width(number) + (is_signed ? 1 : 0) > 8 * size)
    fail("its indices are {}, which cannot hold the number of every vertex", name_of(file.binary->type));
  for (std::size_t k = 0; k < size; ++k)
    bytes[file.binary->order == std::endian::little ? k : size - 1 - k] = static_cast<char>(number >> 8 * k);
  text.append(bytes.data(), size);
}

/// The text of each of `count` things is made on all threads, a batch at a time.
template <class Append>
void write_all(std::ostream& out, std::size_t count, const Append& append) {
  constexpr std::size_t kChunk = 8192;
  std::array<std::string, 64> chunks;
  for (std::size_t first = 0; first < count; first += kChunk * chunks.size()) {
    tbb::parallel_for(std::size_t{0}, chunks.size(), [&](std::size_t k) {
      std::string text = std::move(chunks[k]);
      text.clear();
      for (std::size_t i = first + k * kChunk; i < std::min(count, first + (k + 1) * kChunk); ++i) append(text, i);
      chunks[k] = std::move(text);
    });
    for (const std::string& chunk : chunks) out << chunk;
  }
}

}  // namespace

Order canonical_order(const Records& file) {
  Order order;
  for (const Pool& pool : file.pools) order.numbers.push_back(ranks_of(file, pool));
  Untier(file, order.numbers).run();
  Ranking ranking(file, order.numbers);
  order.faces = ranking.sorted();
  order.starts = std::move(ranking.starts());
  return order;
}

Order shuffled_order(const Records& file, std::uint64_t seed) {
  std::uint64_t draws = seed << 40;
  const auto draw = [&](std::size_t count) { return static_cast<std::uint32_t>(kernels::mix(++draws) % count); };
  const auto permutation = [&](std::size_t count) {
    Numbers numbers(count);
    std::iota(numbers.begin(), numbers.end(), 0);
    for (; count > 1; --count) std::swap(numbers[count - 1], numbers[draw(count)]);
    return numbers;
  };
  Order order;
  for (const Pool& pool : file.pools) order.numbers.push_back(permutation(pool.records.size()));
  order.faces = permutation(file.faces.size());
  std::ranges::stable_sort(order.faces, {}, [&](std::uint32_t face) { return file.faces[face].section; });
  for (std::size_t face = 0; face < file.faces.size(); ++face) {
    const std::size_t corners = file.slots_of(face).size() / file.pools.size();
    order.starts.push_back(corners > 0 && file.sections[file.faces[face].section].rotates ? draw(corners) : 0);
  }
  return order;
}

void write_records(std::ostream& out, const Records& file, const Order& order) {
  const std::size_t width = file.pools.size();
  const auto append_face = [&](std::string& text, std::size_t i) {
    const std::uint32_t face = order.faces[i];
    const std::uint32_t section = file.faces[face].section;
    if (file.sections.size() > 1 ? i == 0 || file.faces[order.faces[i - 1]].section != section : i == 0)
      text += file.sections[section].heading;
    const std::span<const Slot> slots = file.slots_of(face);
    const auto append_slot = [&](std::size_t place) {
      const std::uint32_t record = slots[(place + order.starts[face] * width) % slots.size()].record;
      const Pool& pool = file.pools[place % width];
      if (pool.is_inline) text += pool.records[record];
      if (!pool.is_inline) append_number(text, file, order.numbers[place % width][record]);
    };
    file.walk(
        face, [&](std::string_view gap) { text += gap; }, append_slot);
    text += file.ending;
  };
  for (const Records::Piece& piece : file.pieces) {
    out << piece.text;
    if (piece.has_faces) write_all(out, order.faces.size(), append_face);
    if (!piece.pool) continue;
    const std::vector<std::string_view>& records = file.pools[*piece.pool].records;
    const Numbers& numbers = order.numbers[file.pools[*piece.pool].follows_vertices ? 0 : *piece.pool];
    std::vector<std::string_view> moved(records.size());
    for (std::size_t i = 0; i < records.size(); ++i) moved[numbers[i]] = records[i];
    write_all(out, moved.size(), [&](std::string& text, std::size_t i) { text.append(moved[i]).append(file.ending); });
  }
}

}  // namespace ordito::sort
