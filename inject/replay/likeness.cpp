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

double distance(double a, double b) {
  if (a == b || (std::isnan(a) && std::isnan(b))) return 0;
  return std::isfinite(a) && std::isfinite(b) ? std::abs(a - b) : HUGE_VAL;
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
      const FloatType& type = float_types()[k];
      for (std::size_t at = 0; is_summed(k) && at + type.bytes <= now.size(); at += type.bytes)
        spreads_[k] = std::max(spreads_[k], distance(type.read(&now[at]), type.read(&first_[at])));
    }
  }

  /// Takes the kernel's value for each sum that is off by no more than the kernel's own adds rounded away.
  void allow_for(std::span<const double> ledger) {
    for (std::size_t k = 0; k < spreads_.size() && !ledger.empty(); ++k) {
      const FloatType& type = float_types()[k];
      for (std::size_t at = 0; is_summed(k) && at + type.bytes <= twins_.size(); at += type.bytes) {
        const double rounded = ledger[(span_.address + at) / type.bytes % ledger.size()];
        if (rounded != 0 && !(distance(type.read(&twins_[at]), type.read(&kernels_[at])) > kTimesRounding * rounded))
          std::memcpy(&twins_[at], &kernels_[at], type.bytes);
      }
    }
  }

  /// None if rounding explains it in some type. Only bytes are known, so each that the kernel works with is tried.
  [[nodiscard]] std::optional<Gap> gap() const {
    std::optional<Gap> found;
    for (std::size_t k = 0; k < spreads_.size(); ++k) {
      if (((original_->computed | original_->summed) >> k & 1) == 0) continue;
      const FloatType& type = float_types()[k];
      Gap as_type{0, type.name, 0};
      double scale = 0;
      for (std::size_t at = 0; at + type.bytes <= twins_.size(); at += type.bytes) {
        if (std::memcmp(&twins_[at], &kernels_[at], type.bytes) == 0) continue;
        const std::array values{type.read(&twins_[at]), type.read(&kernels_[at])};
        ++as_type.words;
        as_type.size = std::max(as_type.size, distance(values[0], values[1]));
        for (const double value : values) scale = std::isfinite(value) ? std::max(scale, std::abs(value)) : scale;
      }
      if (as_type.size <= type.noise * scale + kTimesSpread * spreads_[k]) return std::nullopt;
      as_type.size /= std::max(scale, std::numeric_limits<double>::min());
      if (!found || is_summed(k)) found = as_type;
    }
    return found;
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
  std::array<double, 4> spreads_{};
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
  const auto measure = [&](bool fuses) {
    return original.measure_roundings ? original.measure_roundings(rerun, fuses) : std::vector<double>();
  };
  const std::vector<double> ledger = measure(true);
  // The assembler may fuse other products in a twin, and a term that is nearly all rounding then comes out otherwise.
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
