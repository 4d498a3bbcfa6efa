#include "diff/diff.hpp"

#include <charconv>
#include <cstring>
#include <set>

#include "base/digest.hpp"
#include "base/project.hpp"
#include "diff/compare_files.hpp"
#include "diff/convert.hpp"
#include "diff/series.hpp"
#include "document/preview.hpp"
#include "document/secrets.hpp"
#include "formats/table.hpp"

namespace ordito::diff {
namespace {

using compare::Comparison;

/// The least number of three digits that is not below x, so that typing it passes.
double rounded_up(double x) {
  const auto three_digits = [](double value) {
    const std::string text = fmt::format("{:.2e}", value);
    std::from_chars(text.data(), text.data() + text.size(), value);
    return value;
  };
  const double nearest = three_digits(x);
  return nearest >= x ? nearest : std::max(x, three_digits(x + std::pow(10.0, std::floor(std::log10(x)) - 2) / 2));
}

std::optional<PassingTolerance> passing_tolerance(const compare::Spread& spread) {
  constexpr double kWidestShare = 0.01;
  if (spread.differing == 0 || spread.unbridgeable > 0 || !std::isfinite(spread.absolute)) return std::nullopt;
  PassingTolerance passing;
  if (spread.absolute <= kWidestShare * spread.least_scale) passing.absolute = rounded_up(spread.absolute);
  if (spread.relative <= kWidestShare) passing = {passing.absolute, rounded_up(spread.relative), spread.ulps};
  return passing.absolute || passing.relative ? std::optional(passing) : std::nullopt;
}

FileDifference judge(const std::string& path, Comparison& comparison, const Options& options,
                     document::Pictures& pictures) {
  constexpr std::size_t kMostNotes = 20;
  constexpr std::size_t kMostParts = 200;
  const compare::Spread& spread = comparison.spread;
  FileDifference file{path, comparison.kind, options.allows(comparison.kind) ? Status::passed : Status::failed};
  if (comparison.kind == Kind::identical) return file;
  comparison.notes.resize(std::min(comparison.notes.size(), kMostNotes));
  file.details = Details{comparison.first,
                         comparison.reordered,
                         comparison.notes,
                         comparison.counts,
                         spread,
                         comparison.restructured ? std::nullopt : passing_tolerance(spread),
                         comparison.read_as,
                         comparison.distance};
  file.details->differing_parts = comparison.parts.size();
  comparison.parts.resize(std::min(comparison.parts.size(), kMostParts));
  file.details->parts = std::move(comparison.parts);
  if (const auto& map = comparison.pixel_map) {
    pictures.push_back({{"title", path},
                        {"width", map->width},
                        {"height", map->height},
                        {"pixels", document::base64(bytes_of(map->pixels))}});
  }
  // A mesh that is only reordered is grey all over, and one such picture is enough.
  const bool worth_showing = comparison.kind != Kind::reordered || pictures.empty();
  if (worth_showing && comparison.heat && !comparison.heat->values.empty()) {
    pictures.push_back(
        {{"title", path}, {"mesh", document::mesh_preview(comparison.heat->mesh, comparison.heat->values)}});
  }
  return file;
}

[[noreturn]] void refuse_nothing_left() { fail("all that there was to compare is ignored, so nothing was compared"); }

bool wants_heat(const Options& options, const document::Pictures& pictures) {
  return options.pictures && pictures.size() < document::kMostPreviews;
}

bool has_contents(const fs::path& path) {
  std::error_code ignored;
  return fs::is_regular_file(path, ignored);
}

Comparison compare_entries(const fs::path& a, const fs::path& b, const fs::path& name, const Options& options,
                           Sieve& sieve, bool want_heat) {
  if (has_contents(a) && has_contents(b)) return compare_files(a, b, options, sieve, want_heat, name);
  const auto is_file = [](const fs::path& path) {
    return is_present(path) && !fs::is_directory(fs::symlink_status(path));
  };
  Comparison result;
  if (!is_file(a) || !is_file(b)) {
    result.restructure(is_file(a) ? "only the first has this file" : "only the second has this file");
  } else if (entry_digest(a, sieve) != entry_digest(b, sieve)) {
    result.restructure("a link leads elsewhere");
  }
  if (result.restructured) sieve.note_kept();
  result.kind = result.restructured ? Kind::changed : Kind::identical;
  return result;
}

/// The files that others, which both folders have, refer to. They are compared as part of those.
std::set<fs::path> side_files_in(const fs::path& a, const fs::path& b, const std::set<fs::path>& names,
                                 const Options& options) {
  std::set<fs::path> parts;
  for (const fs::path& name : names) {
    if (!formats::has_side_files(name) || !has_contents(a / name) || !has_contents(b / name)) continue;
    if (find_converter(options.convert, name) != nullptr) continue;
    try {
      for (const fs::path& folder : {a, b}) {
        for (const fs::path& part : formats::side_files(folder / name).names) {
          if (!formats::has_side_files(part)) parts.insert((name.parent_path() / part).lexically_normal());
        }
      }
    } catch (const Error&) {
      continue;  // Comparing that file reports it.
    }
  }
  return parts;
}

}  // namespace

bool Options::allows(Kind kind) const {
  if (kind == Kind::reordered_noise) return allows(Kind::reordered) && allows(Kind::noise);
  return kind == Kind::identical || std::find(allow.begin(), allow.end(), kind) != allow.end();
}

compare::Tolerance Options::leeway() const {
  compare::Tolerance all = tolerance;
  all.retriangulated = allows(Kind::retriangulated);
  return all;
}

void Options::mask_secrets() {
  for (std::string& converter : convert) converter = document::masked(converter);
}

std::string entry_digest(const fs::path& path, Sieve& sieve) {
  if (has_contents(path) && sieve.has_lines()) {
    const Bytes whole = at_place(path, [&] { return formats::open_file(path, formats::Reading::details).bytes(); });
    if (const Bytes rest = sieve.without_lines(whole, path); rest.view().size() != whole.view().size())
      return digest(rest.view());
  }
  if (has_contents(path)) return formats::content_digest(path);
  if (!fs::is_symlink(path)) fail("{}: it is a pipe, socket or device, which cannot be compared", path.string());
  return "link to " + fs::read_symlink(path).string();
}

Differences compare_folders(const fs::path& a, const fs::path& b, const Options& options,
                            document::Pictures& pictures) {
  std::set<fs::path> names;
  for (const fs::path& folder : {a, b}) {
    for (fs::path& name : files_under(folder)) names.insert(std::move(name));
  }
  Sieve sieve(options.ignore);
  std::erase_if(names, [&](const fs::path& name) { return sieve.skips(name); });
  const std::set<fs::path> side_files = side_files_in(a, b, names, options);
  Differences found;
  found.compared = names.size();
  for (const fs::path& name : names) {
    if (side_files.contains(name)) continue;
    try {
      if (fs::is_symlink(a / name) && !has_contents(a / name)) found.bare_links.push_back(name);
      Comparison comparison = compare_entries(a / name, b / name, name, options, sieve, wants_heat(options, pictures));
      if (comparison.kind == Kind::identical) continue;
      found.kind = graver(found.kind, comparison.kind);
      found.files.push_back(judge(name, comparison, options, pictures));
    } catch (const Error& error) {
      sieve.note_kept();
      found.kind = Kind::changed;
      found.files.push_back({name, Kind::changed, Status::error, error.what()});
    }
    found.status = std::max(found.status, found.files.back().status);
  }
  // Step 9 before step 10.
  std::ranges::stable_sort(found.files, [](const FileDifference& x, const FileDifference& y) {
    return strverscmp(x.path.c_str(), y.path.c_str()) < 0;
  });
  std::erase_if(names, [&](const fs::path& name) { return side_files.contains(name); });
  found.series = find_series(names, found.files, options.pictures ? &pictures : nullptr);
  found.ignored = sieve.ignored(2);
  if (found.ignored.is_everything) refuse_nothing_left();
  return found;
}

Result perform(const std::string& a, const std::string& b, const Options& options, Console& console) {
  Result result{a, b, fs::is_directory(a) && fs::is_directory(b), options};
  result.options.mask_secrets();
  Differences& found = result.found;
  if (result.folders) {
    for (const std::string& folder : {a, b}) note_named_folder(folder);
    found = compare_folders(a, b, options, result.pictures);
    if (found.compared == found.bare_links.size() && found.status == Status::passed)
      fail("{} and {} have no files, so nothing was compared", a, b);
  } else {
    Sieve sieve(options.ignore);
    FileDifference file{a, Kind::changed, Status::error};
    try {
      Comparison comparison = compare_files(a, b, options, sieve, options.pictures);
      file = judge(a, comparison, options, result.pictures);
    } catch (const Error& error) {
      sieve.note_kept();
      console.error(file.error.emplace(error.what()));
    }
    found = {file.kind, file.status, 1, {file}, {}, sieve.ignored(2)};
    if (found.ignored.is_everything) refuse_nothing_left();
  }
  return result;
}

}  // namespace ordito::diff
