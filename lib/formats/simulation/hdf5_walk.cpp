// Goes through an HDF5 file with the library, in the process that is made for that.
#include "formats/simulation/hdf5_library.hpp"
// It needs the choice of interface above.
#include <hdf5_hl.h>

#include "base/digest.hpp"
#include "base/json.hpp"
#include "formats/numbers.hpp"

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

class FileReader {
 public:
  FileReader(const Source& source, hid_t file, const Send& send) : source_(source), file_(file), send_(send) {}

  void read() {
    H5O_info_t root{};
    checked(H5Oget_info2(file_, &root, H5O_INFO_BASIC));
    paths_[root.addr] = "/";
    const std::vector<std::pair<std::string, H5L_info_t>> links = list_links();
    for (const auto& [path, link] : links) {
      if (link.type == H5L_TYPE_HARD) paths_.try_emplace(link.u.address, path);
    }
    add_attributes(file_, "/");
    for (const auto& each : links) at_place(excerpt(each.first, 200), [&] { add_link(each.first, each.second); });
    add_margins();
    send_("");
    send_tree(send_, Tree::array({std::move(rest_), notes_}));
  }

 private:
  [[nodiscard]] std::vector<std::pair<std::string, H5L_info_t>> list_links() const {
    std::vector<std::pair<std::string, H5L_info_t>> links;
    const auto add = [](hid_t /*group*/, const char* name, const H5L_info_t* link, void* into) -> herr_t {
      const std::string& path = static_cast<decltype(links)*>(into)->emplace_back(std::string("/") + name, *link).first;
      return std::ranges::count(path, '/') > kDeepestJson ? 1 : 0;
    };
    if (checked(H5Lvisit(file_, H5_INDEX_NAME, H5_ITER_INC, add, &links)) > 0)
      fail("its groups are nested past the limit of 200 levels");
    return links;
  }

  /// The user's block before the library's bytes, and whatever follows them.
  void add_margins() {
    hsize_t before = 0;
    checked(H5Pget_userblock(Hdf5Handle(H5Fget_create_plist(file_)), &before));
    const std::size_t end = before + static_cast<std::size_t>(checked(H5Fget_file_image(file_, nullptr, 0)));
    const std::string_view all = source_.view();
    for (const auto& [name, bytes] :
         {std::pair{"(the user block)", all.substr(0, before)},
          {"(the bytes after the end)", all.substr(std::min<std::size_t>(end, all.size()))}}) {
      if (bytes.find_first_not_of('\0') != std::string_view::npos) send_part({name}, bytes, send_);
    }
  }

  void add_link(const std::string& path, const H5L_info_t& link) {
    if (link.type != H5L_TYPE_HARD) {
      std::string target(link.u.val_size, '\0');
      checked(H5Lget_val(file_, path.c_str(), target.data(), target.size(), H5P_DEFAULT));
      std::ranges::replace(target, '\0', ' ');
      rest_[path] = "(a link to " + std::string(trimmed(target)) + ")";
      if (link.type != H5L_TYPE_SOFT) note_not_followed(path);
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

  void note_not_followed(const std::string& path) {
    notes_.push_back(excerpt(path) + " leads to other files, which were not followed");
  }

  /// Empty for a dataset that holds its own data.
  static std::string elsewhere(hid_t creation) {
    std::string places;
    for (int i = 0; i < checked(H5Pget_external_count(creation)); ++i) {
      std::array<char, 4096> name{};
      off_t offset = 0;
      hsize_t size = 0;
      checked(H5Pget_external(creation, i, name.size() - 1, name.data(), &offset, &size));
      places += fmt::format("{} bytes from {} in {}; ", size, offset, name.data());
    }
    std::size_t sources = 0;
    if (H5Pget_layout(creation) == H5D_VIRTUAL) {
      checked(H5Pget_virtual_count(creation, &sources));
      places += "virtual; ";
    }
    const auto encode = [](hid_t space, void* bytes, std::size_t* size) { return H5Sencode(space, bytes, size); };
    for (std::size_t i = 0; i < sources; ++i) {
      places += fmt::format(
          "{} in {}, {} {}; ",
          text_from([&](char* text, std::size_t size) { return H5Pget_virtual_dsetname(creation, i, text, size); }),
          text_from([&](char* text, std::size_t size) { return H5Pget_virtual_filename(creation, i, text, size); }),
          encoded_digest(Hdf5Handle(H5Pget_virtual_vspace(creation, i)), encode),
          encoded_digest(Hdf5Handle(H5Pget_virtual_srcspace(creation, i)), encode));
    }
    return places;
  }

  void add_dataset(hid_t dataset, const std::string& path) {
    const Hdf5Handle type(H5Dget_type(dataset));
    if (const std::string places = elsewhere(Hdf5Handle(H5Dget_create_plist(dataset))); !places.empty()) {
      rest_[path]["(data)"] = places + encoded_digest(type, H5Tencode);
      return note_not_followed(path);
    }
    add_values(
        path, "(data)", type, Hdf5Handle(H5Dget_space(dataset)),
        [&](hid_t as, void* into) { return H5Dread(dataset, as, H5S_ALL, H5S_ALL, H5P_DEFAULT, into); }, dataset);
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
    std::vector<hsize_t> sizes(static_cast<std::size_t>(checked(H5Sget_simple_extent_ndims(space))));
    checked(H5Sget_simple_extent_dims(space, sizes.data(), nullptr));
    const Shape shape = H5Sget_simple_extent_type(space) == H5S_NULL ? Shape{0} : Shape(sizes.begin(), sizes.end());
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
      meaning = fmt::format("filter {}, {} {}", filter, Tree(shape).dump(), encoded_digest(type, H5Tencode));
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
  std::map<haddr_t, std::string> paths_;
  Tree rest_ = Tree::object();
  std::vector<std::string> notes_;
};

}  // namespace

void walk_hdf5(const Source& source, const Send& send) {
  H5Eset_auto2(H5E_DEFAULT, nullptr, nullptr);
  H5PLset_loading_state(0);  // A file must not choose which code is loaded.
  // From memory, so that the library has no folder in which to look for other files.
  const Hdf5Handle file(H5LTopen_file_image(const_cast<char*>(source.view().data()), source.view().size(),
                                            H5LT_FILE_IMAGE_DONT_COPY | H5LT_FILE_IMAGE_DONT_RELEASE));
  FileReader(source, file, send).read();
}

}  // namespace ordito::formats
