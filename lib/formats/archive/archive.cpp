#include "formats/archive/archive.hpp"

#include <archive.h>
#include <archive_entry.h>

#include <clocale>
#include <optional>

#include "base/text.hpp"
#include "formats/archive/gzip.hpp"
#include "formats/archive/zip_directory.hpp"

namespace ordito::formats {
namespace {

using namespace std::string_view_literals;

struct Compression {
  const char* name;
  std::string_view signature;
  int (*enable)(archive*);
};

constexpr std::array kCompressions{Compression{"xz", "\xFD\x37zXZ\0"sv, archive_read_support_filter_xz},
                                   Compression{"bzip2", "BZh", archive_read_support_filter_bzip2},
                                   Compression{"zstd", "\x28\xB5\x2F\xFD", archive_read_support_filter_zstd},
                                   Compression{"lz4", "\x04\x22\x4D\x18", archive_read_support_filter_lz4}};

const Compression* find_compression(std::string_view bytes) {
  if (bytes.starts_with("BZh") && (bytes.size() < 10 || bytes.substr(4, 6) != "1AY&SY")) return nullptr;
  for (const Compression& each : kCompressions) {
    if (bytes.starts_with(each.signature)) return &each;
  }
  return nullptr;
}

/// libarchive gives names in the thread's character set, and none where that cannot hold them.
class Utf8Names {
 public:
  Utf8Names() : own_(newlocale(LC_CTYPE_MASK, "C.UTF-8", nullptr)), outer_(uselocale(own_)) {}
  ~Utf8Names() {
    uselocale(outer_);
    if (own_ != nullptr) freelocale(own_);
  }
  Utf8Names(const Utf8Names&) = delete;
  Utf8Names& operator=(const Utf8Names&) = delete;

 private:
  locale_t own_;
  locale_t outer_;
};

class Reader {
 public:
  Reader(const Source& source, const char* kind) : source_(source), kind_(kind) {
    if (!archive_) throw std::bad_alloc();
  }

  [[nodiscard]] archive* get() const { return archive_.get(); }

  void open() const { check(archive_read_open_memory(get(), source_.view().data(), source_.view().size())); }

  /// Null after the last.
  [[nodiscard]] archive_entry* next() const {
    archive_entry* entry = nullptr;
    const int status = archive_read_next_header(get(), &entry);
    if (status == ARCHIVE_EOF) return nullptr;
    if (status != ARCHIVE_WARN) check(status);  // A warning here is about a name's characters or an attribute.
    return entry;
  }

  /// A member that is stored as it is stays where it lies.
  [[nodiscard]] Bytes contents(std::optional<std::size_t> declared) const {
    if (declared) source_.allowance().check(*declared);
    const std::string_view all = source_.view();
    std::string_view in_place;
    Spool spool(source_.allowance());
    std::size_t size = 0;
    const auto fill_hole = [&](std::size_t end) {
      static const std::string kZeros(1 << 16, '\0');
      if (end > size) spool.append(std::exchange(in_place, {}));
      for (; size < end; size += std::min(end - size, kZeros.size()))
        spool.append({kZeros.data(), std::min(end - size, kZeros.size())});
    };
    for (;;) {
      const void* start = nullptr;
      std::size_t length = 0;
      la_int64_t offset = 0;
      const int status = archive_read_data_block(get(), &start, &length, &offset);
      if (status == ARCHIVE_EOF) break;
      check(status);
      if (length == 0) continue;
      fill_hole(static_cast<std::size_t>(offset));
      const std::string_view block(static_cast<const char*>(start), length);
      const bool is_ours =
          std::less_equal{}(all.data(), block.data()) && std::less{}(block.data(), all.data() + all.size());
      if (is_ours && (size == 0 || block.data() == in_place.data() + in_place.size())) {
        in_place = {block.data() - size, size + length};
      } else {
        spool.append(std::exchange(in_place, {}));
        spool.append(block);
      }
      size += length;
      release_passed();
    }
    if (declared) fill_hole(*declared);
    if (in_place.empty()) return spool.finish();
    source_.allowance().take(size);  // Members may overlap.
    return source_.bytes().slice(in_place);
  }

  void check(int status) const {
    if (status == ARCHIVE_OK) return;
    const char* cause = archive_error_string(get());
    fail("the {} is damaged or truncated: {}", kind_,
         printable(trimmed(cause != nullptr ? cause : "it ends too soon")));
  }

 private:
  void release_passed() const {
    constexpr int kBlocksBetween = 128;
    if (++blocks_ % kBlocksBetween == 0) source_.bytes().release(source_.view());
  }

