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

/// A value passes if any that is given holds. With none given, a share of its Scale applies.
struct Limits {
  std::optional<double> absolute;
  std::optional<double> relative;  ///< Of the larger of the two values.
  std::optional<std::uint64_t> ulps;

  [[nodiscard]] bool is_given() const { return absolute || relative || ulps; }
};

struct NamedLimits : Limits {
  std::string glob;
};

/// A plain word names a file only if it is all of its name, so that `time` is never time.csv or a folder.
[[nodiscard]] bool names_file(const std::string& glob, const std::string& path);
/// By its whole path or by any steps of it.
[[nodiscard]] bool names_field(const std::string& glob, const std::string& name);

struct Tolerance : Limits {
  std::vector<NamedLimits> named = {};
  std::vector<std::string> apart = {};  ///< Globs of files and arrays that have nothing to do with the order of others.
  bool geometry_only = false;           ///< Of meshes, only positions and connections count.
  bool retriangulated = false;          ///< Look whether meshes that differ are one surface. It takes time.
  bool remeshed = false;                ///< And whether they are one shape, which takes more.
  bool kind_only = false;               ///< Spend no time on saying how far apart they are.

  /// For a file or a field. Limits whose glob matches its name replace the others.
  [[nodiscard]] Tolerance for_file(const std::string& name) const;
  [[nodiscard]] Tolerance for_field(const std::string& name) const;
  [[nodiscard]] bool is_apart(const std::string& name) const;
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
  double excess = 0;              ///< The largest difference, as a share of its tolerance.
  double least_scale = HUGE_VAL;  ///< Of the columns that were compared.
  double largest_value = 0;
  /// The absolute tolerance for each name that is beyond its own. That of a whole file or part has no name yet.
  std::map<std::string, double> needs = {};
  std::vector<std::string> moved = {};  ///< The few properties that are farthest beyond the tolerance, worst first.
  std::vector<double> moved_by = {};    ///< The excess of each.

  static constexpr std::size_t kMostNames = 12;

  void note_same(double x) {
    ++compared;
    if (std::abs(x) > largest_value && std::isfinite(x)) largest_value = std::abs(x);
  }
  /// Keeps one name more than the most, which shows that there are too many.
  void note_need(const std::string& name, double absolute_gap);
  void name_need(const std::string& name);
  [[nodiscard]] bool has_moved_positions() const;
  void note_moved(const std::string& property, double by);
  void add(const Spread& later);
};

/// The first mesh, and for each vertex its difference as a share of the tolerance; infinite where the structure
/// differs.
struct Heat {
  TriangleMesh mesh;
  std::vector<float> values;
  TriangleMesh second;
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
  /// By how many there are of a kind of thing that came in another order: of a mesh or a table, where each went.
  std::map<std::size_t, std::vector<std::uint32_t>> moved_rows;

  void reorder(const std::string& place);
  void restructure(const std::string& note);
  void count(const std::string& name, std::uint64_t number);
  /// Sets `kind` from what was found, given that the bytes differ.
  void conclude();
};

/// Which of the parts with the gravest kind has the first difference.
enum class First { largest, earliest };

/// What was found in named parts, as one comparison. It uses them up. A part without a name is the whole's own
/// content.
[[nodiscard]] Comparison sum_of(std::vector<std::pair<std::string, Comparison*>> parts, First first = First::largest);

}  // namespace ordito::compare
