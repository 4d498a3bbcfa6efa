// --input: the copy of a mesh that each run gets, in another order or pose if --vary asks for that.
#pragma once

#include "run/options.hpp"
#include "sort/pose.hpp"

namespace ordito::run {

constexpr std::string_view kIn = "{in}";

class Input {
 public:
  /// Throws if the options do not fit each other, or the file cannot be varied.
  explicit Input(const Options& options);

  /// Fills that new folder.
  void place(std::size_t run, const fs::path& folder) const;
  /// Moves the meshes and clouds among a run's outputs back.
  void restore(std::size_t run, const fs::path& store) const;

  std::set<Vary> varied;

 private:
  [[nodiscard]] sort::Pose pose_of(std::size_t run) const;

  fs::path path_;
  Bytes bytes_;
  double size_ = 1;  ///< A power of 2.
};

}  // namespace ordito::run
