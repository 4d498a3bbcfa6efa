// The files of a folder or of an archive, alike.
#pragma once

#include <set>

#include "formats/source.hpp"

namespace ordito::diff {

/// A file on the disk or inside another, as it is stored.
struct Stored {
  formats::Source source;
  std::string place;  ///< For errors.
  fs::path name;      ///< For globs.
};

[[nodiscard]] Stored stored_at(const fs::path& path, const fs::path& name);

/// That of the one array in a file, such as heat in heat.npy.gz.
[[nodiscard]] std::string array_name(const fs::path& file);

class Listing {
 public:
  explicit Listing(const fs::path& folder);
  /// Both must outlive it.
  Listing(const Stored& owner, const Folder& members);

  [[nodiscard]] const std::set<std::string>& names() const { return names_; }
  [[nodiscard]] bool has_file(const std::string& name) const;
  [[nodiscard]] bool is_link(const std::string& name) const;
  /// For one of `names` that is a link or no file: where it leads. It throws for a pipe or a device.
  [[nodiscard]] std::string link(const std::string& name) const;
  [[nodiscard]] Stored operator[](const std::string& name) const;

 private:
  std::set<std::string> names_;
  fs::path folder_;
  const Stored* owner_ = nullptr;
  const Folder* members_ = nullptr;
};

}  // namespace ordito::diff
