// The files that a command writes, kept apart from those that the user already had.
#pragma once

#include <set>

#include "base/error.hpp"
#include "outputs/authorship.hpp"
#include "outputs/reservation.hpp"

namespace ordito::outputs {

struct NotWritten : Error {
  using Error::Error;
};

/// Whatever lies at the outputs' places is moved aside while this lives, so that it can be neither taken for a run's
/// output nor destroyed, and is put back afterwards.
class Outputs {
 public:
  /// `names` are files, folders or globs, relative to `directory`. `command` tells which matches of a glob are inputs.
  Outputs(const std::vector<std::string>& names, const fs::path& directory, const std::vector<std::string>& command,
          TemporaryFolder& scratch, Rescue& rescue, Console& console);
  ~Outputs();
  Outputs(const Outputs&) = delete;
  Outputs& operator=(const Outputs&) = delete;

  /// Makes the places as they were for the first run: no files, but the user's folders and links, and a copy of each
  /// input that is not `withheld`.
  void prepare(const std::set<fs::path>& withheld = {});

  /// Empties the places of what has come there since `prepare`.
  void clear();
  [[nodiscard]] Authorship& authorship() { return authorship_; }
  /// From now on nothing is removed.
  void leave_outputs() { may_remove_ = false; }

  /// Copies what the command wrote into `store`. Throws NotWritten if it wrote nothing for some name.
  /// Gives each match with its copy.
  [[nodiscard]] std::map<fs::path, fs::path> collect(const fs::path& store) const;

  [[nodiscard]] std::vector<Place> places() const;

  /// What lies at the places and is the last run's.
  [[nodiscard]] std::set<fs::path> written() const;

  /// The matches of a glob that the command names, and that the last run left as they were.
  [[nodiscard]] std::set<fs::path> untouched_inputs() const;
  /// Keeps it from all later runs.
  void take_as_output(const fs::path& input) { inputs_.erase(input); }

  /// Whether a file under `path` is older than the runs and has no other name, so that a run must have moved it there.
  [[nodiscard]] bool holds_moved_file(const fs::path& path) const;

 private:
  struct Output {
    std::string name;
    Place place;
  };

  [[nodiscard]] fs::path stored_name(const Output& output, const fs::path& path) const;
  [[nodiscard]] bool is_ours(const fs::path& path) const;
  [[nodiscard]] bool is_untouched_input(const fs::path& path) const;
  void take_all(const fs::path& path);
  void set_aside(const std::vector<std::string>& command);

  fs::path directory_;
  std::vector<Output> outputs_;
  std::vector<Place> link_targets_;
  Console& console_;
  TemporaryFolder& scratch_;
  Authorship authorship_;
  std::optional<Reservation> reservation_;
  std::map<fs::path, fs::path> sheltered_;
  std::set<fs::path> inputs_;
  std::set<fs::path> links_;
  std::int64_t started_ = 0;
  bool may_remove_ = true;
};

/// Copies a file or a folder. A link stands for what it leads to, which the next run may change.
void copy_through_links(const fs::path& from, const fs::path& to);

}  // namespace ordito::outputs
