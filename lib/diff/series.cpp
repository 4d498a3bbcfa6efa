#include "diff/series.hpp"

#include "base/names.hpp"

namespace ordito::diff {
namespace {

/// Each with its count of digits first, so that numbers of any length sort.
using Numbers = std::vector<std::pair<std::size_t, std::string>>;

std::string pattern_of(const fs::path& path, Numbers& numbers) {
  constexpr const char* kDigits = "0123456789";
  const std::string extension = path.extension();
  const std::string whole = path;
  const bool is_word = extension.find_first_not_of(kDigits, 1) != std::string::npos;
  std::string_view rest = std::string_view(whole).substr(0, whole.size() - (is_word ? extension.size() : 0));
  std::string pattern;
  for (std::size_t start = 0; (start = rest.find_first_of(kDigits)) != std::string_view::npos;) {
    const std::size_t end = std::min(rest.find_first_not_of(kDigits, start), rest.size());
    pattern.append(rest.substr(0, start)).push_back('#');
    start = std::min(rest.find_first_not_of('0', start), end);
    numbers.emplace_back(end - start, rest.substr(start, end - start));
    rest.remove_prefix(end);
  }
  return pattern.append(rest).append(is_word ? extension : "");
}

}  // namespace

std::string pattern_of(const fs::path& path) {
  Numbers numbers;
  return pattern_of(path, numbers);
}

std::string numbers_of(const fs::path& path) {
  Numbers numbers;
  pattern_of(path, numbers);
  std::string text;
  for (const auto& [count, digits] : numbers) text += "0" + digits + " ";
  return text;
}

Series within(const std::string& archive, Series series) {
  series.pattern.insert(0, archive + ": ");
  return series;
}

std::vector<Series> find_series(const Walk& walked, render::Pictures* pictures) {
  constexpr std::size_t kMostPictures = 8;
  constexpr std::size_t kMostSteps = 1000;
  if (walked.differing.empty()) return {};
  std::map<std::string, std::multimap<Numbers, std::string>> families;
  for (const std::string& name : walked.names) {
    Numbers numbers;
    const std::string pattern = pattern_of(name, numbers);
    families[pattern].emplace(std::move(numbers), name);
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
