#include "diff/document.hpp"

#include "base/text.hpp"

namespace ordito::diff {
namespace {

using namespace render;

constexpr const char* kNotCompared = "not compared";

std::string meaning_of(const FileDifference& file) {
  if (file.error) return kNotCompared;
  constexpr std::array kMeanings{"the same bytes",
                                 "the same data in the same order, written another way",
                                 "the same data in another order",
                                 "the same structure, and numbers within the tolerance",
                                 "another order, and numbers within the tolerance",
                                 "the same surface, cut into other triangles",
                                 "the same shape, meshed again",
                                 "more than order and noise"};
  return fmt::format("{} ({})", name_of(file.kind), kMeanings[static_cast<std::size_t>(file.kind)]);
}

/// A single part is the first difference already.
void add_parts(const Details& details, Row& lines) {
  constexpr std::size_t kMost = 5;
  if (details.differing_parts < 2) return;
  lines.push_back(fmt::format("{} parts differ; worst first:", with_commas(details.differing_parts)));
  for (const compare::PartDifference& part : std::span(details.parts).first(std::min(details.parts.size(), kMost))) {
    lines.push_back(fmt::format("{}: {}, {}", excerpt(part.name, 200), name_of(part.kind),
                                part.absolute > 0 ? "by up to " + shown_size(part.absolute) : shown(part.first)));
  }
}

Row lines_of(const FileDifference& file) {
  Row lines;
  if (file.error) lines.push_back("cannot be read: " + shown(*file.error));
  if (!file.details) return lines;
  const Details& details = *file.details;
  lines.push_back("first difference: " + shown(details.first));
  for (const std::string& note : details.notes) lines.push_back(shown(note));
  add_parts(details, lines);
  Row counts;
  for (const auto& [key, count] : details.counts) {
    std::string name = shown(key);
    std::replace(name.begin(), name.end(), '_', ' ');
    counts.push_back(name + ": " + with_commas(count));
  }
  if (!counts.empty()) lines.push_back(joined(counts, "; "));
  const compare::Spread& spread = details.spread;
  if (spread.differing != 0) {
    lines.push_back(fmt::format("{} of {} differ, {} beyond the tolerance", with_commas(spread.differing),
                                counted(spread.compared, "value"), with_commas(spread.beyond)));
  }
  if (spread.ulps != 0) {
    lines.push_back(fmt::format("largest difference: {} absolute, {} relative, {}", shown_size(spread.absolute),
                                shown_size(spread.relative), counted(spread.ulps, "ULP")));
  }
  if (!spread.moved.empty()) lines.push_back("beyond the tolerance: " + some_of(spread.moved));
  if (const auto& distance = details.distance) {
    lines.push_back(distance->largest == 0 ? "the two surfaces lie on each other"
                                           : fmt::format("distance between the surfaces: {} at most, {} RMS",
                                                         shown_size(distance->largest), shown_size(distance->rms)));
  }
  if (const auto& least = details.passing) {
    Row flags;
    if (least->absolute) flags.push_back("--abs " + shown(*least->absolute));
    if (least->relative) flags.push_back("--rel " + shown(*least->relative));
    if (least->ulps) flags.push_back(fmt::format("--ulps {}", *least->ulps));
    const std::string allow = details.reordered ? "passes with --allow reordered,noise" : "passes with --allow noise";
    std::vector<std::string> named;
    for (const auto& [name, gap] : least->named) named.insert(named.end(), {"--abs", name + "=" + shown(gap)});
    if (!named.empty()) lines.push_back(allow + " " + shown(shell_line(named)));
    if (!flags.empty())
      lines.push_back(fmt::format("{} and {}{}", allow, flags.size() > 1 ? "any of " : "", joined(flags, ", ")));
  }
  if (!details.read_as.empty()) lines.push_back("read as " + details.read_as);
  return lines;
}

}  // namespace

std::string message_of(const FileDifference& file) {
  return fmt::format("{}: {}", file.error ? kNotCompared : name_of(file.kind), joined(lines_of(file), "; "));
}

void describe_files(const std::vector<FileDifference>& files, const std::string& prefix, std::size_t most,
                    Document& page) {
  for (const FileDifference& file : std::span(files).first(std::min(files.size(), most))) {
    page.heading(prefix + shown(file.path) + ": " + meaning_of(file));
    page.list(lines_of(file));
  }
  if (files.size() > most)
    page.paragraph(fmt::format("The JSON report has {}.", counted(files.size() - most, "more file")));
}

void describe_series(const std::vector<Series>& all, const std::string& prefix, Document& page) {
  constexpr std::size_t kMost = 10;
  for (const Series& series : std::span(all).first(std::min(all.size(), kMost))) {
    const std::string changed = !series.first_changed ? "; none is changed"
                                : series.first_changed == series.first_differing
                                    ? ", and it is changed"
                                    : ", and the first that is changed is " + shown(*series.first_changed);
    page.paragraph(fmt::format("{}Of the {} files {}, the first that differs is {}{}.", prefix,
                               with_commas(series.files), shown(series.pattern), shown(series.first_differing),
                               changed));
  }
}

void describe_ignored(const Ignored& ignored, Document& page) {
  Row parts;
  if (!ignored.files.empty())
    parts.push_back(counted(ignored.files.size(), "file") + " (" + some_of(ignored.files) + ")");
  if (!ignored.fields.empty())
    parts.push_back(counted(ignored.fields.size(), "field") + " (" + some_of(ignored.fields) + ")");
  if (ignored.lines > 0) parts.push_back(counted(ignored.lines, "line"));
  if (!parts.empty()) page.paragraph("Ignored, and left out of the comparison: " + joined(parts, "; ") + ".");
}

std::string verdict_of(Kind kind, Status status) {
  const std::string name = name_of(kind);
  if (status == Status::error) return "a file could not be read.";
  if (kind == Kind::identical || kind == Kind::changed) return name + ".";
  return name + (status == Status::passed ? ", which is allowed." : ", and --allow does not cover it.");
}

Document describe(const Result& result) {
  constexpr std::size_t kMostFiles = 50;
  Document page;
  const Differences& found = result.found;
  const std::string pair = shown(result.a) + " against " + shown(result.b);
  if (result.folders) {
    page.paragraph(
        fmt::format("{}: {} of {} differ.", pair, with_commas(found.files.size()), counted(found.compared, "file")));
    if (!found.bare_links.empty())
      page.paragraph("Compared only as text, since they lead to nothing or back up: " + some_of(found.bare_links) +
                     ".");
    describe_series(found.series, "", page);
    describe_files(found.files, "", kMostFiles, page);
  } else {
    page.heading(pair + ": " + meaning_of(found.files[0]));
    describe_series(found.series, "", page);
    page.list(lines_of(found.files[0]));
  }
  describe_ignored(found.ignored, page);
  for (const FileDifference& file : found.files)
    page.checks.push_back({"diff", shown(file.path), file.status, message_of(file)});
  if (page.checks.empty()) page.checks.push_back({"diff", pair, Status::passed, ""});
  page.verdict = verdict_of(found.kind, found.status);
  page.pictures = result.pictures;
  return page;
}

}  // namespace ordito::diff
