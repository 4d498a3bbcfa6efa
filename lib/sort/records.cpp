#include "sort/records.hpp"

#include <map>

#include "formats/mesh/ply_header.hpp"
#include "formats/scanner.hpp"

namespace ordito::sort {
namespace {

using formats::Scanner;
using Text = std::string_view;

Text ending_of(Text text) {
  const std::size_t at = text.find_first_of("\r\n");
  return at == Text::npos || text[at] == '\n' ? "\n" : text.substr(at, 2) == "\r\n" ? "\r\n" : "\r";
}

Slot slot_at(std::size_t record, Text part, const char* start) {
  return {static_cast<std::uint32_t>(record), static_cast<std::uint32_t>(part.data() - start),
          static_cast<std::uint32_t>(part.size())};
}

/// To the end of its line, with any comment.
Text finish_record(Scanner& scanner, const char* start) {
  while (scanner.has_word()) scanner.word();
  scanner.rest_of_line();
  return trimmed({start, scanner.position()});
}

/// Null if they are not wanted.
using Triples = std::vector<Triple>*;

std::array<double, 3> read_triple(Scanner& scanner, Triples triples, bool is_position = true) {
  std::array<double, 3> values{};
  Triple triple{{}, is_position};
  for (std::size_t k = 0; k < 3; ++k) {
    scanner.has_word();
    const char* start = scanner.position();
    values[k] = scanner.real<double>("a coordinate");
    triple.numbers[k] = {start, scanner.position()};
  }
  if (triples != nullptr) triples->push_back(triple);
  return values;
}

/// A word that is a whole number.
std::pair<std::int64_t, Text> read_number(Scanner& scanner, const char* what) {
  scanner.has_word();
  const char* start = scanner.position();
  const std::int64_t number = scanner.integer(what);
  if (number < 0 || number >= Slot::kNone) scanner.fail("{} is out of range", what);
  return {number, {start, scanner.position()}};
}

class ObjReader {
 public:
  Records read(Text bytes, Triples triples) {
    file_.pools.resize(3);
    file_.ending = ending_of(bytes);
    file_.first_number = 1;
    std::string top(bytes.substr(0, bytes.size() - without_bom(bytes).size()));
    for (Scanner scanner(without_bom(bytes)); !scanner.at_end(); scanner.next_line()) {
      const bool has_word = scanner.has_word();
      const char* start = scanner.position();
      const Text keyword = has_word ? scanner.word() : "";
      const auto place_among = [&](const auto& words) { return std::ranges::find(words, keyword) - words.begin(); };
      if (const auto pool = place_among(std::array<Text, 3>{"v", "vt", "vn"}); pool < 3) {
        if (pool == 0) file_.pools[0].positions.push_back(read_triple(scanner, triples));
        if (pool == 2 && triples != nullptr) read_triple(scanner, triples, false);
        file_.pools[pool].records.push_back(finish_record(scanner, start));
      } else if (keyword == "f" || keyword == "l" || keyword == "p") {
        read_face(scanner, start, keyword[0]);
      } else if (const auto key = place_among(std::array<Text, 4>{"o", "g", "usemtl", "s"}); key < 4) {
        scanner.rest_of_line();
        state_[key] = trimmed({start, scanner.position()});
      } else if (keyword.empty() || keyword == "mtllib") {
        scanner.rest_of_line();
        const Text line = trimmed({start, scanner.position()});
        if (line.starts_with("#MRGB")) scanner.fail("painted colours cannot be carried over to another order");
        if (!line.empty()) top.append(line).append(file_.ending);
        if (line.ends_with('\\')) top.append(file_.ending);  // Some readers join the next line to it.
      } else {
        scanner.fail("{} cannot be carried over to another order", excerpt(keyword));
      }
    }
    file_.pieces = {{top, 0}, {"", 1}, {"", 2}, {"", {}, true}};
    order_sections();
    for (const std::size_t pool : {1, 2}) place_if_unnamed(pool);
    return std::move(file_);
  }

 private:
  using State = std::array<Text, 4>;
  /// A statement cannot be taken back, so faces before which fewer were made come first.
  using Key = std::tuple<std::ptrdiff_t, State, char>;

