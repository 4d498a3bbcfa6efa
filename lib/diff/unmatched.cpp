#include "diff/unmatched.hpp"

#include "base/json.hpp"
#include "base/text.hpp"

namespace ordito::diff {

Unmatched::Unmatched(const compare::Tolerance& tolerance) : apart_(tolerance.apart.begin(), tolerance.apart.end()) {
  for (const compare::NamedLimits& limits : tolerance.named) globs_.insert(limits.glob);
}

void Unmatched::note(const std::string& name, bool (*matches)(const std::string&, const std::string&)) {
  constexpr std::size_t kMostSeen = 10'000;
  if (!any() || name.empty()) return;
  std::erase_if(globs_, [&](const std::string& glob) { return matches(glob, name); });
  // A list in a tree goes by the name of its file, a dot and its path, and only its leaves are noted.
  std::erase_if(apart_, [&](const std::string& glob) {
    return compare::names_field(glob, name) || glob.starts_with(name + ".") || name.starts_with(glob + ".");
  });
  if (seen_.size() < kMostSeen) seen_.insert(name);
}

void Unmatched::note_file(const std::string& name) { note(name, compare::names_file); }

void Unmatched::note_keys(const Tree& tree, const std::string& path) {
  if (tree.is_primitive()) return seen_.contains(path) ? void() : note_field(path);
  for (auto item = tree.begin(); any() && item != tree.end(); ++item)
    note_keys(*item, tree.is_array() ? path : path + (path.empty() ? "" : ".") + item.key());
}

void Unmatched::note_fields(const Content& content, const std::string& group) {
  const auto note_columns = [&](const Table& table) {
    for (const Column& column : table.columns) note_field(column.name_in_file());
  };
  if (const auto* tree = std::get_if<TreePointer>(&content.value)) note_keys(**tree, "");
  if (const auto* table = std::get_if<Table>(&content.value)) note_columns(*table);
  if (const auto* model = model_in(content.value)) {
    for (const Table* table : {&model->vertex_data, &model->face_data, &model->corner_data}) note_columns(*table);
    for (const auto& [name, table] : model->other_data) note_columns(table);
  }
  if (const auto* parts = std::get_if<Parts>(&content.value)) {
    for (const Content& part : parts->contents) {
      const std::string name = group + (group.empty() || part.name.empty() ? "" : "/") + part.name;
      note_field(name);
      note_fields(part, name);
    }
  }
}

std::optional<std::string> Unmatched::complaint() const {
  if (!any()) return std::nullopt;
  const std::vector<std::string> names(seen_.begin(), seen_.end());
  const std::string& glob = *(globs_.empty() ? apart_ : globs_).begin();
  const std::string nearest = names.empty() ? "" : "; the nearest name is " + excerpt(nearest_word(glob, names), 200);
  return (globs_.empty() ? "--apart " : "the tolerance for ") + excerpt(glob, 200) +
         " matches no file, key, column or array" + nearest;
}

}  // namespace ordito::diff
