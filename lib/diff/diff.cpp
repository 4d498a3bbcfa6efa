#include "diff/diff.hpp"

#include <charconv>

#include "base/digest.hpp"
#include "base/project.hpp"
#include "compare/scale.hpp"
#include "diff/compare_files.hpp"
#include "diff/series.hpp"
#include "formats/table.hpp"
#include "render/preview.hpp"
#include "render/secrets.hpp"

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
  // Two spellings of one float32 are no step apart, but --ulps 0 asks for the same number.
  const std::uint64_t ulps = std::max<std::uint64_t>(spread.ulps, spread.absolute > 0 ? 1 : 0);
  if (spread.relative <= kWidestShare) passing = {passing.absolute, rounded_up(spread.relative), ulps, {}};
  // What is zero but for rounding has no larger value to be held against.
  const auto is_narrow = [&](const auto& need) {
    return !need.first.empty() && need.second <= std::max(kWidestShare * spread.largest_value, compare::kDefaultShare);
  };
  if (spread.needs.size() <= compare::Spread::kMostNames && std::ranges::all_of(spread.needs, is_narrow)) {
    for (const auto& [name, gap] : spread.needs) passing.named[name] = rounded_up(gap);
  }
  return passing.absolute || passing.relative || !passing.named.empty() ? std::optional(passing) : std::nullopt;
}

FileDifference judge(const std::string& path, Found& found, const Options& options, render::Pictures* pictures) {
  constexpr std::size_t kMostNotes = 20;
  constexpr std::size_t kMostParts = 200;
  Comparison& comparison = found.comparison;
  const compare::Spread& spread = comparison.spread;
  FileDifference file{path, comparison.kind, options.allows(comparison.kind) ? Status::passed : Status::failed};
  if (found.error) file = {path, Kind::changed, Status::error, found.error};
  if (comparison.kind == Kind::identical || (found.error && comparison.parts.empty())) return file;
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
  if (pictures == nullptr) return file;
  if (const auto& map = comparison.pixel_map) {
    pictures->push_back({{"title", path},
                         {"width", map->width},
                         {"height", map->height},
                         {"pixels", render::base64(bytes_of(map->pixels))}});
  }
  if (comparison.heat && !comparison.heat->values.empty()) {
    pictures->push_back(
        {{"title", path}, {"mesh", render::mesh_preview(comparison.heat->mesh, comparison.heat->values)}});
    if (comparison.heat->second.vertex_count() > 0)
      pictures->back()["second"] = render::mesh_preview(comparison.heat->second);
  }
  return file;
}

Differences unless_all_is_ignored(Differences found) {
  if (found.ignored.is_everything) fail("all that there was to compare is ignored, so nothing was compared");
  return found;
}

std::size_t room_in(const render::Pictures* pictures) {
  return pictures == nullptr ? 0 : render::kMostPreviews - std::min(pictures->size(), render::kMostPreviews);
}

}  // namespace

bool Options::allows(Kind kind) const {
  if (kind == Kind::reordered_noise) return allows(Kind::reordered) && allows(Kind::noise);
  return kind == Kind::identical || std::find(allow.begin(), allow.end(), kind) != allow.end();
}

compare::Tolerance Options::leeway() const {
  compare::Tolerance all = tolerance;
  all.retriangulated = allows(Kind::retriangulated);
  all.remeshed = allows(Kind::remeshed);
  return all;
}

void Options::mask_secrets() {
  for (std::string& converter : convert) converter = render::masked(converter);
}

std::string entry_digest(const fs::path& path, IgnoreFilter& filter) {
  std::error_code ignored;
  const bool has_contents = fs::is_regular_file(path, ignored);
  if (has_contents && filter.has_lines()) {
    const Bytes whole = at_place(path, [&] { return formats::open_file(path, formats::Reading::details).bytes(); });
    if (const Bytes rest = filter.without_lines(whole, path); rest.view().size() != whole.view().size())
      return digest(rest.view());
  }
  if (has_contents) return formats::content_digest(path);
  if (!fs::is_symlink(path)) fail("{}: it is a pipe, socket or device, which cannot be compared", path.string());
  return "link to " + fs::read_symlink(path).string();
}

Differences compare_parts(const fs::path& a, const fs::path& b, const Options& options, render::Pictures* pictures) {
  if (!options.pictures) pictures = nullptr;
  IgnoreFilter filter(options.ignore);
  Walk walked = walk_folders(a, b, options, filter, room_in(pictures));
  Differences found;
  found.compared = walked.count;
  found.bare_links = walked.bare_links;
  found.unmatched = walked.unmatched;
  for (const std::string& name : walked.names) {
    if (!walked.differing.contains(name)) continue;
    Found& each = walked.differing[name];
    const FileDifference& file = found.files.emplace_back(judge(name, each, options, pictures));
    found.kind = graver(found.kind, file.kind);
    found.status = std::max(found.status, file.status);
    for (Series& series : each.series) found.series.push_back(within(name, std::move(series)));
  }
  const std::vector<Series> own = find_series(walked, pictures);
  found.series.insert(found.series.begin(), own.begin(), own.end());
  found.ignored = filter.ignored();
  return found;
}

Differences compare_folders(const fs::path& a, const fs::path& b, const Options& options, render::Pictures* pictures) {
  return unless_all_is_ignored(compare_parts(a, b, options, pictures));
}

Result perform(const std::string& a, const std::string& b, const Options& options, Console& console) {
  Result result{a, b, fs::is_directory(a) && fs::is_directory(b), options};
  result.options.mask_secrets();
  Differences& found = result.found;
  render::Pictures* pictures = options.pictures ? &result.pictures : nullptr;
  if (result.folders) {
    for (const std::string& folder : {a, b}) note_named_folder(folder);
    found = compare_folders(a, b, options, pictures);
    if (found.unmatched) throw Error(*found.unmatched);
    if (found.compared == found.bare_links.size() && found.status == Status::passed)
      fail("{} and {} have no files, so nothing was compared", a, b);
  } else {
    IgnoreFilter filter(options.ignore);
    Found compared;
    try {
      compared = compare_files(a, b, options, filter, room_in(pictures));
    } catch (const Error& error) {
      filter.note_kept();
      compared.error = error.what();
    }
    if (compared.unmatched) throw Error(*compared.unmatched);
    if (compared.error) console.error(*compared.error);
    const FileDifference file = judge(a, compared, options, pictures);
    found =
        unless_all_is_ignored({file.kind, file.status, 1, {file}, {}, filter.ignored(), std::move(compared.series)});
  }
  return result;
}

}  // namespace ordito::diff
