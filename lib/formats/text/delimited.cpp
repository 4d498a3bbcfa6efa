// Tables in text: CSV, TSV, and columns of numbers.
#include <csv.h>
#include <fast_float/fast_float.h>

#include "base/digest.hpp"
#include "base/text.hpp"
#include "formats/readers.hpp"

namespace ordito::formats {
namespace {

/// With what the matching of rows needs.
constexpr std::size_t kBytesOfCell = 32;

struct Number {
  double value;
  bool whole;
};

/// None for a word, and for what is more likely a name or a checksum: 007, 12345e67, or more digits than a double has.
std::optional<Number> number_in(std::string_view cell) {
  constexpr std::size_t kExactDigits = 15;
  constexpr std::size_t kShortestChecksum = 6;
  if (cell.starts_with('+')) cell.remove_prefix(1);
  double value = 0;
  const auto [end, status] = fast_float::from_chars(cell.data(), cell.data() + cell.size(), value);
  if (status != std::errc() || end != cell.data() + cell.size()) return std::nullopt;
  const std::string_view digits = cell.substr(cell.starts_with('-') ? 1 : 0);
  if (!std::isfinite(value)) return std::isdigit(digits[0]) != 0 ? std::nullopt : std::optional(Number{value, false});
  const bool whole = digits.find_first_of(".eE") == std::string_view::npos;
  if (whole && (digits.size() > kExactDigits || (digits.size() > 1 && digits[0] == '0'))) return std::nullopt;
  if (!whole && digits.size() >= kShortestChecksum && digits.find_first_of(".+-") == std::string_view::npos)
    return std::nullopt;
  return Number{value, whole};
}

/// A cell's number goes to its column, and any other text to a column of labels beside it.
class TableBuilder {
 public:
  void add_cell(std::string_view cell) { cells_.emplace_back(cell); }

  void end_row() {
    const bool is_first = names_.empty();
    const bool is_header =
        is_first && std::none_of(cells_.begin(), cells_.end(), [](const std::string& cell) { return number_in(cell); });
    if (!is_first && cells_.size() != names_.size()) is_ragged_ = true;
    for (std::size_t k = 0; k < cells_.size() && !is_ragged_; ++k) {
      if (is_first) add_column(is_header ? cells_[k] : fmt::format("column {}", k));
      if (!is_header) store(k, cells_[k]);
    }
    rows_ += is_header ? 0 : 1;
    cells_.clear();
  }

  /// None unless there are rows, all of one length, and several columns.
  std::optional<Table> finish() {
    if (is_ragged_ || rows_ == 0 || names_.size() < 2) return std::nullopt;
    table_.finish(rows_);
    return std::move(table_);
  }

 private:
  void add_column(std::string name) {
    // Names that a mesh's columns have would be judged as one vector.
    name = name.starts_with("column ") ? name : "column " + name;
    if (table_.find(name) != nullptr || name.ends_with(kText)) name += fmt::format(" #{}", names_.size());
    numbers_.push_back(&table_.column(names_.emplace_back(std::move(name)), Precision::integer));
  }

  void store(std::size_t k, const std::string& cell) {
    const std::optional<Number> number = number_in(cell);
    numbers_[k]->values.push_back(number ? number->value : kAbsent);
    if (number && !number->whole) numbers_[k]->precision = Precision::decimal;
    if (!number) table_.set(names_[k] + kText, Precision::label, rows_, label_of(cell));
  }

  static constexpr const char* kText = ", as text";

  Table table_;
  std::vector<std::string> names_;
  std::vector<Column*> numbers_;
  std::vector<std::string> cells_;
  std::size_t rows_ = 0;
  bool is_ragged_ = false;
};

Table read_delimited(std::string_view text, char delimiter) {
  csv_parser parser{};
  csv_init(&parser, CSV_STRICT | CSV_STRICT_FINI);
  const std::unique_ptr<csv_parser, decltype(&csv_free)> owner(&parser, csv_free);
  csv_set_delim(&parser, static_cast<unsigned char>(delimiter));
  csv_set_space_func(&parser, [](unsigned char c) { return c == ' ' ? 1 : 0; });
  TableBuilder builder;
  const auto cell = [](void* bytes, std::size_t size, void* into) {
    static_cast<TableBuilder*>(into)->add_cell({static_cast<const char*>(bytes), size});
  };
  const auto row = [](int /*ending*/, void* into) { static_cast<TableBuilder*>(into)->end_row(); };
  const bool parsed = csv_parse(&parser, text.data(), text.size(), cell, row, &builder) == text.size() &&
                      csv_fini(&parser, cell, row, &builder) == 0;
  std::optional<Table> table = builder.finish();
  if (!parsed || !table) throw Unsupported("it is not a table");
  return std::move(*table);
}

/// Further down, a line that starts so may be a row.
std::string_view after_leading_comments(std::string_view text) {
  for (text = without_bom(text); text.starts_with("# ");)
    text.remove_prefix(std::min(text.find_first_not_of("\r\n", text.find_first_of("\r\n")), text.size()));
  return text;
}

}  // namespace

Table read_csv(Source& source) {
  const std::string_view text = after_leading_comments(source.view());
  const std::string_view first = text.substr(0, text.find_first_of("\r\n"));
  // Spreadsheets write semicolons where the comma is the decimal mark.
  return read_delimited(text, std::ranges::count(first, ';') > std::ranges::count(first, ',') / 2 ? ';' : ',');
}

Table read_tsv(Source& source) { return read_delimited(after_leading_comments(source.view()), '\t'); }

std::optional<Table> read_number_table(const Source& source, std::string_view comment) {
  TableBuilder builder;
  for (std::string_view text = trimmed(without_bom(source.view())); !text.empty();) {
    const std::string_view line = take_line(text);
    if (!comment.empty() && line.starts_with(comment)) continue;
    const std::string_view words = trimmed(line);
    if (words.empty() || line.starts_with('\t') || line.find("\t\t") != std::string_view::npos) return std::nullopt;
    const std::vector<std::string_view> cells = split_words(words);
    if (cells.size() < 2) return std::nullopt;
    for (const std::string_view word : cells) {
      if (!number_in(word)) return std::nullopt;
      source.allowance().take(kBytesOfCell);
      builder.add_cell(word);
    }
    builder.end_row();
  }
  std::optional<Table> table = builder.finish();
  return table && table->rows > 1 ? std::move(table) : std::nullopt;
}

}  // namespace ordito::formats
