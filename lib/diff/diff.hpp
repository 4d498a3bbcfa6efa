// `ordito diff`, and the comparing that `ordito run` shares with it.
#pragma once

#include "base/report.hpp"
#include "compare/comparison.hpp"

namespace ordito::commands {

struct DiffOptions {
  compare::Tolerance tolerance;
  std::vector<std::string> allow;  ///< Of metadata, reordered and noise.
  bool pictures = false;

  [[nodiscard]] bool allows(compare::Kind kind) const;
  [[nodiscard]] Json settings() const;
};

struct Differences {
  compare::Kind kind = compare::Kind::identical;
  Status status = Status::passed;
  std::size_t compared = 0;
  Json files = Json::array();           ///< Of a folder, those that are not identical.
  std::vector<std::string> bare_links;  ///< Links to nothing or back up, of which only the text was compared.
};

/// Compares two folders file by file. A file that cannot be read is an entry with an error. Adds to `pictures`.
[[nodiscard]] Differences compare_folders(const fs::path& a, const fs::path& b, const DiffOptions& options,
                                          Json& pictures);

/// What stands for an entry of a folder: a digest of a file's contents, or where a link to no file leads.
[[nodiscard]] std::string entry_digest(const fs::path& path);

[[nodiscard]] Report diff(const std::string& a, const std::string& b, const DiffOptions& options);

}  // namespace ordito::commands