  const Source& source_;
  const char* kind_;
  std::unique_ptr<archive, decltype(&archive_read_free)> archive_{archive_read_new(), archive_read_free};
  mutable std::size_t blocks_ = 0;
};

std::string member_name(const char* stored) {
  std::string_view name = stored != nullptr ? stored : "";
  while (name.starts_with("./")) name.remove_prefix(2);
  return std::string(name);
}

Member read_member(const Reader& reader, archive_entry* entry, const Folder& earlier, Allowance& allowance) {
  if (const char* target = archive_entry_hardlink(entry)) {
    const auto same = earlier.find(member_name(target));
    if (same == earlier.end()) return {Bytes::owning(target), true};
    allowance.take(same->second.bytes.view().size());
    return same->second;
  }
  if (const char* target = archive_entry_symlink(entry)) return {Bytes::owning(target), true};
  if (const auto type = archive_entry_filetype(entry); type != AE_IFREG)
    return {Bytes::owning(fmt::format("a special file, {:o} {}", type, archive_entry_rdev(entry))), true};
  const bool has_size = archive_entry_size_is_set(entry) != 0;
  return {reader.contents(has_size ? std::optional<std::size_t>(archive_entry_size(entry)) : std::nullopt)};
}

/// Calls `visit(name, member)` for each entry, with null for a folder. Gives where the last one ends.
template <class Visit>
std::size_t read_entries(const Reader& reader, const Source& source, Folder& folder, const Visit& visit) {
  constexpr std::size_t kMostMembers = 1'000'000;
  const Utf8Names names;
  reader.open();
  std::size_t count = 0;
  std::size_t end = 0;
  while (archive_entry* entry = reader.next()) {
    if (++count > kMostMembers) fail("the archive is past the limit of 1 million members");
    std::string name = member_name(archive_entry_pathname(entry));
    const Member* added = nullptr;
    if (archive_entry_filetype(entry) != AE_IFDIR) {
      if (archive_entry_is_encrypted(entry) != 0) throw Unsupported("the archive is encrypted");
      Member member =
          at_place(excerpt(name, 200), [&] { return read_member(reader, entry, folder, source.allowance()); });
      for (const std::string own = name; folder.contains(name);) name = fmt::format("member {} again/{}", ++count, own);
      added = &folder.emplace(name, std::move(member)).first->second;
    }
    visit(name, added);
    end = static_cast<std::size_t>(archive_filter_bytes(reader.get(), 0));
  }
  return end;
}

Folder read_one_zip(const Source& whole, std::string_view zip) {
  const ZipDirectory directory = read_zip_directory(zip);
  for (const std::string_view part : directory.used) whole.used(part);
  Folder folder;
  if (directory.checksums.empty()) return folder;
  const Source source = whole.with(whole.bytes().slice(zip));
  const Reader reader(source, "zip archive");
  archive_read_support_format_zip_seekable(reader.get());
  // Its own check is several times as slow, and knows no exception.
  reader.check(archive_read_set_options(reader.get(), "zip:ignorecrc32,zip:!mac-ext"));
  std::vector<std::pair<std::string, const Member*>> entries;
  read_entries(reader, source, folder,
               [&](const std::string& name, const Member* member) { entries.emplace_back(name, member); });
  if (entries.size() != directory.checksums.size())
    fail("the zip archive is damaged: its directory lists other members than it has");
  // PyTorch can be told to write no checksums.
  const bool may_lack = std::ranges::any_of(folder, [](const auto& each) { return each.first.ends_with("data.pkl"); });
  for (std::size_t i = 0; i < entries.size(); ++i) {
    const auto& [name, member] = entries[i];
    if (member == nullptr || member->is_link || (may_lack && directory.checksums[i] == 0)) continue;
    if (checksum_of(member->bytes) != directory.checksums[i])
      fail("{}: the zip archive is damaged: the member's checksum is wrong", excerpt(name, 200));
  }
  return folder;
}

Folder read_zips(const Source& source) {
  const std::vector<std::string_view> zips = zips_in(source.view());
  if (zips.size() == 1) return read_one_zip(source, zips[0]);
  Folder folder;
  for (const std::string_view zip : zips) {
    source.used(zip);
    folder.emplace(fmt::format("part {}.zip", folder.size() + 1), Member{source.bytes().slice(zip)});
  }
  return folder;
}

Folder read_one_tar(const Source& source) {
  constexpr std::size_t kBlock = 512;
  const Reader reader(source, "tar archive");
  archive_read_support_format_tar(reader.get());
  Folder folder;
  const std::size_t end = read_entries(reader, source, folder, [](const std::string&, const Member*) {});
  if (end + kBlock > source.view().size())
    fail("the tar archive is truncated: the blocks of zeros at its end are missing");
  source.used(source.view().substr(0, end));
  return folder;
}

}  // namespace

bool is_zip(std::string_view bytes) { return bytes.starts_with("PK\x03\x04") || bytes.starts_with("PK\x05\x06"); }

bool is_tar(std::string_view bytes) {
  return bytes.size() > 264 && (bytes.substr(257, 6) == "ustar\0"sv || bytes.substr(257, 8) == "ustar  \0"sv);
}

Folder read_members(const Source& source) {
  Folder folder = is_zip(source.view()) ? read_zips(source) : read_one_tar(source);
  source.bytes().release(source.view());
  return folder;
}

const char* compression_of(std::string_view bytes) {
  if (is_gzip(bytes)) return "gzip";
  const Compression* compression = find_compression(bytes);
  return compression != nullptr ? compression->name : nullptr;
}

Source unpacked(const Source& source) {
  if (is_gzip(source.view())) return source.with(gunzip(source.bytes(), source.allowance()));
  const Compression* compression = find_compression(source.view());
  if (compression == nullptr) return source;
  const Reader reader(source, "compressed stream");
  // Any other answer means that libarchive would start a program for it.
  if (compression->enable(reader.get()) != ARCHIVE_OK) fail("this build cannot unpack {}", compression->name);
  archive_read_support_format_raw(reader.get());
  archive_read_support_format_empty(reader.get());
  reader.open();
  return source.with(reader.next() != nullptr ? reader.contents(std::nullopt) : Bytes());
}

}  // namespace ordito::formats
