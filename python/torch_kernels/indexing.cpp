// Operations that add into places that an index names. All come to adding rows into the groups of a tensor.
#include <algorithm>

#include "kernels.hpp"
#include "tensor.hpp"

namespace ordito::pytorch {
namespace {

bool is_left_alone(const Tensor& target) { return !target.has_floats() && !target.may_overlap(); }

struct Reduction {
  Object name{"sum"};
  bool includes_self = true;

  [[nodiscard]] bool is(std::string_view other) const { return name.text() == other; }
  [[nodiscard]] bool only_adds() const { return includes_self && is("sum"); }
};

Integers joined(Integers first, const Integers& second, int from = 0) {
  first.insert(first.end(), second.begin() + from, second.end());
  return first;
}

void scatter_rows(const Tensor& sums, const Tensor& index, const Tensor& rows, std::uint32_t flags) {
  const ordito_array values = rows.array();
  const ordito_array places = index.array();
  const ordito_array out = sums.array();
  // Scratch that the library keeps needs no launches to clear it, but PyTorch cannot have it back. This is under 7 MB.
  if (sums.count() <= 1 << 16) flags |= ORDITO_KEEP_ZEROS;
  run(sums, flags | ORDITO_ASSERT,
      [&](const ordito_call* call) { return ordito_scatter(&values, &places, &out, call); });
}

void add_reals(const Tensor& target, int axes, const Tensor& index, const Tensor& source, const Reduction& reduction) {
  require_real(target);
  Tensor sums = target.matrix(axes);
  const Tensor places = index.matrix(index.rank());
  const Tensor rows = source.matrix(index.rank());
  if (!reduction.only_adds()) {
    sums = Tensor(helpers().call("reduced", sums.view(), places.with_axes({0}).view(), rows.view(), reduction.name,
                                 std::int64_t{reduction.includes_self}));
  } else if (sums.count() > std::max<std::int64_t>(16 * rows.count(), 1 << 22)) {
    helpers().call("add_into_few", sums.view(), places.with_axes({0}).view(), rows.view());
  } else {
    scatter_rows(sums, places, rows, ORDITO_ACCUMULATE);
  }
  if (sums.data != target.data) target.view().call("copy_", sums.view().call("view", target.sizes));
}

void add(const Tensor& target, int axes, const Tensor& index, Tensor source, const Reduction& reduction = {}) {
  require_alike(target, source);
  require(index.is_index() && index.device == target.device, "its index does not fit");
  require(axes <= target.rank() && source.sizes == joined(index.sizes, target.sizes, axes), "its shapes do not fit");
  for (int axis = 0; axis < target.rank(); ++axis)
    require(target.sizes[axis] <= 1 || target.strides[axis] != 0, "it is expanded");
  if (source.count() == 0) return;
  require(target.count() > 0, "it has no groups");
  if (source.may_overlap(target)) source = Tensor(source.view().call("clone"));
  if (target.may_overlap()) {  // PyTorch's deterministic kernels add into a copy, and so lose terms there.
    require(reduction.only_adds(), "it overlaps");
    helpers().call("add_by_place", target.view(), std::int64_t{axes}, index.view(), source.view());
  } else if (target.is_complex()) {
    require(!target.object.call("is_conj").is_true() && !reduction.is("prod"),
            "it is a conjugate view, or a complex product");
    const Object torch = helpers().member("torch");
    add_reals(Tensor(torch.call("view_as_real", target.view())), axes, index,
              Tensor(torch.call("view_as_real", source.view().call("resolve_conj"))), reduction);
  } else {
    add_reals(target, axes, index, source, reduction);
  }
}

/// Axes along which the index is only broadcast become columns, and the others part of a group's number.
void add_by_element(Tensor target, int axis, const Tensor& index, Tensor source, const Reduction& reduction) {
  if (index.count() == 0) return;
  require(target.rank() == index.rank() && source.rank() == index.rank(), "its axes do not fit");
  Integers order;
  Integers columns;
  for (int each = 0; each < index.rank(); ++each) {
    const std::int64_t size = index.sizes[each];
    require(size <= source.sizes[each] && (each == axis || size <= target.sizes[each]), "its shapes do not fit");
    source.sizes[each] = size;
    if (each == axis) continue;
    target.sizes[each] = size;
    (size == 1 || index.strides[each] == 0 ? columns : order).push_back(each);
  }
  order.push_back(axis);
  Tensor places = index.with_axes(order);
  if (places.rank() > 1) places = Tensor(helpers().call("in_batches", places.view(), target.sizes[axis]));
  order = joined(order, columns);
  add(target.with_axes(order), places.rank(), places, source.with_axes(order), reduction);
}

/// The arguments are: whether to change a copy, PyTorch's kernel, target, axis, index, source and perhaps a reduction.
template <class Add>
Object add_along(const Arguments& arguments, const Add& add_into) {
  Reduction reduction;
  if (const Object name = arguments.optional(6); !name.is_none()) reduction.name = name;
  if (const Object flag = arguments.option("include_self"); !flag.is_none()) reduction.includes_self = flag.is_true();
  if (reduction.is("amax") || reduction.is("amin")) return left_alone();
  Tensor target(arguments[2]);
  const bool copies = arguments[0].is_true();
  if (copies ? !target.has_floats() : is_left_alone(target)) return left_alone();
  require(reduction.is("sum") || reduction.is("mean") || reduction.is("prod"), "it has no such reduction");
  if (copies) target = Tensor(helpers().call("dense_copy", target.object));

  const int rank = std::max(target.rank(), 1);
  const std::int64_t axis = arguments[3].integer();
  require(axis >= -rank && axis < rank, "its axes do not fit");
  add_into(target.at_least_1d(), static_cast<int>((axis + rank) % rank), Tensor(arguments[4]).at_least_1d(),
           Tensor(arguments[5]).at_least_1d(), reduction);
  return target.object;
}

Tensor broadcast(Tensor tensor, const Integers& sizes) {
  require(tensor.sizes.size() <= sizes.size(), "its shapes do not fit");
  tensor.strides.insert(tensor.strides.begin(), sizes.size() - tensor.sizes.size(), 0);
  tensor.sizes.insert(tensor.sizes.begin(), sizes.size() - tensor.sizes.size(), 1);
  for (int axis = 0; axis < tensor.rank(); ++axis) {
    require(tensor.sizes[axis] == sizes[axis] || tensor.sizes[axis] == 1, "its shapes do not fit");
    if (tensor.sizes[axis] != sizes[axis]) tensor.strides[axis] = 0;
  }
  tensor.sizes = sizes;
  return tensor;
}

}  // namespace

Object scatter_into(const Arguments& arguments) {
  scatter_rows(Tensor(arguments[0]), Tensor(arguments[1]).matrix(1), Tensor(arguments[2]),
               arguments[3].is_true() ? ORDITO_ACCUMULATE : 0);
  return arguments[0];
}

Object sum_into(const Arguments& arguments) {
  const Tensor values(arguments[0]);
  const Tensor out(arguments[1]);
  const ordito_array terms{values.data, values.type, values.count(), 1, 1, 1};
  run(out, ORDITO_KEEP_ZEROS, [&](const ordito_call* call) { return ordito_sum(&terms, out.data, call); });
  return out.object;
}

Object add_rows(const Arguments& arguments) {
  const Tensor target(arguments[0]);
  if (is_left_alone(target)) return left_alone();
  add(target, static_cast<int>(arguments[1].integer()), Tensor(arguments[2]), Tensor(arguments[3]));
  return target.object;
}

Object index_add(const Arguments& arguments) {
  return add_along(arguments,
                   [&](const Tensor& target, int axis, const Tensor& index, Tensor source, const Reduction& reduction) {
                     require(arguments.optional(6).is_none() || !reduction.is("sum"), "it has no such reduction");
                     require(index.rank() == 1, "its index has several axes");
                     require_alike(target, source);
                     const Object alpha = arguments.option("alpha");
                     if (!alpha.is_none() && !alpha.equals(Object(std::int64_t{1})))
                       source = Tensor(source.view().call("mul", alpha));
                     add(target.moved(axis, 0), 1, index, source.moved(axis, 0), reduction);
                   });
}

Object scatter_add(const Arguments& arguments) { return add_along(arguments, add_by_element); }

Object index_put(const Arguments& arguments) {
  if (!arguments.optional(4).is_true()) return left_alone();
  const Tensor target(arguments[1]);
  if (is_left_alone(target)) return left_alone();
  const Object found = helpers().call("as_one_index", target.object, arguments[2]);
  const Tensor index(found.item(1));
  Integers order = found.item(0).integers();
  const auto named = static_cast<int>(order.size());
  // The index's axes stand where those that it names did if they are neighbours, and otherwise come first.
  const auto before = static_cast<int>(order.back() - order.front() < named ? order.front() : 0);
  Integers sizes;
  for (int axis = 0; axis < target.rank(); ++axis) {
    if (std::ranges::count(order, axis) > 0) continue;
    order.push_back(axis);
    sizes.push_back(target.sizes[axis]);
  }
  sizes.insert(sizes.begin() + before, index.sizes.begin(), index.sizes.end());
  Tensor values(arguments[3]);
  if (values.rank() == 0) values = Tensor(values.object.call("to", target.object.member("device")));
  values = broadcast(values, sizes);
  for (int axis = 0; before > 0 && axis < index.rank(); ++axis) values = values.moved(before + axis, axis);
  add(target.with_axes(order), named, index, values);
  return target.object;
}

}  // namespace ordito::pytorch
