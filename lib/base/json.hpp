#pragma once

#include <nlohmann/json.hpp>
#include <string_view>

namespace ordito {

/// Keeps keys in the order written, for people to read.
using Json = nlohmann::ordered_json;

/// The message of one of the JSON library's exceptions, without its number.
[[nodiscard]] std::string json_fault(const std::exception& error);

/// Errors give the line and column. Nesting past 200 levels is refused: copying such a value would overflow the stack.
template <class Value = Json>
[[nodiscard]] Value parse_json(std::string_view text, const typename Value::parser_callback_t& filter = nullptr);

/// A number that reads back to the same float32, or "nan", "inf" or "-inf".
[[nodiscard]] Json json_float(float x);
[[nodiscard]] Json json_double(double x);
/// Reads back what either of them gave.
[[nodiscard]] double double_in(const Json& number);

/// Bytes that are not UTF-8, as a file name may have, become U+FFFD.
[[nodiscard]] std::string json_text(const Json& value, int indent = -1);
[[nodiscard]] std::string valid_utf8(const std::string& text);

}  // namespace ordito
