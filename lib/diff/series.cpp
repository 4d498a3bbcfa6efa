#include "diff/series.hpp"

#include "base/names.hpp"
#include "base/numbered.hpp"

namespace ordito::diff {

Series within(const std::string& archive, Series series) {
  series.pattern.insert(0, archive + ": ");
  return series;
}

std::vector<Series> find_series(const Walk& walked, render::Pictures* pictures) {
  constexpr std::size_t kMostPictures = 8;
  constexpr std::size_t kMostSteps = 1000;
  if (walked.differing.empty()) return {};
  std::map<std::string, std::multimap<decltype(NumberedName::numbers), std::string>> families;
  for (const std::string& name : walked.names) {
    if (walked.differing.contains(name) && walked.differing.at(name).error) continue;
    NumberedName numbered(name);
    families[numbered.pattern].emplace(std::move(numbered.numbers), name);
  }
  std::vector<Series> found;
  for (const auto& [pattern, family] : families) {
    if (family.size() < 2) continue;
    Series series{pattern, family.size()};
    Json steps = Json::array();
    for (std::size_t i = 0; const auto& [numbers, name] : family) {
      const compare::Comparison* file =
          walked.differing.contains(name) ? &walked.differing.at(name).comparison : nullptr;
      const Kind kind = file != nullptr ? file->kind : Kind::identical;
      const bool is_first = kind > Kind::metadata && series.first_differing.empty();
      if (is_first) series.first_differing = name;
      if (kind == Kind::changed && !series.first_changed) series.first_changed = name;
      const double size = file != nullptr ? file->spread.absolute : 0;
      if (i++ % (1 + family.size() / kMostSteps) == 0 || is_first)
        steps.push_back({{"name", name}, {"kind", name_of(kind)}, {"size", std::min(size, 1e300)}});
    }
    if (series.first_differing.empty()) continue;
    found.push_back(std::move(series));
    if (pictures != nullptr && pictures->size() < kMostPictures)
      pictures->push_back({{"title", pattern}, {"steps", std::move(steps)}});
  }
  return found;
}

}  // namespace ordito::diff