  void read_face(Scanner& scanner, const char* start, char kind) {
    const std::size_t first = file_.slots.size();
    while (scanner.has_word()) {
      for (std::size_t pool = 0; pool < 3; ++pool) {
        const bool may_follow = pool == 0 || scanner.take('/');
        const char* digits = scanner.position();
        std::int64_t number = 0;
        Slot slot;
        if (may_follow && scanner.take_integer(number)) {
          number += number < 0 ? std::ssize(file_.pools[pool].records) : -1;
          if (number < 0 || number >= Slot::kNone) scanner.fail("an index is out of range");
          slot = slot_at(number, {digits, scanner.position()}, start);
        }
        const bool is_due =
            pool == 0 || (file_.slots.size() < first + 3 ? slot.size : file_.slots[first + pool].size) > 0;
        if ((slot.size > 0) != is_due) scanner.fail("the corners of a face must be numbers, all in one form");
        file_.slots.push_back(slot);
      }
      if (!scanner.at_word_end()) scanner.fail("a corner has more than its three numbers");
    }
    const Key key{-std::ranges::count(state_, ""), state_, kind};
    if (last_ == sections_.end() || last_->first != key) last_ = sections_.try_emplace(key, sections_.size()).first;
    file_.add_face(finish_record(scanner, start), first, last_->second);
  }

  /// Normals or texture coordinates that no face names can belong to something only by their place, as in a cloud.
  void place_if_unnamed(std::size_t pool) {
    for (std::size_t i = pool; i < file_.slots.size(); i += 3) {
      if (file_.slots[i].size > 0) return;
    }
    const std::size_t count = file_.pools[pool].records.size();
    file_.pools[pool].follows_vertices = count == file_.pools[0].records.size();
    if (!file_.pools[pool].follows_vertices && count > 1 && count == file_.faces.size())
      fail("it has a {} for each face, which no face names, so they cannot be carried over to another order",
           pool == 1 ? "vt" : "vn");
  }

  void order_sections() {
    std::vector<std::uint32_t> places(sections_.size());
    State before{};
    for (const auto& [key, number] : sections_) {
      const auto& [unset, state, kind] = key;
      places[number] = static_cast<std::uint32_t>(file_.sections.size());
      Section& section = file_.sections.emplace_back(Section{"", kind == 'f'});
      for (std::size_t k = 0; k < state.size(); ++k) {
        if (!state[k].empty() && (state[k] != before[k] || state[0] != before[0]))
          section.heading.append(state[k]).append(file_.ending);
      }
      before = state;
    }
    for (Face& face : file_.faces) face.section = places[face.section];
  }

