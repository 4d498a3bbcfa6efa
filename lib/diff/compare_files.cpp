#include "diff/compare_files.hpp"

#include <oneapi/tbb/parallel_invoke.h>

#include "base/names.hpp"
#include "base/text.hpp"
#include "compare/bytes.hpp"
#include "compare/compare.hpp"
#include "diff/convert.hpp"
#include "formats/archive.hpp"
#include "formats/gzip.hpp"
#include "formats/table.hpp"

namespace ordito::diff {
namespace {

using compare::Comparison;
using formats::Source;

/// A file on the disk or inside another, as it is stored.
struct Stored {
  Source source;
  std::string place;  ///< For errors.
  fs::path name;      ///< For globs.
};

/// The files inside one.
struct Inside {
  const Stored& owner;
  const Folder& members;

  [[nodiscard]] Stored operator[](const std::string& name) const {
    const std::string place = owner.place + ": " + excerpt(name, 200);
    return {at_place(place, [&] { return owner.source.member(members, name); }), place, name};
  }
};

struct File {
  File(const Stored& file, Sieve& sieve)
      : place(file.place),
        whole(at_place(place, [&] { return formats::unpacked(file.source); })),
        source(whole.with(sieve.without_lines(whole.bytes(), whole.path()))) {}

  [[nodiscard]] formats::SideFiles side_files() const {
    return at_place(place, [&] { return formats::side_files(source); });
  }

  [[nodiscard]] Content read_beside(const File& other) const {
    return at_place(place, [&] { return formats::read(source, &other.source); });
  }

  [[nodiscard]] bool lost_lines() const { return source.view().size() != whole.view().size(); }

  std::string place;
  Source whole;
  Source source;
};

/// For a file of zero bytes.
void refuse_if_promised(const fs::path& path, const std::string& place) {
  if (formats::promise_of(path) != formats::Promise::nothing) fail("{}: the file is empty", place);
}

Comparison of_kind(Kind kind, const std::string& first = {}) {
  Comparison result;
  result.kind = kind;
  result.first = first;
  result.restructured = kind == Kind::changed;
  return result;
}

class FileComparer {
 public:
  FileComparer(const Options& options, Sieve& sieve, bool want_heat)
      : tolerance_(options.leeway()), converters_(options.convert), sieve_(sieve), want_heat_(want_heat) {}

  Comparison compare(const Stored& a, const Stored& b) {
    for (const Stored* file : {&a, &b}) {
      if (file->source.view().empty()) refuse_if_promised(file->source.path(), file->place);
    }
    if (is_same_stream(a, b)) return sieve_.note_kept(), of_kind(Kind::identical);
    const bool is_converted =
        find_converter(converters_, a.name) != nullptr || find_converter(converters_, b.name) != nullptr;
    if (is_converted && !compare::same_bytes(a.source.bytes(), b.source.bytes())) return compare_converted(a, b);
    const File first(a, sieve_);
    const File second(b, sieve_);
    const bool same_contents = compare::same_bytes(first.source.bytes(), second.source.bytes());
    if (same_contents && first.side_files().digest == second.side_files().digest) {
      note_what_is_left(a, first);
      const char* packing = formats::compression_of(a.source.view());
      packing = packing != nullptr ? packing : formats::compression_of(b.source.view());
      const bool is_repacked = packing != nullptr && !compare::same_bytes(a.source.bytes(), b.source.bytes()) &&
                               compare::same_bytes(first.whole.bytes(), second.whole.bytes());
      return is_repacked ? of_kind(Kind::metadata, fmt::format("only the {} packing differs", packing))
                         : of_kind(Kind::identical);
    }
    Comparison result = compare_read(a, b, first, second);
    if (result.kind == Kind::metadata && result.first.empty()) {
      result.first = same_contents ? "a file that it refers to"
                                   : compare::first_difference(first.source.bytes(), second.source.bytes());
    }
    return result;
  }

  /// Gives those that differ.
  std::vector<std::pair<std::string, Comparison>> compare_members(const Inside& a, const Inside& b) {
    std::set<std::string> names;
    for (const Inside* side : {&a, &b}) {
      for (const auto& [name, member] : side->members) {
        if (!sieve_.skips(name)) names.insert(name);
      }
    }
    const std::set<std::string> side_files = side_files_in(a, b, names);
    std::vector<std::pair<std::string, Comparison>> found;
    for (const std::string& name : names) {
      if (side_files.contains(name)) continue;
      Comparison each = compare_member(a, b, name);
      if (each.kind != Kind::identical) found.emplace_back(name.empty() ? "(no name)" : name, std::move(each));
    }
    return found;
  }

