#include "formats/tensor/joblib.hpp"

#define ZLIB_CONST
#include <zlib.h>

#include "formats/tensor/pickled_arrays.hpp"

namespace ordito::formats {

void take_joblib_array(Pickled& object, std::string_view& rest, Unpickler& unpickler) {
  constexpr std::int64_t kHoldsObjects = 1;
  const std::string name = object.full_name();
  if (name.find("joblib.") == std::string::npos || !name.ends_with("ArrayWrapper")) return;
  std::map<std::string_view, Pickled*> state;
  for (std::size_t i = 0; i < object.state->entries.size(); i += 2)
    state[object.state->entries[i]->text] = object.state->entries[i + 1];
  if (!state.contains("dtype") || !state.contains("shape") || !state.contains("order") ||
      item_size(*state["dtype"]) == 0)
    throw Unsupported("joblib has put an array of a kind that is not known between the opcodes");
  const std::vector<Pickled*>& type = state["dtype"]->state->items;
  if (type.size() > 7 && (type[7]->whole & kHoldsObjects) != 0) {
    object = unpickler.load(rest);
    return;
  }
  const Pickled* alignment = state["numpy_array_alignment_bytes"];
  const bool is_padded = alignment != nullptr && alignment->kind == Pickled::Kind::whole && !rest.empty();
  const std::size_t start = is_padded ? 1U + static_cast<unsigned char>(rest[0]) : 0;
  const std::size_t size = count_of({count_of(sizes_in(*state["shape"])), item_size(*state["dtype"])});
  const std::string_view bytes = take_bytes(rest, start + size, "bytes for an array").substr(start);
  Pickled* data = unpickler.add({.kind = Pickled::Kind::bytes, .text = bytes});
  Pickled* module = unpickler.add({.kind = Pickled::Kind::text, .text = "numpy.core.numeric"});
  object = {.kind = Pickled::Kind::call,
            .items = {unpickler.add({.kind = Pickled::Kind::global, .text = "_frombuffer", .state = module}),
                      unpickler.add({.kind = Pickled::Kind::tuple,
                                     .items = {data, state["dtype"], state["shape"], state["order"]}})}};
}

bool is_zlib(std::string_view bytes) {
  return bytes.size() > 2 && bytes[0] == '\x78' && load<std::uint16_t>(bytes.data(), std::endian::big) % 31 == 0;
}

Bytes inflated(std::string_view bytes, Allowance& allowance) {
  constexpr std::size_t kPiece = 1 << 20;
  z_stream stream{};
  if (inflateInit(&stream) != Z_OK) throw std::bad_alloc();
  const std::unique_ptr<z_stream, decltype(&inflateEnd)> owner(&stream, inflateEnd);
  Spool spool(allowance);
  std::string room(kPiece, '\0');
  for (int status = Z_OK; status != Z_STREAM_END;) {
    stream.next_in = reinterpret_cast<const Bytef*>(bytes.data() + stream.total_in);
    stream.avail_in = static_cast<uInt>(std::min(kPiece, bytes.size() - stream.total_in));
    stream.next_out = reinterpret_cast<Bytef*>(room.data());
    stream.avail_out = kPiece;
    status = inflate(&stream, Z_NO_FLUSH);
    if (status != Z_OK && status != Z_STREAM_END) fail("the compressed stream is damaged or truncated");
    spool.append({room.data(), kPiece - stream.avail_out});
  }
  if (stream.total_in != bytes.size()) throw Unsupported("more bytes follow the compressed stream");
  return spool.finish();
}

}  // namespace ordito::formats
