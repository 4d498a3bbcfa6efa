#include <re2/re2.h>
#include <toml++/toml.h>

#include <sstream>

#include "base/json.hpp"
#include "base/text.hpp"
#include "formats/readers.hpp"

namespace ordito::formats {
namespace {

constexpr const char* kTomlTooDeep = "it is past the limit of 200 levels of nesting";

Tree tree_of_toml(const toml::node& node, int depth) {
  if (depth > kDeepestJson) throw Unsupported(kTomlTooDeep);
  return node.visit([&]<class Node>(const Node& each) -> Tree {
    if constexpr (toml::is_table<Node>) {
      Tree mapping = Tree::object();
      for (const auto& [key, value] : each) mapping[std::string(key.str())] = tree_of_toml(value, depth + 1);
      return mapping;
    } else if constexpr (toml::is_array<Node>) {
      Tree list = Tree::array();
      for (const toml::node& item : each) list.push_back(tree_of_toml(item, depth + 1));
      return list;
    } else if constexpr (toml::is_chronological<Node>) {
      return (std::ostringstream() << each.get()).str();
    } else {
      return each.get();
    }
  });
}

}  // namespace

TreePointer read_toml(Source& source) {
  // The library limits nested values, but recurses over a dotted key of any length.
  static const RE2 kLongKey(R"((?:\.[ \t]*(?:[\w-]+|"(?:[^"\\\n]|\\.)*"|'[^'\n]*')[ \t]*){200})", RE2::Latin1);
  if (RE2::PartialMatch(source.view(), kLongKey)) throw Unsupported(kTomlTooDeep);
  try {
    return std::make_shared<Tree>(tree_of_toml(toml::parse(source.view()), 0));
  } catch (const toml::parse_error& error) {
    throw Unsupported(fmt::format("line {}: {}", error.source().begin.line, printable(error.description())));
  }
}

}  // namespace ordito::formats
