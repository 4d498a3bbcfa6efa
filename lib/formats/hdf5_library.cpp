#include "formats/hdf5_library.hpp"

#include <oneapi/tbb/parallel_for_each.h>
#include <unistd.h>

#include <csignal>

#include "base/digest.hpp"
#include "formats/codecs.hpp"
#include "formats/numbers.hpp"

namespace ordito::formats {
namespace {

constexpr H5Z_filter_t kLzf = 32000;

using Place = std::vector<hsize_t>;

struct Filter {
  H5Z_filter_t id;
  unsigned first_setting;

  [[nodiscard]] bool is_ours() const {
    return id == H5Z_FILTER_DEFLATE || id == H5Z_FILTER_SHUFFLE || id == H5Z_FILTER_FLETCHER32 || id == kLzf;
  }
};

struct Chunk {
  Place start;
  std::string bytes = {};  ///< Empty if it was never written.
  std::uint32_t skipped_filters = 0;
};

class Unlocked {
 public:
  explicit Unlocked(Hdf5Lock& lock) : lock_(lock) { lock_.unlock(); }
  ~Unlocked() { lock_.lock(); }
  Unlocked(const Unlocked&) = delete;
  Unlocked& operator=(const Unlocked&) = delete;

 private:
  Hdf5Lock& lock_;
};

thread_local const std::string* crash_message = nullptr;

void on_crash(int signal) {
  if (crash_message != nullptr && write(STDERR_FILENO, crash_message->data(), crash_message->size()) > 0) _exit(2);
  std::signal(signal, SIG_DFL);
  std::raise(signal);
}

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

/// Steps through a box with the last axis fastest. False after its last place.
bool advance(Place& place, const Place& steps, const Place& ends, std::size_t axes) {
  for (std::size_t k = axes; k-- > 0; place[k] = 0) {
    if ((place[k] += steps[k]) < ends[k]) return true;
  }
  return false;
}

std::string unshuffled(std::string_view planes, std::size_t width) {
  std::string bytes(planes);
  const std::size_t count = width < 2 ? 0 : planes.size() / width;
  for (std::size_t k = 0; count > 0 && k < width; ++k) {
    const char* plane = planes.data() + k * count;
    char* into = bytes.data() + k;
    for (std::size_t i = 0; i < count; ++i) into[i * width] = plane[i];
  }
  return bytes;
}

/// The library unpacks chunks on one thread and with zlib, which takes several times as long as this.
class ChunkReader {
 public:
  ChunkReader(hid_t dataset, hid_t creation, const Shape& shape, std::size_t item, const Source& source)
      : dataset_(dataset), source_(source), item_(item), shape_(shape.begin(), shape.end()), extent_(shape.size()) {
    const auto rank = static_cast<int>(shape.size());
    if (rank == 0 || checked(H5Pget_chunk(creation, rank, extent_.data())) != rank ||
        std::ranges::count(extent_, 0) > 0)
      fail("its chunks do not suit its shape");
    chunk_size_ = count_of({count_of({extent_.begin(), extent_.end()}), item});
    constexpr std::size_t kCostOfChunk = 256;
    Shape counts{kCostOfChunk};
    for (std::size_t k = 0; k < shape.size(); ++k) counts.push_back((shape[k] - 1) / extent_[k] + 1);
    source.allowance().take(count_of(counts));
    source.allowance().check(chunk_size_);
    for (int i = 0; i < checked(H5Pget_nfilters(creation)); ++i) {
      unsigned setting = 0;
      std::size_t settings = 1;
      const H5Z_filter_t id = checked(H5Pget_filter2(creation, i, nullptr, &settings, &setting, 0, nullptr, nullptr));
      filters.push_back({id, setting});
    }
  }

  std::vector<Filter> filters;

  Bytes as_stored() {
    Spool spool(source_.allowance());
    Place start(shape_.size());
    do {
      const Chunk chunk = fetch(start);
      spool.append(fmt::format("{} {} ", chunk.bytes.size(), chunk.skipped_filters));
      spool.append(chunk.bytes);
    } while (advance(start, extent_, shape_, shape_.size()));
    return spool.finish();
  }

  /// In slabs of whole chunks along the first axis.
  Bytes unpacked(const std::string& fill, Hdf5Lock& lock) {
    constexpr std::size_t kSlab = std::size_t{1} << 23;
    const std::size_t row = count_of({shape_.begin() + 1, shape_.end()}) * item_;
    const std::size_t most_rows = extent_[0] * std::max<std::size_t>(1, kSlab / count_of({extent_[0], row}));
    Spool spool(source_.allowance());
    std::string slab;
    Place start(shape_.size());
    for (bool more = true; more;) {
      const std::size_t first = start[0];
      std::vector<Chunk> chunks;
      for (; more && start[0] < first + most_rows; more = advance(start, extent_, shape_, shape_.size()))
        chunks.push_back(fetch(start));
      const Unlocked unlocked(lock);
      source_.bytes().release(source_.view());
      slab.resize(std::min<std::size_t>(most_rows, shape_[0] - first) * row);
      tbb::parallel_for_each(chunks, [&](Chunk& chunk) {
        chunk.start[0] -= first;
        place(chunk, fill, slab.size() / row, slab.data());
      });
      spool.append(slab);
    }
    return spool.finish();
  }

