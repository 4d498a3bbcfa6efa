// A note of each finished input, one line of JSON each, from which an interrupted audit resumes.
#pragma once

#include <fstream>
#include <map>

#include "audit/result.hpp"

namespace ordito::audit {

class Journal {
 public:
  /// Starts the file anew, unless `resume`. Notes made under another plan, or by another build, are never used.
  Journal(const fs::path& path, const Plan& plan, bool resume);

  /// The entry noted for this file, if its contents are still the same.
  [[nodiscard]] std::optional<Entry> find(const std::string& path, const std::string& contents_digest) const;
  void add(const std::string& path, const std::string& contents_digest, const Entry& entry);

 private:
  [[nodiscard]] std::string key(const std::string& path, const std::string& contents_digest) const;

  fs::path path_;
  std::string settings_;
  std::map<std::string, std::streamoff> offsets_;
  std::ofstream out_;
};

}  // namespace ordito::audit