  void suggest_geometry_only(const Stored& a, const Stored& b, Comparison& result) const {
    const bool surface_moved = result.distance && result.distance->largest > 0 && result.spread.has_moved_positions();
    if (result.kind != Kind::changed || !result.may_be_appearance || tolerance_.geometry_only || surface_moved) return;
    // A field that moved is the result of a simulation, and a second reading would double the time.
    if (std::ranges::any_of(result.spread.moved, [](const std::string& name) { return name.starts_with("field "); }))
      return;
    Sieve spare = sieve_;
    FileComparer plain(*this, spare);
    plain.tolerance_.geometry_only = plain.tolerance_.kind_only = true;
    if (const Kind kind = plain.compare(a, b).kind; kind != Kind::changed)
      result.notes.insert(result.notes.begin(),
                          fmt::format("with --geometry-only the difference is {}", name_of(kind)));
  }

 private:
  FileComparer(const FileComparer& other, Sieve& sieve)
      : tolerance_(other.tolerance_), converters_(other.converters_), sieve_(sieve), want_heat_(false) {}

  /// These need not be unpacked. Gzip is, so that two streams which were cut alike do not pass.
  [[nodiscard]] bool is_same_stream(const Stored& a, const Stored& b) const {
    return formats::compression_of(a.source.view()) != nullptr && !formats::is_gzip(a.source.view()) &&
           !sieve_.has_globs() && !sieve_.has_lines() && !sieve_.has_fields() &&
           !formats::has_side_files(a.source.path()) && compare::same_bytes(a.source.bytes(), b.source.bytes());
  }

  /// Equal files are read only to see whether anything in them is not ignored.
  void note_what_is_left(const Stored& stored, const File& file) {
    const bool may_lose_members = (sieve_.has_globs() || sieve_.has_lines()) &&
                                  (formats::is_zip(file.source.view()) || formats::is_tar(file.source.view()));
    Content content{file.source.path(), file.source.bytes(), Opaque{}};
    if (sieve_.has_fields() || may_lose_members) content = file.read_beside(file);
    sieve_.drop_fields(content);
    if (holds_values(content)) sieve_.note_kept();
    compare_members({stored, content.members}, {stored, content.members});
  }

  Comparison compare_read(const Stored& a, const Stored& b, const File& first, const File& second) {
    Content ours;
    Content theirs;
    const auto read_ours = [&] { ours = first.read_beside(second); };
    const auto read_theirs = [&] { theirs = second.read_beside(first); };
    if (formats::is_read_alone(first.source) || formats::is_read_alone(second.source)) {
      read_ours();
      read_theirs();
    } else {
      tbb::parallel_invoke(read_ours, read_theirs);
    }
    const bool ignored_fields_differ = sieve_.drop_fields(ours) != sieve_.drop_fields(theirs);
    const bool is_one_kind = ours.value.index() == theirs.value.index();
    if (holds_values(ours) || holds_values(theirs) || !is_one_kind) sieve_.note_kept();
    const bool is_archive = is_one_kind && std::holds_alternative<Archive>(ours.value);
    auto found = is_one_kind ? compare_members({a, ours.members}, {b, theirs.members})
                             : std::vector<std::pair<std::string, Comparison>>{};
    Comparison result = compare::compare_contents(std::move(ours), std::move(theirs), tolerance_, want_heat_);
    const std::string read_as = result.read_as;
    if (!found.empty()) {
      found.emplace(found.begin(), "", std::move(result));
      result = compare::sum_of(std::move(found));
    }
    result.read_as = read_as + (first.lost_lines() || second.lost_lines() ? ", counted without the ignored lines" : "");
    if (is_archive && result.first.empty())
      result.first = "only the packing differs, such as the members' times or order";
    // The bytes that differ cannot be told from those of the ignored fields.
    if (result.kind == Kind::metadata && ignored_fields_differ) result.kind = Kind::identical;
    return result;
  }

  /// The files that others, which both sides have, refer to. They are compared as part of those.
  std::set<std::string> side_files_in(const Inside& a, const Inside& b, const std::set<std::string>& names) {
    std::set<std::string> parts;
    for (const std::string& name : names) {
      if (!formats::has_side_files(name) || !a.members.contains(name) || !b.members.contains(name)) continue;
      if (a.members.at(name).is_link || b.members.at(name).is_link || find_converter(converters_, name) != nullptr)
        continue;
      for (const Inside* side : {&a, &b}) {
        for (const fs::path& part : File((*side)[name], sieve_).side_files().names) {
          if (!formats::has_side_files(part)) parts.insert((fs::path(name).parent_path() / part).lexically_normal());
        }
      }
    }
    return parts;
  }

