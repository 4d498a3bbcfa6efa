// ASPRS LAS 1.0 to 1.4, with points of formats 0 to 10. The header's names, identifiers and dates are metadata.
#include <set>

#include "base/digest.hpp"
#include "formats/numbers.hpp"
#include "formats/readers.hpp"

namespace ordito::formats {
namespace {

struct Field {
  std::string name;
  Scalar type;
  int bits = 0;  ///< Fields that have them share bytes, from the lowest bit up.
};

/// What follows x, y and z, under the names that PDAL and laspy users know.
std::vector<Field> fields_of_format(std::size_t format) {
  using enum Scalar;
  // clang-format off
  std::vector<Field> fields = format < 6
      ? std::vector<Field>{{"intensity", u16}, {"return_number", u8, 3}, {"number_of_returns", u8, 3},
                           {"scan_direction_flag", u8, 1}, {"edge_of_flight_line", u8, 1}, {"classification", u8, 5},
                           {"classification_flags", u8, 3}, {"scan_angle_rank", i8}, {"user_data", u8},
                           {"point_source_id", u16}}
      : std::vector<Field>{{"intensity", u16}, {"return_number", u8, 4}, {"number_of_returns", u8, 4},
                           {"classification_flags", u8, 4}, {"scanner_channel", u8, 2}, {"scan_direction_flag", u8, 1},
                           {"edge_of_flight_line", u8, 1}, {"classification", u8}, {"user_data", u8},
                           {"scan_angle", i16}, {"point_source_id", u16}};
  const auto add = [&](std::initializer_list<std::size_t> formats, std::initializer_list<Field> more) {
    if (std::ranges::count(formats, format) > 0) fields.insert(fields.end(), more);
  };
  add({1, 3, 4, 5, 6, 7, 8, 9, 10}, {{"gps_time", f64}});
  add({2, 3, 5, 7, 8, 10}, {{"red", u16}, {"green", u16}, {"blue", u16}});
  add({8, 10}, {{"nir", u16}});
  add({4, 5, 9, 10}, {{"wavepacket_index", u8}, {"wavepacket_offset", u64}, {"wavepacket_size", u32},
                      {"return_point_wave_location", f32}, {"x_t", f32}, {"y_t", f32}, {"z_t", f32}});
  // clang-format on
  return fields;
}

std::string_view until_zero(std::string_view text) { return text.substr(0, text.find('\0')); }

class LasReader {
 public:
  explicit LasReader(const Source& source) : source_(source), all_(source.view()) {}

  Model read() {
    constexpr std::size_t kShortestHeader = 227, kHeaderOf13 = 235, kHeaderOf14 = 375;
    const std::size_t header = at<std::uint16_t>(94);
    const std::size_t format = at<std::uint8_t>(104);
    if (header < kShortestHeader) fail("its header declares {} bytes, and needs {}", header, kShortestHeader);
    if (format >= 64) throw Unsupported("its points are compressed, as LAZ");
    if (format > 10 || at<std::uint8_t>(24) != 1) throw Unsupported("its version or its format of points is not read");
    const bool is_14 = at<std::uint8_t>(25) >= 4 && header >= kHeaderOf14;
    const std::size_t start = at<std::uint32_t>(96);
    record_ = at<std::uint16_t>(105);
    points_ = is_14 && at<std::uint64_t>(247) > 0 ? at<std::uint64_t>(247) : at<std::uint32_t>(107);
    if (start < header) fail("its points start at byte {}, inside its header", start);
    check_fits(start + count_of({points_, record_}), all_.size(), "bytes up to its last point");
    check_limit(points_, "points");
    data_ = all_.substr(start, points_ * record_);

    const std::size_t known = is_14                       ? kHeaderOf14
                              : at<std::uint8_t>(25) == 3 ? std::min(header, kHeaderOf13)
                                                          : kShortestHeader;
    add_bytes("bytes after the header", all_.substr(known, header - known));
    add_records(all_.substr(header, start - header), at<std::uint32_t>(100), false);
    const std::string_view tail = all_.substr(start + data_.size());
    const bool has_tail_records = is_14 && at<std::uint64_t>(235) == start + data_.size();
    add_records(tail, has_tail_records ? at<std::uint32_t>(243) : 0, true);
    if (is_14 && at<std::uint32_t>(243) > 0)
      check_fits(at<std::uint64_t>(235), all_.size(), "bytes before its last records");
    for (const std::string& each : records_) model_.facts["variable length records"] += each;
    model_.facts["file source and global encoding"] = all_.substr(4, 4);
    add_positions();
    add_summary(is_14);
    for (const Field& field : fields_of_format(format)) add_field(field);
    add_extra_bytes();
    model_.vertex_data.finish(points_);
    return std::move(model_);
  }

 private:
  template <class T>
  [[nodiscard]] T at(std::size_t offset) const {
    if (offset + sizeof(T) > all_.size()) fail("the file is truncated: it ends in its header");
    return load<T>(&all_[offset]);
  }

  void add_bytes(const std::string& name, std::string_view bytes) {
    if (!Scanner(bytes).at_padding()) model_.facts[name] += digest(bytes);
  }