  Records file_;
  State state_{};
  std::map<Key, std::size_t> sections_;
  std::map<Key, std::size_t>::iterator last_ = sections_.end();
};

Records read_off(Text bytes, Triples triples) {
  Records file;
  file.ending = ending_of(bytes);
  file.pools.resize(1);
  file.sections.resize(1);
  Scanner scanner(without_bom(bytes));
  scanner.find_word();
  const Text keyword = Scanner(scanner).word();
  if (const std::size_t letters = lower_case(keyword).find("off"); letters != Text::npos) {
    if (keyword.substr(0, letters).find_first_not_of("STCN") != Text::npos)
      scanner.fail("{} is not sorted", excerpt(keyword));
    for (const char c : keyword.substr(0, letters + 3)) scanner.take(c);
  }
  scanner.find_word();
  const std::int64_t vertices = read_number(scanner, "the vertex count").first;
  const std::int64_t faces = read_number(scanner, "the face count").first;
  scanner.next_line();
  std::string top(bytes.data(), scanner.position());
  const auto next_record = [&] {
    for (; !scanner.at_end() && !scanner.has_word(); scanner.next_line()) {
      if (const Text comment = scanner.rest_of_line(); !comment.empty()) top.append(comment).append(file.ending);
    }
    return scanner.position();
  };
  for (std::int64_t i = 0; i < vertices; ++i) {
    const char* start = next_record();
    file.pools[0].positions.push_back(read_triple(scanner, triples));
    if (keyword.find('N') != Text::npos) read_triple(scanner, triples, false);
    file.pools[0].records.push_back(finish_record(scanner, start));
  }
  for (std::int64_t i = 0; i < faces; ++i) {
    const char* start = next_record();
    const std::size_t first = file.slots.size();
    for (std::int64_t left = read_number(scanner, "a face's size").first; left > 0; --left) {
      const auto [number, word] = read_number(scanner, "a vertex index");
      file.slots.push_back(slot_at(number, word, start));
    }
    file.add_face(finish_record(scanner, start), first, 0);
  }
  if (next_record(); !scanner.at_end()) scanner.fail("there is more than the header declares");
  file.pieces = {{top, 0}, {"", {}, true}};
  return file;
}

Records read_stl(Text bytes, Triples triples) {
  constexpr std::size_t kHeader = 84;
  constexpr std::size_t kFacet = 50;
  Records file;
  Pool& corners = file.pools.emplace_back();
  corners.is_inline = true;
  const auto add_corner = [&](Text record, const std::array<double, 3>& position, const char* start) {
    file.slots.push_back(slot_at(corners.records.size(), record, start));
    corners.records.push_back(record);
    corners.positions.push_back(position);
  };
  if (bytes.size() >= kHeader && bytes.size() == kHeader + kFacet * load<std::uint32_t>(&bytes[kHeader - 4])) {
    for (std::size_t at = kHeader; at < bytes.size(); at += kFacet) {
      for (const char* x : {&bytes[at + 12], &bytes[at + 24], &bytes[at + 36]})
        add_corner({x, 12}, {load<float>(x), load<float>(x + 4), load<float>(x + 8)}, &bytes[at]);
      for (std::size_t x = at; triples != nullptr && x < at + 48; x += 12)
        triples->push_back({{bytes.substr(x, 4), bytes.substr(x + 4, 4), bytes.substr(x + 8, 4)},
                            x > at,
                            Binary{Scalar::f32, std::endian::little}});
      file.add_face(bytes.substr(at, kFacet), file.slots.size() - 3, 0);
    }
    file.sections = {{}};
    file.pieces = {{std::string(bytes.substr(0, kHeader)), {}, true}};
    return file;
  }
  if (!is_text(bytes)) fail("its size is not that of the triangles which its header declares");
  // A facet has the white space before it. What stands between two facets begins a section.
  const char* done = bytes.data();
  const char* start = nullptr;
  std::size_t first = 0;
  for (Scanner scanner(without_bom(bytes)); scanner.find_word();) {
    const Text word = scanner.word();
    const std::string keyword = lower_case(word);
    if (keyword == "solid" || keyword == "endsolid") {
      scanner.rest_of_line();
    } else if (keyword == "facet" && start == nullptr) {
      const Text before(done, word.data());
      const Text heading = before.substr(0, before.find_last_not_of(" \t\r\n") + 1);
      if (!heading.empty() || file.sections.empty()) file.sections.push_back({std::string(heading)});
      start = heading.data() + heading.size();
      first = file.slots.size();
    } else if (start == nullptr) {
      scanner.fail("{} stands outside a facet", excerpt(word));
    } else if (keyword == "normal" && triples != nullptr) {
      read_triple(scanner, triples, false);
    } else if (keyword == "vertex") {
      const char* numbers = scanner.position();  // With the space before them, which may stand for a sign.
      const std::array position = read_triple(scanner, triples);
      add_corner({numbers, scanner.position()}, position, start);
    } else if (keyword == "endfacet") {
      done = scanner.position();
      file.add_face({std::exchange(start, nullptr), done}, first, file.sections.size() - 1);
    }
  }
  if (start != nullptr) fail("the file is truncated: it ends within a facet");
  file.pieces = {{"", {}, true}, {std::string(done, bytes.data() + bytes.size())}};
  return file;
}

class PlyReader {
 public:
  PlyReader(Text bytes, Triples triples)
      : header_(formats::read_ply_header(bytes)), rest_(header_.body), scanner_(rest_), triples_(triples) {
    file_.pieces = {{std::string(bytes.data(), rest_.data())}};
    file_.ending = header_.order ? "" : ending_of(bytes);
    file_.pools.resize(1);
    file_.sections = {{}};
    const std::vector<Text> words = split_words(file_.pieces[0].text);
    if (const auto rows = std::ranges::find(words, "num_rows"); words.end() - rows > 1)
      refuse_grid(formats::word_as_number(rows[1]).value_or(0));
  }

