// Goes through an HDF5 file with the library, in the process that is made for that.
#include "formats/simulation/hdf5_library.hpp"
// It needs the choice of interface above.
#include <hdf5_hl.h>

#include "base/digest.hpp"
#include "base/json.hpp"
#include "formats/numbers.hpp"
#include "formats/readers.hpp"
#include "formats/side_files.hpp"

namespace ordito::formats {
namespace {

constexpr int kDeepestType = 64;

std::string member_name(hid_t type, int index) {
  const std::unique_ptr<char, decltype(&H5free_memory)> name(H5Tget_member_name(type, index), H5free_memory);
  return name ? name.get() : "";
}

/// `read(text, size)` is one of the library's functions that give a name and its length.
template <class Read>
std::string text_from(const Read& read) {
  std::string text(static_cast<std::size_t>(checked(read(nullptr, 0))), '\0');
  checked(read(text.data(), text.size() + 1));
  return text;
}

template <class Encode>
std::string encoded_digest(hid_t id, const Encode& encode) {
  std::size_t size = 0;
  checked(encode(id, nullptr, &size));
  std::string bytes(size, '\0');
  checked(encode(id, bytes.data(), &size));
  return digest(bytes);
}

Shape array_shape(hid_t type) {
  std::vector<hsize_t> sizes(static_cast<std::size_t>(checked(H5Tget_array_ndims(type))));
  checked(H5Tget_array_dims2(type, sizes.data()));
  return {sizes.begin(), sizes.end()};
}

Shape shape_of(hid_t space) {
  std::vector<hsize_t> sizes(static_cast<std::size_t>(checked(H5Sget_simple_extent_ndims(space))));
  checked(H5Sget_simple_extent_dims(space, sizes.data(), nullptr));
  return H5Sget_simple_extent_type(space) == H5S_NULL ? Shape{0} : Shape(sizes.begin(), sizes.end());
}

std::optional<ElementType> number_type(hid_t type) {
  const H5T_class_t kind = H5Tget_class(type);
  const std::size_t size = H5Tget_size(type);
  if (kind == H5T_COMPOUND && H5Tget_nmembers(type) == 2 &&
      member_name(type, 0) + "," + member_name(type, 1) == "r,i") {
    const Hdf5Handle real(H5Tget_member_type(type, 0));
    std::optional<ElementType> part = H5Tget_class(real) == H5T_FLOAT ? number_type(real) : std::nullopt;
    if (!part || H5Tequal(real, Hdf5Handle(H5Tget_member_type(type, 1))) <= 0 || size != 2 * part->size())
      return std::nullopt;
    return ElementType{part->scalar, part->order, true};
  }
#if H5_VERS_MAJOR >= 2
  if (kind == H5T_COMPLEX) {
    const std::optional<ElementType> part = number_type(Hdf5Handle(H5Tget_super(type)));
    return part ? std::optional(ElementType{part->scalar, part->order, true}) : std::nullopt;
  }
#endif
  if ((kind != H5T_INTEGER && kind != H5T_FLOAT) || H5Tget_precision(type) != 8 * size) return std::nullopt;
  const std::endian order = H5Tget_order(type) == H5T_ORDER_BE ? std::endian::big : std::endian::little;
  if (kind == H5T_INTEGER) {
    if (!std::has_single_bit(size) || size > 8) return std::nullopt;
    return ElementType{static_cast<Scalar>(2 * std::countr_zero(size) + (H5Tget_sign(type) == H5T_SGN_NONE ? 1 : 0)),
                       order};
  }
  static const std::map<std::pair<std::size_t, std::size_t>, Scalar> kBySizeAndBias{
      {{2, 15}, Scalar::f16}, {{2, 127}, Scalar::bf16}, {{4, 127}, Scalar::f32}, {{8, 1023}, Scalar::f64}};
  const auto found = kBySizeAndBias.find({size, H5Tget_ebias(type)});
  return found != kBySizeAndBias.end() ? std::optional(ElementType{found->second, order}) : std::nullopt;
}

/// False for a type that is better held by a tree: text alone, or one that points to other places.
/// What a field's type says beyond its numbers is added to `meaning`.
bool add_fields(hid_t type, RecordField field, int depth, std::vector<RecordField>& fields, std::string& meaning) {
  if (depth > kDeepestType) fail("its type is nested past the limit of 64 levels");
  const H5T_class_t kind = checked(H5Tget_class(type));
  if (kind == H5T_VLEN || kind == H5T_REFERENCE || (kind == H5T_STRING && (depth == 0 || H5Tis_variable_str(type) > 0)))
    return false;
  if (const std::optional<ElementType> number = number_type(type)) {
    field.type = *number;
  } else if (kind == H5T_COMPOUND) {
    bool all = field.shape.empty();
    for (int i = 0; all && i < H5Tget_nmembers(type); ++i) {
      const RecordField member{field.name + (depth == 0 ? "" : ".") + member_name(type, i),
                               field.offset + H5Tget_member_offset(type, i)};
      all = add_fields(Hdf5Handle(H5Tget_member_type(type, i)), member, depth + 1, fields, meaning);
    }
    return all;
  } else if (kind == H5T_ARRAY || kind == H5T_ENUM) {
    for (const std::size_t size : kind == H5T_ARRAY ? array_shape(type) : Shape{}) field.shape.push_back(size);
    for (int i = 0; kind == H5T_ENUM && i < H5Tget_nmembers(type); ++i) {
      std::string value(H5Tget_size(type), '\0');
      checked(H5Tget_member_value(type, i, value.data()));
      meaning += fmt::format("{}={} ", member_name(type, i), digest(value).substr(0, 8));
    }
    return add_fields(Hdf5Handle(H5Tget_super(type)), field, depth + 1, fields, meaning);
  } else {
    field.shape.push_back(H5Tget_size(type));
    field.is_text = true;
    meaning += kind == H5T_STRING ? "text " : encoded_digest(type, H5Tencode) + " ";
  }
  fields.push_back(std::move(field));
  return true;
}

std::vector<std::pair<std::string, H5L_info_t>> list_links(hid_t file) {
  std::vector<std::pair<std::string, H5L_info_t>> links;
  const auto add = [](hid_t /*group*/, const char* name, const H5L_info_t* link, void* into) -> herr_t {
    const std::string& path = static_cast<decltype(links)*>(into)->emplace_back(std::string("/") + name, *link).first;
    return std::ranges::count(path, '/') > kDeepestJson ? 1 : 0;
  };
  if (checked(H5Lvisit(file, H5_INDEX_NAME, H5_ITER_INC, add, &links)) > 0)
    fail("its groups are nested past the limit of 200 levels");
  return links;
}

/// The file, which is empty for a soft link, and the path in it.
std::pair<std::string, std::string> link_target(hid_t file, const std::string& path, const H5L_info_t& link) {
  std::string value(link.u.val_size, '\0');
  checked(H5Lget_val(file, path.c_str(), value.data(), value.size(), H5P_DEFAULT));
  if (link.type != H5L_TYPE_EXTERNAL) return {"", value.substr(0, value.find_last_not_of('\0') + 1)};
  const char* other = nullptr;
  const char* object = nullptr;
  checked(H5Lunpack_elink_val(value.data(), value.size(), nullptr, &other, &object));
  return {other, object};
}

std::vector<Hdf5Stretch> stretches_of(hid_t creation) {
  std::vector<Hdf5Stretch> stretches;
  for (int i = 0; i < checked(H5Pget_external_count(creation)); ++i) {
    std::array<char, 4096> name{};
    off_t offset = 0;
    hsize_t size = 0;
    checked(H5Pget_external(creation, i, name.size() - 1, name.data(), &offset, &size));
    stretches.push_back({name.data(), static_cast<std::size_t>(offset), size});
  }
  return stretches;
}

/// For each source of a virtual dataset, its files: none for this one, and several where %b stands for 0, 1 and so on.
std::vector<std::vector<std::string>> virtual_files(hid_t creation, const Source& source) {
  std::size_t count = 0;
  if (H5Pget_layout(creation) == H5D_VIRTUAL) checked(H5Pget_virtual_count(creation, &count));
  std::vector<std::vector<std::string>> files(count);
  for (std::size_t i = 0; i < count; ++i) {
    const std::string pattern =
        text_from([&](char* text, std::size_t size) { return H5Pget_virtual_filename(creation, i, text, size); });
    for (std::vector<std::string>& names = files[i]; pattern != ".";) {
      std::string name;
      for (std::size_t at = 0; at < pattern.size(); ++at) {
        const bool is_block = pattern[at] == '%' && pattern[++at] == 'b';
        name += is_block ? std::to_string(names.size()) : pattern.substr(at, 1);
      }
      if (!names.empty() && (name == names[0] || !source.follows(name))) break;
      names.push_back(name);
    }
  }
  return files;
}

/// MATLAB's header says where and when the file was made.
std::string without_creation(std::string_view block) {
  constexpr std::size_t kText = 116;
  const std::size_t schema = block.substr(0, kText).find("HDF5 schema");
  if (!block.starts_with("MATLAB 7.3 MAT-file") || schema == std::string_view::npos) return std::string(block);
  return fmt::format("MATLAB 7.3 {}{}", trimmed(block.substr(schema, kText - schema)), block.substr(kText));
}

/// From its version 3 on, the superblock says so. The library would only fail to open the file.
void refuse_if_being_written(std::string_view bytes) {
  constexpr std::size_t kVersion = 8, kFlags = 11;
  constexpr int kWriting = 0b101;
  const std::string_view block = bytes.substr(hdf5_start(bytes).value_or(0));
  if (block.size() > kFlags && block[kVersion] >= 3 && (block[kFlags] & kWriting) != 0) {
    fail(
        "a program has the file open for writing, so it may be incomplete; wait until it is closed, or if that "
        "program was killed, run 'h5clear -s' on it");
  }
}

/// From memory, so that the library has no folder in which to look for other files.
Hdf5Handle open_image(const Source& source) {
  refuse_if_being_written(source.view());
  H5Eset_auto2(H5E_DEFAULT, nullptr, nullptr);
  H5PLset_loading_state(0);  // A file must not choose which code is loaded.
  return Hdf5Handle(H5LTopen_file_image(const_cast<char*>(source.view().data()), source.view().size(),
                                        H5LT_FILE_IMAGE_DONT_COPY | H5LT_FILE_IMAGE_DONT_RELEASE));
}

class FileReader {
 public:
  FileReader(const Source& source, hid_t file, const Send& send)
      : source_(source), file_(file), send_(send), labels_(source) {}

