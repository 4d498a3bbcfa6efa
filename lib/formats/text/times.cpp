#include "formats/text/times.hpp"

#include <re2/re2.h>

#include "base/json.hpp"
#include "base/spelling.hpp"
#include "base/text.hpp"

namespace ordito::formats {
namespace {

constexpr const char* kBlankTime = "(a time)";

std::string without_times(std::string_view text) {
  std::string rest;
  for (std::string_view time; !(time = find_timestamp(text)).empty(); text = {time.end(), text.end()})
    rest.append(text.data(), time.data()).append(kBlankTime);
  return rest.append(text);
}

Times blank_times(Tree& tree, const RE2& keys) {
  Times times;
  if (!tree.is_object()) return times;
  for (auto& [key, value] : tree.get_ref<Tree::object_t&>()) {
    for (const auto& [path, time] : blank_times(value, keys)) times[fmt::format("{}.{}", key, path)] = time;
    auto* text = value.get_ptr<std::string*>();
    if (text == nullptr) continue;
    if (lower_case(key) == "@history") *text = without_times(*text);
    if (is_timestamp(*text) && RE2::PartialMatch(key, keys)) times[key] = std::exchange(*text, kBlankTime);
  }
  return times;
}

}  // namespace

void blank_times_of_writing(Value& value) {
  static const RE2 kKeys("(?i)creat|generat|modified|written|saved|exported|timestamp");
  if (const auto* tree = std::get_if<TreePointer>(&value)) blank_times(**tree, kKeys);
  if (auto* parts = std::get_if<Parts>(&value)) {
    for (Content& part : parts->contents) blank_times_of_writing(part.value);
  }
}

Times blank_own_time(Tree& record) {
  static const RE2 kKeys("(?i)^[@_]?(t|ts|(asc|date|wall|log)?_?time(stamp)?|date|created(_?at)?)$");
  return blank_times(record, kKeys);
}

}  // namespace ordito::formats
