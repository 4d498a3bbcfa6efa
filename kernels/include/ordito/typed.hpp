// Both <ordito/ordito.hpp> and <ordito/cuda.hpp>, whose sums take every type of <ordito/types.hpp>.
#pragma once

#include <ordito/cuda.hpp>
