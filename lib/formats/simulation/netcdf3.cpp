// netCDF-3, and so most Exodus files: classic, with 64-bit offsets, and CDF-5. Its parts are named as netCDF-4's are.
#include "base/json.hpp"
#include "formats/numbers.hpp"
#include "formats/readers.hpp"

namespace ordito::formats {
namespace {

class NetcdfReader {
 public:
  explicit NetcdfReader(const Source& source) : source_(source), rest_(source.view()) {}

  Parts read() {
    version_ = take(4)[3];
    records_ = count();
    for (std::size_t i = list(kDimensions, "dimensions"); i > 0; --i) {
      const std::string own = name();
      dimensions_.emplace_back(own, count());
    }
    read_attributes("/");
    std::vector<Variable> variables;
    for (std::size_t i = list(kVariables, "variables"); i > 0; --i) variables.push_back(read_variable());
    source_.used({source_.view().data(), rest_.data()});
    measure_records(variables);
    for (const auto& [own, size] : dimensions_) tree_["(dimensions)"][own] = size == 0 ? records_ : size;
    for (Variable& variable : variables) at_place(excerpt(variable.path, 200), [&] { add_values(variable); });
    parts_.contents.push_back({"", {}, std::make_shared<Tree>(std::move(tree_))});
    return std::move(parts_);
  }

 private:
  enum Tag : std::uint8_t { kDimensions = 10, kVariables, kAttributes };

  /// None for characters.
  using Type = std::optional<Scalar>;

  struct Variable {
    std::string path;
    Shape shape = {};  ///< Of one record, if it has records.
    bool has_records = false;
    Type type = {};
    std::size_t begin = 0;

    [[nodiscard]] std::size_t size() const { return count_of({count_of(shape), item_size(type)}); }
  };

  static std::size_t item_size(Type type) { return size_of(type.value_or(Scalar::u8)); }
  static std::size_t padded(std::size_t size) { return (size + 3) / 4 * 4; }
  static std::string_view unpadded(std::string_view text) { return text.substr(0, text.find_last_not_of('\0') + 1); }

  std::string_view take(std::size_t size) {
    return take_bytes(rest_, padded(size), "bytes in its header").substr(0, size);
  }

  std::size_t number(bool is_wide) {
    return is_wide ? load<std::uint64_t>(take(8).data(), std::endian::big)
                   : load<std::uint32_t>(take(4).data(), std::endian::big);
  }
  std::size_t count() { return number(version_ == 5); }
  std::string name() { return std::string(take(count_of({count()}))); }

  std::size_t list(Tag tag, const char* things) {
    const std::size_t found = number(false);
    const std::size_t size = count();
    if (found != tag && (found != 0 || size != 0))
      fail("the header is damaged: no list of {} ends at byte {}", things, rest_.data() - source_.view().data());
    check_fits(size, rest_.size(), things);
    return size;
  }

  Type type() {
    using enum Scalar;
    constexpr std::array<Type, 11> kTypes{i8, std::nullopt, i16, i32, f32, f64, u8, u16, u32, i64, u64};
    const std::size_t code = number(false);
    if (code - 1 >= kTypes.size()) fail("the header is damaged: {} is not a type", code);
    return kTypes[code - 1];
  }

  void set(const std::string& path, const std::string& key, Tree value) {
    Tree& place = tree_[path][key];
    if (!place.is_null()) fail("the header is damaged: it has {} twice", excerpt(path + key));
    place = std::move(value);
  }

  void read_attributes(const std::string& path) {
    for (std::size_t i = list(kAttributes, "attributes"); i > 0; --i) {
      const std::string key = "@" + name();
      const Type kind = type();
      const std::size_t size = count();
      const std::string_view bytes = take(count_of({size, item_size(kind)}));
      if (!kind) {
        set(path, key, unpadded(bytes));
        continue;
      }
      Tensor values = ElementType{*kind, std::endian::big}.over(source_.bytes().slice(bytes), {size});
      values.rows_in_order = true;
      parts_.contents.push_back({path + key, {}, std::move(values)});
    }
  }