  Records read() {
    for (const formats::PlyElement& element : header_.elements) {
      const std::string name = lower_case(element.name);
      const std::vector<Role> roles = roles_of(element, name);
      Records::Piece& piece = file_.pieces.emplace_back();
      if (name == "vertex") piece.pool = 0;
      piece.has_faces = name == "face";
      for (std::size_t i = 0; i < element.count && !roles.empty(); ++i) read_row(element, roles, piece);
    }
    if (header_.order) file_.pieces.push_back({std::string(rest_)});
    if (!header_.order && scanner_.find_word()) scanner_.fail("there is more than the header declares");
    return std::move(file_);
  }

 private:
  enum Role { kX, kY, kZ, kNormalX, kNormalY, kNormalZ, kCorners, kTexture, kOther };

  [[nodiscard]] bool is_cloud() const {
    return std::ranges::none_of(header_.elements,
                                [](const auto& each) { return lower_case(each.name) == "face" && each.count > 0; });
  }

  /// As PCL writes an organised cloud.
  static void refuse_grid(double rows) {
    if (rows > 1) fail("its points are a grid of {} rows, which cannot be carried over to another order", rows);
  }

  std::vector<Role> roles_of(const formats::PlyElement& element, const std::string& owner) {
    std::vector<Role> roles;
    for (const formats::PlyProperty& property : element.properties) {
      const std::string name = lower_case(property.name);
      constexpr std::array<Text, 6> kAxes{"x", "y", "z", "nx", "ny", "nz"};
      const auto axis =
          std::ranges::find(kAxes, name.starts_with("normal_") ? "n" + name.substr(7) : name) - kAxes.begin();
      const bool is_list = property.count_type.has_value();
      const bool is_of_face = owner == "face" && is_list;
      roles.push_back(axis < 6 && !is_list && (owner == "vertex" || (owner == "face" && axis > kZ))
                          ? static_cast<Role>(axis)
                      : is_of_face && (name == "vertex_indices" || name == "vertex_index") ? kCorners
                      : is_of_face && name == "texcoord"                                   ? kTexture
                                                                                           : kOther);
      const bool may_refer = is_list || name.starts_with("vertex") || name.starts_with("face");
      const bool is_beside = owner != "vertex" && owner != "face" && element.count > 1 && owner != "material";
      if (element.count > 0 && roles.back() == kOther && (may_refer || is_beside || name.starts_with("packed_")))
        fail("{} of the element {} may depend on the order, so it cannot be carried over", excerpt(property.name),
             excerpt(element.name));
      if (roles.back() == kTexture) file_.pools.resize(2, {{}, {}, true});
      if (roles.back() == kCorners && header_.order) file_.binary = {property.type, *header_.order};
    }
    return roles;
  }

  [[nodiscard]] const char* position() const { return header_.order ? rest_.data() : scanner_.position(); }

  std::pair<double, Text> read_value(Scalar type) {
    if (!header_.order) {
      scanner_.has_word();
      const char* start = scanner_.position();
      const auto value = scanner_.real<double>("a value");
      return {value, {start, scanner_.position()}};
    }
    if (rest_.size() < size_of(type)) fail("the file is truncated");
    const Text bytes = rest_.substr(0, size_of(type));
    rest_.remove_prefix(bytes.size());
    return {load(type, bytes.data(), *header_.order), bytes};
  }

  std::pair<std::size_t, Text> read_whole(Scalar type) {
    const auto [value, bytes] = read_value(type);
    if (!(value >= 0 && value < Slot::kNone) || value != std::floor(value)) fail("{} is no index or count", value);
    return {static_cast<std::size_t>(value), bytes};
  }

