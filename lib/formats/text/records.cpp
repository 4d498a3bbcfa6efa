// JSON Lines, as a table with a column for each path. So its records are matched as the rows of any table are.
#include "base/digest.hpp"
#include "base/json.hpp"
#include "base/text.hpp"
#include "formats/readers.hpp"
#include "formats/text/times.hpp"
#include "formats/text/trees.hpp"

namespace ordito::formats {
namespace {

/// Gives `visit` each record for as long as it returns true, and says whether it always did.
template <class Visit>
bool all_records(std::string_view text, const Visit& visit) {
  text = without_bom(text);
  for (std::size_t number = 1; !text.empty(); ++number) {
    const std::string_view line = trimmed(take_line(text));
    if (line.empty()) continue;
    Tree record = at_place(fmt::format("in the record of line {}", number), [&] { return parse_tree(line); });
    if (const Times times = blank_own_time(record); !visit(record, times)) return false;
  }
  return true;
}

class RecordTable {
 public:
  explicit RecordTable(std::size_t bytes) : most_cells_(1'000'000 + bytes) {}

  /// False if the table would be very wide or mostly empty, or if two paths are spelled alike.
  bool add(const Tree& record, const Times& times) {
    ++rows_;
    for (const auto& [path, time] : times) {
      if (!set(fmt::format("column {}{}", path, kOwnTime), Precision::label, label_of(time))) return false;
    }
    return add(record, "", true) && columns_.size() * rows_ <= most_cells_;
  }

  /// The columns are sorted, since the order of keys means nothing.
  Table finish() {
    Table table;
    for (auto& [name, column] : columns_) table.column(name, column.precision).values = std::move(column.values);
    table.finish(rows_);
    return table;
  }

 private:
  bool add(const Tree& tree, const std::string& path, bool is_root) {
    constexpr double kLargestExact = 0x1p53;
    const double x = tree.is_number() ? tree.get<double>() : kAbsent;
    if (tree.is_number_float() ? !std::isnan(x) : std::abs(x) < kLargestExact)
      return set("column " + path, tree.is_number_float() ? Precision::decimal : Precision::integer, x);
    // NaN is a label, since as a number it would equal a missing key.
    if (!is_root || !tree.is_object() || tree.empty()) {
      const std::string text = tree.is_structured() || tree.is_number_float() ? tree.type_name() : json_text(tree);
      if (!set("column " + path + ", as text", Precision::label, label_of(text))) return false;
    }
    if (!tree.is_structured()) return true;
    for (const auto& [key, value] : tree.items()) {
      const std::string step = tree.is_array() ? "[" + key + "]" : is_root ? key : "." + key;
      if (!add(value, path + step, false)) return false;
    }
    return true;
  }

  bool set(const std::string& name, Precision precision, double value) {
    constexpr std::size_t kMostColumns = 10'000;
    Column& column = columns_.try_emplace(name, Column{{}, precision, {}}).first->second;
    if (column.values.size() == rows_ || columns_.size() > std::min(kMostColumns, most_cells_ / rows_)) return false;
    if (precision == Precision::decimal) column.precision = precision;
    column.values.resize(rows_, kAbsent);
    column.values.back() = value;
    return true;
  }

  std::map<std::string, Column> columns_;
  std::size_t rows_ = 0;
  std::size_t most_cells_;
};

}  // namespace

Value read_json_lines(Source& source) {
  if (RecordTable table(source.view().size());
      all_records(source.view(), [&](const Tree& record, const Times& times) { return table.add(record, times); }))
    return table.finish();
  auto list = std::make_shared<Tree>(Tree::array());
  all_records(source.view(), [&](Tree& record, const Times& /*times*/) {
    list->push_back(std::move(record));
    return true;
  });
  return list;
}

std::optional<Value> read_printed_json(Source& source) {
  if (!trimmed(without_bom(source.view())).starts_with('{')) return std::nullopt;
  try {
    Value value = read_json(source);
    if (const auto* tree = std::get_if<TreePointer>(&value)) blank_own_time(**tree);
    return value;
  } catch (const Unsupported&) {
    return std::nullopt;
  }
}

}  // namespace ordito::formats
