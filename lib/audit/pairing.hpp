// Which of a baseline's inputs each of today's is, however its folder is spelt and wherever that has moved.
#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

namespace ordito::audit {

struct Pairing {
  std::map<std::string, std::string> saved_as;  ///< By today's normal path.
  std::vector<std::string> missing;             ///< Saved in an audited folder, and not there now.
};

/// A path as a report holds it, without "." and "..".
[[nodiscard]] std::string normal_path(const std::string& path);

/// `saved` are normal paths. `paths` are the files that `operands`, which may be folders, gave.
[[nodiscard]] Pairing pair_inputs(const std::set<std::string>& saved, const std::vector<std::string>& operands,
                                  const std::vector<std::string>& paths);

}  // namespace ordito::audit
