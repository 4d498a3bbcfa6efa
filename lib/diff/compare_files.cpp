#include "diff/compare_files.hpp"

#include <oneapi/tbb/parallel_invoke.h>

#include <future>

#include "base/names.hpp"
#include "compare/bytes.hpp"
#include "compare/compare.hpp"
#include "diff/convert.hpp"
#include "diff/unmatched.hpp"
#include "formats/archive/archive.hpp"
#include "formats/archive/gzip.hpp"
#include "formats/table.hpp"

namespace ordito::diff {
namespace {

using compare::Comparison;
using formats::Source;

struct File {
  File(const Stored& file, IgnoreFilter& filter)
      : place(file.place),
        whole(at_place(place, [&] { return formats::unpacked(file.source); })),
        source(whole.with(filter.without_lines(whole.bytes(), whole.path()))) {}

  [[nodiscard]] formats::SideFiles side_files(bool with_digest = true) const {
    return at_place(place, [&] { return formats::side_files(source, with_digest); });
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
  if (formats::strictness_of(path) != formats::Strictness::nothing || formats::has_extension(path, ".json"))
    fail("{}: the file is empty", place);
}

bool is_unread(const Content& content) {
  return std::holds_alternative<Text>(content.value) || std::holds_alternative<Opaque>(content.value);
}

/// A pipe, or another file without an extension, counts as saved under the other's name, unless its first bytes tell.
Stored operand(const fs::path& path, const fs::path& other) {
  Stored file = stored_at(path, path);
  if (path.has_extension() || !other.has_extension() ||
      !formats::may_be_named(at_place(path, [&] { return formats::unpacked(file.source); }), other))
    return file;
  return {{file.source.bytes(), path.parent_path() / other.filename(), formats::Reading::details}, path, other};
}

class FileComparer final : public Visitor {
 public:
  FileComparer(const Options& options, IgnoreFilter& filter, std::size_t pictures)
      : tolerance_(options.leeway()),
        converters_(options.convert),
        filter_(filter),
        unmatched_(std::make_shared<Unmatched>(tolerance_)),
        pictures_left_(pictures) {}

  Found compare(const Stored& a, const Stored& b) override {
    const compare::Tolerance outer = tolerance_;
    for (const Stored* file : {&a, &b}) {
      const bool is_packed = formats::compression_of(file->source.view()) != nullptr;
      for (const fs::path& name : {file->name, is_packed ? fs::path(file->name).replace_extension() : file->name}) {
        tolerance_ = tolerance_.for_file(name);
        unmatched_->note_file(name);
      }
    }
    // A file that cannot be read must not leave its limits to the next.
    const std::shared_ptr<void> restore(nullptr, [&](void* /*unused*/) { tolerance_ = outer; });
    Found found = compare_stored(a, b);
    suggest_geometry_only(a, b, found.comparison);
    found.comparison.spread.name_need(a.name.filename());
    return found;
  }

  std::vector<fs::path> side_files(const Stored& file) override { return File(file, filter_).side_files(false).names; }

  Content read(const Stored& stored) override {
    IgnoreFilter spare = filter_.fresh();
    const File file(stored, spare);
    Content content = file.read_beside(file);
    spare.drop_fields(content);
    return content;
  }

  [[nodiscard]] bool is_converted(const std::string& name) const override {
    return find_converter(converters_, name) != nullptr;
  }

  Walk walk_through(const Listing& a, const Listing& b, const Holder* holder = nullptr) {
    const compare::Tolerance tolerance = tolerance_;
    Walk walked = walk(a, b, *this, filter_, tolerance, holder);
    for (const auto& [name, found] : walked.differing) {
      if (found.error || !a.has_file(name) || !b.has_file(name)) unmatched_->excuse();
    }
    return walked;
  }

  [[nodiscard]] std::optional<std::string> unmatched() const { return unmatched_->complaint(); }

 private:
  Found compare_stored(const Stored& a, const Stored& b) {
    for (const Stored* file : {&a, &b}) {
      if (file->source.view().empty()) refuse_if_promised(file->source.path(), file->place);
    }
    if (is_same_stream(a, b)) {
      filter_.note_kept();
      return {of_kind(Kind::identical)};
    }
    if ((is_converted(a.name) || is_converted(b.name)) &&
        (unmatched_->any() || !compare::same_bytes(a.source.bytes(), b.source.bytes())))
      return compare_converted(a, b);
    const File first(a, filter_);
    const File second(b, filter_);
    const bool same_contents = compare::same_bytes(first.source.bytes(), second.source.bytes());
    if (same_contents && first.side_files().digest == second.side_files().digest) {
      note_what_is_left(a, first);
      const char* packing = formats::compression_of(a.source.view());
      packing = packing != nullptr ? packing : formats::compression_of(b.source.view());
      const bool is_repacked = packing != nullptr && !compare::same_bytes(a.source.bytes(), b.source.bytes()) &&
                               compare::same_bytes(first.whole.bytes(), second.whole.bytes());
      return {is_repacked ? of_kind(Kind::metadata, fmt::format("only the {} packing differs", packing))
                          : of_kind(Kind::identical)};
    }
    Found found = compare_read(a, b, first, second);
    Comparison& result = found.comparison;
    if (result.kind == Kind::metadata && result.first.empty()) {
      result.first = same_contents ? "a file that it refers to"
                                   : compare::first_difference(first.source.bytes(), second.source.bytes());
    }
    return found;
  }

