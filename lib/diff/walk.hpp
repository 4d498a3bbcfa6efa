// Goes through two folders or archives, file by file.
#pragma once

#include "diff/diff.hpp"
#include "diff/listing.hpp"

namespace ordito::diff {

/// What was found in a file, and in the files that it holds.
struct Found {
  compare::Comparison comparison;
  std::optional<std::string> error = {};  ///< The first that kept a file from being compared.
  std::vector<Series> series = {};
  std::optional<std::string> unmatched = {};  ///< As a Walk's, if the file is all that was compared.
};

/// What a walk needs of its files.
class Visitor {
 public:
  virtual ~Visitor() = default;

  [[nodiscard]] virtual Found compare(const Stored& a, const Stored& b) = 0;
  /// Relative to its folder.
  [[nodiscard]] virtual std::vector<fs::path> side_files(const Stored& file) = 0;
  /// Without what is ignored.
  [[nodiscard]] virtual Content read(const Stored& file) = 0;
  [[nodiscard]] virtual bool is_converted(const std::string& name) const = 0;
};

struct Walk {
  std::size_t count = 0;           ///< Of the files that are not ignored.
  std::vector<std::string> names;  ///< Those that were compared by themselves, with step 9 before step 10.
  std::map<std::string, Found> differing;
  std::vector<std::string> bare_links;
  std::optional<std::string> unmatched = {};  ///< What to say of a tolerance whose name was not seen.

  /// As one file, with `own` for what that holds beside these.
  [[nodiscard]] Found sum(compare::Comparison own) &&;
};

/// The arrays of an .npz, which are neighbours of its other members.
struct Holder {
  static constexpr const char* kName = "(its arrays)";

  std::array<Content, 2> contents;
  compare::Comparison& found;
};

/// A file that cannot be read is an entry with an error.
[[nodiscard]] Walk walk(const Listing& a, const Listing& b, Visitor& visitor, IgnoreFilter& filter,
                        const compare::Tolerance& tolerance, const Holder* holder = nullptr);

[[nodiscard]] compare::Comparison of_kind(Kind kind, const std::string& first = {});

}  // namespace ordito::diff
