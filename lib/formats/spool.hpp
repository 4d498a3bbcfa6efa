// Room for what a file unpacks to, within limits.
#pragma once

#include <atomic>

#include "base/files.hpp"

namespace ordito::formats {

/// What one file, with all that is nested in it, may still unpack to. Readers on several threads may share it.
class Allowance {
 public:
  explicit Allowance(std::size_t stored_bytes);

  /// Throws if that is past the limit.
  void take(std::size_t bytes);
  /// Throws if that would be, so that a declared size is refused before any work.
  void check(std::size_t bytes) const;
  /// Says whether so many more bytes may stay in memory.
  [[nodiscard]] bool hold(std::size_t bytes);

 private:
  std::size_t limit_;
  std::atomic<std::size_t> taken_ = 0;
  std::atomic<std::size_t> held_ = 0;
};

/// Collects bytes in memory, or in a temporary file without a name once a file has unpacked to much
/// and one can be made.
class Spool {
 public:
  explicit Spool(Allowance& allowance) : allowance_(allowance) {}

  void append(std::string_view bytes);
  [[nodiscard]] Bytes finish();

 private:
  void write(std::string_view bytes) const;

  Allowance& allowance_;
  std::string held_;
  Descriptor file_;
};

}  // namespace ordito::formats
