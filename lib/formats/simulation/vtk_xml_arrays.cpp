#include "formats/simulation/vtk_xml_arrays.hpp"

#include <oneapi/tbb/parallel_for.h>

namespace ordito::formats {
namespace {

template <class Value>
Value known(const std::map<std::string_view, Value>& values, std::string_view name, const char* what) {
  if (!values.contains(name)) throw Unsupported(fmt::format("its {} is {}", what, excerpt(name)));
  return values.at(name);
}

/// Comments and keys may lie between the pieces of an array's text.
std::string_view text_in(pugi::xml_node array, std::string& joined) {
  std::string_view text;
  for (const pugi::xml_node child : array.children()) {
    if (child.type() == pugi::node_element) continue;
    if (!text.empty() && joined.empty()) joined = text;
    text = text.empty() ? std::string_view(child.value()) : joined.append(" ").append(child.value());
  }
  return text;
}

std::vector<std::string> strings_in(std::string_view bytes) {
  std::vector<std::string> strings;
  while (!bytes.empty())
    bytes.remove_prefix(std::min(strings.emplace_back(bytes.substr(0, bytes.find('\0'))).size() + 1, bytes.size()));
  return strings;
}

}  // namespace

VtkXmlArrays::VtkXmlArrays(const Source& source) : source_(source) {
  // What is appended need not be XML.
  const std::string_view all = source.view();
  const std::size_t tag_end = all.find('>', all.find("<AppendedData"));
  const std::size_t mark = all.find('_', tag_end);
  if (mark == std::string_view::npos) {
    document_ = parse_xml(all);
  } else {
    const std::size_t end = all.rfind("</AppendedData>");
    if (end == std::string_view::npos || end < mark) fail("the file is truncated: it ends in its appended data");
    appended_ = all.substr(mark + 1, end - mark - 1);
    document_ = parse_xml(std::string(all.substr(0, tag_end + 1)).append(all.substr(end)));
    appended_is_raw_ = std::string_view(root().child("AppendedData").attribute("encoding").value()) == "raw";
    root().find_node([&](pugi::xml_node node) {
      if (!node.attribute("offset").empty()) offsets_.insert(node.attribute("offset").as_ullong());
      return false;
    });
  }
  order_ = known<std::endian>({{"LittleEndian", std::endian::little}, {"BigEndian", std::endian::big}},
                              root().attribute("byte_order").as_string("LittleEndian"), "byte order");
  header_width_ = known<std::size_t>({{"UInt32", 4}, {"UInt64", 8}},
                                     root().attribute("header_type").as_string("UInt32"), "header type");
  codec_ = known<std::optional<Codec>>({{"", std::nullopt},
                                        {"vtkZLibDataCompressor", Codec::zlib},
                                        {"vtkLZ4DataCompressor", Codec::lz4},
                                        {"vtkLZMADataCompressor", Codec::lzma}},
                                       root().attribute("compressor").value(), "compressor");
}

std::size_t VtkXmlArrays::take_size(std::string_view& rest) const {
  const char* at = take_bytes(rest, header_width_, "bytes for a size").data();
  return header_width_ == 4 ? load<std::uint32_t>(at, order_) : load<std::uint64_t>(at, order_);
}

Bytes VtkXmlArrays::take_payload(const Bytes& owner, std::string_view& rest) const {
  const auto take = [&](std::size_t size) { return take_bytes(rest, size, "bytes of data"); };
  if (!codec_) {
    const std::string_view bytes = take(take_size(rest));
    source_.allowance().take(bytes.size());
    return owner.slice(bytes);
  }
  const std::size_t count = take_size(rest);
  const std::size_t block = take_size(rest);
  const std::size_t last = take_size(rest);
  if (last > block) fail("its last block is larger than the others");
  std::string_view sizes = take(count_of({count, header_width_}));
  std::vector<std::string_view> blocks;
  while (!sizes.empty()) blocks.push_back(take(take_size(sizes)));
  const std::size_t size = count == 0 ? 0 : count_of({count - 1, block}) + count_of({last == 0 ? block : last});
  source_.allowance().take(size);
  // No codec here packs better than 7,000 to 1.
  const std::size_t packed = count == 0 ? 0 : static_cast<std::size_t>(rest.data() - blocks[0].data());
  if (size / 10'000 > packed) fail("it declares {} bytes, which {} cannot unpack to", size, counted(packed, "byte"));
  std::string bytes(size, '\0');
  tbb::parallel_for(std::size_t{0}, count, [&](std::size_t i) {
    decompress(*codec_, blocks[i], std::span(bytes).subspan(i * block, std::min(block, size - i * block)));
  });
  return Bytes::owning(std::move(bytes));
}

Bytes VtkXmlArrays::stored(pugi::xml_node array) {
  std::string joined;
  std::string_view text = text_in(array, joined);
  if (known<bool>({{"binary", false}, {"appended", true}}, array.attribute("format").value(), "format")) {
    const std::size_t offset = array.attribute("offset").as_ullong(SIZE_MAX);
    if (offset > appended_.size())
      fail("its offset is past the {} that are appended", counted(appended_.size(), "byte"));
    if (!text.empty()) throw Unsupported("an appended array has text too");
    text = appended_.substr(offset);
    if (appended_is_raw_) {
      Bytes bytes = take_payload(source_.bytes(), text);
      appended_read_[offset] = appended_.size() - offset - text.size();
      return bytes;
    }
    if (const auto next = offsets_.upper_bound(offset); next != offsets_.end()) text = text.substr(0, *next - offset);
    appended_read_[offset] = text.size();
  }
  const Bytes decoded = Bytes::owning(from_base64(text, "its data"));
  std::string_view rest = decoded.view();
  Bytes bytes = rest.empty() ? Bytes() : take_payload(decoded, rest);
  if (!rest.empty()) throw Unsupported("more bytes follow an array than it declares");
  return bytes;
}

Tensor VtkXmlArrays::read(pugi::xml_node array) {
  // clang-format off
  static const std::map<std::string_view, Scalar> kTypes{
      {"Int8", Scalar::i8}, {"UInt8", Scalar::u8}, {"Int16", Scalar::i16}, {"UInt16", Scalar::u16},
      {"Int32", Scalar::i32}, {"UInt32", Scalar::u32}, {"Int64", Scalar::i64}, {"UInt64", Scalar::u64},
      {"Float32", Scalar::f32}, {"Float64", Scalar::f64}, {"String", Scalar::u8}};
  // clang-format on
  const std::string_view type_name = array.attribute("type").value();
  ElementType type{known(kTypes, type_name, "type"), order_};
  const std::size_t components = std::max(array.attribute("NumberOfComponents").as_uint(), 1U);
  Bytes bytes;
  if (std::string_view(array.attribute("format").as_string("ascii")) == "ascii") {
    std::string joined;
    std::string numbers;
    const std::string_view text = text_in(array, joined);
    if (text.find('#') != std::string_view::npos) throw Unsupported("there is a # among its numbers");
    for (Scanner scanner(text); scanner.find_word();) append_number(scanner, type.scalar, "a value", numbers);
    bytes = Bytes::owning(std::move(numbers));
    type.order = std::endian::little;
  } else {
    bytes = stored(array);
  }
  if (type_name == "String") return vtk_labels(strings_in(bytes.view()), components);
  const std::size_t row = components * type.size();
  if (bytes.view().size() % row != 0) fail("its values do not make whole rows of {}", components);
  return type.over(bytes, {bytes.view().size() / row, components});
}

void VtkXmlArrays::check_all_read() const {
  std::size_t end = 0;
  const auto check_gap = [&](std::size_t next) {
    if (next > end && !trimmed(appended_.substr(end, next - end)).empty())
      throw Unsupported("it has appended bytes that no array uses");
  };
  for (const auto& [offset, size] : appended_read_) {
    check_gap(offset);
    end = std::max(end, offset + size);
  }
  check_gap(appended_.size());
}

}  // namespace ordito::formats
