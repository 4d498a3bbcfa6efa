// Gives every run of a command the standard input that ordito was given.
#pragma once

#include "base/files.hpp"

namespace ordito::process {

/// For one run. A file is read again from where ordito's input stands. A pipe cannot be, and may hold the input of a
/// loop around ordito, so it is left alone, and the command finds nothing.
class StandardInput {
 public:
  StandardInput();

  /// -1 for none.
  [[nodiscard]] int descriptor() const { return file_.number(); }
  /// Throws if the command has tried to read what is in a pipe.
  void check() const;

 private:
  Descriptor file_;
  bool stands_for_pipe_ = false;
};

}  // namespace ordito::process
