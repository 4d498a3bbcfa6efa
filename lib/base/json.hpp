#pragma once

#include <nlohmann/json.hpp>
#include <string_view>

namespace ordito {

/// Keeps keys in the order written, for people to read. Parse and write it by the functions below, since each of the
/// library's own costs a second of the build wherever it is used.
using Json = nlohmann::ordered_json;

/// The message of one of the JSON library's exceptions, without its number.
[[nodiscard]] std::string json_fault(const std::exception& error);

/// Copying a value that is nested much deeper would overflow the stack.
constexpr int kDeepestJson = 200;
[[nodiscard]] bool is_too_deep(std::string_view text);

/// Errors give the line and column. Nesting that is too deep is refused.
template <class Value = Json>
[[nodiscard]] Value parse_json(std::string_view text, const typename Value::parser_callback_t& filter = nullptr);

/// A number that reads back to the same float32, or "nan", "inf" or "-inf".
[[nodiscard]] Json json_float(float x);
[[nodiscard]] Json json_double(double x);
/// Reads back what either of them gave.
[[nodiscard]] double double_in(const Json& number);

/// Bytes that are not UTF-8, as a file name may have, become U+FFFD.
[[nodiscard]] std::string json_text(const Json& value);
/// A template, so that what converts to either kind of JSON takes the function above.
template <std::same_as<nlohmann::json> Value>
[[nodiscard]] std::string json_text(const Value& value);
[[nodiscard]] std::string valid_utf8(const std::string& text);

/// For what our own processes tell each other, whose texts need not be UTF-8.
template <class Value>
[[nodiscard]] std::string to_cbor(const Value& value);
template <class Value = Json>
[[nodiscard]] Value from_cbor(std::string_view bytes);

}  // namespace ordito
