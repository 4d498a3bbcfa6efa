// A pickled object as its tensors, each named by its path, and a tree of everything else.
#include <malloc.h>

#include "base/digest.hpp"
#include "base/json.hpp"
#include "formats/readers.hpp"
#include "formats/tensor/pickled_arrays.hpp"

namespace ordito::formats {
namespace {

/// A Content has room for a whole mesh, so the parts are kept like this until the pickle's objects are gone.
struct Flattened {
  std::deque<std::pair<std::string, std::variant<Tensor, Parts, Bytes>>> parts;
  TreePointer rest;

  Parts finish() && {
    malloc_trim(0);  // The objects were many small blocks, which the one large block below cannot reuse.
    Parts all;
    all.contents.reserve(parts.size() + 1);
    for (; !parts.empty(); parts.pop_front()) {
      auto& [name, value] = parts.front();
      Content& content = all.contents.emplace_back(Content{std::move(name), {}, Opaque{}});
      if (auto* tensor = std::get_if<Tensor>(&value)) content.value = std::move(*tensor);
      if (auto* fields = std::get_if<Parts>(&value)) content.value = std::move(*fields);
      if (auto* bytes = std::get_if<Bytes>(&value)) content.bytes = std::move(*bytes);
    }
    all.contents.push_back({"", {}, std::move(rest)});
    return all;
  }
};

class Flattener {
 public:
  Flattener(Unpickler& unpickler, const Bytes& pickle, Storages storages, Allowance& allowance)
      : arrays_(unpickler, pickle, std::move(storages)),
        allowance_(allowance),
        budget_(1'000'000 + 4 * unpickler.uses() + pickle.view().size() / 16) {}

  Flattened flatten(const Pickled& root) {
    found_.rest = std::make_shared<Tree>(convert(root));
    return std::move(found_);
  }

 private:
  /// An object that is referred to many times is converted each time.
  void spend(std::size_t bytes) {
    if (budget_ <= bytes / 32) fail("the pickle is past the limit: it refers to the same objects over a million times");
    budget_ -= 1 + bytes / 32;
  }

  Tree convert(const Pickled& object) {
    if (const auto outer = std::ranges::find(open_, &object); outer != open_.end())
      return fmt::format("(what holds it, {} up)", open_.end() - outer);
    if (open_.size() == kDeepestJson) fail("the pickle is nested past the limit of 200 levels");
    spend(object.kind == Pickled::Kind::bytes ? 0 : object.text.size());
    open_.push_back(&object);
    Tree tree = convert_new(object);
    open_.pop_back();
    return tree;
  }

  Tree under(const std::string& step, const Pickled& object) {
    const std::size_t length = path_.size();
    path_.append(length == 0 || step.starts_with('[') ? "" : ".").append(step);
    Tree tree = convert(object);
    path_.resize(length);
    return tree;
  }

  Tree convert_new(const Pickled& object) {
    if (object.kind == Pickled::Kind::none) return nullptr;
    if (object.kind == Pickled::Kind::truth) return object.whole != 0;
    if (object.kind == Pickled::Kind::whole) return object.whole;
    if (object.kind == Pickled::Kind::real) return real(std::bit_cast<double>(object.whole));
    if (object.kind == Pickled::Kind::text) return object.text;
    if (object.kind == Pickled::Kind::long_whole) return "(a long number, " + digest(object.text) + ")";
    if (object.kind == Pickled::Kind::global) return "(" + object.full_name() + ")";
    if (object.kind == Pickled::Kind::list || object.kind == Pickled::Kind::tuple) return list(object.items);
    if (object.kind == Pickled::Kind::set) return set(object.items);
    if (object.kind == Pickled::Kind::dict) return mapping(object.entries, false);
    const std::string place = path_.empty() ? "the saved object" : excerpt(path_);
    if (std::optional<Tensor> tensor = at_place(place, [&] { return arrays_.tensor_of(object); }))
      return add_tensor(std::move(*tensor), object);
    if (std::optional<Parts> fields = at_place(place, [&] { return arrays_.records_of(object); })) {
      for (Content& field : fields->contents) std::get<Tensor>(field.value).rows_in_order = true;
      add_part(std::move(*fields), 0);
      return "(a tensor of records)";
    }
    if (const std::optional<Bytes> bytes = arrays_.bytes_of(object)) {
      if (keys_open_ > 0 && object.kind != Pickled::Kind::reference) return "(bytes, " + digest(*bytes) + ")";
      add_part(*bytes, bytes->view().size());
      return object.kind == Pickled::Kind::reference ? "(" + object.state->items[1]->full_name() + ")" : "(bytes)";
    }
    return object.kind == Pickled::Kind::reference ? Tree{{"(reference)", convert(*object.state)}} : call(object);
  }

