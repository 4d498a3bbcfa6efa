#include "diff/walk.hpp"

#include <cstring>

#include "diff/neighbours.hpp"
#include "diff/series.hpp"
#include "formats/table.hpp"

namespace ordito::diff {
namespace {

/// The files that others, which both sides have, refer to. They are compared as part of those.
std::set<std::string> side_files_in(const Listing& a, const Listing& b, const std::set<std::string>& names,
                                    Visitor& visitor) {
  std::array<std::set<std::string>, 2> referred;
  const auto is_part = [&](const std::string& name) {
    return (referred[0].contains(name) || !a.names().contains(name)) &&
           (referred[1].contains(name) || !b.names().contains(name));
  };
  for (const std::string& name : names) {
    // Of files that refer to each other, the first stands for all.
    if (!formats::has_side_files(name) || !a.has_file(name) || !b.has_file(name) || visitor.is_converted(name) ||
        is_part(name))
      continue;
    try {
      const std::array parts{visitor.side_files(a[name]), visitor.side_files(b[name])};
      for (std::size_t side = 0; side < parts.size(); ++side) {
        for (const fs::path& part : parts[side]) {
          if (const std::string own = (fs::path(name).parent_path() / part).lexically_normal(); own != name)
            referred[side].insert(own);
        }
      }
    } catch (const Error&) {
      continue;  // Comparing that file reports it.
    }
  }
  std::set<std::string> parts;
  std::ranges::copy_if(names, std::inserter(parts, parts.end()), is_part);
  return parts;
}

compare::Comparison compare_other_entries(const Listing& a, const Listing& b, const std::string& name) {
  if (!a.names().contains(name)) return of_kind(Kind::changed, "only the second has this file");
  if (!b.names().contains(name)) return of_kind(Kind::changed, "only the first has this file");
  const auto link = [&](const Listing& side) {
    return side.has_file(name) && !side.is_link(name) ? std::nullopt : std::optional(side.link(name));
  };
  return link(a) == link(b) ? of_kind(Kind::identical) : of_kind(Kind::changed, "a link leads elsewhere");
}

}  // namespace

compare::Comparison of_kind(Kind kind, const std::string& first) {
  compare::Comparison result;
  result.kind = kind;
  result.first = first;
  result.restructured = kind == Kind::changed;
  return result;
}

Found Walk::sum(compare::Comparison own) && {
  Found whole{{}, {}, find_series(*this, nullptr)};
  const std::string read_as = own.read_as;
  std::vector<std::pair<std::string, compare::Comparison*>> parts{{"", &own}};
  for (const std::string& name : names) {
    if (!differing.contains(name)) continue;
    Found& found = differing[name];
    if (!whole.error) whole.error = found.error;
    for (Series& inner : found.series) whole.series.push_back(within(name, std::move(inner)));
    parts.emplace_back(name.empty() ? "(no name)" : name, &found.comparison);
  }
  whole.comparison = parts.size() == 1 ? std::move(own) : compare::sum_of(std::move(parts), compare::First::earliest);
  whole.comparison.read_as = read_as;
  return whole;
}

Walk walk(const Listing& a, const Listing& b, Visitor& visitor, IgnoreFilter& filter,
          const compare::Tolerance& tolerance, const Holder* holder) {
  std::set<std::string> names = a.names();
  names.insert(b.names().begin(), b.names().end());
  std::erase_if(names, [&](const std::string& name) { return filter.skips(name); });
  Walk walked{names.size(), {}, {}, {}};
  std::ranges::set_difference(names, side_files_in(a, b, names, visitor), std::back_inserter(walked.names));
  std::ranges::sort(walked.names,
                    [](const std::string& x, const std::string& y) { return strverscmp(x.c_str(), y.c_str()) < 0; });
  for (const std::string& name : walked.names) {
    const bool are_files = a.has_file(name) && b.has_file(name);
    Found found;
    try {
      found = are_files ? visitor.compare(a[name], b[name]) : Found{compare_other_entries(a, b, name)};
      if (a.names().contains(name) && !a.has_file(name)) walked.bare_links.push_back(name);
    } catch (const Error& error) {
      found = {of_kind(Kind::changed, "it cannot be read"), error.what()};
    }
    if (found.comparison.kind == Kind::identical) continue;
    if (!are_files || found.error) filter.note_kept();
    for (auto& [rows, order] : found.comparison.moved_rows)
      order = std::vector<std::uint32_t>();  // There may be many files.
    walked.differing.emplace(name, std::move(found));
  }
  if (holder != nullptr) walked.differing[Holder::kName].comparison = std::move(holder->found);
  hold_against_neighbours(a, b, visitor, tolerance, walked, holder);
  if (holder != nullptr) holder->found = std::move(walked.differing.extract(Holder::kName).mapped().comparison);
  return walked;
}

}  // namespace ordito::diff
