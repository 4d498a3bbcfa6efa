#include "formats/coverage.hpp"

#include <algorithm>

namespace ordito::formats {

Bytes Coverage::rest_of(const Bytes& all) const {
  if (parts_.empty()) return {};
  std::vector<std::string_view> parts = parts_;
  parts.push_back(all.view().substr(all.view().size()));
  std::ranges::sort(parts, {}, &std::string_view::data);
  std::vector<std::string_view> gaps;
  const char* reached = all.view().data();
  for (const std::string_view part : parts) {
    const std::string_view gap(reached, std::max(reached, part.data()));
    if (const std::size_t first = gap.find_first_not_of('\0'); first != std::string_view::npos)
      gaps.push_back(gap.substr(first));
    reached = std::max(reached, part.data() + part.size());
  }
  if (gaps.size() == 1) return all.slice(gaps[0]);
  std::string joined;
  for (const std::string_view gap : gaps) joined += gap;
  return Bytes::owning(std::move(joined));
}

}  // namespace ordito::formats