  Variable read_variable() {
    Variable variable{"/" + name()};
    Tree axes = Tree::object();
    for (std::size_t k = 0, rank = count(); k < rank; ++k) {
      const std::size_t id = count();
      if (id >= dimensions_.size() || (k > 0 && dimensions_[id].second == 0))
        fail("the header is damaged: {} cannot have dimension {}", excerpt(variable.path), id);
      const auto& [own, size] = dimensions_[id];
      source_.allowance().take(own.size() + sizeof(Tree));
      axes[std::to_string(k)] = own;
      size == 0 ? static_cast<void>(variable.has_records = true) : variable.shape.push_back(size);
    }
    set(variable.path, "(dimensions)", std::move(axes));
    read_attributes(variable.path);
    variable.type = type();
    count();  // Its size, which follows from the shape, and which 32 bits may not hold.
    variable.begin = number(version_ > 1);
    return variable;
  }

  /// A record has a padded share for each variable, unless there is only one. A stream does not say how many follow.
  void measure_records(const std::vector<Variable>& variables) {
    const bool is_single = std::ranges::count(variables, true, &Variable::has_records) == 1;
    const std::string_view all = source_.view();
    std::size_t first = all.size();
    for (const Variable& variable : variables) {
      if (!variable.has_records) continue;
      record_size_ = count_of({record_size_ + (is_single ? variable.size() : padded(variable.size()))});
      first = std::min(first, variable.begin);
    }
    if (records_ == (version_ == 5 ? UINT64_MAX : UINT32_MAX))
      records_ = (all.size() - first) / std::max<std::size_t>(record_size_, 1);
    source_.used(all.substr(first, padded(count_of({records_, record_size_}))));
  }

  void add_values(Variable& variable) {
    const std::string_view all = source_.view();
    const std::string_view from = all.substr(std::min(variable.begin, all.size()));
    const std::size_t records = variable.has_records ? records_ : 1;
    if (records > 0) check_fits(count_of({records - 1, record_size_}) + variable.size(), from.size(), "bytes for it");
    source_.allowance().take(count_of({records, variable.size()}));
    if (!variable.has_records) source_.used(from.substr(0, padded(variable.size())));
    if (!variable.type) return add_strings(variable, from, records);
    Shape strides = dense_strides(variable.shape, item_size(variable.type));
    if (variable.has_records) {
      variable.shape.insert(variable.shape.begin(), records);
      strides.insert(strides.begin(), record_size_);
    }
    const ElementType element{*variable.type, std::endian::big};
    parts_.contents.push_back({variable.path, {}, element.over(source_.bytes().slice(from), variable.shape, strides)});
  }

  /// Characters run along the last dimension. The strings are keyed by their places, since their order is data.
  void add_strings(const Variable& variable, std::string_view from, std::size_t records) {
    const std::size_t length = variable.shape.empty() ? 1 : variable.shape.back();
    const bool is_log = variable.path == kExodusLog && variable.shape.size() == 3 && variable.shape[1] == 4;
    source_.allowance().take(count_of({records, variable.size() / length, 128}));
    Tree strings = Tree::object();
    for (std::size_t record = 0, i = 0; record < records; ++record) {
      for (std::size_t at = 0; at < variable.size(); at += length, ++i) {
        if (!is_log || i % 4 < 2)
          strings[std::to_string(i)] = unpadded(from.substr(record * record_size_ + at, length));
      }
    }
    set(variable.path, "(data)", std::move(strings));
  }

  const Source& source_;
  std::string_view rest_;
  char version_ = 1;
  std::size_t records_ = 0;
  std::size_t record_size_ = 0;
  std::vector<std::pair<std::string, std::size_t>> dimensions_;  ///< That of the records has the size 0.
  Tree tree_ = Tree::object();
  Parts parts_;
};

}  // namespace

Parts read_netcdf3(Source& source) { return NetcdfReader(source).read(); }

}  // namespace ordito::formats
