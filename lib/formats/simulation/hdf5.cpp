// HDF5, and so netCDF-4: a part for each dataset and attribute of numbers, and a tree of everything else. The library
// trusts some sizes that a file gives, and crashes on wrong ones, so it runs in another process.
#include "formats/readers.hpp"
#include "formats/simulation/hdf5_messages.hpp"

namespace ordito::formats {
namespace {

constexpr std::size_t kBytesASecond = 100'000;  // Far slower than any sound file is read.

Isolated start_library(const Source& source, void (*work)(const Source&, const Send&)) {
  return {"the HDF5 library", 30 + source.view().size() / kBytesASecond, [&](const Send& send) { work(source, send); }};
}

/// The files that hold the bytes of external datasets.
class RawFiles {
 public:
  explicit RawFiles(const Source& source) : source_(source) {}

  /// What lies past the end of a file is zeros.
  Bytes read(const Hdf5Part& part) {
    std::vector<Bytes> pieces;
    std::size_t total = 0;
    for (const auto& [name, offset, size] : part.stretches) {
      const auto [place, is_new] = places_.try_emplace(name, files_.size());
      if (is_new) files_.push_back(source_.beside(name));
      const Source& file = files_[place->second];
      const std::string_view bytes = file.view().substr(std::min(offset, file.view().size()), size);
      file.used(bytes);
      file.allowance().take(size);
      pieces.push_back(file.bytes().slice(bytes));
      if (bytes.size() < size) pieces.push_back(Bytes::owning(std::string(size - bytes.size(), '\0')));
      total += size;
    }
    if (pieces.size() == 1) return pieces[0];
    Allowance room(total);
    Spool spool(room);
    for (const Bytes& piece : pieces) spool.append(piece.view());
    return spool.finish();
  }

  void add_rest(Parts& parts) const {
    for (std::size_t i = 0; i < files_.size(); ++i) {
      if (const Bytes rest = files_[i].unread(); !rest.view().empty())
        parts.contents.push_back({fmt::format("(the other bytes of raw file {})", i + 1), rest, Opaque{}});
    }
  }

 private:
  const Source& source_;
  std::map<std::string, std::size_t> places_;
  std::vector<Source> files_;
};

Bytes receive_bytes(const Hdf5Part& part, Isolated& library, const Source& source, RawFiles& raw) {
  if (part.stored == Hdf5Part::Stored::beside) return raw.read(part);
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

std::optional<std::size_t> hdf5_start(std::string_view bytes) {
  for (std::size_t at = 0; at < std::min<std::size_t>(bytes.size(), 1 << 20); at = std::max<std::size_t>(512, 2 * at)) {
    if (bytes.substr(at).starts_with("\x89HDF\r\n\x1a\n")) return at;
  }
  return std::nullopt;
}

Content read_hdf5(Source& source) {
  Isolated library = start_library(source, walk_hdf5);
  RawFiles raw(source);
  Parts parts;
  for (std::string message; !(message = library.receive()).empty();) {
    const auto part = from_json<Hdf5Part>(from_cbor(message));
    Content& content =
        parts.contents.emplace_back(Content{part.name, receive_bytes(part, library, source, raw), Opaque{}});
    if (part.fields.empty()) continue;
    content.value = at_place(excerpt(part.name, 200), [&] {
      return fields_of(content.bytes, part.shape, dense_strides(part.shape, part.item), part.fields);
    });
    if (auto* tensor = std::get_if<Tensor>(&content.value)) tensor->rows_in_order = part.rows_in_order;
  }
  raw.add_rest(parts);
  Tree end = from_cbor<Tree>(library.receive());
  parts.contents.push_back({"", {}, std::make_shared<Tree>(std::move(end[0]))});
  return {"", {}, std::move(parts), {}, end[1].get<std::vector<std::string>>()};
}

std::vector<Reference> hdf5_references(const Source& source) {
  std::vector<Reference> references;
  Isolated library = start_library(source, list_hdf5_references);
  try {
    for (std::string message; !(message = library.receive()).empty();)
      references.push_back({message.substr(1), false, message[0] == 'm'});
  } catch (const Error&) {
    return references;  // One that is too new for the library still equals its copy. Reading it reports the cause.
  }
  return references;
}

}  // namespace ordito::formats
