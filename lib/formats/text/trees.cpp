// JSON and YAML. A file that a tree cannot hold whole, such as one with a key given twice, is read as lines in order.
#include <yaml-cpp/yaml.h>

#include <set>

#include "base/json.hpp"
#include "base/text.hpp"
#include "formats/readers.hpp"

namespace ordito::formats {
namespace {

/// The parser rounds a whole number past 64 bits to a double.
bool is_long_integer(std::string_view digits) { return digits.find_first_of(".eE") == std::string_view::npos; }

/// Stops the parser at what a tree would lose.
class TreeBuilder final : public Tree::json_sax_t {
 public:
  explicit TreeBuilder(Tree& root) : next_(&root) {}

  bool null() override { return add(nullptr); }
  bool boolean(bool value) override { return add(value); }
  bool number_integer(std::int64_t value) override { return add(value); }
  bool number_unsigned(std::uint64_t value) override { return add(value); }
  bool number_float(double value, const std::string& digits) override { return !is_long_integer(digits) && add(value); }
  bool string(std::string& value) override { return add(std::move(value)); }
  bool binary(Tree::binary_t& /*value*/) override { return false; }
  bool start_object(std::size_t /*size*/) override { return open(Tree::object()); }
  bool start_array(std::size_t /*size*/) override { return open(Tree::array()); }
  bool end_object() override { return end_array(); }
  bool parse_error(std::size_t /*place*/, const std::string& /*token*/, const Tree::exception& /*error*/) override {
    return false;
  }

  bool end_array() override {
    open_.pop_back();
    return true;
  }

  bool key(std::string& name) override {
    const auto [member, is_new] = open_.back()->emplace(std::move(name), nullptr);
    next_ = &*member;
    return is_new;
  }

 private:
  bool add(Tree value) {
    if (!open_.empty() && open_.back()->is_array()) next_ = &open_.back()->emplace_back();
    *next_ = std::move(value);
    return true;
  }

  bool open(Tree container) {
    add(std::move(container));
    open_.push_back(next_);
    return std::ssize(open_) <= kDeepestJson;
  }

  std::vector<Tree*> open_;
  Tree* next_;
};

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
    if (may_be_typed) {
      Tree number = Tree::parse(word, nullptr, false);
      if (number.is_number_integer() || (number.is_number() && !is_long_integer(word))) return number;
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
  auto tree = std::make_shared<Tree>();
  TreeBuilder builder(*tree);
  // The parser takes a zero byte for the end of the text.
  if (text.find('\0') != std::string_view::npos || !Tree::sax_parse(text, &builder))
    throw Unsupported("it is not JSON that a tree can hold");
  return tree;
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
