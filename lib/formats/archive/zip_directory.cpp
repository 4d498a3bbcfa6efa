// The offsets are those of PKWARE's APPNOTE, section 4.3.
#include "formats/archive/zip_directory.hpp"

#include <libdeflate.h>

#include <map>
#include <optional>

#include "base/error.hpp"
#include "data/scalar.hpp"

namespace ordito::formats {
namespace {

constexpr std::uint32_t kIsWide = 0xffffffff;

std::string_view part_of(std::string_view bytes, std::uint64_t at, std::uint64_t size) {
  if (at > bytes.size() || size > bytes.size() - at)
    fail("the zip archive is damaged or truncated: its directory leads past its end");
  return bytes.substr(at, size);
}

template <class T>
std::uint64_t number_at(std::string_view bytes, std::uint64_t at) {
  return load<T>(part_of(bytes, at, sizeof(T)).data());
}

struct End {
  std::size_t start;  ///< Of the zip.
  std::size_t directory;
  std::size_t records;  ///< That end the directory.
  std::size_t end;
};

/// Of the last zip.
std::optional<End> find_end(std::string_view bytes) {
  constexpr std::size_t kRecord = 22, kLocator = 20, kWideRecord = 56;
  constexpr std::size_t kSearched = 1 << 17;
  const std::size_t from = bytes.size() - std::min(bytes.size(), kSearched);
  const std::size_t found = bytes.substr(from).rfind("PK\x05\x06");
  if (found == std::string_view::npos || from + found + kRecord > bytes.size()) return std::nullopt;
  std::size_t at = from + found;
  const std::size_t end = at + kRecord + number_at<std::uint16_t>(bytes, at + 20);
  if (end > bytes.size()) fail("the zip archive is truncated: it ends in its comment");
  std::uint64_t size = number_at<std::uint32_t>(bytes, at + 12);
  std::uint64_t offset = number_at<std::uint32_t>(bytes, at + 16);
  if (at >= kLocator + kWideRecord && bytes.substr(at - kLocator).starts_with("PK\x06\x07")) {
    at = bytes.rfind("PK\x06\x06", at - kLocator - kWideRecord);
    size = number_at<std::uint64_t>(bytes, at == std::string_view::npos ? at : at + 40);
    offset = number_at<std::uint64_t>(bytes, at + 48);
  }
  if (size > at || offset > at - size) fail("the zip archive is damaged: its directory does not fit before its end");
  return End{at - size - offset, at - size, at, end};
}

/// The numbers that do not fit in an entry, in turn.
std::string_view wide_numbers_in(std::string_view extra) {
  while (extra.size() >= 4) {
    const std::string_view field = extra.substr(4, number_at<std::uint16_t>(extra, 2));
    if (number_at<std::uint16_t>(extra, 0) == 1) return field;
    extra.remove_prefix(4 + field.size());
  }
  return {};
}

/// With its header, and the checksum and sizes that may follow it.
std::string_view member_at(std::string_view zip, std::uint64_t offset, std::uint64_t packed, std::uint64_t size) {
  constexpr std::size_t kHeader = 30;
  constexpr unsigned kHasDescriptor = 8;
  const std::string_view header = part_of(zip, offset, kHeader);
  const std::uint64_t data =
      offset + kHeader + number_at<std::uint16_t>(header, 26) + number_at<std::uint16_t>(header, 28);
  std::uint64_t end = data + part_of(zip, data, packed).size();
  if ((number_at<std::uint16_t>(header, 6) & kHasDescriptor) != 0) {
    end += zip.substr(end).starts_with("PK\x07\x08") ? 8 : 4;
    const bool is_wide = number_at<std::uint64_t>(zip, end) == packed && number_at<std::uint64_t>(zip, end + 8) == size;
    end += is_wide ? 16 : 8;
  }
  return part_of(zip, offset, end - offset);
}

}  // namespace

std::vector<std::string_view> zips_in(std::string_view bytes) {
  std::vector<std::string_view> zips;
  while (const std::optional<End> end = find_end(bytes)) {
    zips.push_back(bytes.substr(end->start, end->end - end->start));
    bytes = bytes.substr(0, end->start);
  }
  if (zips.empty()) fail("the zip archive is truncated: the directory at its end is missing");
  std::ranges::reverse(zips);
  return zips;
}

ZipDirectory read_zip_directory(std::string_view zip) {
  constexpr std::size_t kEntry = 46;
  const End end = find_end(zip).value_or(End{});
  ZipDirectory directory{{}, {zip.substr(end.directory)}};
  std::map<std::uint64_t, std::uint32_t> checksums;
  for (std::string_view rest = zip.substr(end.directory, end.records - end.directory);
       rest.starts_with("PK\x01\x02");) {
    const std::uint64_t name = number_at<std::uint16_t>(rest, 28);
    const std::string_view extra = part_of(rest, kEntry + name, number_at<std::uint16_t>(rest, 30));
    std::string_view wide = wide_numbers_in(extra);
    const auto number = [&](std::size_t at) {
      if (number_at<std::uint32_t>(rest, at) != kIsWide || wide.size() < 8) return number_at<std::uint32_t>(rest, at);
      return number_at<std::uint64_t>(std::exchange(wide, wide.substr(8)), 0);
    };
    const std::uint64_t size = number(24);
    const std::uint64_t packed = number(20);
    const std::uint64_t offset = number(42);
    if (!checksums.emplace(offset, number_at<std::uint32_t>(rest, 16)).second)
      fail("the zip archive is damaged: two members lie in one place");
    directory.used.push_back(member_at(zip, offset, packed, size));
    rest.remove_prefix(part_of(rest, 0, kEntry + name + extra.size() + number_at<std::uint16_t>(rest, 32)).size());
  }
  for (const auto& [offset, checksum] : checksums) directory.checksums.push_back(checksum);
  return directory;
}

std::uint32_t checksum_of(const Bytes& bytes) {
  constexpr std::size_t kStretch = std::size_t{1} << 24;
  std::uint32_t checksum = 0;
  for (std::size_t at = 0; at < bytes.view().size(); at += kStretch) {
    const std::string_view stretch = bytes.view().substr(at, kStretch);
    checksum = libdeflate_crc32(checksum, stretch.data(), stretch.size());
    bytes.release(stretch);
  }
  return checksum;
}

}  // namespace ordito::formats
