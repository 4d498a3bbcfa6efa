#include "base/numbered.hpp"

#include <filesystem>

namespace ordito {

NumberedName::NumberedName(const std::string& path) {
  constexpr const char* kDigits = "0123456789";
  const std::string extension = std::filesystem::path(path).extension();
  const bool is_word = extension.find_first_not_of(kDigits, 1) != std::string::npos;
  std::string_view rest = std::string_view(path).substr(0, path.size() - (is_word ? extension.size() : 0));
  for (std::size_t start = 0; (start = rest.find_first_of(kDigits)) != std::string_view::npos;) {
    const std::size_t end = std::min(rest.find_first_not_of(kDigits, start), rest.size());
    pattern.append(rest.substr(0, start)).push_back('#');
    start = std::min(rest.find_first_not_of('0', start), end);
    numbers.emplace_back(end - start, rest.substr(start, end - start));
    rest.remove_prefix(end);
  }
  pattern.append(rest).append(is_word ? extension : "");
}

std::string NumberedName::joined_numbers() const {
  std::string text;
  for (const auto& [count, digits] : numbers) text += "0" + digits + " ";
  return text;
}

}  // namespace ordito
