// JSON and YAML.
#include "formats/text/trees.hpp"

#include <yaml-cpp/yaml.h>

#include <deque>
#include <set>

#include "base/json.hpp"
#include "base/text.hpp"
#include "formats/readers.hpp"

namespace ordito::formats {
namespace {

/// The parser rounds a whole number past 64 bits to a double.
bool is_long_integer(std::string_view digits) { return digits.find_first_of(".eE") == std::string_view::npos; }

/// Tells a value that is kept as text from the same word in quotes.
constexpr const char* kUnquoted = " (unquoted)";

/// Where a key's value goes. Programs differ in which of several they take, so all are kept, in order.
Tree& place_for(Tree& mapping, std::string key) {
  constexpr const char* kRepeated = "(given more than once)";
  const auto [member, is_new] = mapping.emplace(std::move(key), nullptr);
  if (is_new) return *member;
  if (!member->contains(kRepeated) || !member->at(kRepeated).is_array()) {
    Tree first = std::exchange(*member, Tree::object());
    (*member)[kRepeated].push_back(std::move(first));
  }
  return member->at(kRepeated).emplace_back();
}

/// The parser knows no NaN or Infinity. So they become null, and `nulls` gets what each null stands for.
std::string with_nulls(std::string_view text, std::deque<Tree>& nulls) {
  static const std::array<std::pair<std::string_view, Tree>, 4> kWords{
      {{"null", nullptr}, {"NaN", kAbsent}, {"Infinity", HUGE_VAL}, {"-Infinity", -HUGE_VAL}}};
  std::string plain;
  for (bool quoted = false; !text.empty();) {
    const auto starts = [&](const auto& word) { return text[0] == word.first[0] && text.starts_with(word.first); };
    const auto* word = quoted ? kWords.end() : std::ranges::find_if(kWords, starts);
    const bool is_word = word != kWords.end();
    const std::string_view taken = is_word ? word->first : text.substr(0, text[0] == '\\' ? 2 : 1);
    if (is_word) nulls.push_back(word->second);
    plain += is_word ? "null" : taken;
    quoted = quoted != (text[0] == '"');
    text.remove_prefix(taken.size());
  }
  return plain;
}

/// Keeps what the library's own builder would lose.
class TreeBuilder final : public Tree::json_sax_t {
 public:
  TreeBuilder(Tree& root, std::deque<Tree> nulls) : next_(&root), nulls_(std::move(nulls)) {}

  bool boolean(bool value) override { return add(value); }
  bool number_integer(std::int64_t value) override { return add(value); }
  bool number_unsigned(std::uint64_t value) override { return add(value); }
  bool number_float(double value, const std::string& digits) override {
    return is_long_integer(digits) ? add(digits + kUnquoted) : add(value);
  }
  bool string(std::string& value) override { return add(std::move(value)); }
  bool binary(Tree::binary_t& /*value*/) override { return false; }
  bool start_object(std::size_t /*size*/) override { return open(Tree::object()); }
  bool start_array(std::size_t /*size*/) override { return open(Tree::array()); }
  bool end_object() override { return end_array(); }
  bool parse_error(std::size_t /*place*/, const std::string& /*token*/, const Tree::exception& error) override {
    throw Unsupported(json_fault(error));
  }

  bool null() override {
    if (nulls_.empty()) return add(nullptr);
    add(std::move(nulls_.front()));
    nulls_.pop_front();
    return true;
  }

  bool end_array() override {
    open_.pop_back();
    return true;
  }

  bool key(std::string& name) override {
    next_ = &place_for(*open_.back(), std::move(name));
    return true;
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
    if (std::ssize(open_) > kDeepestJson) throw Unsupported("it is past the limit of 200 levels of nesting");
    return true;
  }

  std::vector<Tree*> open_;
  Tree* next_;
  std::deque<Tree> nulls_;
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
      } else {
        const YAML::Node& key = member.first;
        if (key.IsMap() || key.IsSequence())
          throw Unsupported(fmt::format("line {}: a key is not a word", key.Mark().line + 1));
        place_for(tree, key.IsNull() ? std::string("null") + kUnquoted : key.Scalar()) =
            convert(member.second, depth + 1);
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
    return may_be_typed || kTruths.contains(lower_case(word)) ? word + kUnquoted : word;
  }

  std::size_t budget_;
};

}  // namespace

Tree parse_tree(std::string_view text) {
  const auto has = [&](auto part) { return text.find(part) != std::string_view::npos; };
  // The parser takes a zero byte for the end of the text.
  if (has('\0')) throw Unsupported("it has a zero byte");
  std::deque<Tree> nulls;
  const std::string plain = has("NaN") || has("Infinity") ? with_nulls(text, nulls) : "";
  Tree tree;
  TreeBuilder builder(tree, std::move(nulls));
  Tree::sax_parse(plain.empty() ? text : plain, &builder);
  return tree;
}

Value read_json(Source& source) {
  try {
    return std::make_shared<Tree>(parse_tree(source.view()));
  } catch (const Unsupported&) {
    std::string_view text = trimmed(without_bom(source.view()));
    const std::string_view first = trimmed(take_line(text));
    if (text.empty() || !first.starts_with('{') || !first.ends_with('}')) throw;
    return read_json_lines(source);
  }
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
    throw Unsupported(printable(error.what()));
  }
}

}  // namespace ordito::formats
