#pragma once

#include <sys/stat.h>

namespace ordito::inject {

/// Turns the times in what the kernel has said of `path` into those of the stopped clock.
void show_times(struct statx& status, const char* path);

}  // namespace ordito::inject