  /// A record's description is for people.
  void add_records(std::string_view bytes, std::size_t count, bool extended) {
    for (; count > 0; --count) {
      const std::string_view head = take_bytes(bytes, extended ? 60 : 54, "bytes for a record");
      const std::size_t size = extended ? load<std::uint64_t>(&head[20]) : load<std::uint16_t>(&head[20]);
      const std::string_view body = take_bytes(bytes, size, "bytes for a record");
      const std::string name = fmt::format("{} {}", until_zero(head.substr(2, 16)), load<std::uint16_t>(&head[18]));
      if (name == "LASF_Spec 4" && descriptions_.empty()) {
        descriptions_ = body;
      } else {
        records_.insert(name + digest(body));
      }
    }
    add_bytes(extended ? "bytes after the points" : "bytes before the points", bytes);
  }

  /// Readers trust these, so they count where they do not follow from the points. Writers may take the bounds before
  /// they round the points to their steps.
  void add_summary(bool is_14) {
    constexpr std::array kNames{"end x", "x", "end y", "y", "end z", "z"};
    for (std::size_t k = 0; k < kNames.size(); ++k) {
      const std::vector<double>& values = model_.vertex_data.columns[k / 2].values;
      const double bound = at<double>(179 + 8 * k);
      const double own = values.empty() ? 0 : k % 2 == 0 ? std::ranges::max(values) : std::ranges::min(values);
      if (std::abs(bound - own) <= std::abs(at<double>(131 + 8 * (k / 2)))) continue;
      Table& bounds = model_.other_data["wrong bounds in the header"];
      bounds.set(kNames[k], Precision::float64, 0, bound);
      bounds.finish(1);
    }
    for (std::size_t k = 0; k < (is_14 ? 15 : 5); ++k) {
      if (const std::uint64_t count = is_14 ? at<std::uint64_t>(255 + 8 * k) : at<std::uint32_t>(111 + 4 * k))
        model_.facts["counts by return"] += fmt::format("{} {} ", k, count);
    }
  }

  Tensor next_values(Scalar type) {
    if (offset_ + size_of(type) > record_) fail("its points have {} bytes, which is too few for their format", record_);
    const Bytes from = source_.bytes().slice(data_.substr(std::min(offset_, data_.size())));
    return ElementType{type}.over(from, {points_}, {record_});
  }

  void add_scaled(const std::string& name, Scalar type, double scale, double shift) {
    const Tensor whole = next_values(type);
    offset_ += size_of(type);
    std::vector<double>& values = model_.vertex_data.column(name, Precision::float64).values;
    values.resize(points_);
    for (std::size_t i = 0; i < points_; ++i) values[i] = whole[i] * scale + shift;
  }

  void add_positions() {
    for (std::size_t k = 0; k < 3; ++k)
      add_scaled(std::string(1, "xyz"[k]), Scalar::i32, at<double>(131 + 8 * k), at<double>(155 + 8 * k));
  }

  void add_field(const Field& field) {
    add_columns(next_values(field.type), field.name, model_.vertex_data);
    Column& column = model_.vertex_data.column(field.name, precision_of(field.type));
    for (std::size_t i = 0; field.bits > 0 && i < points_; ++i)
      column.values[i] = static_cast<int>(column.values[i]) >> bit_ & ((1 << field.bits) - 1);
    bit_ = (bit_ + field.bits) % 8;
    if (bit_ == 0) offset_ += size_of(field.type);
  }

  /// Those that no description covers are compared as they are. A description's least and greatest value are left out.
  void add_extra_bytes() {
    using enum Scalar;
    constexpr std::size_t kDescription = 192;
    constexpr std::array kTypes{u8, i8, u16, i16, u32, i32, u64, i64, f32, f64};
    for (; descriptions_.size() >= kDescription; descriptions_.remove_prefix(kDescription)) {
      const auto code = load<std::uint8_t>(&descriptions_[2]);
      const auto options = load<std::uint8_t>(&descriptions_[3]);
      const std::string name = "field " + std::string(until_zero(descriptions_.substr(4, 32)));
      if (code > 30) break;
      const std::size_t count = code == 0 ? options : (code - 1U) / 10 + 1;
      if (code != 0 && (options & 1) != 0) model_.facts["no-data values"] += descriptions_.substr(40, 8 * count);
      for (std::size_t k = 0; k < count; ++k) {
        const std::string own = count == 1 ? name : fmt::format("{}[{}]", name, k);
        if (model_.vertex_data.find(own) != nullptr) throw Unsupported("it has two fields named " + excerpt(name));
        const Scalar type = kTypes[code == 0 ? 0 : (code - 1U) % 10];
        if (code == 0 || (options & 24) == 0) {
          add_field({own, type});
        } else {
          add_scaled(own, type, (options & 8) != 0 ? load<double>(&descriptions_[112 + 8 * k]) : 1,
                     (options & 16) != 0 ? load<double>(&descriptions_[136 + 8 * k]) : 0);
        }
      }
    }
    add_bytes("descriptions of extra bytes", descriptions_);
    for (std::size_t i = 0; offset_ < record_ && i < points_; ++i)
      model_.vertex_data.set("extra bytes", Precision::label, i,
                             label_of(data_.substr(i * record_ + offset_, record_ - offset_)));
  }

  const Source& source_;
  std::string_view all_;
  std::string_view data_;
  std::string_view descriptions_;
  std::multiset<std::string> records_;
  std::size_t record_ = 0;
  std::size_t points_ = 0;
  std::size_t offset_ = 0;
  int bit_ = 0;
  Model model_;
};

}  // namespace

Model read_las(Source& source) { return LasReader(source).read(); }

}  // namespace ordito::formats
