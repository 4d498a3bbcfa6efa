#include "formats/tensor/pickled_arrays.hpp"

#include "formats/tensor/npy.hpp"

namespace ordito::formats {
namespace {

/// By the name of a storage's class or of a dtype, on any device.
std::optional<ElementType> torch_type(std::string_view name, std::endian order) {
  // clang-format off
  static const std::map<std::string_view, Scalar> kTypes{
      {"DoubleStorage", Scalar::f64}, {"FloatStorage", Scalar::f32}, {"HalfStorage", Scalar::f16},
      {"LongStorage", Scalar::i64}, {"IntStorage", Scalar::i32}, {"ShortStorage", Scalar::i16},
      {"CharStorage", Scalar::i8}, {"ByteStorage", Scalar::u8}, {"BoolStorage", Scalar::boolean},
      {"BFloat16Storage", Scalar::bf16}, {"ComplexFloatStorage", Scalar::f32}, {"ComplexDoubleStorage", Scalar::f64},
      {"QInt8Storage", Scalar::i8}, {"QUInt8Storage", Scalar::u8}, {"QInt32Storage", Scalar::i32},
      {"UntypedStorage", Scalar::u8}, {"uint16", Scalar::u16}, {"uint32", Scalar::u32}, {"uint64", Scalar::u64},
      {"float8_e4m3fn", Scalar::e4m3}, {"float8_e5m2", Scalar::e5m2}, {"complex32", Scalar::f16}};
  // clang-format on
  name = name.substr(name.rfind('.') + 1);
  if (!kTypes.contains(name)) return std::nullopt;
  return ElementType{kTypes.at(name), order, lower_case(name).starts_with("complex")};
}

/// ("storage", class, key, device, count), and in the legacy format a view that is None.
bool is_storage_id(const Pickled& object) {
  if (object.kind != Pickled::Kind::reference) return false;
  const std::vector<Pickled*>& id = object.state->items;
  return id.size() >= 5 && id[0]->text == "storage" && id[2]->kind == Pickled::Kind::text &&
         (id.size() == 5 || id[5]->kind == Pickled::Kind::none);
}

std::size_t pickled_size(const Pickled& number) {
  if (number.kind != Pickled::Kind::whole || number.whole < 0)
    fail("a size, stride or offset is not a number from 0 up");
  return static_cast<std::size_t>(number.whole);
}

/// A dtype is a call with its code, and the state (version, byte order, subarray, names, fields, size, ...).
std::string code_of(const Pickled& type) {
  if (type.kind != Pickled::Kind::call || type.items[1]->items.empty() || type.state == nullptr ||
      type.state->items.size() < 6)
    return "";
  return std::string(type.state->items[1]->text.substr(0, 8)).append(type.items[1]->items[0]->text.substr(0, 12));
}

/// False for a type that holds objects, or that is not known.
bool add_fields(const Pickled& type, RecordField field, int depth, std::vector<RecordField>& fields) {
  constexpr int kDeepest = 16;
  constexpr std::size_t kMostFields = 10'000;
  const std::string code = code_of(type);
  if (code.size() < 3 || depth > kDeepest || fields.size() > kMostFields) return false;
  const std::vector<Pickled*>& subarray = type.state->items[2]->items;
  const std::vector<Pickled*>& members = type.state->items[4]->entries;
  if (subarray.size() == 2) {
    for (const std::size_t size : sizes_in(*subarray[1])) field.shape.push_back(size);
    return add_fields(*subarray[0], field, depth + 1, fields);
  }
  for (std::size_t i = 0; i < members.size(); i += 2) {
    const std::vector<Pickled*>& member = members[i + 1]->items;
    if (member.size() != 2 || !field.shape.empty()) return false;
    const RecordField inner{field.name + (depth == 0 ? "" : ".") + std::string(members[i]->text),
                            field.offset + pickled_size(*member[1])};
    if (!add_fields(*member[0], inner, depth + 1, fields)) return false;
  }
  if (!members.empty()) return true;
  if (const std::optional<ElementType> plain = numpy_type(code)) {
    field.type = *plain;
  } else if (code[1] == 'S' || code[1] == 'U') {
    field = {field.name + " (" + code + ")", field.offset, {}, field.shape, true};
    field.shape.push_back(item_size(type));
  } else {
    return false;
  }
  fields.push_back(std::move(field));
  return true;
}

/// Protocol 2 has no bytes, and writes them as text whose characters are all below 256.
std::string from_latin1(std::string_view utf8) {
  std::string bytes;
  for (std::size_t i = 0; i < utf8.size(); ++i) {
    const bool is_pair = (utf8[i] & 0x80) != 0;
    if (is_pair && (i + 1 == utf8.size() || (utf8[i] & 0xfe) != 0xc2)) fail("bytes in the pickle are not Latin-1");
    bytes += is_pair ? static_cast<char>((utf8[i] & 3) << 6 | (utf8[i + 1] & 0x3f)) : utf8[i];
    i += is_pair ? 1 : 0;
  }
  return bytes;
}

}  // namespace

Shape sizes_in(const Pickled& tuple) {
  constexpr std::size_t kMostDimensions = 64;
  if (tuple.items.size() > kMostDimensions || (tuple.kind != Pickled::Kind::tuple && tuple.kind != Pickled::Kind::list))
    fail("a shape is not a tuple of up to 64 sizes");
  Shape sizes;
  for (const Pickled* item : tuple.items) sizes.push_back(pickled_size(*item));
  return sizes;
}

std::size_t item_size(const Pickled& type) {
  const std::string code = code_of(type);
  if (code.size() < 3) return 0;
  std::int64_t size = type.state->items[5]->whole;
  if (size <= 0) Scanner(std::string_view(code).substr(2)).take_integer(size);
  return static_cast<std::size_t>(std::max<std::int64_t>(size, 0));
}

bool is_legacy_magic(const Pickled& object) {
  return object.kind == Pickled::Kind::long_whole && object.text == "\x6c\xfc\x9c\x46\xf9\x20\x6a\xa8\x50\x19";
}

const Pickled& load_legacy(Unpickler& unpickler, const Bytes& owner, std::string_view& rest, Storages& storages) {
  static_cast<void>(unpickler.load(rest));  // The format's version.
  static_cast<void>(unpickler.load(rest));  // The sizes of C's types.
  const std::size_t first = unpickler.objects().size();
  const Pickled& saved = unpickler.load(rest);
  std::map<std::string_view, std::optional<ElementType>> types;
  for (std::size_t i = first; i < unpickler.objects().size(); ++i) {
    if (const Pickled& each = unpickler.objects()[i]; is_storage_id(each))
      types[each.state->items[2]->text] = torch_type(each.state->items[1]->full_name(), storages.order);
  }
  for (const Pickled* key : unpickler.load(rest).items) {
    const std::optional<ElementType> type = types[key->text];
    if (!type) throw Unsupported("a storage has a type that is not known");
    const auto count = load<std::uint64_t>(take_bytes(rest, 8, "bytes for a storage's size").data());
    const std::string_view bytes = take_bytes(rest, count_of({count, type->size()}), "bytes for a storage");
    storages.bytes.emplace(key->text, owner.slice(bytes));
  }
  return saved;
}

std::optional<PickledArrays::Storage> PickledArrays::storage_of(const Pickled& object) {
  const auto find = [](const Pickled& reference, const Storages& storages) -> std::optional<Storage> {
    if (!is_storage_id(reference)) return std::nullopt;
    const std::vector<Pickled*>& id = reference.state->items;
    const auto found = storages.bytes.find(id[2]->text);
    if (found == storages.bytes.end()) fail("its storage {} is not in the file", excerpt(id[2]->text));
    return Storage{id[1]->full_name(), found->second};
  };
  // Outside torch.save, each storage is a whole file of the legacy format.
  if (object.kind != Pickled::Kind::call || object.full_name() != "torch.storage._load_from_bytes")
    return find(object, storages_);
  const std::vector<Pickled*>& arguments = object.items[1]->items;
  if (arguments.size() != 1) return std::nullopt;
  const auto [known, is_new] = inner_.try_emplace(arguments[0]);
  const std::optional<Bytes> file = is_new ? plain_bytes_of(*arguments[0]) : std::nullopt;
  if (std::string_view rest = file ? file->view() : ""; file && is_legacy_magic(unpickler_.load(rest))) {
    Storages own;
    const Pickled& saved = load_legacy(unpickler_, *file, rest, own);
    known->second = find(saved, own);
  }
  return known->second;
}

std::optional<Bytes> PickledArrays::plain_bytes_of(const Pickled& object) {
  if (object.kind == Pickled::Kind::bytes) return pickle_.slice(object.text);
  if (!object.is_bare_call()) return std::nullopt;
  const std::vector<Pickled*>& arguments = object.items[1]->items;
  if (object.full_name() == "builtins.bytes" && arguments.empty()) return Bytes();
  if (object.full_name() != "_codecs.encode" || arguments.size() != 2 || arguments[1]->text != "latin1")
    return std::nullopt;
  if (!decoded_.contains(arguments[0])) decoded_[arguments[0]] = Bytes::owning(from_latin1(arguments[0]->text));
  return decoded_[arguments[0]];
}

std::optional<Bytes> PickledArrays::bytes_of(const Pickled& object) {
  const std::optional<Storage> storage = storage_of(object);
  return storage ? storage->bytes : plain_bytes_of(object);
}

std::optional<Tensor> PickledArrays::torch_tensor(std::span<Pickled* const> arguments, bool has_type) {
  if (arguments.size() < (has_type ? 7 : 4)) return std::nullopt;
  const std::optional<Storage> storage = storage_of(*arguments[0]);
  const std::optional<ElementType> type =
      storage ? torch_type(has_type ? arguments[6]->full_name() : storage->type, storages_.order) : std::nullopt;
  if (!type) return std::nullopt;
  const Shape shape = sizes_in(*arguments[2]);
  Shape strides = sizes_in(*arguments[3]);
  if (strides.size() != shape.size()) fail("it has {} sizes and {} strides", shape.size(), strides.size());
  for (std::size_t& stride : strides) stride = count_of({stride, type->size()});
  const std::string_view all = storage->bytes.view();
  const std::size_t offset = std::min(count_of({pickled_size(*arguments[1]), type->size()}), all.size());
  return type->over(storage->bytes.slice(all.substr(offset)), shape, strides);
}

std::optional<PickledArrays::Array> PickledArrays::numpy_array(const Pickled& object) {
  if (object.kind != Pickled::Kind::call || object.items.size() != 2 || !object.entries.empty()) return std::nullopt;
  const auto array = [&](const Pickled& type, const Pickled& data, const Shape& shape,
                         bool column_major) -> std::optional<Array> {
    const std::optional<Bytes> bytes = plain_bytes_of(data);
    if (!bytes || bytes->view().size() != count_of({count_of(shape), item_size(type)})) return std::nullopt;
    return Array{type, *bytes, shape, dense_strides(shape, item_size(type), column_major)};
  };
  const std::string callee = object.full_name();
  const std::vector<Pickled*>& with = object.items[1]->items;
  if (object.state != nullptr) {
    const std::vector<Pickled*>& state = object.state->items;
    const bool is_array = callee == "numpy.core.multiarray._reconstruct" && !with.empty() &&
                          (with[0]->full_name() == "numpy.ndarray" || with[0]->full_name().ends_with(".recarray"));
    if (!is_array || state.size() != 5) return std::nullopt;
    return array(*state[2], *state[4], sizes_in(*state[1]), state[3]->whole != 0);
  }
  if (callee == "numpy.core.multiarray.scalar" && with.size() == 2) return array(*with[0], *with[1], {}, false);
  if (callee != "numpy.core.numeric._frombuffer" || with.size() != 4) return std::nullopt;
  return array(*with[1], *with[0], sizes_in(*with[2]), with[3]->text == "F");
}

std::optional<Parts> PickledArrays::records_of(const Pickled& object) {
  const std::optional<Array> array = numpy_array(object);
  std::vector<RecordField> fields;
  if (!array || !code_of(array->type).starts_with("|V") || !add_fields(array->type, {}, 0, fields)) return std::nullopt;
  Value value = fields_of(array->bytes, array->shape, array->strides, fields);
  Parts* parts = std::get_if<Parts>(&value);
  return parts != nullptr ? std::optional(std::move(*parts)) : std::nullopt;
}

std::optional<Tensor> PickledArrays::tensor_of(const Pickled& object) {
  if (const std::optional<Storage> storage = storage_of(object)) {
    const std::optional<ElementType> type = torch_type(storage->type, storages_.order);
    if (type) return type->over(storage->bytes, {storage->bytes.view().size() / type->size()});
  }
  if (const std::optional<Array> array = numpy_array(object)) {
    const std::optional<ElementType> element = numpy_type(code_of(array->type));
    return element ? std::optional(element->over(array->bytes, array->shape, array->strides)) : std::nullopt;
  }
  if (!object.is_bare_call()) return std::nullopt;
  const std::string callee = object.full_name();
  const std::vector<Pickled*>& with = object.items[1]->items;
  if (callee == "torch._utils._rebuild_tensor" || callee == "torch._utils._rebuild_tensor_v2")
    return torch_tensor(with, false);
  return callee == "torch._utils._rebuild_tensor_v3" ? torch_tensor(with, true) : std::nullopt;
}

}  // namespace ordito::formats
