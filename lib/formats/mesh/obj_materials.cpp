// The material files of an OBJ, and the textures that they name.
#include "base/digest.hpp"
#include "formats/mesh/obj_parser.hpp"
#include "formats/readers.hpp"

namespace ordito::formats {
namespace {

using MaterialWords = std::span<const std::string_view>;

std::vector<std::string_view> words_before_comment(std::string_view line) {
  std::vector<std::string_view> words = split_words(line);
  words.erase(std::ranges::find_if(words, [](std::string_view word) { return word.starts_with('#'); }), words.end());
  return words;
}

std::string as_written(MaterialWords words) {
  return words.empty() ? "" : std::string(words.front().begin(), words.back().end());
}

/// A statement may name several files, and exporters also write one name with spaces in it.
std::vector<std::string> material_files(const Source& source) {
  constexpr std::string_view kKeyword = "mtllib";
  const std::string_view text = without_bom(source.view());
  std::vector<std::string> names;
  for (std::size_t at = 0; (at = text.find(kKeyword, at)) != std::string_view::npos; at += kKeyword.size()) {
    const std::size_t before = text.substr(0, at).find_last_not_of(" \t\xEF\xBB\xBF");
    if (before != std::string_view::npos && text[before] != '\n' && text[before] != '\r') continue;
    std::string_view rest = text.substr(at);
    const std::vector<std::string_view> words = words_before_comment(take_line(rest));
    if (words.size() < 2 || words[0] != kKeyword) continue;
    std::vector<std::string> listed(words.begin() + 1, words.end());
    const auto is_there = [&](const std::string& name) { return source.has_beside(name); };
    if (const std::string one = as_written(std::span(words).subspan(1));
        is_there(one) || std::ranges::none_of(listed, is_there))
      listed = {one};
    names.insert(names.end(), listed.begin(), listed.end());
  }
  return names;
}

/// Calls `take(file, its name, words, texture)` for each statement of the material files. A texture's name is not
/// among the words.
template <class Take>
void for_each_material_statement(const Source& source, const Take& take) {
  constexpr std::array<std::string_view, 5> kMaps{"bump", "disp", "decal", "refl", "norm"};
  constexpr std::size_t kMostWordsOfName = 32;
  std::set<std::string> seen;
  for (const std::string& name : material_files(source)) {
    if (!source.follows(name) || !seen.insert(name).second) continue;
    const Source file = source.beside(name);
    for (std::string_view text = without_bom(file.view()); !text.empty();) {
      const std::vector<std::string_view> all = words_before_comment(take_line(text));
      if (all.empty()) continue;
      const MaterialWords words(all);
      const std::string keyword = lower_case(words[0]);
      const bool is_map = keyword.starts_with("map_") || std::ranges::count(kMaps, keyword) > 0;
      // Options come first, and the name may have spaces in it.
      std::size_t first = is_map ? words.size() - std::min(words.size() - 1, kMostWordsOfName) : words.size();
      while (first + 1 < words.size() && !file.has_beside(as_written(words.subspan(first)))) ++first;
      take(file, name, words.first(first), as_written(words.subspan(first)));
    }
  }
}

/// A PNG counts by its pixels, since many writers put the time in it.
std::string texture_digest(Source texture) {
  try {
    if (!texture.view().starts_with("\x89PNG")) return digest(texture.bytes());
    const Image image = read_png(texture);
    std::string all = fmt::format("{} {} {}", image.width, image.height, digest(image.samples.data));
    for (const auto& [name, fact] : image.facts) all += name + fact;
    return all + digest(texture.unread());
  } catch (const Error&) {
    return digest(texture.bytes());
  }
}

}  // namespace

std::vector<Reference> obj_references(const Source& source) {
  std::vector<Reference> references;
  for (const std::string& name : material_files(source)) references.push_back({name});
  for_each_material_statement(
      source, [&](const Source& file, const std::string& name, MaterialWords /*words*/, const std::string& texture) {
        if (!texture.empty())
          references.push_back({fs::path(source.name_beside(name)).parent_path() / file.name_beside(texture)});
      });
  return references;
}

void add_obj_materials(const Source& source, Model& model) {
  Table table;
  std::map<std::string, int> uses;  // Of each keyword, in one material.
  std::map<fs::path, std::string> textures;
  for_each_material_statement(
      source, [&](const Source& file, const std::string& /*name*/, MaterialWords words, std::string texture) {
        const bool starts = words[0] == "newmtl";
        if (starts || table.rows == 0) ++table.rows, uses.clear();
        std::string column = printable(words[0]);
        if (const int before = uses[column]++; before > 0) column += fmt::format(", {}", before + 1);
        if (!texture.empty() && file.follows(texture)) {
          const Source image = file.beside(texture);
          if (!textures.contains(image.path())) textures[image.path()] = texture_digest(image);
          texture = textures[image.path()];
        }
        std::string rest = texture;
        for (std::size_t k = 0; const std::string_view word : words.subspan(1)) {
          const std::optional<double> number = starts ? std::nullopt : word_as_number(word);
          if (number) table.set(fmt::format("{}[{}]", column, k++), Precision::decimal, table.rows - 1, *number);
          (rest += ' ') += number ? "#" : word;
          source.allowance().check(table.columns.size() * (sizeof(Column) + table.rows * sizeof(double)));
        }
        if (words.size() == 1 || rest.find_first_not_of(" #") != std::string::npos)
          table.set(column, Precision::label, table.rows - 1, label_of(rest));
      });
  if (table.rows == 0) return;
  source.allowance().take(table.columns.size() * table.rows * sizeof(double));
  table.finish(table.rows);
  model.other_data["materials"] = std::move(table);
  model.not_geometry.insert("materials");
}

}  // namespace ordito::formats
