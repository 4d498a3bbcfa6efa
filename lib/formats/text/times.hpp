// Times in trees that say when a file was written. They are blanked, so that they differ only as metadata.
#pragma once

#include "data/content.hpp"

namespace ordito::formats {

/// In all its trees, outside lists: a date and time under a key such as `created`, and those in netCDF's `history`.
void blank_times_of_writing(Value& value);

using Times = std::map<std::string, std::string>;

/// In a record of a log: a date and time under a key such as `time` or `ts`. Gives each by its path.
Times blank_own_time(Tree& record);

}  // namespace ordito::formats
