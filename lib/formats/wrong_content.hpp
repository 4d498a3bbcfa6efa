// Files that stand where a mesh or an array should, and the true reason for each.
#pragma once

#include <string_view>

namespace ordito::formats {

/// What a download or a writer that failed leaves under any format's name.
void refuse_stubs(std::string_view bytes);
void refuse_wrong_content(std::string_view bytes);

}  // namespace ordito::formats