  void read() {
    H5O_info_t root{};
    checked(H5Oget_info2(file_, &root, H5O_INFO_BASIC));
    paths_[root.addr] = "/";
    const std::vector<std::pair<std::string, H5L_info_t>> links = list_links(file_);
    for (const auto& [path, link] : links) {
      if (link.type == H5L_TYPE_HARD) paths_.try_emplace(link.u.address, path);
    }
    add_attributes(file_, "/");
    for (const auto& each : links) at_place(excerpt(each.first, 200), [&] { add_link(each.first, each.second); });
    add_margins();
    send_("");
    send_(to_cbor(Tree::array({std::move(rest_), notes_})));
  }

 private:
  /// The user's block before the library's bytes, and whatever follows them.
  void add_margins() {
    hsize_t before = 0;
    checked(H5Pget_userblock(Hdf5Handle(H5Fget_create_plist(file_)), &before));
    const std::size_t end = before + static_cast<std::size_t>(checked(H5Fget_file_image(file_, nullptr, 0)));
    const std::string_view all = source_.view();
    const std::string block = without_creation(all.substr(0, before));
    for (const auto& [name, bytes] :
         {std::pair{"(the user block)", std::string_view(block)},
          {"(the bytes after the end)", all.substr(std::min<std::size_t>(end, all.size()))}}) {
      if (bytes.find_first_not_of('\0') != std::string_view::npos) send_part({name}, bytes, send_);
    }
  }

