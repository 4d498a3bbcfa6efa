// The answer to "how do these two differ?".
#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <optional>
#include <set>
#include <string_view>

#include "geometry/distance.hpp"

namespace ordito::compare {

/// From the mildest to the gravest.
enum class Kind { identical, metadata, reordered, noise, reordered_noise, retriangulated, remeshed, changed };

constexpr auto names_of(Kind /*unused*/) {
  return std::array{"identical",       "metadata",       "reordered", "noise",
                    "reordered+noise", "retriangulated", "remeshed",  "changed"};
}

/// The graver of two, where reordering and noise together are graver than either.
[[nodiscard]] Kind graver(Kind a, Kind b);

/// A value passes if any that is given holds. With none given, 1e-5 of the data's scale applies.
struct Limits {
  std::optional<double> absolute;
  std::optional<double> relative;  ///< Of the larger of the two values.
  std::optional<std::uint64_t> ulps;

  [[nodiscard]] bool is_given() const { return absolute || relative || ulps; }
};

struct NamedLimits : Limits {
  std::string glob;
};

struct Tolerance : Limits {
  std::vector<NamedLimits> named = {};
  bool geometry_only = false;   ///< Of meshes, only positions and connections count.
  bool retriangulated = false;  ///< Look whether meshes that differ are one surface. It takes time.
  bool remeshed = false;        ///< And whether they are one shape, which takes more.
  bool kind_only = false;       ///< Spend no time on saying how far apart they are.

  /// For a file or a field. Limits whose glob matches its name replace the others.
  [[nodiscard]] Tolerance for_file(const std::string& name) const;
  [[nodiscard]] Tolerance for_field(const std::string& name) const;
};

/// The size of the differences between paired values.
struct Spread {
  std::uint64_t compared = 0;
  std::uint64_t differing = 0;
  std::uint64_t beyond = 0;        ///< Outside the tolerance.
  std::uint64_t unbridgeable = 0;  ///< Outside any tolerance: integers, labels, NaN or infinity against a number.
  double absolute = 0;
  double relative = 0;
  std::uint64_t ulps = 0;
  std::string first;
  std::string first_beyond;
  double excess = 0;                    ///< The largest difference, as a share of its tolerance.
  double least_scale = HUGE_VAL;        ///< Of the kinds of values that were compared.
  std::vector<std::string> moved = {};  ///< The few properties that are farthest beyond the tolerance, worst first.
  std::vector<double> moved_by = {};    ///< The excess of each.

  [[nodiscard]] bool has_moved_positions() const;
  void note_moved(const std::string& property, double by);
  void add(const Spread& later);
};

/// The first mesh, and for each vertex its difference as a share of the tolerance; infinite where the structure
/// differs.
struct Heat {
  TriangleMesh mesh;
  std::vector<float> values;
};

/// An excess as a float that is still above 0 if it was.
inline float heat_of(double excess) { return excess == 0 ? 0 : static_cast<float>(std::clamp(excess, 1e-30, 1e30)); }

/// The first image, reduced: a brightness for each pixel that is the same, or one of two marks.
struct PixelMap {
  static constexpr unsigned char kWithin = 254, kBeyond = 255;

  std::size_t width = 0;
  std::size_t height = 0;
  std::vector<unsigned char> pixels;
};

/// A tensor, a dataset or a member of an archive that differs.
struct PartDifference {
  std::string name;
  Kind kind = Kind::changed;
  std::string first;
  double absolute = 0;
  double excess = 0;  ///< Infinite where no tolerance could help.
};

struct Comparison {
  Kind kind = Kind::metadata;
  Spread spread;
  bool reordered = false;
  bool restructured = false;  ///< Something differs that no tolerance could excuse.
  std::string first;          ///< The first place where the two diverge.
  std::string read_as;
  bool may_be_appearance = false;  ///< They are meshes that might pass by positions and connections alone.
  std::optional<SurfaceDistance> distance;
  std::vector<std::string> notes;
  std::map<std::string, std::uint64_t> counts;  ///< Such as "lost_points"; only those that are not zero.
  std::optional<Heat> heat;
  std::optional<PixelMap> pixel_map;
  std::vector<PartDifference> parts;  ///< Worst first.
  /// By how many there are of a kind of thing that came in another order: the first that moved, and where to.
  std::map<std::size_t, std::pair<std::size_t, std::size_t>> moved_rows;
  std::map<std::size_t, std::string>
      still_rows;  ///< The lengths of arrays that kept their order, with a name for each.

  void reorder(const std::string& place);
  void restructure(const std::string& note);
  void count(const std::string& name, std::uint64_t number);
  /// Sets `kind` from what was found, given that the bytes differ.
  void conclude();
};

/// Which of the parts with the gravest kind has the first difference.
enum class First { largest, earliest };

/// What was found in named parts, as one comparison. A part without a name is the whole's own content.
[[nodiscard]] Comparison sum_of(std::vector<std::pair<std::string, Comparison>> parts, First first = First::largest);

}  // namespace ordito::compare