  void read_row(const formats::PlyElement& element, const std::vector<Role>& roles, Records::Piece& piece) {
    if (!header_.order) scanner_.find_word();
    const char* start = position();
    const std::size_t first = file_.slots.size();
    const std::size_t width = file_.pools.size();
    const auto slot = [&](std::size_t corner, std::size_t pool) -> Slot& {
      if (file_.slots.size() <= first + corner * width) file_.slots.resize(first + (corner + 1) * width);
      return file_.slots[first + corner * width + pool];
    };
    std::array<double, 3> place{};
    std::array vectors{Triple{}, Triple{{}, false}};
    std::array<std::size_t, 2> counts{};
    for (std::size_t k = 0; k < roles.size(); ++k) {
      const formats::PlyProperty& property = element.properties[k];
      if (!property.count_type) {
        const auto [value, bytes] = read_value(property.type);
        if (roles[k] <= kZ) place[roles[k]] = value;
        if (roles[k] == kOther && property.name == "viewporty" && is_cloud()) refuse_grid(value);
        if (roles[k] > kNormalZ || triples_ == nullptr) continue;
        Triple& triple = vectors[roles[k] / 3];
        if (triple.binary && triple.binary->type != property.type)
          fail("its coordinates have different types, so they are not turned");
        triple.numbers[roles[k] % 3] = bytes;
        if (header_.order) triple.binary = {property.type, *header_.order};
        continue;
      }
      const std::size_t count = counts[roles[k] == kTexture ? 1 : 0] = read_whole(*property.count_type).first;
      for (std::size_t corner = 0; roles[k] != kTexture && corner < count; ++corner) {
        const auto [number, bytes] = read_whole(property.type);
        slot(corner, 0) = slot_at(number, bytes, start);
      }
      for (std::size_t corner = 0; roles[k] == kTexture && 2 * corner < count; ++corner) {
        const char* pair = read_value(property.type).second.data();
        read_value(property.type);
        slot(corner, 1) = slot_at(file_.pools[1].records.size(), {pair, position()}, start);
        file_.pools[1].records.emplace_back(pair, position());
      }
    }
    for (const Triple& triple : vectors) {
      if (triples_ != nullptr && std::ranges::none_of(triple.numbers, &Text::empty)) triples_->push_back(triple);
    }
    if (counts[1] != 0 && counts[1] != 2 * counts[0])
      fail("a face does not have two texture coordinates for each corner");
    if (!header_.order && scanner_.has_word()) scanner_.fail("the line has more than one row, so it is not sorted");
    const Text row = header_.order ? Text(start, position()) : finish_record(scanner_, start);
    if (piece.has_faces) return file_.add_face(row, first, 0);
    if (!piece.pool) return static_cast<void>(piece.text.append(row).append(file_.ending));
    file_.pools[0].records.push_back(row);
    file_.pools[0].positions.push_back(place);
  }

  formats::PlyHeader header_;
  Text rest_;
  Scanner scanner_;
  Triples triples_;
  Records file_;
};

Records read_by_name(const fs::path& path, Text bytes, Triples triples) {
  const std::string extension = lower_case(path.extension().string());
  if (!has_records(path))
    fail("only OBJ, PLY, STL and OFF can be put in another order or pose, and not {}", excerpt(extension));
  if (extension == ".obj") return ObjReader().read(bytes, triples);
  if (extension == ".ply") return PlyReader(bytes, triples).read();
  return extension == ".stl" ? read_stl(bytes, triples) : read_off(bytes, triples);
}

}  // namespace

void Records::add_face(std::string_view bytes, std::size_t first_slot, std::size_t section) {
  if (slots.size() >= Slot::kNone) fail("it has over 4 billion corners and attributes");
  faces.push_back({bytes, static_cast<std::uint32_t>(first_slot), static_cast<std::uint32_t>(section)});
}

bool has_records(const fs::path& path) {
  return std::ranges::count(std::array<Text, 4>{".obj", ".ply", ".stl", ".off"},
                            lower_case(path.extension().string())) > 0;
}

Records read_records(const fs::path& path, std::string_view bytes, std::vector<Triple>* triples) {
  try {
    Records file = read_by_name(path, bytes, triples);
    for (std::size_t i = 0; i < file.slots.size(); ++i) {
      const Slot& slot = file.slots[i];
      const std::size_t count = file.pools[i % file.pools.size()].records.size();
      if (slot.size > 0 && slot.record >= count)
        fail("a face has the index {}, and there are only {} of those", slot.record + file.first_number, count);
    }
    if (file.pools[0].records.empty() && triples == nullptr) fail("it has no vertices");
    return file;
  } catch (const formats::TextError& error) {
    fail("line {}: {}", formats::line_number(bytes, error.position()), error.what());
  }
}

}  // namespace ordito::sort
