#include "base/json.hpp"

#include <charconv>
#include <cmath>

#include "base/error.hpp"
#include "base/text.hpp"

namespace ordito {

bool is_too_deep(std::string_view text) {
  int depth = 0;
  bool quoted = false;
  for (std::size_t i = 0; i < text.size(); ++i) {
    const char c = text[i];
    if (c == '"') quoted = !quoted;
    if (quoted && c == '\\') ++i;
    if (!quoted && (c == ']' || c == '}')) --depth;
    if (!quoted && (c == '[' || c == '{') && ++depth > kDeepestJson) return true;
  }
  return false;
}

std::string json_fault(const std::exception& error) {
  const std::string_view message = error.what();
  return printable(message.substr(message.find("] ") + 2, 300));
}

template <class Value>
Value parse_json(std::string_view text, const typename Value::parser_callback_t& filter) {
  if (has_utf16_bom(text)) fail("the file is UTF-16; save it as UTF-8");
  if (is_too_deep(text)) fail("the JSON is past the limit of 200 levels of nesting");
  try {
    return Value::parse(text, filter);
  } catch (const nlohmann::json::exception& error) {
    fail("not valid JSON: {}", json_fault(error));
  }
}

template Json parse_json<Json>(std::string_view, const Json::parser_callback_t&);
template nlohmann::json parse_json<nlohmann::json>(std::string_view, const nlohmann::json::parser_callback_t&);

Json json_double(double x) {
  if (std::isfinite(x)) return x;
  return std::isnan(x) ? "nan" : x > 0 ? "inf" : "-inf";
}

double double_in(const Json& number) {
  if (number == "nan") return NAN;
  return number == "inf" ? HUGE_VAL : number == "-inf" ? -HUGE_VAL : number.get<double>();
}

Json json_float(float x) {
  // The float's shortest digits, unless a reader that goes through float64 would round them to its neighbour.
  const std::string digits = fmt::format("{}", x);
  double shortest = 0;
  std::from_chars(digits.data(), digits.data() + digits.size(), shortest);
  return json_double(static_cast<float>(shortest) == x ? shortest : x);
}

std::string json_text(const Json& value) { return value.dump(-1, ' ', false, Json::error_handler_t::replace); }

template <std::same_as<nlohmann::json> Value>
std::string json_text(const Value& value) {
  return value.dump(-1, ' ', false, Value::error_handler_t::replace);
}
template std::string json_text(const nlohmann::json&);

std::string valid_utf8(const std::string& text) { return parse_json(json_text(text)); }

template <class Value>
std::string to_cbor(const Value& value) {
  std::string bytes;
  Value::to_cbor(value, bytes);
  return bytes;
}
template std::string to_cbor(const Json&);
template std::string to_cbor(const nlohmann::json&);

template <class Value>
Value from_cbor(std::string_view bytes) {
  return Value::from_cbor(bytes);
}
template Json from_cbor(std::string_view);
template nlohmann::json from_cbor(std::string_view);

}  // namespace ordito
