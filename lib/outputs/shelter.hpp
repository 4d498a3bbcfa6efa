// A folder that holds the user's files while a command writes in their places.
//
// It has `lock`, which is held until ordito and every process that it started have ended; `record`, which says what
// the run claims and where each file belongs, and reaches the disk before a file moves; and the files, by number.
#pragma once

#include "base/console.hpp"
#include "outputs/place.hpp"
#include "outputs/rescue.hpp"

namespace ordito::outputs {

/// What a run tells the others about itself.
struct Claim {
  fs::path directory;  ///< Where its command runs.
  fs::path scratch;    ///< Where it keeps the outputs of its runs.
  std::vector<Place> places;
};

class Shelter {
 public:
  /// Makes one in the folder `site`.
  Shelter(const fs::path& site, Claim claim);

  /// The folder farthest above `folder` that a rename can reach, so that no cleaning by the command does. Empty if
  /// none can be written.
  [[nodiscard]] static fs::path site_for(const fs::path& folder);

  /// This user's shelters in the folders above the places, whether or not their runs live.
  [[nodiscard]] static std::vector<Shelter> found_above(const std::vector<Place>& places);

  [[nodiscard]] const fs::path& folder() const { return folder_; }
  [[nodiscard]] const Claim& claim() const { return claim_; }

  /// Takes over one that was found. False while its run lives.
  [[nodiscard]] bool lock();

  /// Notes on disk where files belong, and gives the path in here to which each may then be renamed.
  [[nodiscard]] std::vector<fs::path> reserve(const std::vector<fs::path>& homes);

  /// Moves every file home, and removes the shelter. What is in the way goes to `rescue`. Gives the homes.
  std::vector<fs::path> put_back(Rescue& rescue, Console& console);

 private:
  explicit Shelter(fs::path folder) : folder_(std::move(folder)) {}

  void write_record() const;
  void read_record();

  fs::path folder_;
  Claim claim_;
  std::vector<fs::path> homes_;
  Descriptor lock_;
};

}  // namespace ordito::outputs
