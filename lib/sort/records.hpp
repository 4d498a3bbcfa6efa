// A mesh file as the records that may change places. Their bytes stay as they are, but for the numbers in faces.
#pragma once

#include <optional>

#include "base/files.hpp"
#include "data/scalar.hpp"

namespace ordito::sort {

/// Vertices, normals or texture coordinates.
struct Pool {
  std::vector<std::string_view> records;
  std::vector<std::array<double, 3>> positions;  ///< Of each, if they are vertices.
  bool is_inline = false;                        ///< They stand in the faces themselves, and have no numbers.
  bool follows_vertices = false;                 ///< Each belongs to the vertex of its number.
};

/// Where a face refers to a record of a pool.
struct Slot {
  static constexpr std::uint32_t kNone = UINT32_MAX;

  std::uint32_t record = kNone;
  std::uint32_t at = 0;  ///< In the face's bytes.
  std::uint32_t size = 0;
};

/// Faces stay within theirs.
struct Section {
  std::string heading;
  bool rotates = true;  ///< Lines and points do not.
};

struct Face {
  std::string_view bytes;
  std::uint32_t first_slot = 0;
  std::uint32_t section = 0;
};

struct Binary {
  Scalar type;
  std::endian order;
};

/// The three numbers of a position or a normal, where they stand in the file.
struct Triple {
  std::array<std::string_view, 3> numbers{};
  bool is_position = true;
  std::optional<Binary> binary = {};
};

struct Records {
  /// What is written, in order: some text, and then a pool, the faces or nothing.
  struct Piece {
    std::string text;
    std::optional<std::size_t> pool = {};
    bool has_faces = false;
  };

  std::vector<Piece> pieces;
  std::string_view ending;  ///< After each record.
  std::optional<Binary> binary;
  std::uint32_t first_number = 0;

  std::vector<Pool> pools;  ///< A corner has a slot for each.
  std::vector<Section> sections;
  std::vector<Face> faces;
  std::vector<Slot> slots;

  void add_face(std::string_view bytes, std::size_t first_slot, std::size_t section);
  [[nodiscard]] std::span<const Slot> slots_of(std::size_t face) const {
    const std::size_t end = face + 1 < faces.size() ? faces[face + 1].first_slot : slots.size();
    return {slots.data() + faces[face].first_slot, slots.data() + end};
  }
  /// Calls `gap(bytes)` and `slot(place)` for the parts of a face, as they follow each other.
  template <class Gap, class OnSlot>
  void walk(std::size_t face, const Gap& gap, const OnSlot& slot) const {
    const std::span<const Slot> own = slots_of(face);
    const std::size_t width = pools.size();
    std::size_t done = 0;
    // Each pool's slots are in order, and the pools may or may not take turns.
    for (std::array<std::size_t, 3> next{0, 1, 2};;) {
      const auto place_of = [&](std::size_t i) { return i < own.size() && own[i].size > 0 ? own[i].at : Slot::kNone; };
      std::size_t& first = *std::ranges::min_element(next.begin(), next.begin() + width, {}, place_of);
      if (place_of(first) == Slot::kNone) break;
      gap(faces[face].bytes.substr(done, own[first].at - done));
      slot(first);
      done = own[first].at + own[first].size;
      first += width;
    }
    gap(faces[face].bytes.substr(done));
  }
};

/// By its name.
[[nodiscard]] bool has_records(const fs::path& path);
/// They refer to `bytes`. Throws for a file with anything that cannot be carried over to another order.
[[nodiscard]] Records read_records(const fs::path& path, std::string_view bytes,
                                   std::vector<Triple>* triples = nullptr);

}  // namespace ordito::sort
