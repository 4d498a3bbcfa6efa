// The library unpacks chunks on one thread and with zlib, which takes several times as long as this.
#include <oneapi/tbb/parallel_for_each.h>

#include "formats/archive/codecs.hpp"
#include "formats/simulation/hdf5_messages.hpp"

namespace ordito::formats {
namespace {

struct Chunk {
  Shape start;
  std::string bytes;
};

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

class ChunkReader {
 public:
  ChunkReader(const Hdf5Part& part, Isolated& library)
      : part_(part),
        library_(library),
        fill_(library.receive()),
        chunk_size_(count_of({count_of(part.extent), part.item})) {}

  /// In slabs of whole chunks along the first axis.
  Bytes unpacked(Allowance& allowance) {
    constexpr std::size_t kSlab = std::size_t{1} << 23;
    const Shape& shape = part_.shape;
    const Shape& extent = part_.extent;
    const std::size_t row = count_of({shape.begin() + 1, shape.end()}) * part_.item;
    const std::size_t most_rows = extent[0] * std::max<std::size_t>(1, kSlab / count_of({extent[0], row}));
    Spool spool(allowance);
    std::string slab;
    Shape start(shape.size());
    for (bool more = true; more;) {
      const std::size_t first = start[0];
      std::vector<Chunk> chunks;
      for (; more && start[0] < first + most_rows; more = advance(start, extent, shape, shape.size()))
        chunks.push_back({start, library_.receive()});
      slab.resize(std::min(most_rows, shape[0] - first) * row);
      at_place(excerpt(part_.name, 200), [&] {
        tbb::parallel_for_each(chunks, [&](Chunk& chunk) {
          chunk.start[0] -= first;
          place(chunk, slab.size() / row, slab.data());
        });
      });
      spool.append(slab);
    }
    return spool.finish();
  }

 private:
  [[nodiscard]] std::string decoded(Chunk& chunk) const {
    constexpr std::size_t kChecksum = 4;
    std::string bytes = std::move(chunk.bytes);
    const auto skipped = load<std::uint32_t>(&bytes[bytes.size() - sizeof(std::uint32_t)]);
    bytes.resize(bytes.size() - sizeof skipped);
    for (std::size_t i = part_.filters.size(); i-- > 0;) {
      const Hdf5Filter& filter = part_.filters[i];
      if ((skipped >> (i % 32) & 1) != 0) continue;
      if (filter.id == Hdf5Filter::kShuffle) {
        bytes = unshuffled(bytes, filter.first_setting);
      } else if (filter.id == Hdf5Filter::kFletcher32) {
        bytes.resize(bytes.size() - std::min(bytes.size(), kChecksum));
      } else {
        std::string room(chunk_size_ + kChecksum, '\0');
        room.resize(decompress_up_to(filter.id == Hdf5Filter::kLzf ? Codec::lzf : Codec::zlib, bytes, room));
        bytes = std::move(room);
      }
    }
    if (bytes.size() != chunk_size_) fail("a chunk holds {} bytes, and its shape needs {}", bytes.size(), chunk_size_);
    return bytes;
  }

  /// Copies what lies inside the dataset, a line along the last axis at a time.
  void place(Chunk& chunk, std::size_t rows, char* slab) const {
    const std::string bytes = chunk.bytes.empty() ? "" : decoded(chunk);
    const std::size_t rank = part_.shape.size();
    Shape inside(rank);
    for (std::size_t k = 0; k < rank; ++k)
      inside[k] = std::min<std::size_t>(part_.extent[k], (k == 0 ? rows : part_.shape[k]) - chunk.start[k]);
    const Shape ones(rank, 1);
    Shape at(rank);
    do {
      std::size_t from = 0;
      std::size_t to = 0;
      for (std::size_t k = 0; k < rank; ++k) {
        from = from * part_.extent[k] + at[k];
        to = to * part_.shape[k] + chunk.start[k] + at[k];
      }
      if (!bytes.empty()) std::memcpy(slab + to * part_.item, &bytes[from * part_.item], inside.back() * part_.item);
      for (std::size_t i = 0; bytes.empty() && i < inside.back(); ++i)
        fill_.copy(slab + (to + i) * part_.item, part_.item);
    } while (advance(at, ones, inside, rank - 1));
  }

  const Hdf5Part& part_;
  Isolated& library_;
  std::string fill_;
  std::size_t chunk_size_;
};

}  // namespace

Bytes receive_chunks(const Hdf5Part& part, Isolated& library, Allowance& allowance) {
  return ChunkReader(part, library).unpacked(allowance);
}

}  // namespace ordito::formats
