// Many programs go on when a write fails, so what they wrote to a full disk is short, and says nothing.
#pragma once

#include "base/files.hpp"

namespace ordito::outputs {

class RoomWatch {
 public:
  /// `scratch` is a folder of ours. The others need not exist.
  RoomWatch(fs::path scratch, const std::vector<fs::path>& others);

  /// To be called often while the command runs, which may free the room again.
  void look();
  /// Throws if one of the file systems has been full.
  void check();

 private:
  std::vector<fs::path> folders_;
  fs::path full_;
};

}  // namespace ordito::outputs
