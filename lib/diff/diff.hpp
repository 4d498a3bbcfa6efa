// `ordito diff`, and the comparing that `ordito run` shares with it.
#pragma once

#include "base/console.hpp"
#include "compare/comparison.hpp"
#include "diff/ignore_filter.hpp"
#include "render/report.hpp"

namespace ordito::diff {

using compare::Kind;

struct Options {
  compare::Tolerance tolerance;
  std::vector<Kind> allow;
  Ignore ignore;
  std::vector<std::string> convert;  ///< Each is GLOB=COMMAND.
  bool pictures = false;

  [[nodiscard]] bool allows(Kind kind) const;
  /// The tolerance, with what `allow` asks to be looked for.
  [[nodiscard]] compare::Tolerance leeway() const;
  /// For a report.
  void mask_secrets();
};

/// The least limits that would each let a difference pass, but for those so wide that they would check nothing.
struct PassingTolerance {
  std::optional<double> absolute;
  std::optional<double> relative;
  std::optional<std::uint64_t> ulps;
  std::map<std::string, double> named;  ///< Together these absolute ones do, and loosen nothing else.
};

struct Details {
  std::string first;
  bool reordered = false;
  std::vector<std::string> notes;
  std::map<std::string, std::uint64_t> counts;
  compare::Spread spread;
  std::optional<PassingTolerance> passing;
  std::string read_as;
  std::optional<SurfaceDistance> distance;
  std::vector<compare::PartDifference> parts = {};  ///< The worst, if there are very many.
  std::size_t differing_parts = 0;
};

struct FileDifference {
  std::string path;
  Kind kind = Kind::identical;
  Status status = Status::passed;
  std::optional<std::string> error = {};  ///< Why it could not be compared.
  std::optional<Details> details = {};    ///< None if it is identical, too.
};

/// Files whose paths differ only in their numbers.
struct Series {
  std::string pattern;  ///< With # for each number.
  std::size_t files = 0;
  std::string first_differing = {};  ///< By more than metadata.
  std::optional<std::string> first_changed = {};
};

struct Differences {
  Kind kind = Kind::identical;
  Status status = Status::passed;
  std::size_t compared = 0;
  std::vector<FileDifference> files;    ///< Of a folder, those that are not identical.
  std::vector<std::string> bare_links;  ///< Links to nothing or back up, of which only the text was compared.
  Ignored ignored;
  std::vector<Series> series = {};
  std::optional<std::string> unmatched =
      {};  ///< The error, if these are all of a result, of a name that is not in them.
};

struct Result {
  std::string a;
  std::string b;
  bool folders = false;
  Options options;
  Differences found = {};
  render::Pictures pictures = {};
};

/// Compares two folders file by file. A file that cannot be read is an entry with an error. Adds to `pictures`,
/// if that is given and the options ask for them.
[[nodiscard]] Differences compare_folders(const fs::path& a, const fs::path& b, const Options& options,
                                          render::Pictures* pictures = nullptr);
/// The same for a part of some outputs, where it is no error if all is ignored.
[[nodiscard]] Differences compare_parts(const fs::path& a, const fs::path& b, const Options& options,
                                        render::Pictures* pictures = nullptr);

/// What stands for an entry of a folder: a digest of what is compared of a file, or where a link to no file leads.
/// Fields that are ignored do count in it.
[[nodiscard]] std::string entry_digest(const fs::path& path, IgnoreFilter& filter);

[[nodiscard]] Result perform(const std::string& a, const std::string& b, const Options& options, Console& console);

void map_json(JsonForm& form, Options& options);
void map_json(JsonForm& form, Ignored& ignored);
void map_json(JsonForm& form, FileDifference& file);
void map_json(JsonForm& form, Series& series);
[[nodiscard]] render::Report report_of(const Result& result);

}  // namespace ordito::diff
