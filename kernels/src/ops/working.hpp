// The type in which the terms of a result are computed, before each is rounded to the element type.
#pragma once

#include "job.hpp"

namespace ordito::kernels {

/// One for each element type and mode that the operations are compiled for.
template <class Element, Mode kMode>
struct WorkingType;

template <class Element>
struct WorkingType<Element, Mode::ordinary> {
  using Type = Element;
};

template <>
struct WorkingType<float, Mode::exact> {
  using Type = double;
};

template <class Element, Mode kMode>
using Working = typename WorkingType<Element, kMode>::Type;

}  // namespace ordito::kernels
