#include "compare/bytes.hpp"

#include <fmt/format.h>
#include <oneapi/tbb/parallel_for.h>

#include <atomic>

#include "base/text.hpp"

namespace ordito::compare {
namespace {

/// Gives `visit` the offset and the two sides of each stretch that both have, several at a time.
template <class Visit>
void for_each_stretch(const Bytes& a, const Bytes& b, const Visit& visit) {
  constexpr std::size_t kStretch = std::size_t{1} << 22;
  const std::size_t size = std::min(a.view().size(), b.view().size());
  tbb::parallel_for(std::size_t{0}, size, kStretch, [&](std::size_t at) {
    const std::string_view x = a.view().substr(at, std::min(kStretch, size - at));
    const std::string_view y = b.view().substr(at, x.size());
    visit(at, x, y);
    a.release(x);
    b.release(y);
  });
}

std::size_t common_length(const Bytes& a, const Bytes& b) {
  std::atomic<std::size_t> length = std::min(a.view().size(), b.view().size());
  for_each_stretch(a, b, [&](std::size_t at, std::string_view x, std::string_view y) {
    if (at >= length || x == y) return;
    at += static_cast<std::size_t>(std::mismatch(x.begin(), x.end(), y.begin()).first - x.begin());
    for (std::size_t known = length; at < known && !length.compare_exchange_weak(known, at);) continue;
  });
  return length;
}

}  // namespace

bool same_bytes(const Bytes& a, const Bytes& b) {
  return a.view().size() == b.view().size() && common_length(a, b) == a.view().size();
}

std::string first_difference(const Bytes& a, const Bytes& b) {
  const std::size_t offset = common_length(a, b);
  const std::string_view common = a.view().substr(0, offset);
  if (!is_text(common)) return fmt::format("byte {}", offset);
  const std::size_t start = common.find_last_of("\r\n") + 1;
  const std::size_t from = std::max(start, offset < 50 ? 0 : offset - 50);
  const auto line = [&](const Bytes& side) {
    const std::string_view rest = side.view().substr(from, 101);
    return rest.substr(0, rest.find_first_of("\r\n"));
  };
  if (!is_text(line(a)) || !is_text(line(b))) return fmt::format("byte {}", offset);
  std::size_t number = 1;
  for (std::string_view before = common.substr(0, start); !take_line(before).empty();) ++number;
  if (line(a) == line(b)) return fmt::format("line {}: the line endings differ", number);
  return fmt::format("line {}: {} against {}", number, excerpt(line(a), 100), excerpt(line(b), 100));
}

Comparison compare_bytes(const Bytes& a, const Bytes& b) {
  std::atomic<std::uint64_t> differing = 0;
  for_each_stretch(a, b, [&](std::size_t /*at*/, std::string_view x, std::string_view y) {
    std::uint64_t count = 0;
    for (std::size_t i = 0; i < x.size(); ++i) count += x[i] != y[i] ? 1 : 0;
    differing += count;
  });
  Comparison result;
  result.restructure(fmt::format("byte {}", common_length(a, b)));
  result.count("differing_bytes", differing);
  if (a.view().size() != b.view().size())
    result.notes.push_back(
        fmt::format("{} against {}", counted(a.view().size(), "byte"), with_commas(b.view().size())));
  result.conclude();
  return result;
}

}  // namespace ordito::compare
