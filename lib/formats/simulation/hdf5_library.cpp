#include "formats/simulation/hdf5_library.hpp"

namespace ordito::formats {
namespace {

/// The innermost of the library's messages.
std::string last_error() {
  std::string message;
  const auto keep = [](unsigned depth, const H5E_error2_t* error, void* into) -> herr_t {
    if (depth == 0 && error->desc != nullptr) *static_cast<std::string*>(into) = error->desc;
    return 0;
  };
  H5Ewalk2(H5E_DEFAULT, H5E_WALK_UPWARD, keep, &message);
  return message;
}

bool is_ours(const Hdf5Filter& filter) {
  return filter.id == Hdf5Filter::kDeflate || filter.id == Hdf5Filter::kShuffle ||
         filter.id == Hdf5Filter::kFletcher32 || filter.id == Hdf5Filter::kLzf;
}

void describe_chunks(hid_t creation, Hdf5Part& part, const Source& source) {
  constexpr std::size_t kCostOfChunk = 256;
  std::vector<hsize_t> extent(part.shape.size());
  const auto rank = static_cast<int>(extent.size());
  if (rank == 0 || checked(H5Pget_chunk(creation, rank, extent.data())) != rank || std::ranges::count(extent, 0) > 0)
    fail("its chunks do not suit its shape");
  part.extent.assign(extent.begin(), extent.end());
  Shape counts{kCostOfChunk};
  for (std::size_t k = 0; k < extent.size(); ++k) counts.push_back((part.shape[k] - 1) / extent[k] + 1);
  source.allowance().take(count_of(counts));
  source.allowance().check(count_of({count_of(part.extent), part.item}));
  for (int i = 0; i < checked(H5Pget_nfilters(creation)); ++i) {
    unsigned setting = 0;
    std::size_t settings = 1;
    const H5Z_filter_t id = checked(H5Pget_filter2(creation, i, nullptr, &settings, &setting, 0, nullptr, nullptr));
    part.filters.push_back({id, setting});
  }
}

/// As `Stored::chunks` has it.
std::string stored_chunk(hid_t dataset, const hsize_t* start, const Source& source) {
  hsize_t size = 0;
  // The library gives an error for a chunk that was never written, as for one that it cannot find.
  if (H5Dget_chunk_storage_size(dataset, start, &size) < 0 && last_error().find("not allocated") == std::string::npos)
    fail_hdf5();
  if (size == 0) return "";
  check_fits(size, source.view().size(), "bytes for a chunk");
  std::uint32_t skipped = 0;
  std::string bytes(size + sizeof skipped, '\0');
  checked(H5Dread_chunk(dataset, H5P_DEFAULT, start, &skipped, bytes.data()));
  std::memcpy(&bytes[size], &skipped, sizeof skipped);
  return bytes;
}

void send_chunks(hid_t dataset, const Hdf5Part& part, const Source& source, const Send& send) {
  constexpr std::size_t kMostHeld = std::size_t{1} << 23;
  std::vector<hsize_t> start(part.shape.size());
  std::size_t held = 0;
  do {
    const std::string chunk = stored_chunk(dataset, start.data(), source);
    if (part.stored == Hdf5Part::Stored::sent) send(fmt::format("{} ", chunk.size()));
    if (part.stored == Hdf5Part::Stored::chunks || !chunk.empty()) send(chunk);
    held += chunk.size();
    if (held < kMostHeld) continue;
    source.bytes().release(source.view());
    held = 0;
  } while (advance(start, part.extent, part.shape, start.size()));
}

}  // namespace

void fail_hdf5() {
  const std::string cause = printable(last_error());
  if (cause.find("version") != std::string::npos) {
    fail(
        "the file is newer than this build's HDF5 library, {}.{} ({}); build ordito against HDF5 2, or write the file "
        "with an earlier libver",
        H5_VERS_MAJOR, H5_VERS_MINOR, cause);
  }
  fail("the HDF5 file is damaged or truncated{}{}", cause.empty() ? "" : ": ", cause);
}

void send_part(const Hdf5Part& part, std::string_view bytes, const Send& send) {
  constexpr std::size_t kPiece = std::size_t{1} << 22;
  send(to_cbor(json_of(part)));
  for (std::size_t at = 0; at < bytes.size(); at += kPiece) send(bytes.substr(at, kPiece));
  send("");
}

int send_dataset(hid_t dataset, Hdf5Part part, const Source& source, const Send& send) {
  const Hdf5Handle type(H5Dget_type(dataset));
  const Hdf5Handle creation(H5Dget_create_plist(dataset));
  const std::size_t size = count_of({count_of(part.shape), part.item});
  const H5D_layout_t layout = checked(H5Pget_layout(creation));
  const bool is_stored = size > 0 && H5Dget_storage_size(dataset) > 0;
  if (layout == H5D_CONTIGUOUS && is_stored) {
    part.stored = Hdf5Part::Stored::in_file;
    part.offset = std::min<std::size_t>(H5Dget_offset(dataset), source.view().size());
    check_fits(size, source.view().size() - part.offset, "bytes for the dataset");
    send(to_cbor(json_of(part)));
    return 0;
  }
  source.allowance().check(size);
  if (layout == H5D_CHUNKED && size > 0) describe_chunks(creation, part, source);
  if (layout == H5D_CHUNKED && is_stored) {
    unsigned options = 0;
    checked(H5Pget_chunk_opts(creation, &options));
    if (options == 0 && std::ranges::all_of(part.filters, is_ours)) {
      std::string fill(part.item, '\0');
      H5Pget_fill_value(creation, type, fill.data());  // It fails where there is none.
      part.stored = Hdf5Part::Stored::chunks;
      send(to_cbor(json_of(part)));
      send(fill);
      send_chunks(dataset, part, source, send);
      return 0;
    }
    for (const Hdf5Filter& filter : part.filters) {
      if (H5Zfilter_avail(filter.id) > 0) continue;
      part.fields.clear();
      send(to_cbor(json_of(part)));
      send_chunks(dataset, part, source, send);
      send("");
      return filter.id;
    }
  }
  if (layout == H5D_COMPACT) check_fits(size, H5Dget_storage_size(dataset), "bytes for the dataset");
  source.allowance().take(size);
  std::string bytes(size, '\0');
  if (size > 0) checked(H5Dread(dataset, type, H5S_ALL, H5S_ALL, H5P_DEFAULT, bytes.data()));
  send_part(part, bytes, send);
  return 0;
}

}  // namespace ordito::formats