  void add_link(const std::string& path, const H5L_info_t& link) {
    if (link.type != H5L_TYPE_HARD) {
      const auto [other, object] = link_target(file_, path, link);
      rest_[path] = "(a link to " + (other.empty() ? object : labels_(other) + " " + object) + ")";
      return;
    }
    if (const std::string& first = paths_[link.u.address]; first != path) {
      rest_[path] = "(the same object as " + first + ")";
      return;
    }
    const Hdf5Handle object(H5Oopen_by_addr(file_, link.u.address));
    const H5I_type_t kind = H5Iget_type(object);
    if (kind == H5I_GROUP) rest_[path] = Tree::object();
    if (kind == H5I_DATATYPE) rest_[path]["(type)"] = encoded_digest(Hdf5Handle(H5Tcopy(object)), H5Tencode);
    if (kind == H5I_DATASET) add_dataset(object, path);
    add_attributes(object, path);
  }

  [[nodiscard]] std::string describe_virtual(hid_t creation) {
    std::string places = "virtual; ";
    const auto encode = [](hid_t space, void* bytes, std::size_t* size) { return H5Sencode(space, bytes, size); };
    const std::vector<std::vector<std::string>> files = virtual_files(creation, source_);
    for (std::size_t i = 0; i < files.size(); ++i) {
      places +=
          text_from([&](char* text, std::size_t size) { return H5Pget_virtual_dsetname(creation, i, text, size); });
      for (const std::string& name : files[i]) places += " in " + labels_(name);
      places += fmt::format(", {} {}; ", encoded_digest(Hdf5Handle(H5Pget_virtual_vspace(creation, i)), encode),
                            encoded_digest(Hdf5Handle(H5Pget_virtual_srcspace(creation, i)), encode));
    }
    return places;
  }

