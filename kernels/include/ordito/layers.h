/* Backward passes of layers that resample images and volumes, as PyTorch defines them.
 *
 * A term is a weight times an upstream value, computed in float32, or in float64 for that type. Each element of an
 * input's gradient is the exact sum of its terms, rounded once, with the same bits on the host and on a GPU. These
 * functions never wait for the stream, and do not take ORDITO_ACCUMULATE. */
#ifndef ORDITO_LAYERS_H
#define ORDITO_LAYERS_H

#include <ordito/ordito.h>

#ifdef __cplusplus
extern "C" {
#endif

/* The axes are batch, channel, depth, height and width. One that an image lacks has size 1. Strides count elements. */
typedef struct ordito_image {
  void* data;
  int64_t sizes[5];
  int64_t strides[5];
  int32_t type; /* An ordito_type. */
} ordito_image;

typedef enum ordito_filter {
  ORDITO_LINEAR = 0,
  ORDITO_NEAREST = 1, /* Only for a grid. */
  ORDITO_CUBIC = 2,
  ORDITO_ANTIALIASED_LINEAR = 3,
  ORDITO_ANTIALIASED_CUBIC = 4,
  ORDITO_WINDOW_MEAN = 5,
  ORDITO_PADDED_MEAN = 6, /* The padding counts in the divisor. */
  ORDITO_WINDOW_SUM = 7,  /* Times `scale`. */
  ORDITO_ADAPTIVE_MEAN = 8,
  ORDITO_ADAPTIVE_SUM = 9, /* Times `scale`. */
  /* With `padding` outputs before the first input, or a crop if that is negative. These two mix with no others. */
  ORDITO_REFLECTED = 10,
  ORDITO_REPLICATED = 11
} ordito_filter;

/* How the forward pass went along one axis. */
typedef struct ordito_axis {
  double scale; /* For interpolation, the input's steps in one step of the output. */
  int32_t filter;
  int32_t align_corners;
  int32_t window;
  int32_t stride;
  int32_t padding;
} ordito_axis;

/* Interpolation, pooling and padding. `axes` are depth, height and width. `chosen` is null, or for the largest of each
 * window an int64 image of the size of `upstream`: the number of the pixel that was taken, within its channel. */
ORDITO_API ordito_status ordito_resample_backward(const ordito_image* upstream, const ordito_axis* axes,
                                                  const ordito_image* chosen, const ordito_image* gradient,
                                                  const ordito_call* call);

typedef enum ordito_padding { ORDITO_ZEROS = 0, ORDITO_BORDER = 1, ORDITO_REFLECTION = 2 } ordito_padding;

typedef struct ordito_sampling {
  int32_t filter; /* Linear, nearest, or with two coordinates cubic. */
  int32_t padding;
  int32_t align_corners;
} ordito_sampling;

/* The channels of `grid` are x, y and perhaps z, from -1 to 1. Either gradient may be null. Both are contiguous, and
 * that of the grid has its channels last. It is summed over the channels in their order, so it repeats too. */
ORDITO_API ordito_status ordito_grid_sample_backward(const ordito_image* upstream, const ordito_image* input,
                                                     const ordito_image* grid, const ordito_sampling* sampling,
                                                     void* input_gradient, void* grid_gradient,
                                                     const ordito_call* call);

#ifdef __cplusplus
}
#endif

#endif
