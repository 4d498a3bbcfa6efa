// Files that stand where a mesh or an array should, and the true reason for each.
#pragma once

#include <string_view>

namespace ordito::formats {

/// What a download or a writer that failed leaves under any format's name.
void refuse_stubs(std::string_view bytes);
void refuse_impostors(std::string_view bytes);

/// To be asked only of a file that could not be read, because a binary STL may have UTF-16 in its header.
[[nodiscard]] bool is_wide_text(std::string_view bytes);

}  // namespace ordito::formats