  static Tree real(double x) {
    return std::isfinite(x) ? Tree(x) : Tree(std::isnan(x) ? "(nan)" : x > 0 ? "(inf)" : "(-inf)");
  }

  void add_part(std::variant<Tensor, Parts, Bytes> part, std::size_t size) {
    allowance_.take(size);
    spend(path_.size());
    found_.parts.emplace_back(path_.empty() ? "(the saved object)" : path_, std::move(part));
  }

  Tree add_tensor(Tensor tensor, const Pickled& object) {
    const std::string callee = object.full_name();
    if (callee.ends_with(".scalar") && !tensor.complex && tensor.lacks(0) == 0 && std::abs(tensor[0]) < 0x1p62)
      return tensor.is_whole() ? Tree(static_cast<std::int64_t>(tensor[0])) : real(tensor[0]);
    tensor.rows_in_order = true;
    const std::size_t size = count_of({tensor.size(), size_of(tensor.type)});
    add_part(std::move(tensor), size);
    if (!callee.starts_with("torch._utils")) return "(a tensor)";
    // After the layout come requires_grad, hooks, the type, and flags such as that the values are to be negated.
    const std::vector<Pickled*>& arguments = object.items[1]->items;
    const std::size_t flags = callee.ends_with("v3") ? 7 : 6;
    const Tree name = arguments.size() > 4 && arguments[4]->whole != 0 ? "(a tensor that requires grad)" : "(a tensor)";
    return arguments.size() > flags ? Tree::array({name, convert(*arguments[flags])}) : name;
  }

  Tree list(std::span<Pickled* const> items) {
    Tree tree = Tree::array();
    for (const Pickled* item : items) tree.push_back(under(fmt::format("[{}]", tree.size()), *item));
    return tree;
  }

  /// Its order follows the hash seed. Tensors are known by their places, so a set that has some keeps it.
  Tree set(std::span<Pickled* const> items) {
    const std::size_t parts = found_.parts.size();
    ++keys_open_;
    Tree tree = list(items);
    --keys_open_;
    if (found_.parts.size() == parts) std::sort(tree.begin(), tree.end());
    return {{"(set)", std::move(tree)}};
  }

  /// The keys 1 and "1" stay two.
  std::string key_of(const Pickled& key, std::size_t place) {
    const bool is_word = key.kind == Pickled::Kind::text && key.text.find_first_of("(\"") != 0 &&
                         key.text.find_first_not_of("-0123456789") != std::string_view::npos;
    const std::size_t parts = found_.parts.size();
    ++keys_open_;
    const Tree tree = convert(key);
    --keys_open_;
    if (found_.parts.size() > parts) return fmt::format("({} {})", json_text(tree), place);
    if (is_word) return tree;
    if (key.kind == Pickled::Kind::text) return '"' + std::string(key.text) + '"';
    return key.kind == Pickled::Kind::whole ? json_text(tree) : "(" + json_text(tree) + ")";
  }

  /// The order of a state dict's tensors says nothing, and that of a module's layers does.
  Tree mapping(const std::vector<Pickled*>& entries, bool is_ordered) {
    std::multimap<std::string, const Pickled*> sorted;
    Tree order = Tree::array();
    for (std::size_t i = 0; i < entries.size(); i += 2)
      order.push_back(sorted.emplace(key_of(*entries[i], i / 2), entries[i + 1])->first);
    Tree tree = Tree::object();
    std::size_t twins = 0;  // Objects that look alike, as an optimiser's parameters do.
    for (const auto& [key, value] : sorted) {
      const std::string name = tree.contains(key) ? fmt::format("({} {})", key, ++twins) : key;
      tree[name] = under(name, *value);
    }
    const auto is_tensor = [](const Tree& value) {
      return value.is_string() && value.get_ref<const std::string&>().starts_with("(a tensor");
    };
    if ((is_ordered || path_.ends_with("_modules")) && !std::all_of(tree.begin(), tree.end(), is_tensor))
      tree[kOrderOfKeys] = std::move(order);
    return tree;
  }

