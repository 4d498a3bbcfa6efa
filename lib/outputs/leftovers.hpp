// Finds the files that one run left and a later run used, as `make` uses what is already built.
#pragma once

#include "outputs/folder_watch.hpp"

namespace ordito::outputs {

class Leftovers {
 public:
  /// Watches those of the files that still have their stamps. Empty ones and caches of byte code do not count.
  explicit Leftovers(const std::map<fs::path, Stamp>& files);

  /// To be called often while a command runs, since the system holds only so many events.
  void look();

  /// Those that were read before they were written again.
  [[nodiscard]] std::vector<fs::path> used();

 private:
  enum class State { unseen, read, written, unknown };
  struct File {
    fs::path path;
    Stamp stamp;
    std::string digest;  ///< Of a tiny one.
    State state;
  };

  [[nodiscard]] static bool was_used(const File& file);

  Descriptor events_;
  std::vector<File> files_;
  std::map<int, std::size_t> by_watch_;
};

}  // namespace ordito::outputs