  /// It is bytes if it holds no plain numbers, or if one of its files is not followed.
  void add_external(const std::string& path, hid_t type, const Shape& shape, std::vector<Hdf5Stretch> stretches) {
    Hdf5Part part{.name = path, .shape = shape, .item = H5Tget_size(type), .stored = Hdf5Part::Stored::beside};
    std::string meaning;
    bool is_whole = add_fields(type, {}, 0, part.fields, meaning);
    for (std::size_t left = count_of({count_of(shape), part.item}); Hdf5Stretch & stretch : stretches) {
      left -= stretch.size = std::min(stretch.size, left);
      if (source_.follows(stretch.file)) {
        part.stretches.push_back(std::move(stretch));
      } else {
        meaning += fmt::format("{} bytes from {} in {}; ", stretch.size, stretch.offset, stretch.file);
        is_whole = false;
      }
    }
    if (!is_whole) {
      part.fields.clear();
      meaning += json_text(Tree(shape)) + encoded_digest(type, H5Tencode);
    }
    if (!meaning.empty()) rest_[path]["(data)"] = meaning;
    send_(to_cbor(json_of(part)));
  }

  void add_dataset(hid_t dataset, const std::string& path) {
    const Hdf5Handle type(H5Dget_type(dataset));
    const Hdf5Handle creation(H5Dget_create_plist(dataset));
    if (H5Pget_layout(creation) == H5D_VIRTUAL) {
      std::string fill(H5Tget_size(type), '\0');
      if (number_type(type)) H5Pget_fill_value(creation, type, fill.data());  // It fails where there is none.
      rest_[path]["(data)"] = describe_virtual(creation) + encoded_digest(type, H5Tencode) + digest(fill);
      return;
    }
    const Hdf5Handle space(H5Dget_space(dataset));
    if (std::vector<Hdf5Stretch> stretches = stretches_of(creation); !stretches.empty())
      return add_external(path, type, shape_of(space), std::move(stretches));
    add_values(
        path, "(data)", type, space,
        [&](hid_t as, void* into) { return H5Dread(dataset, as, H5S_ALL, H5S_ALL, H5P_DEFAULT, into); }, dataset);
    drop_exodus_times(path, shape_of(space));
  }

