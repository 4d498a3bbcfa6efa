#pragma once

#include <cstdio>
#include <memory>

#include "audit/entry.hpp"

namespace ordito::audit {

/// A list that moves to a temporary file once it is long, so that memory does not grow with a dataset.
class Entries {
 public:
  void push_back(const Entry& entry);
  [[nodiscard]] std::size_t size() const { return ends_.size(); }
  [[nodiscard]] Entry operator[](std::size_t i) const;
  [[nodiscard]] std::size_t count(Status status) const { return counts_[static_cast<std::size_t>(status)]; }

 private:
  std::vector<std::size_t> ends_;
  std::array<std::size_t, names_of(Status{}).size()> counts_{};
  std::size_t stored_ = 0;  ///< Bytes in the file. Those after them are in `recent_`.
  std::string recent_;
  std::shared_ptr<std::FILE> file_;
};

}  // namespace ordito::audit
