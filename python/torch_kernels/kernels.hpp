// The functions that Python gets. A kernel takes what `partial` binds, PyTorch's own kernel, and its operator's
// arguments.
#pragma once

#include "object.hpp"

namespace ordito::pytorch {

/// For a call that PyTorch's own kernel repeats.
inline Object left_alone() { return Object::borrowed(&_Py_NotImplementedStruct); }

/// (out, index, rows, accumulates): the rows, summed by group, into `out`. A bad index fails an assertion on the GPU.
Object scatter_into(const Arguments& arguments);
/// (values, out): the sum of contiguous values.
Object sum_into(const Arguments& arguments);
/// (target, axes, index, source). The first `axes` axes of the target number its groups. The source has the index's
/// axes, and then the target's others.
Object add_rows(const Arguments& arguments);

/// These two also serve the operators that take a reduction. They are bound to whether they change a copy.
Object index_add(const Arguments& arguments);
Object scatter_add(const Arguments& arguments);
Object index_put(const Arguments& arguments);

Object grid_backward(const Arguments& arguments);
/// These two are bound to an ordito_filter.
Object upsample_backward(const Arguments& arguments);
Object pad_backward(const Arguments& arguments);
/// Bound to the number of axes of space.
Object adaptive_backward(const Arguments& arguments);
Object mean_pool_backward(const Arguments& arguments);
Object max_pool_backward(const Arguments& arguments);

}  // namespace ordito::pytorch