  void drop_exodus_times(const std::string& path, const Shape& shape) {
    if (path != kExodusLog || shape.size() != 3 || shape[1] != 4 || !rest_[path]["(data)"].contains("values")) return;
    for (std::size_t i = 0; Tree & character : rest_[path]["(data)"]["values"]) {
      if (i++ / shape[2] % 4 >= 2) character = "";
    }
  }

  void add_attributes(hid_t object, const std::string& path) {
    std::vector<std::string> names;
    const auto add = [](hid_t /*owner*/, const char* name, const H5A_info_t* /*info*/, void* into) -> herr_t {
      static_cast<decltype(names)*>(into)->emplace_back(name);
      return 0;
    };
    checked(H5Aiterate2(object, H5_INDEX_NAME, H5_ITER_INC, nullptr, add, &names));
    for (const std::string& name : names) {
      // The versions of netCDF's libraries, its own numbers for dimensions, and the inverse of DIMENSION_LIST.
      if (name == "_NCProperties" || name == "_Netcdf4Dimid") continue;
      if (name == "REFERENCE_LIST" && std::ranges::count(names, "CLASS") > 0) continue;
      const Hdf5Handle attribute(H5Aopen(object, name.c_str(), H5P_DEFAULT));
      if (name == "_Netcdf4Coordinates" && (std::ranges::count(names, "DIMENSION_LIST") > 0 ||
                                            H5Sget_simple_extent_npoints(Hdf5Handle(H5Aget_space(attribute))) == 1))
        continue;
      add_values(
          path, "@" + name, Hdf5Handle(H5Aget_type(attribute)), Hdf5Handle(H5Aget_space(attribute)),
          [&](hid_t as, void* into) { return H5Aread(attribute, as, into); }, H5I_INVALID_HID);
    }
  }

  using Read = std::function<herr_t(hid_t, void*)>;

  void add_values(const std::string& path, const std::string& key, hid_t type, hid_t space, const Read& read,
                  hid_t dataset) {
    const Shape shape = shape_of(space);
    std::vector<RecordField> fields;
    std::string meaning;
    if (!add_fields(type, {}, 0, fields, meaning)) {
      rest_[path][key] = read_tree(type, space, shape, read);
      return;
    }
    Hdf5Part part{path, shape, H5Tget_size(type), fields};
    if (dataset == H5I_INVALID_HID) {
      part.name += key;
      part.rows_in_order = true;
      send_part(part, read_all(type, shape, read), send_);
    } else if (const int filter = send_dataset(dataset, part, source_, send_); filter != 0) {
      notes_.push_back(fmt::format("{} needs filter {}, so it was compared as stored", excerpt(path), filter));
      meaning = fmt::format("filter {}, {} {}", filter, json_text(Tree(shape)), encoded_digest(type, H5Tencode));
    }
    if (!meaning.empty()) rest_[path][key] = meaning;
  }

  [[nodiscard]] std::string read_all(hid_t type, const Shape& shape, const Read& read) const {
    const std::size_t size = count_of({count_of(shape), H5Tget_size(type)});
    source_.allowance().take(size);
    std::string bytes(size, '\0');
    if (size > 0) checked(read(type, bytes.data()));
    return bytes;
  }

  Tree read_tree(hid_t stored, hid_t space, const Shape& shape, const Read& read) {
    const Hdf5Handle type(H5Tget_native_type(stored, H5T_DIR_ASCEND));
    std::string bytes = read_all(type, shape, read);
    const std::shared_ptr<void> reclaim(bytes.data(),
                                        [&](void* all) { H5Dvlen_reclaim(type, space, H5P_DEFAULT, all); });
    Tree values = list_of(type, bytes.data(), count_of(shape), 0);
    if (shape.size() > 1) return {{"shape", shape}, {"values", std::move(values)}};
    return shape.empty() ? std::move(values[0]) : std::move(values);
  }

