// The arrays of VTK's XML: in text, in base64 or appended, whole or in compressed blocks.
#pragma once

#include <set>

#include "formats/archive/codecs.hpp"
#include "formats/simulation/vtk.hpp"
#include "formats/text/xml.hpp"

namespace ordito::formats {

class VtkXmlArrays {
 public:
  explicit VtkXmlArrays(const Source& source);

  [[nodiscard]] pugi::xml_node root() const { return document_.document_element(); }
  [[nodiscard]] Tensor read(pugi::xml_node array);
  /// Throws Unsupported if there are appended bytes that no array has.
  void check_all_read() const;

 private:
  [[nodiscard]] Bytes stored(pugi::xml_node array);
  [[nodiscard]] Bytes take_payload(const Bytes& owner, std::string_view& rest) const;
  [[nodiscard]] std::size_t take_size(std::string_view& rest) const;

  const Source& source_;
  std::string_view appended_;
  pugi::xml_document document_;
  bool appended_is_raw_ = false;
  std::set<std::size_t> offsets_;
  std::map<std::size_t, std::size_t> appended_read_;  ///< From each offset, how many bytes.
  std::endian order_ = std::endian::little;
  std::size_t header_width_ = 4;
  std::optional<Codec> codec_;
};

}  // namespace ordito::formats
