#include "diff/ignore_filter.hpp"

#include <re2/re2.h>

#include "base/digest.hpp"
#include "base/json.hpp"
#include "base/text.hpp"
#include "formats/table.hpp"

namespace ordito::diff {
namespace {

std::shared_ptr<const RE2> compiled(const std::string& pattern) {
  auto expression = std::make_shared<const RE2>(pattern, RE2::Quiet);
  if (!expression->ok()) fail("{} is not a regular expression: {}", excerpt(pattern), printable(expression->error()));
  return expression;
}

template <class Patterns>
bool is_found(const Patterns& patterns, std::string_view text) {
  return std::ranges::any_of(patterns, [&](const auto& pattern) { return RE2::PartialMatch(text, *pattern); });
}

std::uint64_t hash_of(std::string_view bytes) { return std::hash<std::string_view>{}(bytes); }

bool has_leaf(const Tree& tree) { return !tree.is_structured() || std::any_of(tree.begin(), tree.end(), has_leaf); }

}  // namespace

void check_pattern(const std::string& pattern) { compiled(pattern); }

IgnoreFilter::IgnoreFilter(const Ignore& ignore) : globs_(ignore.files) {
  for (const std::string& pattern : ignore.fields) fields_.push_back(compiled(pattern));
  for (const std::string& pattern : ignore.lines) lines_.push_back(compiled(pattern));
}

IgnoreFilter IgnoreFilter::fresh() const {
  IgnoreFilter other(Ignore{globs_, {}, {}});
  other.fields_ = fields_;
  other.lines_ = lines_;
  return other;
}

bool IgnoreFilter::skips(const fs::path& name) {
  const bool skips = std::ranges::any_of(globs_, [&](const std::string& glob) { return matches_glob(glob, name); });
  if (skips) skipped_.insert(name);
  return skips;
}

Bytes IgnoreFilter::without_lines(const Bytes& bytes, const fs::path& path) {
  if (lines_.empty() || !formats::is_plain_text(path) || !is_text(bytes.view())) return bytes;
  const std::uint64_t before = dropped_lines_;
  std::string rest;
  for (std::string_view text = without_bom(bytes.view()); !text.empty();) {
    const std::string_view line = take_line(text);
    if (is_found(lines_, line.substr(0, line.find_first_of("\r\n")))) {
      ++dropped_lines_;
    } else {
      rest += line;
    }
  }
  return dropped_lines_ == before ? bytes : Bytes::owning(std::move(rest));
}

bool IgnoreFilter::takes_field(const std::string& name) {
  constexpr std::size_t kMostNames = 1000;
  const bool takes = is_found(fields_, name);
  if (takes && dropped_.size() < kMostNames) dropped_.insert(name);
  return takes;
}

/// HDF5's attributes have an @ before their names.
bool IgnoreFilter::takes_key(const std::string& key) {
  return takes_field(key) || (key.starts_with('@') && takes_field(key.substr(1)));
}

/// A part or a column goes by its whole name, by any step of it, or with the group that holds it.
bool IgnoreFilter::takes_step(const std::string& name) {
  for (std::size_t start = 0, end = 0; start < name.size(); start = end + 1) {
    end = std::min(name.find_first_of("/.@[", start), name.size());
    if (end > start && (takes_field(name.substr(start, end - start)) || takes_field(name.substr(0, end)))) return true;
  }
  return !name.empty() && takes_field(name);
}

std::uint64_t IgnoreFilter::drop_from(Tree& tree, const std::string& path) {
  std::uint64_t taken = 0;
  for (auto member = tree.begin(); tree.is_structured() && member != tree.end();) {
    const std::string inner = tree.is_array() ? path : path + (path.empty() ? "" : ".") + member.key();
    if (tree.is_object() && (takes_key(member.key()) || takes_field(inner))) {
      taken = 31 * taken + hash_of(member->dump(-1, ' ', false, Tree::error_handler_t::replace));
      member = tree.erase(member);
    } else {
      taken = 31 * taken + drop_from(*member++, inner);
    }
  }
  return taken;
}

std::uint64_t IgnoreFilter::drop_from(Table& table, std::size_t first_column) {
  std::uint64_t taken = 0;
  std::vector<std::string> names;
  for (std::size_t i = first_column; i < table.columns.size(); ++i) {
    if (!takes_step(table.columns[i].name_in_file())) continue;
    taken += hash_of(bytes_of(table.columns[i].values));
    names.push_back(table.columns[i].name);
  }
  for (const std::string& name : names) table.remove(name);
  return taken;
}

std::uint64_t IgnoreFilter::drop_from(Parts& parts) {
  std::uint64_t taken = 0;
  std::vector<Content> kept;
  for (Content& part : parts.contents) {
    if (takes_step(part.name)) {
      const Tensor* tensor = std::get_if<Tensor>(&part.value);
      taken += hash_of(digest(tensor != nullptr ? tensor->owner.slice(tensor->data) : part.bytes));
    } else {
      taken += drop_fields(kept.emplace_back(std::move(part)));
    }
  }
  parts.contents = std::move(kept);
  return taken;
}

std::uint64_t IgnoreFilter::drop_fields(Content& content) {
  if (fields_.empty()) return 0;
  if (auto* tree = std::get_if<TreePointer>(&content.value)) return drop_from(**tree, "");
  if (Parts* parts = std::get_if<Parts>(&content.value)) return drop_from(*parts);
  if (Table* table = std::get_if<Table>(&content.value)) return drop_from(*table, 0);
  Model* model = model_in(content.value);
  if (model == nullptr) return 0;
  std::uint64_t taken =
      drop_from(model->vertex_data, 3) + drop_from(model->face_data, 0) + drop_from(model->corner_data, 0);
  for (auto& [name, table] : model->other_data) taken += drop_from(table, 0);
  return taken;
}

Ignored IgnoreFilter::ignored() const {
  Ignored ignored{{skipped_.begin(), skipped_.end()}, {dropped_.begin(), dropped_.end()}, (dropped_lines_ + 1) / 2};
  ignored.is_everything = !ignored.empty() && !kept_something_;
  return ignored;
}

bool holds_values(const Content& content) {
  if (const auto* tree = std::get_if<TreePointer>(&content.value)) return has_leaf(**tree);
  if (const auto* parts = std::get_if<Parts>(&content.value)) return std::ranges::any_of(parts->contents, holds_values);
  if (std::holds_alternative<Tensor>(content.value)) return true;
  if (std::holds_alternative<Archive>(content.value)) return false;
  if (const Table* table = std::get_if<Table>(&content.value)) return !table->columns.empty();
  return !trimmed(content.bytes.view()).empty();
}

}  // namespace ordito::diff