  Tree list_of(hid_t type, const char* bytes, std::size_t count, int depth) {
    source_.allowance().take(count_of({count, 64}));
    Tree list = Tree::array();
    for (std::size_t i = 0; i < count; ++i) list.push_back(value_of(type, bytes + i * H5Tget_size(type), depth + 1));
    return list;
  }

  Tree value_of(hid_t type, const char* bytes, int depth) {
    if (depth > kDeepestType) fail("its type is nested past the limit of 64 levels");
    const H5T_class_t kind = H5Tget_class(type);
    const std::string_view own(bytes, H5Tget_size(type));
    if (kind == H5T_STRING && H5Tis_variable_str(type) <= 0) return own.substr(0, own.find_last_not_of('\0') + 1);
    if (kind == H5T_STRING) {
      const auto* text = static_cast<const char*>(load<const void*>(bytes));
      source_.allowance().take(text != nullptr ? std::strlen(text) : 0);
      return text != nullptr ? text : "";
    }
    if (kind == H5T_REFERENCE) {
      if (H5Tequal(type, H5T_STD_REF_OBJ) <= 0) throw Unsupported("it has references to regions");
      const auto target = paths_.find(load<hobj_ref_t>(bytes));
      return "(a reference to " + (target != paths_.end() ? target->second : digest(own)) + ")";
    }
    if (kind == H5T_VLEN) {
      const auto items = load<hvl_t>(bytes);
      return list_of(Hdf5Handle(H5Tget_super(type)), static_cast<const char*>(items.p), items.len, depth);
    }
    if (kind == H5T_ARRAY) return list_of(Hdf5Handle(H5Tget_super(type)), bytes, count_of(array_shape(type)), depth);
    if (kind == H5T_COMPOUND) {
      Tree record = Tree::object();
      for (int i = 0; i < H5Tget_nmembers(type); ++i)
        record[member_name(type, i)] =
            value_of(Hdf5Handle(H5Tget_member_type(type, i)), bytes + H5Tget_member_offset(type, i), depth + 1);
      return record;
    }
    const std::optional<ElementType> number = number_type(type);
    const double x = number ? load(number->scalar, bytes, number->order) : kAbsent;
    if (kind == H5T_INTEGER && std::abs(x) < 0x1p53) return static_cast<std::int64_t>(x);
    return kind == H5T_FLOAT && std::isfinite(x) ? Tree(x) : Tree("(bytes, " + digest(own) + ")");
  }

  const Source& source_;
  hid_t file_;
  const Send& send_;
  SideLabels labels_;
  std::map<haddr_t, std::string> paths_;
  Tree rest_ = Tree::object();
  std::vector<std::string> notes_;
};

}  // namespace

void walk_hdf5(const Source& source, const Send& send) { FileReader(source, open_image(source), send).read(); }

void list_hdf5_references(const Source& source, const Send& send) {
  const Hdf5Handle file = open_image(source);
  for (const auto& [path, link] : list_links(file)) {
    if (link.type == H5L_TYPE_EXTERNAL) send("m" + link_target(file, path, link).first);
    if (link.type != H5L_TYPE_HARD) continue;
    const Hdf5Handle object(H5Oopen_by_addr(file, link.u.address));
    if (H5Iget_type(object) != H5I_DATASET) continue;
    const Hdf5Handle creation(H5Dget_create_plist(object));
    for (const Hdf5Stretch& stretch : stretches_of(creation)) send("r" + stretch.file);
    for (const std::vector<std::string>& names : virtual_files(creation, source)) {
      for (const std::string& name : names) send("m" + name);
    }
  }
  send("");
}

}  // namespace ordito::formats
