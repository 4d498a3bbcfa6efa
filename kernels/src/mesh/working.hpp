// The type in which the terms of a result are computed, before each is rounded to the element type.
#pragma once

#include "job.hpp"

namespace ordito::kernels {

template <class Element, Mode kMode>
using Working = Either<kMode == Mode::exact, double, Element>;

}  // namespace ordito::kernels
