#include "run/each.hpp"

#include "base/text.hpp"

namespace ordito::run {

Each Each::parse(const std::string& text) {
  const std::size_t equals = text.find_first_not_of("abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-");
  if (equals == 0 || equals == std::string::npos || text[equals] != '=')
    fail("expected NAME=A,B,C, such as batch=1,7,64, not {}", excerpt(text));
  Each each{text.substr(0, equals), {}};
  if (each.name == "out" || each.name == "in" || each.name == "run") fail("{} has a meaning of its own", each.mark());
  for (std::size_t end = equals; end != std::string::npos;) {
    const std::size_t start = end + 1;
    end = text.find(',', start);
    const std::string value(trimmed(std::string_view(text).substr(start, end - start)));
    if (std::ranges::count(each.values, value) > 0) fail("the value {} is given twice", excerpt(value));
    each.values.push_back(value);
  }
  if (each.values.size() < 2) fail("one value has nothing to be compared with; give two or more, with commas between");
  return each;
}

void check_each(const Options& options) {
  if (!options.each) return;
  const std::string mark = options.each->mark();
  const auto has_mark = [&](const std::string& word) { return word.find(mark) != std::string::npos; };
  if (!options.command_has(mark) && !has_mark(options.prepare))
    fail("--each would vary nothing: neither the command nor --prepare has {}", mark);
  if (std::ranges::any_of(options.outputs, has_mark) || has_mark(options.directory))
    fail("{} stands only in the command and in --prepare, since outputs are paired by their names", mark);
}

std::string run_name(const Options& options, std::size_t number) {
  if (!options.each) return fmt::format("run {}", number);
  return fmt::format("run {} ({}={})", number, options.each->name,
                     printable(options.each->values.at((number - 1) / options.runs)));
}

std::vector<std::string> drifting_values(const Result& result) {
  std::vector<std::string> values;
  for (const Value& value : result.each) {
    if (value.repeats != Status::passed) values.push_back(value.value);
  }
  return values;
}

bool depends_on_value(const Result& result) {
  std::optional<diff::Kind> drift;
  for (const Value& value : result.each) {
    if (value.repeats != Status::passed) drift = graver(drift.value_or(value.drift), value.drift);
  }
  if (!drift) return !result.each.empty() && result.repeats == Status::failed;
  return std::ranges::any_of(result.each, [&](const Value& value) { return graver(value.kind, *drift) != drift; });
}

void describe_values(const Result& result, render::Document& page) {
  if (!result.options.each) return;
  const std::string& name = result.options.each->name;
  std::vector<render::Row> rows{{name, "Distinct", "Among its runs", "Against the first value"}};
  for (const Value& value : result.each)
    rows.push_back({render::shown(value.value), with_commas(value.distinct), name_of(value.drift),
                    rows.size() == 1 ? "-" : name_of(value.kind)});
  page.table(std::move(rows), "lrll");
  const std::vector<std::string> drifting = drifting_values(result);
  if (!drifting.empty()) {
    const char* sequel = depends_on_value(result)
                             ? "and the values differ by more than that"
                             : "so whether the result depends on it cannot be told until that is cured";
    page.paragraph(
        fmt::format("The runs drift under one value of {} ({}), {}.", name, render::some_of(drifting), sequel));
  } else if (depends_on_value(result)) {
    page.paragraph(result.options.runs == 1
                       ? "One run for each value cannot tell a dependence on " + name + " from drift."
                       : "Each value repeats, so the result depends on " + name + ".");
  }
}

}  // namespace ordito::run