  Comparison compare_member(const Inside& a, const Inside& b, const std::string& name) {
    const auto ours = a.members.find(name);
    const auto theirs = b.members.find(name);
    const bool in_both = ours != a.members.end() && theirs != b.members.end();
    if (in_both && !ours->second.is_link && !theirs->second.is_link) return compare(a[name], b[name]);
    sieve_.note_kept();
    if (!in_both)
      return of_kind(Kind::changed,
                     ours != a.members.end() ? "only the first has this file" : "only the second has this file");
    const bool is_same =
        ours->second.is_link == theirs->second.is_link && ours->second.bytes.view() == theirs->second.bytes.view();
    return is_same ? of_kind(Kind::identical) : of_kind(Kind::changed, "a link leads elsewhere");
  }

  [[nodiscard]] Folder converted(const Stored& file) const {
    const std::string* converter = find_converter(converters_, file.name);
    if (converter == nullptr) return {{file.source.path().filename(), {file.source.bytes()}}};
    return at_place(file.place, [&] { return convert(*converter, file.source); });
  }

  /// Tools name what they write after their input, so two single files are compared whatever their names.
  Comparison compare_converted(const Stored& a, const Stored& b) {
    const Folder ours = converted(a);
    const Folder theirs = converted(b);
    FileComparer plain = *this;
    plain.converters_.clear();
    const Inside first{a, ours};
    const Inside second{b, theirs};
    Comparison result;
    if (ours.size() == 1 && theirs.size() == 1) {
      result = plain.compare(first[ours.begin()->first], second[theirs.begin()->first]);
    } else {
      result = compare::sum_of(plain.compare_members(first, second));
      result.read_as = "a folder";
    }
    if (result.first.empty())
      result = of_kind(Kind::metadata, "the bytes differ, and what the converter made does not");
    result.kind = std::max(result.kind, Kind::metadata);
    result.read_as = "what the converter made" + (result.read_as.empty() ? "" : ": " + result.read_as);
    result.may_be_appearance = false;
    return result;
  }

  compare::Tolerance tolerance_;
  std::vector<std::string> converters_;
  Sieve& sieve_;
  bool want_heat_;
};

Stored stored_at(const fs::path& path, const fs::path& name) {
  return {
      {at_place(path, [&] { return Bytes(path); }), path, formats::Reading::details}, path, name.empty() ? path : name};
}

Comparison compare_with_folder(const fs::path& a, const fs::path& b, FileComparer& comparer) {
  const bool folder_first = fs::is_directory(a);
  const fs::path& path = folder_first ? a : b;
  const Stored archive = stored_at(folder_first ? b : a, {});
  const Source source = at_place(archive.place, [&] { return formats::unpacked(archive.source); });
  if (!formats::is_zip(source.view()) && !formats::is_tar(source.view()))
    fail("{} is a folder, and {} is neither a folder nor an archive", path.string(), archive.place);
  const Folder members = at_place(archive.place, [&] { return formats::read_members(source); });
  const Folder files = folder_at(path);
  if (members.empty() && files.empty())
    fail("{} and {} have no files, so nothing was compared", a.string(), b.string());
  const Stored folder{source, path, path};
  const Inside packed{archive, members};
  const Inside loose{folder, files};
  Comparison result =
      compare::sum_of(comparer.compare_members(folder_first ? loose : packed, folder_first ? packed : loose));
  if (result.first.empty()) result.first = "one is packed, and the other is not";
  result.read_as = "a folder";
  return result;
}

}  // namespace

void refuse_empty_data(const fs::path& path, const fs::path& name) {
  std::error_code ignored;
  if (fs::is_regular_file(path, ignored) && fs::is_empty(path)) refuse_if_promised(path, name);
}

Comparison compare_files(const fs::path& a, const fs::path& b, const Options& options, Sieve& sieve, bool want_heat,
                         const fs::path& name) {
  FileComparer comparer(options, sieve, want_heat);
  if (std::error_code ignored; fs::is_directory(a, ignored) || fs::is_directory(b, ignored))
    return compare_with_folder(a, b, comparer);
  const Stored first = stored_at(a, name);
  const Stored second = stored_at(b, name);
  Comparison result = comparer.compare(first, second);
  comparer.suggest_geometry_only(first, second, result);
  return result;
}

}  // namespace ordito::diff
