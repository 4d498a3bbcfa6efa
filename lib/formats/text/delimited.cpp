// Tables in text: CSV, TSV, and columns of numbers.
#include <csv.h>
#include <re2/re2.h>

#include <ranges>

#include "base/digest.hpp"
#include "base/spelling.hpp"
#include "base/text.hpp"
#include "formats/readers.hpp"
#include "formats/scanner.hpp"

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
  double value = 0;
  if (cell.empty() || read_decimal(cell, value) != cell.size()) return std::nullopt;
  const std::string_view digits = cell.substr(cell[0] == '-' || cell[0] == '+' ? 1 : 0);
  if (!std::isfinite(value)) return std::isdigit(digits[0]) != 0 ? std::nullopt : std::optional(Number{value, false});
  if (std::ranges::find(digits, '.') != digits.end()) return Number{value, false};
  const bool whole = std::ranges::none_of(digits, [](char c) { return c == 'e' || c == 'E'; });
  if (whole && (digits.size() > kExactDigits || (digits.size() > 1 && digits[0] == '0'))) return std::nullopt;
  if (!whole && digits.size() >= kShortestChecksum && digits.find_first_of("+-") == std::string_view::npos)
    return std::nullopt;
  return Number{value, whole};
}

std::optional<Number> number_with_comma(std::string cell) {
  if (cell.find('.') != std::string::npos) return std::nullopt;
  std::ranges::replace(cell, ',', '.');
  return number_in(cell);
}

bool is_word(const std::string& cell) { return !number_in(cell) && !number_with_comma(cell); }

/// Without the empty ones at its end.
using Cells = std::vector<std::string>;

/// A cell's number goes to its column, and any other text to a column of labels beside it.
class TableBuilder {
 public:
  explicit TableBuilder(const Cells& header = {}, bool decimal_comma = false) : decimal_comma_(decimal_comma) {
    for (const std::string& name : header) add_column(name);
  }

  /// A short row is filled with empty cells, and a long one adds columns.
  void add_row(const Cells& cells) {
    while (numbers_.size() < std::max<std::size_t>(cells.size(), 1)) add_column(std::to_string(numbers_.size()));
    for (std::size_t k = 0; k < cells.size(); ++k) store(k, cells[k]);
    for (std::size_t k = cells.size(); k < numbers_.size(); ++k) store(k, "");
    ++rows_;
  }

  [[nodiscard]] std::size_t rows() const { return rows_; }
  [[nodiscard]] std::size_t columns() const { return numbers_.size(); }

  Table finish() {
    table_.finish(rows_);
    return std::move(table_);
  }

 private:
  void add_column(std::string name) {
    // Names that a mesh's columns have would be judged as one vector.
    name = "column " + name;
    if (table_.find(name) != nullptr || name.ends_with(kText)) name += fmt::format(" #{}", numbers_.size());
    numbers_.push_back(&table_.column(name, Precision::integer));
    labels_.push_back(nullptr);
    while (numbers_.back()->values.size() < rows_) store(numbers_.size() - 1, "");
  }

  void store(std::size_t k, const std::string& cell) {
    Column& column = *numbers_[k];
    const std::optional<Number> number = decimal_comma_ ? number_with_comma(cell) : number_in(cell);
    if (number && !number->whole) column.precision = Precision::decimal;
    if (!number && labels_[k] == nullptr) labels_[k] = &table_.column(column.name + kText, Precision::label);
    if (!number) labels_[k]->set(column.values.size(), label_of(cell));
    column.values.push_back(number ? number->value : kAbsent);
  }

  static constexpr const char* kText = ", as text";

  Table table_;
  std::vector<Column*> numbers_;
  std::vector<Column*> labels_;  ///< Null until the column has a word.
  std::size_t rows_ = 0;
  bool decimal_comma_;
};

