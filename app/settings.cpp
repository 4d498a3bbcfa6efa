#include "settings.hpp"

#include <algorithm>
#include <charconv>
#include <cmath>
#include <filesystem>
#include <map>

#include "base/error.hpp"
#include "base/text.hpp"
#include "spec.hpp"

namespace ordito::app {
namespace {

Values split_at_commas(const Values& values) {
  Values words;
  for (const std::string& value : values) {
    for (std::size_t start = 0, end = 0; end != std::string::npos; start = end + 1) {
      end = value.find(',', start);
      const std::string_view word = trimmed(std::string_view(value).substr(start, end - start));
      if (!word.empty()) words.emplace_back(word);
    }
  }
  return words;
}

/// The whole of `text` as a number.
template <class T>
std::optional<T> number_in(std::string_view text) {
  text = trimmed(text);
  if (text.starts_with('+')) text.remove_prefix(1);
  T value{};
  const auto [end, status] = std::from_chars(text.data(), text.data() + text.size(), value);
  return status == std::errc() && end == text.data() + text.size() ? std::optional(value) : std::nullopt;
}

void check_and_store(Setting& setting) {
  if (setting.origin.empty()) setting.values = setting.binding.otherwise;
  if (setting.type == Setting::Type::words) setting.values = split_at_commas(setting.values);
  if (!setting.is_list() && setting.values.size() > 1) fail("expected one value, not a list");
  // An unset shell variable must not turn a gate's baseline or device into none.
  const bool blank = setting.values.empty() || (setting.values[0].empty() && setting.type != Setting::Type::list);
  if (!setting.origin.empty() && blank) fail("the value is empty");
  for (const std::string& value : setting.values) setting.binding.store(value);
}

}  // namespace

Setting* Settings::find(const std::string& key) {
  std::string name = key;
  std::replace(name.begin(), name.end(), '-', '_');
  for (Setting& setting : all_) {
    if (setting.in_spec && setting.key == (setting.is_named ? name.substr(0, name.find('.')) : name)) return &setting;
  }
  return nullptr;
}

void Settings::fill(const std::vector<Assignment>& assignments) {
  std::map<const Setting*, std::string> seen;
  for (const Assignment& assignment : assignments) {
    Setting* setting = find(assignment.key);
    if (setting == nullptr) {
      Values keys;
      for (const Setting& each : all_) {
        if (each.in_spec) keys.push_back(each.key);
      }
      const bool is_section = std::any_of(
          keys.begin(), keys.end(), [&](const std::string& key) { return key.starts_with(assignment.key + "."); });
      if (is_section && assignment.values.empty()) continue;
      const auto in_section =
          std::ranges::find_if(keys, [&](const std::string& key) { return key.ends_with("." + assignment.key); });
      fail("{}: unknown key {}; did you mean '{}'?", assignment.origin, excerpt(assignment.key),
           in_section != keys.end() ? *in_section : nearest_word(assignment.key, keys));
    }
    if (const auto [earlier, is_new] = seen.try_emplace(setting, assignment.origin); !is_new) {
      if (setting->is_named) fail("{}: '{}' takes one name", assignment.origin, setting->key);
      fail("{}: '{}' is set twice; it was also set by {}", assignment.origin, setting->key, earlier->second);
    }
    const bool has_name = setting->is_named && assignment.key != setting->key;
    if (has_name && assignment.values.empty()) fail("{}: {} has no values", assignment.origin, excerpt(assignment.key));
    if (!setting->origin.empty() || assignment.values.empty()) continue;
    setting->values = assignment.values;
    if (has_name)
      setting->values = {assignment.key.substr(setting->key.size() + 1) + "=" + joined(assignment.values, ",")};
    setting->origin = fmt::format("{}: {}", assignment.origin, assignment.key);
  }
}

void Settings::apply() {
  std::exception_ptr first_fault;
  for (Setting& setting : all_) {
    try {
      at_place(setting.origin, [&] { check_and_store(setting); });
    } catch (const Error&) {
      if (!first_fault) first_fault = std::current_exception();
    }
  }
  if (first_fault) std::rethrow_exception(first_fault);
}

std::optional<Assignment> as_override(const std::string& argument) {
  const std::size_t equals =
      argument.find_first_not_of("abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_.-");
  std::error_code ignored;
  if (equals == 0 || equals == std::string::npos || argument[equals] != '=' ||
      std::filesystem::exists(argument, ignored))
    return std::nullopt;
  const std::string value = argument.substr(equals + 1);
  const std::string origin = "the override " + excerpt(argument);
  return Assignment{argument.substr(0, equals),
                    value.starts_with('[') ? at_place(origin, [&] { return parse_yaml_list(value); }) : Values{value},
                    origin};
}

std::uint64_t to_count(const std::string& text, std::uint64_t least, std::uint64_t most) {
  std::string digits = text;
  std::erase(digits, '_');
  std::optional<std::uint64_t> count = number_in<std::uint64_t>(digits);
  // 1e6 and 64.0 are whole numbers too. 100.000 may be one with a thousands separator, and is refused.
  const bool grouped =
      digits.size() > 4 && digits[digits.size() - 4] == '.' && digits.find_first_of("eE") == std::string::npos;
  if (const auto real = number_in<double>(digits);
      !count && !grouped && real && *real >= 0 && *real < 0x1p53 && *real == std::floor(*real)) {
    count = static_cast<std::uint64_t>(*real);
  }
  if (!count || *count < least || *count > most)
    fail("expected a whole number from {} to {}, not {}", least, most, excerpt(text));
  return *count;
}

double to_size(const std::string& text) {
  const std::optional<double> size = number_in<double>(text);
  if (!size || !std::isfinite(*size) || *size < 0)
    fail("expected a number of at least 0, such as 0.5 or 1e-6, not {}", excerpt(text));
  return *size;
}

bool to_truth(const std::string& text) {
  const std::string word = to_choice(text, {"true", "false", "on", "off", "yes", "no", "1", "0"});
  return word == "true" || word == "on" || word == "yes" || word == "1";
}

std::string to_choice(const std::string& text, const std::vector<std::string>& choices) {
  std::string word = lower_case(trimmed(text));
  if (std::find(choices.begin(), choices.end(), word) == choices.end())
    fail("expected one of {}; not {}", joined(choices, ", "), excerpt(text));
  return word;
}

std::optional<std::uint64_t> to_seed(const std::string& text, std::uint64_t most) {
  if (number_in<std::int64_t>(text).value_or(0) < 0) return std::nullopt;
  return to_count(text, 0, most);
}

}  // namespace ordito::app
