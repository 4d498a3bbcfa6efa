#pragma once

#include <initializer_list>
#include <pugixml.hpp>
#include <string>
#include <string_view>

namespace ordito::formats {

/// Errors give the line. No entity is expanded and no other file is read.
[[nodiscard]] pugi::xml_document parse_xml(std::string_view text);

/// Without the prefix of its namespace.
[[nodiscard]] std::string_view local_name(std::string_view name);

/// An element's attributes, sorted, but for declarations of namespaces and those of these local names.
[[nodiscard]] std::string other_attributes(pugi::xml_node element, std::initializer_list<std::string_view> known);

/// A digest of an element and all that it holds, whatever its layout and its UUIDs.
[[nodiscard]] std::string xml_digest(pugi::xml_node element);

}  // namespace ordito::formats
