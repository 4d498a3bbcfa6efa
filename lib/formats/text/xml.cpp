#include "formats/text/xml.hpp"

#include <set>

#include "base/digest.hpp"
#include "formats/scanner.hpp"

namespace ordito::formats {

pugi::xml_document parse_xml(std::string_view text) {
  pugi::xml_document document;
  const pugi::xml_parse_result result = document.load_buffer(text.data(), text.size());
  if (result.status == pugi::status_out_of_memory) throw std::bad_alloc();
  if (!result) {
    const std::size_t offset = std::min(static_cast<std::size_t>(result.offset), text.size());
    fail("line {}: the XML is {}: {}", line_number(text, text.data() + offset),
         text.find('>', offset + 1) == std::string_view::npos ? "truncated" : "damaged",
         lower_case(result.description()));
  }
  return document;
}

std::string_view local_name(std::string_view name) { return name.substr(name.find(':') + 1); }

std::string other_attributes(pugi::xml_node element, std::initializer_list<std::string_view> known) {
  std::multiset<std::string> others;
  for (const pugi::xml_attribute attribute : element.attributes()) {
    const std::string_view name = attribute.name();
    if (std::ranges::count(known, local_name(name)) == 0 && !name.starts_with("xmlns"))
      others.insert(fmt::format("{}={}\n", local_name(name), printable(attribute.value())));
  }
  std::string text;
  for (const std::string& each : others) text += each;
  return text;
}

std::string xml_digest(pugi::xml_node element) {
  struct Writer : pugi::xml_tree_walker {
    std::string text;

    bool begin(pugi::xml_node& node) override { return for_each(node); }
    bool for_each(pugi::xml_node& node) override {
      text += fmt::format("{} {} {}\n{}", depth(), local_name(node.name()), printable(node.value()),
                          other_attributes(node, {"UUID"}));
      return true;
    }
  } writer;
  element.traverse(writer);
  return digest(writer.text);
}

}  // namespace ordito::formats