/// Gives `visit` each row, and whether it is a blank line, for as long as it returns true. Returns the start of a row
/// whose quote is never closed, or else null.
template <class Visit>
const char* for_each_row(std::string_view text, char delimiter, const Visit& visit) {
  csv_parser parser{};
  csv_init(&parser, 0);
  const std::unique_ptr<csv_parser, decltype(&csv_free)> owner(&parser, csv_free);
  csv_set_delim(&parser, static_cast<unsigned char>(delimiter));
  if (delimiter == '\t') csv_set_space_func(&parser, [](unsigned char c) { return c == ' ' ? 1 : 0; });
  struct Row {
    Cells cells;
    const char* open = nullptr;
  } row;
  const auto cell = [](void* bytes, std::size_t size, void* into) {
    static_cast<Row*>(into)->cells.emplace_back(std::string_view(static_cast<const char*>(bytes), size));
  };
  const auto end = [](int /*ending*/, void* into) { static_cast<Row*>(into)->open = nullptr; };
  while (!text.empty()) {
    std::string_view line = take_line(text);
    line = line.substr(0, line.find_last_not_of("\r\n") + 1);
    const bool is_blank = line.find_first_not_of(delimiter == '\t' ? " " : " \t") == std::string_view::npos;
    if (row.open == nullptr && !is_blank) row.open = line.data();
    // Every line gets the same ending, also inside a cell.
    for (const std::string_view part : {line, std::string_view("\n")}) {
      if (csv_parse(&parser, part.data(), part.size(), cell, end, &row) != part.size()) throw std::bad_alloc();
    }
    if (row.open != nullptr) continue;
    while (!row.cells.empty() && row.cells.back().empty()) row.cells.pop_back();
    if (!visit(row.cells, is_blank)) break;
    row.cells.clear();
  }
  return row.open;
}

/// How the first rows look when they are cut at one delimiter.
struct Layout {
  Layout(std::string_view text, char cut_at) : delimiter(cut_at) {
    constexpr std::size_t kMostRows = 200;
    constexpr std::size_t kMostCells = 1'000'000;
    std::map<std::size_t, std::size_t> widths;
    std::size_t count = 0;
    for_each_row(text, delimiter, [&](const Cells& cells, bool is_blank) {
      if (!is_blank) rows.push_back(cells);
      if (cells.size() > 1) ++widths[cells.size()];
      words += std::ranges::count_if(cells, is_word);
      count += cells.size();
      return rows.size() < kMostRows && count < kMostCells;
    });
    for (const auto& [each, times] : widths) {
      if (times >= regular_rows) std::tie(width, regular_rows) = std::tuple(each, times);
    }
  }

  [[nodiscard]] bool is_better_than(const Layout& other) const {
    return regular_rows != other.regular_rows ? regular_rows > other.regular_rows : words < other.words;
  }

  /// The first row of full width, if it has no numbers and is not the last.
  [[nodiscard]] std::optional<std::size_t> header() const {
    const auto row = std::ranges::find_if(rows, [&](const Cells& cells) { return cells.size() >= width; });
    if (rows.end() - row < 2 || !std::ranges::all_of(*row, is_word)) return std::nullopt;
    return row - rows.begin();
  }

  /// 1,234 and 1.234 may be thousands, and so prove nothing. But semicolons are written because of decimal commas.
  [[nodiscard]] bool has_decimal_comma() const {
    static const RE2 kThousands(R"([-+]?[1-9]\d?\d?[.,]\d\d\d)");
    bool has_comma = false;
    for (const std::string& cell : rows | std::views::join) {
      const std::size_t mark = cell.find_first_of(".,");
      if (mark == std::string::npos || is_word(cell)) continue;
      const bool is_proof = !RE2::FullMatch(cell, kThousands);
      if (cell[mark] == '.' && is_proof) return false;
      has_comma = has_comma || (cell[mark] == ',' && (is_proof || (delimiter == ';' && width > 1)));
    }
    return has_comma && delimiter != ',';
  }

