#include "formats/simulation/gmsh_input.hpp"

#include "formats/simulation/cell_mesh.hpp"

namespace ordito::formats {

GmshInput::GmshInput(const Source& source) : source_(source), scanner_(without_bom(source.view())) {
  for (std::string name; (name = next_section()) != "MeshFormat";) {
    if (name != "Comments") fail_here("$MeshFormat is missing");
    static_cast<void>(skip_section(name));
  }
  const double version = real("the version");
  version_2_ = version >= 2 && version < 3;
  const std::int64_t encoding = integer("the encoding");
  has_wide_tags_ = integer("the size of data") == 8 && !version_2_;
  if (!version_2_ && version != 4.1)
    throw Unsupported(fmt::format("its version is {}, and only 2.2 and 4.1 are read", version));
  binary_ = encoding != 0;
  start_data();
  if (const std::int64_t one = binary_ ? integer("the mark of the byte order") : 1; one != 1) {
    if (one != 1 << 24) fail_here("the mark of the byte order is not 1");
    order_ = std::endian::big;
  }
  end_section("MeshFormat");
}

void GmshInput::fail_here(const std::string& message) const {
  if (binary_) fail("byte {}: {}", scanner_.position() - source_.view().data(), message);
  scanner_.fail("{}", message);
}

std::string GmshInput::next_section() {
  if (!scanner_.find_word()) return "";
  const std::string_view word = scanner_.word();
  if (word.size() < 2 || word[0] != '$') fail_here(excerpt(word) + " is not the start of a section");
  return std::string(word.substr(1));
}

void GmshInput::end_section(const std::string& name) {
  in_binary_ = false;
  if (take_word("$End" + name)) return;
  fail_here(fmt::format("$End{} is missing: the file is truncated, or has more data than its counts declare",
                        printable(name)));
}

std::string_view GmshInput::skip_section(const std::string& name) {
  const std::string_view rest = scanner_.rest();
  const std::size_t end = std::min(rest.find("$End" + name), rest.size());
  scanner_ = Scanner(rest.substr(end));
  end_section(name);
  return trimmed(rest.substr(0, end));
}

void GmshInput::start_data() {
  if (binary_ && !std::exchange(in_binary_, true)) scanner_.next_line();
}

std::string_view GmshInput::line() {
  if (!scanner_.find_word()) scanner_.fail_missing("a line");
  return scanner_.rest_of_line();
}

bool GmshInput::take_word(std::string_view wanted) {
  Scanner ahead = scanner_;
  if (!ahead.find_word() || ahead.word() != wanted) return false;
  scanner_ = ahead;
  return true;
}

template <class T>
T GmshInput::take(const char* what) {
  if (!in_binary_) {
    scanner_.find_word();
    if constexpr (std::is_integral_v<T>) return static_cast<T>(scanner_.integer(what));
    return static_cast<T>(scanner_.real<double>(what));
  }
  if (scanner_.remaining() < sizeof(T)) fail_here(fmt::format("the file is truncated: {} is missing", what));
  const char* at = scanner_.position();
  scanner_ = Scanner(scanner_.rest().substr(sizeof(T)));
  return load<T>(at, order_);
}

std::int64_t GmshInput::integer(const char* what) {
  return in_binary_ ? take<std::int32_t>(what) : take<std::int64_t>(what);
}

std::int64_t GmshInput::tag(const char* what) { return has_wide_tags_ ? take<std::int64_t>(what) : integer(what); }

std::size_t GmshInput::count(const char* things) {
  const auto number = static_cast<std::size_t>(tag("a count"));
  check_fits(number, scanner_.remaining(), things);
  return number;
}

double GmshInput::real(const char* what) { return take<double>(what); }

bool GmshTags::add(std::int64_t tag) {
  tags_.push_back(tag);
  if (places_.empty() && (tags_.size() == 1 || (tag > tags_[0] && tag - 1 == tags_[tags_.size() - 2]))) return true;
  for (std::size_t i = places_.size(); i + 1 < tags_.size(); ++i) places_[tags_[i]] = i;
  return places_.emplace(tag, tags_.size() - 1).second;
}

std::optional<std::size_t> GmshTags::find(std::int64_t tag) const {
  if (const auto found = places_.find(tag); found != places_.end()) return found->second;
  if (!places_.empty() || tags_.empty() || tag < tags_.front() || tag > tags_.back()) return std::nullopt;
  return static_cast<std::size_t>(tag - tags_.front());
}

GmshType gmsh_type(std::int64_t number) {
  using enum CellType::Form;
  struct Family {
    int in_vtk;  ///< Of the first type, which is the straight one.
    CellType::Form form;
    std::vector<std::pair<int, std::size_t>> nodes_by_type;
  };
  // clang-format off
  static const std::array kFamilies{
      Family{5, triangle, {{2, 3}, {9, 6}, {20, 9}, {21, 10}, {22, 12}, {23, 15}, {24, 15}, {25, 21}, {42, 28},
                                 {43, 36}, {44, 45}, {45, 55}, {46, 66}}},
      Family{10, tetrahedron, {{4, 4}, {11, 10}, {137, 16}, {29, 20}, {30, 35}, {31, 56}, {32, 22}, {33, 28},
                                     {71, 84}, {72, 120}, {73, 165}, {74, 220}, {75, 286}}},
      Family{1, other, {{15, 1}}},
      Family{3, other, {{1, 2}, {8, 3}, {26, 4}, {27, 5}, {28, 6}, {62, 7}, {63, 8}, {64, 9}, {65, 10}, {66, 11}}},
      Family{9, quad, {{3, 4}, {10, 9}, {16, 8}, {36, 16}, {37, 25}, {38, 36}, {39, 12}, {40, 16}, {41, 20},
                             {47, 49}, {48, 64}, {49, 81}, {50, 100}, {51, 121}}},
      Family{12, hexahedron, {{5, 8}, {12, 27}, {17, 20}, {92, 64}, {93, 125}, {94, 216}, {95, 343}, {96, 512},
                                    {97, 729}, {98, 1000}, {99, 32}, {100, 44}, {101, 56}}},
      Family{13, wedge, {{6, 6}, {13, 18}, {18, 15}, {90, 40}, {91, 75}}},
      Family{14, pyramid, {{7, 5}, {14, 14}, {19, 13}, {118, 30}, {119, 55}, {120, 91}, {125, 21}, {126, 29}}}};
  // clang-format on
  for (const Family& family : kFamilies) {
    for (const auto& [type, nodes] : family.nodes_by_type) {
      if (type != number) continue;
      if (type == family.nodes_by_type[0].first) return {vtk_cell_type(family.in_vtk, nodes), nodes};
      return {{family.form, static_cast<std::uint16_t>(1000 + type)}, nodes};
    }
  }
  throw Unsupported(fmt::format("it has elements of type {}", number));
}

}  // namespace ordito::formats