  Tree call(const Pickled& object) {
    const std::string callee = object.full_name();
    const Pickled& arguments = *object.items[1];
    const Pickled* state = object.state;
    const bool is_bare = object.is_bare_call();
    if (is_bare && arguments.items.size() == 3 && callee == "torch._utils._rebuild_parameter")
      return {{arguments.items[1]->whole != 0 ? "(parameter)" : "(frozen parameter)", convert(*arguments.items[0])}};
    if (is_bare && arguments.items.size() == 1 && arguments.items[0]->kind == Pickled::Kind::list &&
        (callee == "builtins.set" || callee == "builtins.frozenset"))
      return set(arguments.items[0]->items);
    Tree tree = mapping(object.entries, callee == "collections.OrderedDict");
    if (callee == "collections.OrderedDict") {
      // A state dict keeps the versions of its modules' code there.
      if (state != nullptr && state->entries.size() == 2 && state->entries[0]->text == "_metadata") state = nullptr;
    } else {
      tree["(class)"] = convert(*object.items[0]);
    }
    if (arguments.kind != Pickled::Kind::tuple || !arguments.items.empty()) tree["(arguments)"] = convert(arguments);
    if (object.items.size() > 2) tree["(items)"] = list(std::span(object.items).subspan(2));
    if (state != nullptr) tree["(state)"] = convert(*state);
    return tree;
  }

  PickledArrays arrays_;
  Allowance& allowance_;
  std::size_t budget_;
  Flattened found_;
  std::string path_;
  int keys_open_ = 0;  ///< Within a key or a set, bytes are known by their digest, as they have no place.
  std::vector<const Pickled*> open_;
};

Flattened flatten_pickle(const Source& source) {
  Unpickler unpickler(source.allowance());
  std::string_view rest = source.view();
  Storages storages;
  const Pickled* saved = &unpickler.load(rest);
  if (is_legacy_magic(*saved)) saved = &load_legacy(unpickler, source.bytes(), rest, storages);
  if (!rest.empty()) throw Unsupported("more bytes follow the pickle");
  return Flattener(unpickler, source.bytes(), std::move(storages), source.allowance()).flatten(*saved);
}

}  // namespace

Parts read_pickle(Source& source) { return flatten_pickle(source).finish(); }

Content read_checkpoint(const Source& source, const Folder& members, const std::string& top) {
  // The folder is named after the file, and these say only how it was written.
  constexpr std::array kOfWriting{"version",   ".data/version",          ".format_version", ".storage_alignment",
                                  "byteorder", ".data/serialization_id", "data.pkl"};
  Content content{"", {}, Opaque{}};
  Storages storages;
  for (const auto& [path, member] : members) {
    const std::string name = path.substr(path.starts_with(top) ? top.size() : 0);
    if (name == "byteorder" && member.bytes.view() == "big") storages.order = std::endian::big;
    if (name.starts_with("data/") && !member.is_link) {
      storages.bytes[name.substr(5)] = member.bytes;
    } else if (std::ranges::count(kOfWriting, name) == 0) {
      content.members[name] = member;
    }
  }
  const Bytes& pickle = members.at(top + "data.pkl").bytes;
  Unpickler unpickler(source.allowance());
  std::string_view rest = pickle.view();
  const Pickled& saved = unpickler.load(rest);
  if (!rest.empty()) throw Unsupported("more bytes follow the pickle");
  std::map<std::string, Bytes, std::less<>> unused = storages.bytes;
  for (const Pickled& each : unpickler.objects()) {
    if (each.kind == Pickled::Kind::reference && each.state->items.size() > 2)
      unused.erase(std::string(each.state->items[2]->text.substr(0, 200)));
  }
  for (const auto& [key, bytes] : unused) content.members["data/" + key] = {bytes};
  content.value = Flattener(unpickler, pickle, std::move(storages), source.allowance()).flatten(saved).finish();
  return content;
}

}  // namespace ordito::formats
