// The folders within which a file may lead ordito to others. A glTF file or a page from a stranger could otherwise
// bring any file on the disk into a report.
#pragma once

#include "base/files.hpp"

namespace ordito {

/// The file's repository, or else the working folder if it lies under that, or else its own folder. Never a home folder
/// or one above it, unless the file lies right there.
[[nodiscard]] fs::path project_of(const fs::path& file);

/// A folder that the user named is a project too.
void note_named_folder(const fs::path& folder);

/// Whether `target` lies in a project of `file`, once links are followed.
[[nodiscard]] bool may_refer_to(const fs::path& file, const fs::path& target);

/// From now on this process reads no file and lists no folder outside it.
void confine_to(const fs::path& project);
/// Throws if the path lies outside what `confine_to` was given. Errors do not name it.
void check_confinement(const fs::path& path);

}  // namespace ordito
