// Which files an audit takes from its operands, and which it leaves out.
#pragma once

#include <map>

#include "audit/audit.hpp"

namespace ordito::audit {

struct Listing {
  std::vector<std::string> paths;
  std::map<std::string, LeftOut> left_out;  ///< By kind.
};

/// `name` starts at the folder that was given.
[[nodiscard]] bool is_ignored(const Options& options, const fs::path& name);
[[nodiscard]] Listing list_inputs(const Options& options);

/// Equal on every machine that has the same files, and cheap enough for each shard to take of all of them.
[[nodiscard]] std::string digest_of_sizes(const std::vector<std::string>& paths);

}  // namespace ordito::audit
