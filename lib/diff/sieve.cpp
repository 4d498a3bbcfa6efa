#include "diff/sieve.hpp"

#include <fnmatch.h>
#include <re2/re2.h>

#include "base/digest.hpp"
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

std::string_view without_start(std::string_view text, std::string_view start) {
  return text.substr(text.starts_with(start) ? start.size() : 0);
}

std::uint64_t hash_of(std::string_view bytes) { return std::hash<std::string_view>{}(bytes); }

bool has_leaf(const Tree& tree) { return !tree.is_structured() || std::any_of(tree.begin(), tree.end(), has_leaf); }

}  // namespace

void check_pattern(const std::string& pattern) { compiled(pattern); }

Sieve::Sieve(const Ignore& ignore) {
  for (std::string_view glob : ignore.files) {
    if (glob.ends_with('/')) glob.remove_suffix(1);
    globs_.emplace_back(without_start(without_start(glob, "./"), "**/"));
  }
  for (const std::string& pattern : ignore.fields) fields_.push_back(compiled(pattern));
  for (const std::string& pattern : ignore.lines) lines_.push_back(compiled(pattern));
}

bool Sieve::skips(const fs::path& name) {
  for (const std::string& glob : globs_) {
    const int flags = glob.find("**") == std::string::npos ? FNM_PATHNAME : 0;
    for (auto first = name.begin(); first != name.end(); ++first) {
      fs::path parts;
      for (auto last = first; last != name.end(); ++last) {
        if (fnmatch(glob.c_str(), (parts /= *last).c_str(), flags) != 0) continue;
        skipped_.insert(name);
        return true;
      }
    }
  }
  return false;
}

Bytes Sieve::without_lines(const Bytes& bytes, const fs::path& path) {
  if (lines_.empty() || !formats::is_plain_text(path) || !is_text(bytes.view())) return bytes;
  const std::uint64_t before = dropped_lines_;
  std::string rest;
  for (const std::string_view line : split_lines(without_bom(bytes.view()))) {
    if (is_found(lines_, line.substr(0, line.find_first_of("\r\n")))) {
      ++dropped_lines_;
    } else {
      rest += line;
    }
  }
  return dropped_lines_ == before ? bytes : Bytes::owning(std::move(rest));
}

bool Sieve::takes_field(const std::string& name) {
  constexpr std::size_t kMostNames = 1000;
  const bool takes = is_found(fields_, name);
  if (takes && dropped_.size() < kMostNames) dropped_.insert(name);
  return takes;
}

std::uint64_t Sieve::drop_from(Tree& tree, const std::string& path) {
  std::uint64_t taken = 0;
  for (auto member = tree.begin(); tree.is_structured() && member != tree.end();) {
    const std::string inner = tree.is_array() ? path : path + (path.empty() ? "" : ".") + member.key();
    if (tree.is_object() && (takes_field(member.key()) || takes_field(inner))) {
      taken = 31 * taken + hash_of(member->dump(-1, ' ', false, Tree::error_handler_t::replace));
      member = tree.erase(member);
    } else {
      taken = 31 * taken + drop_from(*member++, inner);
    }
  }
  return taken;
}

std::uint64_t Sieve::drop_from(Table& table, std::size_t first_column) {
  std::uint64_t taken = 0;
  std::vector<std::string> names;
  for (std::size_t i = first_column; i < table.columns.size(); ++i) {
    if (!takes_field(table.columns[i].name_in_file())) continue;
    taken += hash_of(bytes_of(table.columns[i].values));
    names.push_back(table.columns[i].name);
  }
  for (const std::string& name : names) table.remove(name);
  return taken;
}

std::uint64_t Sieve::drop_fields(Content& content) {
  if (fields_.empty()) return 0;
  if (Tree* tree = std::get_if<Tree>(&content.value)) return drop_from(*tree, "");
  if (Table* table = std::get_if<Table>(&content.value)) return drop_from(*table, 0);
  Model* model = std::get_if<Model>(&content.value);
  if (model == nullptr) return 0;
  std::uint64_t taken =
      drop_from(model->vertex_data, 3) + drop_from(model->face_data, 0) + drop_from(model->corner_data, 0);
  for (auto& [name, table] : model->other_data) taken += drop_from(table, 0);
  return taken;
}

Ignored Sieve::ignored(std::size_t sides) const {
  Ignored ignored{
      {skipped_.begin(), skipped_.end()}, {dropped_.begin(), dropped_.end()}, (dropped_lines_ + sides - 1) / sides};
  ignored.is_everything = !ignored.empty() && !kept_something_;
  return ignored;
}

bool holds_values(const Content& content) {
  if (const Tree* tree = std::get_if<Tree>(&content.value)) return has_leaf(*tree);
  if (const Table* table = std::get_if<Table>(&content.value)) return !table->columns.empty();
  return !trimmed(content.bytes.view()).empty();
}

}  // namespace ordito::diff
