// What the process that calls the HDF5 library sends to the one that compares: a message for each part, each followed
// by those of its bytes, and then one for the rest of the file.
#pragma once

#include "base/json_form.hpp"
#include "formats/numbers.hpp"
#include "formats/simulation/isolated.hpp"
#include "formats/source.hpp"

namespace ordito::formats {

struct Hdf5Filter {
  static constexpr int kDeflate = 1;
  static constexpr int kShuffle = 2;
  static constexpr int kFletcher32 = 3;
  static constexpr int kLzf = 32000;

  int id = 0;
  unsigned first_setting = 0;
};

/// Bytes of a dataset that lie in another file.
struct Hdf5Stretch {
  std::string file;
  std::size_t offset = 0;
  std::size_t size = 0;
};

struct Hdf5Part {
  enum class Stored {
    in_file,  ///< At `offset`.
    beside,   ///< In the `stretches`.
    sent,     ///< In messages up to an empty one.
    chunks,   ///< A message with the fill value, and one for each chunk in C order: its bytes, and then 32 bits for the
              ///< filters that were skipped. It is empty for a chunk that was never written.
  };

  std::string name;
  Shape shape = {};
  std::size_t item = 0;
  std::vector<RecordField> fields = {};  ///< None if it is compared as bytes.
  bool rows_in_order = false;
  Stored stored = Stored::sent;
  std::size_t offset = 0;
  Shape extent = {};  ///< Of a chunk.
  std::vector<Hdf5Filter> filters = {};
  std::vector<Hdf5Stretch> stretches = {};
};

inline void map_json(JsonForm& form, Hdf5Stretch& stretch) {
  form("file", stretch.file);
  form("offset", stretch.offset);
  form("size", stretch.size);
}

inline void map_json(JsonForm& form, Hdf5Filter& filter) {
  form("id", filter.id);
  form("setting", filter.first_setting);
}

inline void map_json(JsonForm& form, RecordField& field) {
  form("name", field.name);
  form("offset", field.offset);
  form("scalar", field.type.scalar);
  form("order", field.type.order);
  form("complex", field.type.complex);
  form("shape", field.shape);
  form("is_text", field.is_text);
}

inline void map_json(JsonForm& form, Hdf5Part& part) {
  form("name", part.name);
  form("shape", part.shape);
  form("item", part.item);
  form("fields", part.fields);
  form("rows_in_order", part.rows_in_order);
  form("stored", part.stored);
  form("offset", part.offset);
  form("extent", part.extent);
  form("filters", part.filters);
  form("stretches", part.stretches);
}

/// Steps through a box with the last of its first `axes` axes fastest. False after its last place.
template <class Place>
bool advance(Place& place, const Shape& steps, const Shape& ends, std::size_t axes) {
  for (std::size_t k = axes; k-- > 0; place[k] = 0) {
    if ((place[k] += steps[k]) < ends[k]) return true;
  }
  return false;
}

/// Sends the parts, an empty message, and a list of the rest as a tree and the notes.
void walk_hdf5(const Source& source, const Send& send);

/// Sends the name of each file that it mentions, after 'm' for an HDF5 file and 'r' for raw data, and an empty message.
void list_hdf5_references(const Source& source, const Send& send);

/// The elements of a part that is stored in chunks, in C order.
[[nodiscard]] Bytes receive_chunks(const Hdf5Part& part, Isolated& library, Allowance& allowance);

}  // namespace ordito::formats