 private:
  [[nodiscard]] Chunk fetch(const Place& start) const {
    Chunk chunk{start};
    hsize_t size = 0;
    // The library gives an error for a chunk that was never written, as for one that it cannot find.
    if (H5Dget_chunk_storage_size(dataset_, start.data(), &size) < 0) {
      if (last_error().find("not allocated") == std::string::npos) fail_hdf5();
      return chunk;
    }
    check_fits(size, source_.view().size(), "bytes for a chunk");
    chunk.bytes.resize(size);
    if (size > 0)
      checked(H5Dread_chunk(dataset_, H5P_DEFAULT, start.data(), &chunk.skipped_filters, chunk.bytes.data()));
    return chunk;
  }

  [[nodiscard]] std::string decoded(Chunk& chunk) const {
    constexpr std::size_t kChecksum = 4;
    std::string bytes = std::move(chunk.bytes);
    for (std::size_t i = filters.size(); i-- > 0;) {
      if ((chunk.skipped_filters >> (i % 32) & 1) != 0) continue;
      if (filters[i].id == H5Z_FILTER_SHUFFLE) {
        bytes = unshuffled(bytes, filters[i].first_setting);
      } else if (filters[i].id == H5Z_FILTER_FLETCHER32) {
        bytes.resize(bytes.size() - std::min(bytes.size(), kChecksum));
      } else {
        std::string room(chunk_size_ + kChecksum, '\0');
        room.resize(decompress_up_to(filters[i].id == kLzf ? Codec::lzf : Codec::zlib, bytes, room));
        bytes = std::move(room);
      }
    }
    if (bytes.size() != chunk_size_) fail("a chunk holds {} bytes, and its shape needs {}", bytes.size(), chunk_size_);
    return bytes;
  }

  /// Copies what lies inside the dataset, a line along the last axis at a time.
  void place(Chunk& chunk, const std::string& fill, std::size_t rows, char* slab) const {
    const std::string bytes = chunk.bytes.empty() ? "" : decoded(chunk);
    const std::size_t rank = shape_.size();
    Place inside(rank);
    for (std::size_t k = 0; k < rank; ++k)
      inside[k] = std::min<hsize_t>(extent_[k], (k == 0 ? rows : shape_[k]) - chunk.start[k]);
    const Place ones(rank, 1);
    Place at(rank);
    do {
      std::size_t from = 0;
      std::size_t to = 0;
      for (std::size_t k = 0; k < rank; ++k) {
        from = from * extent_[k] + at[k];
        to = to * shape_[k] + chunk.start[k] + at[k];
      }
      if (!bytes.empty()) std::memcpy(slab + to * item_, &bytes[from * item_], inside.back() * item_);
      for (std::size_t i = 0; bytes.empty() && i < inside.back(); ++i) fill.copy(slab + (to + i) * item_, item_);
    } while (advance(at, ones, inside, rank - 1));
  }

  hid_t dataset_;
  const Source& source_;
  std::size_t item_;
  Place shape_;
  Place extent_;
  std::size_t chunk_size_;
};

}  // namespace

Hdf5CrashGuard::Hdf5CrashGuard(const fs::path& path)
    : message_("ordito: " + printable(path.string()) + ": the HDF5 library crashed on it, so it is probably damaged\n"),
      outer_(std::exchange(crash_message, &message_)) {
  for (const int signal : {SIGSEGV, SIGFPE}) std::signal(signal, on_crash);
}

Hdf5CrashGuard::~Hdf5CrashGuard() { crash_message = outer_; }

void fail_hdf5() { fail("the HDF5 file is damaged or truncated: {}", printable(last_error())); }

DatasetBytes read_dataset(hid_t dataset, const Shape& shape, const Source& source, Hdf5Lock& lock) {
  const Hdf5Handle type(H5Dget_type(dataset));
  const Hdf5Handle creation(H5Dget_create_plist(dataset));
  const std::size_t item = H5Tget_size(type);
  const std::size_t size = count_of({count_of(shape), item});
  if (size == 0) return {};
  const H5D_layout_t layout = checked(H5Pget_layout(creation));
  if (const haddr_t offset = H5Dget_offset(dataset); layout == H5D_CONTIGUOUS && H5Dget_storage_size(dataset) > 0) {
    check_fits(size, source.view().size() - std::min<std::size_t>(offset, source.view().size()),
               "bytes for the dataset");
    source.allowance().take(size);
    return {source.bytes().slice(source.view().substr(offset, size))};
  }
  source.allowance().check(size);
  if (layout == H5D_CHUNKED) {
    ChunkReader chunks(dataset, creation, shape, item, source);
    unsigned options = 0;
    checked(H5Pget_chunk_opts(creation, &options));
    if (options == 0 && H5Dget_storage_size(dataset) > 0 && std::ranges::all_of(chunks.filters, &Filter::is_ours)) {
      std::string fill(item, '\0');
      H5Pget_fill_value(creation, type, fill.data());  // It fails where there is none.
      return {chunks.unpacked(fill, lock)};
    }
    for (const Filter& filter : chunks.filters) {
      if (H5Dget_storage_size(dataset) > 0 && H5Zfilter_avail(filter.id) <= 0) return {chunks.as_stored(), filter.id};
    }
  }
  if (layout == H5D_COMPACT) check_fits(size, H5Dget_storage_size(dataset), "bytes for the dataset");
  source.allowance().take(size);
  std::string bytes(size, '\0');
  checked(H5Dread(dataset, type, H5S_ALL, H5S_ALL, H5P_DEFAULT, bytes.data()));
  return {Bytes::owning(std::move(bytes))};
}

}  // namespace ordito::formats
