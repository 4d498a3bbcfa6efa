#pragma once

#include <sys/types.h>

#include <cstddef>

namespace ordito::inject {

/// With the next bytes of this thread's stream. Gives `size`.
ssize_t fill_random(void* bytes, std::size_t size);

}  // namespace ordito::inject
