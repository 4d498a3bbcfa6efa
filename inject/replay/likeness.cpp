#include "replay/likeness.hpp"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <string>

#include "replay/difference.hpp"

namespace ordito::replay {
namespace {

// Another order of the adds may round more than the one that was measured, and a few replays show only some of the
// results that a kernel can give.
constexpr double kTimesRounding = 4;
constexpr double kTimesSpread = 16;
constexpr int kKernelsReplays = 16;

/// How two results differ, if a page is read as numbers of one type.
struct Distances {
  std::uint64_t words = 0;
  double largest = 0;   ///< Between numbers,
  double rounding = 0;  ///< and between those that are within noise of each other.
  double scale = 0;
  bool has_others = false;  ///< Integers differ, or what is not finite.
};

/// Small integers read as subnormal numbers, and negative ones as NaN.
bool is_integer(const char* at, const FloatType& type) {
  const auto top = static_cast<unsigned char>(at[type.bytes - 1]);
  return type.bytes > 2 && (top == 0 || (top == 0xff && (at[type.bytes - 2] & 0xf0) == 0xf0));
}

Distances distances_of(std::string_view a, std::string_view b, const FloatType& type) {
  Distances found;
  for (std::size_t at = 0; at + type.bytes <= a.size(); at += type.bytes) {
    if (std::memcmp(&a[at], &b[at], type.bytes) == 0) continue;
    const double x = type.read(&a[at]);
    const double y = type.read(&b[at]);
    const bool are_integers = is_integer(&a[at], type) && is_integer(&b[at], type);
    if (std::isnan(x) && std::isnan(y) && !are_integers) continue;
    ++found.words;
    if (are_integers || !std::isfinite(x) || !std::isfinite(y)) {
      found.has_others = true;
      continue;
    }
    const double size = std::max(std::abs(x), std::abs(y));
    found.scale = std::max(found.scale, size);
    found.largest = std::max(found.largest, std::abs(x - y));
    if (std::abs(x - y) <= type.noise * size) found.rounding = std::max(found.rounding, std::abs(x - y));
  }
  return found;
}

class Page {
 public:
  Page(Machine& machine, Span span, const Original& original)
      : machine_(&machine), span_(span), original_(&original), twins_(read()) {}

  /// Of the kernel, which its later results are measured from.
  void take_first_result() {
    first_ = read();
    if (kernels_.empty()) kernels_ = first_;
  }

  void take_later_result() {
    const std::string now = read();
    for (std::size_t k = 0; k < spreads_.size() && now != first_; ++k) {
      // Noise read as another type than its own looks like anything. But float32 may be made from any sum.
      if (!is_summed(k) && float_types()[k].bytes != 4) continue;
      const Distances found = distances_of(now, first_, float_types()[k]);
      spreads_[k].largest = std::max(spreads_[k].largest, found.largest);
      spreads_[k].has_others = spreads_[k].has_others || found.has_others;
    }
  }

  /// Takes the kernel's value for each sum that is off by no more than the kernel's own adds rounded away.
  void allow_for(std::span<const double> ledger) {
    for (std::size_t k = 0; k < spreads_.size() && !ledger.empty(); ++k) {
      const FloatType& type = float_types()[k];
      for (std::size_t at = 0; is_summed(k) && at + type.bytes <= twins_.size(); at += type.bytes) {
        const double rounded = ledger[(span_.address + at) / type.bytes % ledger.size()];
        const double distance = std::abs(type.read(&twins_[at]) - type.read(&kernels_[at]));
        if (std::isinf(rounded) || distance <= kTimesRounding * rounded)
          std::memcpy(&twins_[at], &kernels_[at], type.bytes);
      }
    }
  }

  /// None if rounding explains it in some type. Only bytes are known, so each that the kernel works with is tried. A
  /// sum whose terms cancel is as far off as its neighbours are.
  [[nodiscard]] std::optional<Gap> gap() const {
    std::optional<Gap> gap;
    for (std::size_t k = 0; k < spreads_.size(); ++k) {
      if (((original_->computed | original_->summed) >> k & 1) == 0) continue;
      const Distances found = distances_of(twins_, kernels_, float_types()[k]);
      const bool are_others_new = found.has_others && !spreads_[k].has_others;
      if (!are_others_new && found.largest <= kTimesSpread * std::max(found.rounding, spreads_[k].largest))
        return std::nullopt;
      if (!gap || is_summed(k))
        gap = Gap{found.words, float_types()[k].name, are_others_new ? 1 : found.largest / found.scale};
    }
    return gap;
  }

 private:
  [[nodiscard]] bool is_summed(std::size_t type) const { return (original_->summed >> type & 1) != 0; }

  /// With zeros for scratch, and up to a whole word of any type.
  [[nodiscard]] std::string read() const {
    std::string bytes((span_.bytes + 7) / 8 * 8, 0);
    machine_->read(span_, bytes.data());
    for (const Span& scratch : original_->scratch) {
      const u64 end = std::min(scratch.address + scratch.bytes, span_.address + span_.bytes);
      for (u64 address = std::max(scratch.address, span_.address); address < end; ++address)
        bytes[address - span_.address] = 0;
    }
    return bytes;
  }

  Machine* machine_;
  Span span_;
  const Original* original_;
  std::string twins_;
  std::string kernels_;
  std::string first_;
  std::array<Distances, 4> spreads_{};  ///< Of the kernel's own results, as each type.
};

}  // namespace

std::optional<Gap> find_gap(Machine& machine, std::span<const Span> pages, const Launch& twin, const Original& original,
                            const Rerun& rerun) {
  rerun(twin);
  std::vector<Page> open;
  open.reserve(pages.size());
  for (const Span& span : pages) open.emplace_back(machine, span, original);
  const auto close_explained = [&] { std::erase_if(open, [](const Page& page) { return !page.gap(); }); };
  for (int replay = 0; replay < kKernelsReplays && !open.empty(); ++replay) {
    rerun(original.launch);
    for (Page& page : open) replay == 0 ? page.take_first_result() : page.take_later_result();
    close_explained();
  }
  if (open.empty()) return std::nullopt;
  const auto measure = [&](bool is_steady) {
    return original.measure_roundings ? original.measure_roundings(rerun, is_steady) : std::vector<double>();
  };
  const std::vector<double> ledger = measure(true);
  // A twin may fuse other products, and has exact sums in shared memory. The kernel may make much of either.
  for (Page& page : open) page.take_first_result();
  if (!ledger.empty() && !measure(false).empty()) std::ranges::for_each(open, &Page::take_later_result);
  std::optional<Gap> whole;
  for (Page& page : open) {
    page.allow_for(ledger);
    const std::optional<Gap> gap = page.gap();
    if (gap) whole = whole ? Gap{whole->words + gap->words, whole->type, std::max(whole->size, gap->size)} : gap;
  }
  return whole;
}

}  // namespace ordito::replay
