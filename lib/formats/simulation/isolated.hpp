// Runs a library that may crash or hang on a damaged file in a process of its own, so that either is an ordinary error.
#pragma once

#include <sys/types.h>

#include <cstdio>
#include <functional>
#include <memory>
#include <string>

namespace ordito::formats {

using Send = std::function<void(std::string_view message)>;

class Isolated {
 public:
  /// Starts `work` in a copy of this process, for `seconds` of CPU time at most. No other thread may be at work, since
  /// the copy would wait for ever for a lock that it holds.
  Isolated(std::string library, std::size_t seconds, const std::function<void(const Send&)>& work);
  ~Isolated();
  Isolated(const Isolated&) = delete;
  Isolated& operator=(const Isolated&) = delete;

  /// The next message. Throws what the work threw, or an Error if it ended without one.
  [[nodiscard]] std::string receive();

 private:
  void read(void* bytes, std::size_t size);

  std::string library_;
  pid_t child_ = -1;
  std::unique_ptr<FILE, int (*)(FILE*)> pipe_{nullptr, std::fclose};
};

}  // namespace ordito::formats