  char delimiter;
  std::vector<Cells> rows;
  std::size_t width = 1;         ///< The most usual, of the rows that have several cells,
  std::size_t regular_rows = 0;  ///< and how many have it.
  std::ptrdiff_t words = 0;
};

/// Further down, a line that starts so may be a row.
std::string_view after_leading_comments(std::string_view text) {
  for (text = without_bom(text); text.starts_with("# ");)
    text.remove_prefix(std::min(text.find_first_not_of("\r\n", text.find_first_of("\r\n")), text.size()));
  return text;
}

/// Of `delimiters`, it takes the one that gives the most rows of one width, unless a line such as `sep=;` names one.
Table read_delimited(const Source& source, std::string_view delimiters) {
  if (!ordito::is_text(source.view())) throw Unsupported("it has a zero byte");
  if (source.view().find('\t') == std::string_view::npos) {
    if (std::optional<Table> spaced = read_number_table(source, "# ")) return std::move(*spaced);
  }
  std::string_view text = after_leading_comments(source.view());
  text = text.substr(0, text.find_last_not_of(" \r\n") + 1);
  std::string_view after_first = text;
  if (const std::string_view first = take_line(after_first);
      first.starts_with("sep=") && first.find_first_of("\r\n") == 5) {
    delimiters = first.substr(4, 1);
    text = after_first;
  }
  Layout layout(text, delimiters[0]);
  for (const char delimiter : delimiters.substr(1)) {
    if (Layout other(text, delimiter); other.is_better_than(layout)) layout = std::move(other);
  }
  const std::optional<std::size_t> header = layout.header();
  TableBuilder builder(header ? layout.rows[*header] : Cells{}, layout.has_decimal_comma());
  std::size_t above = header ? *header + 1 : 0;
  const char* unclosed = for_each_row(text, layout.delimiter, [&](const Cells& cells, bool is_blank) {
    if (above > 0) {
      above -= is_blank ? 0 : 1;
    } else if (!is_blank || layout.width == 1) {  // In a single column, a blank line is an empty cell.
      if (std::max(builder.columns(), cells.size()) * builder.rows() > 1'000'000 + 4 * text.size())
        throw Unsupported("its rows are too unequal in length for a table");
      builder.add_row(cells);
    }
    return true;
  });
  if (unclosed != nullptr)
    throw Unsupported(fmt::format("line {}: a quote is never closed", line_number(source.view(), unclosed)));
  Table table = builder.finish();
  // Every row has the title, so that they can still be reordered.
  std::string title;
  for (const Cells& cells : std::span(layout.rows).first(header.value_or(0))) {
    if (!cells.empty()) title += joined(cells, std::string(1, '\0')) + "\n";
  }
  if (!title.empty()) table.column("title", Precision::label).values.assign(table.rows, label_of(title));
  return table;
}

}  // namespace

Table read_csv(Source& source) { return read_delimited(source, ";\t,|"); }

Table read_tsv(Source& source) {
  return source.view().find('\t') == std::string_view::npos ? read_csv(source) : read_delimited(source, "\t");
}

std::optional<Table> read_number_table(const Source& source, std::string_view comment) {
  TableBuilder builder;
  for (std::string_view text = trimmed(without_bom(source.view())); !text.empty();) {
    const std::string_view line = take_line(text);
    if (!comment.empty() && line.starts_with(comment)) continue;
    const std::string_view words = trimmed(line);
    if (words.empty() || line.starts_with('\t') || line.find("\t\t") != std::string_view::npos) return std::nullopt;
    const std::vector<std::string_view> cells = split_words(words);
    if (cells.size() < 2 || (builder.rows() > 0 && cells.size() != builder.columns()) ||
        !std::ranges::all_of(cells, [](std::string_view cell) { return number_in(cell).has_value(); }))
      return std::nullopt;
    source.allowance().take(kBytesOfCell * cells.size());
    builder.add_row({cells.begin(), cells.end()});
  }
  return builder.rows() > 1 ? std::optional(builder.finish()) : std::nullopt;
}

}  // namespace ordito::formats
