#pragma once

#include <string>

namespace ordito {

/// Where a command says things while it works. Only the application prints.
class Console {
 public:
  virtual ~Console() = default;

  /// A step of long work, which a log gets too.
  virtual void note(const std::string& message) = 0;
  virtual void warn(const std::string& message) = 0;
  /// An error that does not stop the rest of the work.
  virtual void error(const std::string& message) = 0;
  /// `done` is from 0 to 1.
  virtual void progress(const std::string& label, double done) = 0;
};

}  // namespace ordito
