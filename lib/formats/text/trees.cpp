// JSON and YAML. A file that a tree cannot hold whole, such as one with a key given twice, is read as lines in order.
#include <yaml-cpp/yaml.h>

#include <set>

#include "base/json.hpp"
#include "base/text.hpp"
#include "formats/readers.hpp"

namespace ordito::formats {
namespace {

/// The parser rounds a whole number past 64 bits to a double.
bool has_long_integer(std::string_view text) {
  constexpr std::size_t kLongest = 19;
  constexpr std::string_view kDigits = "0123456789";
  for (std::size_t start = 0, end = 0; (start = text.find_first_of(kDigits, end)) != std::string_view::npos;) {
    end = std::min(text.find_first_not_of(kDigits, start), text.size());
    const char before = start == 0 ? ' ' : text[start - 1];
    if (end - start + (before == '-' ? 1 : 0) > kLongest &&
        std::string_view(" \t\r\n:,[-").find(before) != std::string_view::npos)
      return true;
  }
  return false;
}

/// The parser keeps the last of two equal keys, so the tree then has fewer than the text.
std::size_t keys_in(std::string_view text) {
  std::size_t keys = 0;
  bool quoted = false;
  for (std::size_t i = 0; i < text.size(); ++i) {
    if (text[i] == '"') quoted = !quoted;
    keys += !quoted && text[i] == ':' ? 1 : 0;
    if (quoted && text[i] == '\\') ++i;
  }
  return keys;
}

std::size_t keys_in(const Tree& tree) {
  if (!tree.is_structured()) return 0;
  std::size_t keys = tree.is_object() ? tree.size() : 0;
  for (const Tree& member : tree) keys += keys_in(member);
  return keys;
}

class YamlConverter {
 public:
  explicit YamlConverter(std::size_t bytes) : budget_(1'000'000 + 10 * bytes) {}

  Tree convert(const YAML::Node& node, int depth) {
    // Aliases can make a small file a huge tree, or an endless one.
    if (depth > kDeepestJson || budget_ < 1 + node.Scalar().size())
      throw Unsupported("the YAML is too deep or too large");
    budget_ -= 1 + node.Scalar().size();
    Tree tree = node.IsMap() ? Tree::object() : node.IsSequence() ? Tree::array() : Tree();
    if (node.IsScalar()) tree = node.Tag() == "?" ? plain_value(node.Scalar()) : Tree(node.Scalar());
    for (const auto& member : node) {
      if (node.IsSequence()) {
        tree.push_back(convert(member, depth + 1));
      } else if (!member.first.IsScalar() ||
                 !tree.emplace(member.first.Scalar(), convert(member.second, depth + 1)).second) {
        throw Unsupported("a key is given twice, or is not a word");
      }
    }
    const bool tagged = node.Tag().size() > 1;
    return tagged ? Tree{{node.Tag(), std::move(tree)}} : tree;
  }

 private:
  /// A word without quotes is a number or a truth where JSON would read it as one. To YAML 1.1 others are too, so those
  /// keep a mark that tells them from the same word in quotes.
  static Tree plain_value(const std::string& word) {
    const bool may_be_typed =
        !word.empty() && std::string_view("+-.0123456789").find(word[0]) != std::string_view::npos;
    if (word == "true" || word == "false") return word == "true";
    if (may_be_typed && !has_long_integer(word)) {
      Tree number = Tree::parse(word, nullptr, false);
      if (number.is_number()) return number;
    }
    if (word.size() > 10 && word[4] == '-' && word.find(':') != std::string::npos) return word;  // A date and time.
    static const std::set<std::string> kTruths{"y", "n", "yes", "no", "on", "off", "true", "false"};
    return may_be_typed || kTruths.contains(lower_case(word)) ? word + " (unquoted)" : word;
  }

  std::size_t budget_;
};

}  // namespace

TreePointer read_json(Source& source) {
  const std::string_view text = source.view();
  // The parser takes a zero byte for the end of the text.
  if (is_too_deep(text) || has_long_integer(text) || text.find('\0') != std::string_view::npos)
    throw Unsupported("a tree cannot hold it");
  Tree tree = Tree::parse(text, nullptr, false);
  if (tree.is_discarded() || keys_in(tree) != keys_in(text)) throw Unsupported("it is not JSON with distinct keys");
  return std::make_shared<Tree>(std::move(tree));
}

TreePointer read_yaml(Source& source) {
  try {
    // yaml-cpp takes a lone CR, which YAML counts as a line break, for part of a value.
    std::string text(source.view());
    if (text.find('\n') == std::string::npos) std::replace(text.begin(), text.end(), '\r', '\n');
    YamlConverter converter(text.size());
    Tree documents = Tree::array();
    for (const YAML::Node& document : YAML::LoadAll(text)) documents.push_back(converter.convert(document, 0));
    return std::make_shared<Tree>(documents.size() == 1 ? std::move(documents[0])
                                                        : Tree{{"documents", std::move(documents)}});
  } catch (const YAML::Exception& error) {
    throw Unsupported(error.what());
  }
}

}  // namespace ordito::formats