  void suggest_geometry_only(const Stored& a, const Stored& b, Comparison& result) const {
    const bool surface_moved = result.distance && result.distance->largest > 0 && result.spread.has_moved_positions();
    if (result.kind != Kind::changed || !result.may_be_appearance || !result.parts.empty() ||
        tolerance_.geometry_only || surface_moved)
      return;
    // A field that moved is the result of a simulation, and a second reading would double the time.
    if (std::ranges::any_of(result.spread.moved, [](const std::string& name) { return name.starts_with("field "); }))
      return;
    IgnoreFilter spare = filter_.fresh();
    FileComparer plain(*this, spare);
    plain.tolerance_.geometry_only = plain.tolerance_.kind_only = true;
    if (const Kind kind = plain.compare_stored(a, b).comparison.kind; kind != Kind::changed)
      result.notes.insert(result.notes.begin(),
                          fmt::format("with --geometry-only the difference is {}", name_of(kind)));
  }

  FileComparer(const FileComparer& other, IgnoreFilter& filter)
      : tolerance_(other.tolerance_),
        converters_(other.converters_),
        filter_(filter),
        unmatched_(other.unmatched_),
        pictures_left_(0) {}

  /// These need not be unpacked. Gzip is, so that two streams which were cut alike do not pass.
  [[nodiscard]] bool is_same_stream(const Stored& a, const Stored& b) const {
    return formats::compression_of(a.source.view()) != nullptr && !formats::is_gzip(a.source.view()) &&
           !filter_.has_globs() && !filter_.has_lines() && !filter_.has_fields() && !unmatched_->any() &&
           !formats::has_side_files(a.source.path()) && compare::same_bytes(a.source.bytes(), b.source.bytes());
  }

  /// Equal files are read only to see whether anything in them is not ignored, and for their names.
  void note_what_is_left(const Stored& stored, const File& file) {
    const bool may_lose_members = (filter_.has_globs() || filter_.has_lines()) &&
                                  (formats::is_zip(file.source.view()) || formats::is_tar(file.source.view()));
    Content content{file.source.path(), file.source.bytes(), Opaque{}};
    if (filter_.has_fields() || may_lose_members || unmatched_->any()) content = file.read_beside(file);
    note_names(stored, content);
    filter_.drop_fields(content);
    if (holds_values(content)) filter_.note_kept();
    const Listing members(stored, content.members);
    walk_through(members, members);
  }

  void note_names(const Stored& file, const Content& content) {
    if (!unmatched_->any()) return;
    if (std::holds_alternative<Tensor>(content.value)) unmatched_->note_field(array_name(file.name));
    unmatched_->note_fields(content);
  }

  Found compare_read(const Stored& a, const Stored& b, const File& first, const File& second) {
    Content ours;
    Content theirs;
    const auto read_ours = [&] { ours = first.read_beside(second); };
    const auto read_theirs = [&] { theirs = second.read_beside(first); };
    const auto gains_from_a_thread = [](const File& file) {
      return file.source.view().size() > kSmallFile && !formats::is_read_alone(file.source);
    };
    if (!gains_from_a_thread(first) || !gains_from_a_thread(second)) {
      read_ours();
      read_theirs();
    } else {
      // If both are damaged, the first is named.
      std::packaged_task<void()> later(read_theirs);
      tbb::parallel_invoke(read_ours, [&] { later(); });
      later.get_future().get();
    }
    note_names(a, ours);
    note_names(b, theirs);
    if (std::holds_alternative<Tensor>(ours.value)) tolerance_ = tolerance_.for_field(array_name(a.name));
    if (std::holds_alternative<Tensor>(theirs.value)) tolerance_ = tolerance_.for_field(array_name(b.name));
    const bool ignored_fields_differ = filter_.drop_fields(ours) != filter_.drop_fields(theirs);
    const bool is_one_kind = ours.value.index() == theirs.value.index();
    if (holds_values(ours) || holds_values(theirs) || !is_one_kind) filter_.note_kept();
    const bool is_archive = is_one_kind && std::holds_alternative<Archive>(ours.value);
    const std::array<Folder, 2> members{is_one_kind ? std::move(ours.members) : Folder{},
                                        is_one_kind ? std::move(theirs.members) : Folder{}};
    Comparison own;
    std::optional<Holder> holder;
    if (!members[0].empty() && formats::has_extension(first.source.path(), ".npz"))
      holder.emplace(Holder{{ours, theirs}, own});
    own = compare::compare_contents(ours, theirs, tolerance_, pictures_left_ > 0);
    if (is_unread(ours) != is_unread(theirs) && !(is_unread(ours) ? second : first).side_files(false).names.empty()) {
      own.restructure("only one of them is read with the files that it refers to");
      own.conclude();
    }
    note_picture(own);
    if (first.lost_lines() || second.lost_lines()) own.read_as += ", counted without the ignored lines";
    Walk walked = walk_through({a, members[0]}, {b, members[1]}, holder ? &*holder : nullptr);
    Found found = std::move(walked).sum(std::move(own));
    Comparison& result = found.comparison;
    if (is_archive && result.first.empty())
      result.first = "only the packing differs, such as the members' times or order";
    // The bytes that differ cannot be told from those of the ignored fields.
    if (result.kind == Kind::metadata && ignored_fields_differ) result.kind = Kind::identical;
    return found;
  }

