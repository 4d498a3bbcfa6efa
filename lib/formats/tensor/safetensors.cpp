// The length of a JSON header, the header, and the tensors' bytes with no gap between them.
#include "base/json.hpp"
#include "formats/numbers.hpp"
#include "formats/readers.hpp"

namespace ordito::formats {
namespace {

std::optional<ElementType> element_type(const std::string& name) {
  static const std::map<std::string, Scalar> kTypes{
      {"BOOL", Scalar::boolean}, {"U8", Scalar::u8},     {"I8", Scalar::i8},        {"I16", Scalar::i16},
      {"U16", Scalar::u16},      {"I32", Scalar::i32},   {"U32", Scalar::u32},      {"I64", Scalar::i64},
      {"U64", Scalar::u64},      {"F16", Scalar::f16},   {"F32", Scalar::f32},      {"F64", Scalar::f64},
      {"C64", Scalar::f32},      {"BF16", Scalar::bf16}, {"F8_E4M3", Scalar::e4m3}, {"F8_E5M2", Scalar::e5m2}};
  if (!kTypes.contains(name)) return std::nullopt;
  return ElementType{kTypes.at(name), std::endian::little, name == "C64"};
}

Shape sizes_in(const Tree& entry, const char* key) {
  const auto is_size = [](const Tree& item) { return item.is_number_unsigned(); };
  if (!entry.contains(key) || !entry[key].is_array() || !std::all_of(entry[key].begin(), entry[key].end(), is_size))
    fail("its '{}' is missing, or is no list of sizes", key);
  return entry[key].get<Shape>();
}

/// Takes from `entry` what it understands.
Content read_tensor(const std::string& name, Tree& entry, const Bytes& data) {
  const Shape shape = sizes_in(entry, "shape");
  const Shape range = sizes_in(entry, "data_offsets");
  if (range.size() != 2 || range[0] > range[1]) fail("its 'data_offsets' are not a start and an end");
  if (range[1] > data.view().size())
    fail("the file is truncated: the tensor ends at byte {} of data that has {}", range[1], data.view().size());
  if (!entry["dtype"].is_string()) fail("it has no 'dtype'");
  Content part{name, data.slice(data.view().substr(range[0], range[1] - range[0])), Opaque{}};
  entry.erase("data_offsets");
  const std::optional<ElementType> type = element_type(entry["dtype"]);
  if (!type) return part;
  if (const std::size_t size = count_of({count_of(shape), type->size()}); size != part.bytes.view().size())
    fail("its shape needs {} bytes, and its offsets give {}", size, part.bytes.view().size());
  Tensor tensor = type->over(part.bytes, shape);
  tensor.rows_in_order = true;
  part.value = std::move(tensor);
  entry.erase("shape");
  entry.erase("dtype");
  return part;
}

void check_tiling(const Parts& parts, std::string_view data) {
  std::vector<std::pair<std::size_t, std::size_t>> ranges{{data.size(), 0}};
  for (const Content& part : parts.contents)
    ranges.emplace_back(part.bytes.view().data() - data.data(), part.bytes.view().size());
  std::ranges::sort(ranges);
  std::size_t end = 0;
  for (const auto& [start, size] : ranges) {
    if (start != end)
      fail("the tensors {} at byte {} of the data", start < end ? "overlap" : "leave a gap", std::min(start, end));
    end += size;
  }
}

}  // namespace

Parts read_safetensors(Source& source) {
  constexpr std::size_t kLargestHeader = 100'000'000;
  const std::string_view all = source.view();
  const auto length = load<std::uint64_t>(all.data());
  check_fits(length, all.size() - 8, "bytes of header");
  if (length > kLargestHeader) fail("the header is past the format's limit of 100 MB");
  const auto rest =
      std::make_shared<Tree>(at_place("the header", [&] { return parse_json<Tree>(all.substr(8, length)); }));
  const Bytes data = source.bytes().slice(all.substr(8 + length));
  Parts parts;
  for (auto entry = rest->begin(); entry != rest->end();) {
    if (entry.key() != "__metadata__")
      parts.contents.push_back(
          at_place("tensor " + excerpt(entry.key()), [&] { return read_tensor(entry.key(), *entry, data); }));
    entry = entry->empty() ? rest->erase(entry) : std::next(entry);
  }
  check_tiling(parts, data.view());
  parts.contents.push_back({"", {}, rest});
  return parts;
}

}  // namespace ordito::formats
