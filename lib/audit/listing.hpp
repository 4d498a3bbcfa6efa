// Which files an audit takes from its operands, and which it leaves out.
#pragma once

#include <map>

#include "audit/audit.hpp"

namespace ordito::commands {

struct Listing {
  struct Group {
    std::size_t count = 0;
    std::vector<std::string> paths;  ///< The first hundred.
  };

  std::vector<std::string> paths;
  std::map<std::string, Group> left_out;  ///< By extension; hidden meshes are under "hidden".
};

[[nodiscard]] Listing list_inputs(const AuditOptions& options);

/// Equal on every machine that has the same files, and cheap enough for each shard to take of all of them.
[[nodiscard]] std::string digest_of_sizes(const std::vector<std::string>& paths);

}  // namespace ordito::commands
