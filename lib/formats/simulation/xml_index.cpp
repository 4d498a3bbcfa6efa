// XML that says which other files make up a result: .pvd, .vtm, the parallel files of grids, and XDMF. It is a tree,
// with a tensor for each list of numbers in it.
#include "base/json.hpp"
#include "formats/numbers.hpp"
#include "formats/readers.hpp"
#include "formats/side_files.hpp"
#include "formats/text/xml.hpp"

namespace ordito::formats {
namespace {

class IndexReader {
 public:
  explicit IndexReader(const Source& source) : document_(parse_xml(source.view())), labels_(source) {}

  std::vector<Reference> references() && {
    convert(document_.document_element(), "", 0);
    return std::move(references_);
  }

  Parts read() && {
    reads_numbers_ = true;
    auto tree = std::make_shared<Tree>(convert(document_.document_element(), "", 0));
    parts_.contents.push_back({"", {}, std::move(tree)});
    return std::move(parts_);
  }

 private:
  std::string refer_to(std::string_view written) {
    std::string name(trimmed(written));
    if (name.empty()) return name;
    references_.push_back({name, !name.starts_with('/'), true});
    return labels_(name);
  }

  Tree attribute_value(std::string_view name, std::string_view value) {
    if (name == "file" || name == "Source" || name == "href" || name == "File") return refer_to(value);
    const std::optional<double> time = name == "timestep" || name == "Value" ? word_as_number(value) : std::nullopt;
    return time && std::isfinite(*time) ? Tree(*time) : Tree(value);
  }

  Tree text_value(pugi::xml_node element, std::string_view text, const std::string& path) {
    const std::string format =
        element.attribute("Reference").empty() ? lower_case(element.attribute("Format").value()) : "";
    if (format == "binary" || format == "tiff") return refer_to(text);
    if (const std::size_t colon = text.rfind(':', text.find(":/", 2));
        format.starts_with("h") && colon != std::string::npos)
      return refer_to(text.substr(0, colon)).append(text.substr(colon));
    if (!reads_numbers_) return nullptr;
    const std::string type =
        lower_case(element.attribute("NumberType").as_string(element.attribute("DataType").value()));
    const std::vector<std::string_view> words = split_words(text);
    if (!std::ranges::all_of(words, [](std::string_view word) { return word_as_number(word).has_value(); }))
      return text;
    Scanner scanner(text);
    const Scalar scalar = type.ends_with("int") || type.ends_with("char") ? Scalar::i64 : Scalar::f64;
    Shape shape;
    for (const std::string_view size : split_words(element.attribute("Dimensions").value()))
      shape.push_back(static_cast<std::size_t>(std::fmin(std::fmax(word_as_number(size).value_or(0), 0), 1e18)));
    if (count_of(shape) != words.size()) shape = {words.size()};
    try {
      Tensor numbers = read_numbers(scanner, scalar, shape, "a value");
      numbers.rows_in_order = true;
      parts_.contents.push_back({path, {}, std::move(numbers)});
    } catch (const Error& error) {
      fail("{}: {}", excerpt(path, 200), error.what());  // It has no place in the file's own bytes.
    }
    return "(numbers)";
  }

  /// Children are known by their place among those of their name.
  Tree convert(pugi::xml_node element, const std::string& path, int depth) {
    if (depth > kDeepestJson) fail("the XML is nested past the limit of 200 levels");
    Tree tree = Tree::object();
    for (const pugi::xml_attribute attribute : element.attributes())
      tree[std::string("@") + attribute.name()] = attribute_value(attribute.name(), attribute.value());
    std::string text;
    std::map<std::string, std::size_t> counts;
    for (const pugi::xml_node child : element.children()) {
      if (child.type() != pugi::node_element) {
        (text += ' ') += child.value();
        continue;
      }
      const std::string name = fmt::format("{}[{}]", child.name(), counts[child.name()]++);
      tree[name] = convert(child, path.empty() ? name : fmt::format("{}/{}", path, name), depth + 1);
    }
    if (!trimmed(text).empty()) tree["(text)"] = text_value(element, trimmed(text), path.empty() ? "(text)" : path);
    return tree;
  }

  pugi::xml_document document_;
  SideLabels labels_;
  bool reads_numbers_ = false;
  std::vector<Reference> references_;
  Parts parts_;
};

}  // namespace

Parts read_xml_index(Source& source) { return IndexReader(source).read(); }

std::vector<Reference> xml_index_references(const Source& source) { return IndexReader(source).references(); }

}  // namespace ordito::formats
