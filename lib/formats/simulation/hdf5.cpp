// HDF5, and so netCDF-4: a part for each dataset and attribute of numbers, and a tree of everything else. The library
// trusts some sizes that a file gives, and crashes on wrong ones, so it runs in another process.
#include "formats/readers.hpp"
#include "formats/simulation/hdf5_messages.hpp"

namespace ordito::formats {
namespace {

Bytes receive_bytes(const Hdf5Part& part, Isolated& library, const Source& source) {
  if (part.stored == Hdf5Part::Stored::chunks) return receive_chunks(part, library, source.allowance());
  if (part.stored == Hdf5Part::Stored::in_file) {
    const std::size_t size = count_of({count_of(part.shape), part.item});
    source.allowance().take(size);
    return source.bytes().slice(source.view().substr(part.offset, size));
  }
  Spool spool(source.allowance());
  for (std::string piece; !(piece = library.receive()).empty();) spool.append(piece);
  return spool.finish();
}

}  // namespace

Content read_hdf5(Source& source) {
  constexpr std::size_t kBytesASecond = 100'000;  // Far slower than any sound file is read.
  Isolated library("the HDF5 library", 30 + source.view().size() / kBytesASecond,
                   [&](const Send& send) { walk_hdf5(source, send); });
  Parts parts;
  for (std::string message; !(message = library.receive()).empty();) {
    const auto part = from_json<Hdf5Part>(Json::from_cbor(message));
    Content& content = parts.contents.emplace_back(Content{part.name, receive_bytes(part, library, source), Opaque{}});
    if (part.fields.empty()) continue;
    content.value = at_place(excerpt(part.name, 200), [&] {
      return fields_of(content.bytes, part.shape, dense_strides(part.shape, part.item), part.fields);
    });
    if (auto* tensor = std::get_if<Tensor>(&content.value)) tensor->rows_in_order = part.rows_in_order;
  }
  Tree end = Tree::from_cbor(library.receive());
  parts.contents.push_back({"", {}, std::make_shared<Tree>(std::move(end[0]))});
  return {"", {}, std::move(parts), {}, end[1].get<std::vector<std::string>>()};
}

}  // namespace ordito::formats