  /// A mesh that is only reordered is grey all over, and one such picture is enough.
  void note_picture(Comparison& result) {
    if (result.heat && result.kind == Kind::reordered && has_picture_) result.heat.reset();
    if (!result.heat && !result.pixel_map) return;
    has_picture_ = true;
    --pictures_left_;
  }

  [[nodiscard]] Folder converted(const Stored& file) const {
    const std::string* converter = find_converter(converters_, file.name);
    if (converter == nullptr) return {{file.source.path().filename(), {file.source.bytes()}}};
    return at_place(file.place, [&] { return convert(*converter, file.source); });
  }

  /// Tools name what they write after their input, so two single files are compared whatever their names.
  Found compare_converted(const Stored& a, const Stored& b) {
    const Folder ours = converted(a);
    const Folder theirs = converted(b);
    FileComparer plain = *this;
    plain.converters_.clear();
    const Listing first(a, ours);
    const Listing second(b, theirs);
    const bool are_single = ours.size() == 1 && theirs.size() == 1;
    Found found = are_single ? plain.compare(first[ours.begin()->first], second[theirs.begin()->first])
                             : plain.walk_through(first, second).sum({});
    Comparison& result = found.comparison;
    if (!are_single) result.read_as = "a folder";
    if (compare::same_bytes(a.source.bytes(), b.source.bytes())) return {of_kind(Kind::identical)};
    if (result.first.empty())
      result = of_kind(Kind::metadata, "the bytes differ, and what the converter made does not");
    result.kind = std::max(result.kind, Kind::metadata);
    result.read_as = "what the converter made" + (result.read_as.empty() ? "" : ": " + result.read_as);
    result.may_be_appearance = false;
    pictures_left_ = plain.pictures_left_;
    return found;
  }

  compare::Tolerance tolerance_;
  std::vector<std::string> converters_;
  IgnoreFilter& filter_;
  std::shared_ptr<Unmatched> unmatched_;
  std::size_t pictures_left_;
  bool has_picture_ = false;
};

Found compare_with_folder(const fs::path& a, const fs::path& b, FileComparer& comparer) {
  const bool folder_first = fs::is_directory(a);
  const fs::path& path = folder_first ? a : b;
  const Stored archive = stored_at(folder_first ? b : a, {});
  const Source source = at_place(archive.place, [&] { return formats::unpacked(archive.source); });
  if (!formats::is_zip(source.view()) && !formats::is_tar(source.view()))
    fail("{} is a folder, and {} is neither a folder nor an archive", path.string(), archive.place);
  const Folder members = at_place(archive.place, [&] { return formats::read_members(source); });
  const Listing packed(archive, members);
  const Listing loose(path);
  if (members.empty() && loose.names().empty())
    fail("{} and {} have no files, so nothing was compared", a.string(), b.string());
  Comparison own;
  if (!source.unread().view().empty()) own = of_kind(Kind::changed, "the archive has bytes that belong to no member");
  own.read_as = "a folder";
  Found found = comparer.walk_through(folder_first ? loose : packed, folder_first ? packed : loose).sum(std::move(own));
  if (found.comparison.first.empty()) found.comparison.first = "one is packed, and the other is not";
  return found;
}

}  // namespace

void refuse_empty_data(const fs::path& path, const fs::path& name) {
  std::error_code ignored;
  if (fs::is_regular_file(path, ignored) && fs::is_empty(path)) refuse_if_promised(path, name);
}

Found compare_files(const fs::path& a, const fs::path& b, const Options& options, IgnoreFilter& filter,
                    std::size_t pictures) {
  FileComparer comparer(options, filter, pictures);
  std::error_code ignored;
  Found found;
  if (fs::is_directory(a, ignored) || fs::is_directory(b, ignored)) {
    found = compare_with_folder(a, b, comparer);
  } else {
    const Stored first = operand(a, b);
    found = comparer.compare(first, operand(b, a));
  }
  found.unmatched = comparer.unmatched();
  return found;
}

Walk walk_folders(const fs::path& a, const fs::path& b, const Options& options, IgnoreFilter& filter,
                  std::size_t pictures) {
  const Listing first(a);
  FileComparer comparer(options, filter, pictures);
  Walk walked = comparer.walk_through(first, Listing(b));
  walked.unmatched = comparer.unmatched();
  return walked;
}

}  // namespace ordito::diff
