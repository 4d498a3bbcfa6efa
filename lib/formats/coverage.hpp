// Which of a file's bytes its reader has used. The rest is compared as it is.
#pragma once

#include "base/files.hpp"

namespace ordito::formats {

class Coverage {
 public:
  void add(std::string_view part) { parts_.push_back(part); }

  /// What no part has of `all`, but for stretches of zeros, which are padding. Nothing if no part was added: such a
  /// reader uses every byte, or refuses the file.
  [[nodiscard]] Bytes rest_of(const Bytes& all) const;

 private:
  std::vector<std::string_view> parts_;
};

}  // namespace ordito::formats
