#include "diff/diff.hpp"

#include <charconv>
#include <set>

#include "diff/compare_files.hpp"
#include "document/preview.hpp"
#include "formats/table.hpp"

namespace ordito::commands {
namespace {

using compare::Comparison;
using compare::Kind;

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

Json describe(const std::string& path, Comparison& comparison, const DiffOptions& options, Json& pictures) {
  constexpr std::size_t kMostNotes = 20;
  const compare::Spread& spread = comparison.spread;
  Json file{{"path", path}, {"kind", name_of(comparison.kind)}};
  set_status(file, options.allows(comparison.kind) ? Status::passed : Status::failed);
  if (comparison.kind == Kind::identical) return file;
  comparison.notes.resize(std::min(comparison.notes.size(), kMostNotes));
  file["first"] = comparison.first;
  file["reordered"] = comparison.reordered;
  file["notes"] = comparison.notes;
  file["counts"] = comparison.counts;
  file["values"] = {
      {"compared", spread.compared}, {"differing", spread.differing}, {"beyond_tolerance", spread.beyond}};
  file["max_absolute"] = json_double(spread.absolute);
  file["max_relative"] = json_double(spread.relative);
  file["max_ulps"] = spread.ulps;
  if (spread.differing > 0 && spread.unbridgeable == 0 && !comparison.restructured && std::isfinite(spread.absolute)) {
    file["passing_tolerance"] = {
        {"abs", rounded_up(spread.absolute)}, {"rel", rounded_up(spread.relative)}, {"ulps", spread.ulps}};
  }
  // A mesh that is only reordered is grey all over, and one such picture is enough.
  const bool worth_showing = comparison.kind != Kind::reordered || pictures.empty();
  if (worth_showing && comparison.heat && !comparison.heat->values.empty()) {
    pictures.push_back({{"title", path}, {"mesh", mesh_preview(comparison.heat->mesh, comparison.heat->values)}});
  }
  return file;
}

bool wants_heat(const DiffOptions& options, const Json& pictures) {
  return options.pictures && pictures.size() < kMostPreviews;
}

bool has_contents(const fs::path& path) {
  std::error_code ignored;
  return fs::is_regular_file(path, ignored);
}

Comparison compare_entries(const fs::path& a, const fs::path& b, const DiffOptions& options, bool want_heat) {
  if (has_contents(a) && has_contents(b)) return compare_files(a, b, options.tolerance, want_heat);
  const auto is_file = [](const fs::path& path) {
    return is_present(path) && !fs::is_directory(fs::symlink_status(path));
  };
  Comparison result;
  if (!is_file(a) || !is_file(b)) {
    result.restructure(is_file(a) ? "only the first has this file" : "only the second has this file");
  } else if (entry_digest(a) != entry_digest(b)) {
    result.restructure("a link leads elsewhere");
  }
  result.kind = result.restructured ? Kind::changed : Kind::identical;
  return result;
}

}  // namespace

bool DiffOptions::allows(Kind kind) const {
  if (kind == Kind::reordered_noise) return allows(Kind::reordered) && allows(Kind::noise);
  return kind == Kind::identical || std::find(allow.begin(), allow.end(), name_of(kind)) != allow.end();
}

Json DiffOptions::settings() const {
  Json settings{{"allow", allow}};
  if (tolerance.absolute) settings["abs"] = *tolerance.absolute;
  if (tolerance.relative) settings["rel"] = *tolerance.relative;
  if (tolerance.ulps) settings["ulps"] = *tolerance.ulps;
  return settings;
}

std::string entry_digest(const fs::path& path) {
  if (has_contents(path)) return formats::content_digest(path);
  if (!fs::is_symlink(path)) fail("{}: it is a pipe, socket or device, which cannot be compared", path.string());
  return "link to " + fs::read_symlink(path).string();
}

Differences compare_folders(const fs::path& a, const fs::path& b, const DiffOptions& options, Json& pictures) {
  std::set<fs::path> names;
  for (const fs::path& folder : {a, b}) {
    for (fs::path& name : files_under(folder)) names.insert(std::move(name));
  }
  Differences found;
  found.compared = names.size();
  for (const fs::path& name : names) {
    try {
      if (fs::is_symlink(a / name) && !has_contents(a / name)) found.bare_links.push_back(name);
      Comparison comparison = compare_entries(a / name, b / name, options, wants_heat(options, pictures));
      if (comparison.kind == Kind::identical) continue;
      found.kind = graver(found.kind, comparison.kind);
      found.files.push_back(describe(name, comparison, options, pictures));
    } catch (const Error& error) {
      found.kind = Kind::changed;
      found.files.push_back({{"path", name.string()}, {"kind", name_of(Kind::changed)}, {"error", error.what()}});
      set_status(found.files.back(), Status::error);
    }
    found.status = std::max(found.status, status_of(found.files.back()));
  }
  return found;
}

Report diff(const std::string& a, const std::string& b, const DiffOptions& options) {
  Report report("diff");
  Differences found;
  const bool folders = fs::is_directory(a) && fs::is_directory(b);
  if (folders) {
    found = compare_folders(a, b, options, report.pictures);
    if (found.compared == found.bare_links.size() && found.status == Status::passed)
      fail("{} and {} have no files, so nothing was compared", a, b);
  } else {
    Comparison comparison = compare_files(a, b, options.tolerance, options.pictures);
    found.files.push_back(describe(a, comparison, options, report.pictures));
    found = {comparison.kind, status_of(found.files[0]), 1, std::move(found.files), {}};
  }
  set_status(report.head, found.status);
  report.head.update({{"kind", name_of(found.kind)},
                      {"a", a},
                      {"b", b},
                      {"folders", folders},
                      {"options", options.settings()},
                      {"compared", found.compared},
                      {"files", std::move(found.files)}});
  if (!found.bare_links.empty()) report.head["bare_links"] = found.bare_links;
  return report;
}

}  // namespace ordito::commands
