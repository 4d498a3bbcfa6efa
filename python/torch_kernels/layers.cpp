// Backward passes of sampling, interpolation, pooling and padding.
#include <ordito/layers.h>

#include <algorithm>
#include <array>

#include "kernels.hpp"
#include "tensor.hpp"

namespace ordito::pytorch {
namespace {

/// Depth, height and width.
using Filters = std::array<ordito_axis, 3>;

constexpr ordito_axis kUnchanged{1, ORDITO_WINDOW_SUM, 0, 1, 1, 0};

/// Its last `axes` axes are those of space, and it may lack that of the batch.
ordito_image image_of(const Tensor& tensor, int axes) {
  const int lead = tensor.rank() - axes;
  require((lead == 1 || lead == 2) && axes >= 1 && axes <= 3, "a tensor has the wrong number of axes");
  ordito_image image{tensor.data, {1, 1, 1, 1, 1}, {1, 1, 1, 1, 1}, tensor.type};
  for (int axis = 0; axis < tensor.rank(); ++axis) {
    const int place = axis + (axis < lead ? 2 - lead : 5 - tensor.rank());
    image.sizes[place] = tensor.sizes[axis];
    image.strides[place] = tensor.strides[axis];
  }
  return image;
}

Integers dense_strides(const Integers& sizes, bool has_channels_last) {
  Integers strides(sizes.size());
  std::int64_t step = has_channels_last ? sizes[1] : 1;
  for (auto axis = std::ssize(sizes) - 1; axis >= 0; --axis)
    strides[axis] =
        has_channels_last && axis == 1 ? 1 : std::exchange(step, step * std::max<std::int64_t>(sizes[axis], 1));
  return strides;
}

bool is_dense(const Tensor& tensor, bool has_channels_last) {
  const Integers strides = dense_strides(tensor.sizes, has_channels_last);
  for (int axis = 0; axis < tensor.rank(); ++axis)
    if (tensor.sizes[axis] > 1 && tensor.strides[axis] != strides[axis]) return false;
  return true;
}

bool has_channels_last(const Tensor& tensor, int axes) {
  return axes > 1 && tensor.rank() == axes + 2 && tensor.count() > 0 && !is_dense(tensor, false) &&
         is_dense(tensor, true);
}

/// The result has its channels last where PyTorch's has. `chosen` is None, or the indices of a maximum.
Object resample(const Tensor& upstream, const Integers& sizes, int axes, Filters filters, bool channels_last,
                const Object& chosen = {}) {
  require_real(upstream);
  const ordito_image from = image_of(upstream, axes);
  require(std::ssize(sizes) == upstream.rank(), "a tensor has the wrong number of axes");
  ordito_image picks{};
  if (!chosen.is_none()) {
    const Tensor indices(chosen);
    require(indices.device == upstream.device && indices.is_index(), "its indices do not fit");
    picks = image_of(indices, axes);
  }
  if (filters[2].filter < ORDITO_REFLECTED) std::fill_n(filters.begin(), 3 - axes, kUnchanged);
  const Tensor out(upstream.object.call("new_empty_strided", sizes, dense_strides(sizes, channels_last)));
  const ordito_image into = image_of(out, axes);
  run(out, 0, [&](const ordito_call* call) {
    return ordito_resample_backward(&from, filters.data(), chosen.is_none() ? nullptr : &picks, &into, call);
  });
  return out.object;
}

/// One number stands for all three axes.
std::int32_t along(const Object& numbers, int axis) {
  return static_cast<std::int32_t>(numbers.item(numbers.size() == 1 ? 0 : axis).integer());
}

/// The arguments of a pool in three axes have its window, stride and padding after the two tensors.
Filters windows_of(const Arguments& arguments, ordito_filter filter) {
  const Object stride = arguments[arguments[4].size() > 0 ? 4 : 3];
  Filters filters;
  for (int axis = 0; axis < 3; ++axis)
    filters[axis] = {1, filter, 0, along(arguments[3], axis), along(stride, axis), along(arguments[5], axis)};
  return filters;
}

}  // namespace

Object grid_backward(const Arguments& arguments) {
  const Tensor upstream(arguments[1]);
  const Tensor input(arguments[2]);
  const Tensor grid(arguments[3]);
  require_real(upstream);
  require_alike(upstream, input);
  require_alike(upstream, grid);
  const int axes = input.rank() - 2;
  require(grid.rank() == input.rank() && axes > 0 && grid.sizes.back() == axes,
          "the grid has the wrong number of coordinates");
  const std::array images{image_of(upstream, axes), image_of(input, axes), image_of(grid.moved(axes + 1, 1), axes)};
  const ordito_sampling sampling{static_cast<std::int32_t>(arguments[4].integer()),
                                 static_cast<std::int32_t>(arguments[5].integer()), arguments[6].is_true() ? 1 : 0};
  std::vector<Object> gradients(2);
  std::array<void*, 2> addresses{};
  for (int each = 0; each < 2; ++each) {
    if (!arguments[7].item(each).is_true()) continue;
    gradients[each] = input.object.call("new_empty", each == 0 ? input.sizes : grid.sizes);
    addresses[each] = Tensor(gradients[each]).data;
  }
  run(input, 0, [&](const ordito_call* call) {
    return ordito_grid_sample_backward(images.data(), &images[1], &images[2], &sampling, addresses[0], addresses[1],
                                       call);
  });
  return Object(gradients);
}

Object upsample_backward(const Arguments& arguments) {
  const auto filter = static_cast<std::int32_t>(arguments[0].integer());
  const Tensor upstream(arguments[2]);
  const Integers outputs = arguments[3].integers();
  const Integers sizes = arguments[4].integers();
  const bool aligns = arguments[5].is_true();
  const int axes = upstream.rank() - 2;
  require(axes >= 1 && axes <= 3 && std::ssize(outputs) == axes && std::ssize(sizes) == axes + 2,
          "its sizes do not fit");
  const bool is_copy = std::equal(outputs.begin(), outputs.end(), sizes.begin() + 2);
  Filters filters{};
  for (int axis = 0; axis < axes; ++axis) {
    require(upstream.sizes[axis + 2] == outputs[axis] && std::min(sizes[axis + 2], outputs[axis]) > 0,
            "its sizes do not fit");
    const auto before = static_cast<double>(sizes[axis + 2]);
    const auto after = static_cast<double>(outputs[axis]);
    const Object factor = arguments.optional(6 + axis);
    double scale = factor.is_none() || factor.real() <= 0 ? before / after : 1 / factor.real();
    if (aligns) scale = after > 1 ? (before - 1) / (after - 1) : 0;
    filters[3 - axes + axis] = is_copy ? kUnchanged : ordito_axis{scale, filter, aligns ? 1 : 0, 0, 0, 0};
  }
  return resample(upstream, sizes, axes, filters, has_channels_last(upstream, axes));
}

Object pad_backward(const Arguments& arguments) {
  const auto filter = static_cast<std::int32_t>(arguments[0].integer());
  const Tensor upstream(arguments[2]);
  const Tensor input(arguments[3]);
  if (input.count() == 0 || upstream.count() == 0) return left_alone();
  require_alike(upstream, input);
  const Integers padding = arguments[4].integers();
  const auto axes = static_cast<int>(padding.size() / 2);
  require(axes <= 3 && axes < input.rank(), "its axes do not fit");
  Integers padded = input.sizes;
  Filters filters;
  filters.fill({1, filter, 0, 0, 0, 0});
  for (std::ptrdiff_t k = 0; k < axes; ++k) {
    padded.rbegin()[k] += padding[2 * k] + padding[2 * k + 1];
    filters.rbegin()[k].padding = static_cast<std::int32_t>(padding[2 * k]);
  }
  require(upstream.sizes == padded, "its shapes do not fit");
  if (!upstream.is_complex()) return resample(upstream, input.sizes, axes, filters, false);
  const Object resolved = upstream.object.call("resolve_conj");
  const auto part = [&](const char* name) {
    return resample(Tensor(resolved.member(name)), input.sizes, axes, filters, false);
  };
  return helpers().member("torch").call("complex", part("real"), part("imag"));
}

Object adaptive_backward(const Arguments& arguments) {
  const auto axes = static_cast<int>(arguments[0].integer());
  const Tensor upstream(arguments[2]);
  const Tensor input(arguments[3]);
  const Object chosen = arguments.optional(4);
  require_alike(upstream, input);
  const ordito_axis axis{1, chosen.is_none() ? ORDITO_ADAPTIVE_MEAN : ORDITO_ADAPTIVE_SUM, 0, 0, 0, 0};
  return resample(upstream, input.sizes, axes, {axis, axis, axis}, axes == 2 && has_channels_last(input, 2), chosen);
}

Object mean_pool_backward(const Arguments& arguments) {
  const Tensor upstream(arguments[1]);
  const Tensor input(arguments[2]);
  require_alike(upstream, input);
  const Object divisor = arguments.optional(8);
  const ordito_filter mean = arguments[7].is_true() ? ORDITO_PADDED_MEAN : ORDITO_WINDOW_MEAN;
  Filters filters = windows_of(arguments, divisor.is_none() ? mean : ORDITO_WINDOW_SUM);
  if (!divisor.is_none()) {
    require(divisor.is_true(), "its divisor is zero");
    filters[0].scale = 1 / divisor.real();
  }
  return resample(upstream, input.sizes, 3, filters, false);
}

Object max_pool_backward(const Arguments& arguments) {
  const Tensor upstream(arguments[1]);
  const Tensor input(arguments[2]);
  require_alike(upstream, input);
  Filters filters = windows_of(arguments, ORDITO_WINDOW_SUM);
  for (int axis = 0; axis < 3; ++axis)
    filters[axis].window = (filters[axis].window - 1) * along(arguments[6], axis) + 1;
  return resample(upstream, input.sizes, 3, filters, has_channels_last(input, 3), arguments[8]);
}

}  // namespace ordito::pytorch
