// Checks the arguments of <ordito/layers.h>.
#include <algorithm>
#include <cmath>

#include "calls.hpp"

namespace ordito::api {
namespace {

constexpr auto kMost = static_cast<double>(kernels::kMaxValues);

/// An empty axis counts as 1, so that the others stay within the limit too.
double capacity_of(const ordito_image& image, int first_axis = 0) {
  double count = 1;
  for (int axis = first_axis; axis < 5; ++axis) count *= std::max(static_cast<double>(image.sizes[axis]), 1.0);
  return count;
}

const ordito_image& checked_image(const ordito_image* image, ordito_type first, ordito_type last,
                                  const char* wrong_type) {
  if (image == nullptr) throw kernels::BadInput("an image is a null pointer");
  const std::int64_t least = *std::ranges::min_element(image->sizes);
  require_within_limit(capacity_of(*image) <= kMost, "there are over 2 billion values");
  const ordito_array first_element{image->data, image->type, std::min<std::int64_t>(least, 1), 1, 1, 1};
  checked(&first_element, first, last, wrong_type);
  return *image;
}

const ordito_image& checked_image(const ordito_image* image) {
  return checked_image(image, ORDITO_FLOAT16, ORDITO_FLOAT64, "images must have a floating-point type");
}

bool agree(const ordito_image& a, const ordito_image& b, int first_axis, int end_axis) {
  return std::equal(a.sizes + first_axis, a.sizes + end_axis, b.sizes + first_axis);
}

}  // namespace

kernels::ResampleJob resample_job(const ordito_image* upstream, const ordito_axis* axes, const ordito_image* chosen,
                                  const ordito_image* gradient) {
  kernels::ResampleJob job{checked_image(upstream), {}, {}, checked_image(gradient)};
  require(gradient->type == upstream->type && agree(*gradient, *upstream, 0, 2),
          "the gradient must have the type, batch and channels of upstream");
  for (int axis = 0; axis < 5; ++axis)
    require(gradient->sizes[axis] <= 1 || gradient->strides[axis] != 0, "the gradient overlaps itself");
  if (chosen != nullptr) {
    job.chosen = checked_image(chosen, ORDITO_INT64, ORDITO_INT64, "the chosen pixels must be of int64");
    require(agree(*chosen, *upstream, 0, 5), "there must be a chosen pixel for each upstream value");
  }
  if (axes == nullptr) throw kernels::BadInput("the axes are a null pointer");
  std::copy_n(axes, 3, job.axes.begin());
  for (const ordito_axis& axis : job.axes) {
    require(axis.filter >= ORDITO_LINEAR && axis.filter <= ORDITO_REPLICATED && axis.filter != ORDITO_NEAREST,
            "an axis has no such filter");
    require(std::abs(axis.scale) <= kMost && (axis.scale >= 0 || axis.filter >= ORDITO_WINDOW_MEAN),
            "a scale is negative, or past 2 billion");
    require(axis.filter < ORDITO_WINDOW_MEAN || axis.filter > ORDITO_WINDOW_SUM ||
                (axis.window > 0 && axis.stride > 0 && axis.padding >= 0),
            "a window and its stride must be positive, and its padding not negative");
    const bool pads = axis.filter >= ORDITO_REFLECTED;
    require(pads == (axes->filter >= ORDITO_REFLECTED) && !(pads && chosen != nullptr),
            "padding mixes with no other filter");
    const std::int64_t inputs = gradient->sizes[2 + (&axis - job.axes.data())];
    const std::int64_t after = upstream->sizes[2 + (&axis - job.axes.data())] - inputs - axis.padding;
    require(axis.filter != ORDITO_REFLECTED || std::max<std::int64_t>(axis.padding, after) < inputs,
            "a reflection must be narrower than its input");
  }
  return job;
}

kernels::GridJob grid_job(const ordito_image* upstream, const ordito_image* input, const ordito_image* grid,
                          const ordito_sampling* sampling, void* input_gradient, void* grid_gradient) {
  if (sampling == nullptr) throw kernels::BadInput("the sampling is a null pointer");
  const kernels::GridJob job{checked_image(upstream), checked_image(input), checked_image(grid), *sampling,
                             input_gradient,          grid_gradient};
  require(input->type == upstream->type && grid->type == upstream->type, "the images must have one type");
  require(grid->sizes[1] == 3 || (grid->sizes[1] == 2 && input->sizes[2] == 1),
          "the grid must have three coordinates, or two for an input of depth 1");
  require(agree(*upstream, *input, 0, 2) && agree(*upstream, *grid, 0, 1) && agree(*upstream, *grid, 2, 5),
          "upstream must have the channels of the input at each point of the grid");
  require(
      sampling->filter >= ORDITO_LINEAR && sampling->filter <= (grid->sizes[1] == 2 ? ORDITO_CUBIC : ORDITO_NEAREST),
      "the filter must be linear, nearest, or with two coordinates cubic");
  require(sampling->padding >= ORDITO_ZEROS && sampling->padding <= ORDITO_REFLECTION, "there is no such padding");
  require_within_limit(
      static_cast<double>(grid->sizes[0]) * capacity_of(*grid, 2) * (1 << kernels::tap_bits_of(job)) <= kMost,
      "the points take over 2 billion pixels");
  double reach = 0;
  for (int axis = 2; axis < 5; ++axis) {
    require(input->sizes[axis] > 0, "the input has no pixels");
    reach += static_cast<double>(input->sizes[axis] - 1) * std::abs(static_cast<double>(input->strides[axis]));
  }
  require_within_limit(reach <= kMost, "a channel of the input spans over 2 billion elements");
  return job;
}

}  // namespace ordito::api
