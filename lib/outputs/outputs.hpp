// The files that a command writes, kept apart from those that the user already had.
#pragma once

#include "outputs/backups.hpp"
#include "outputs/folder_watch.hpp"
#include "outputs/reservation.hpp"
#include "outputs/snapshot.hpp"
#include "outputs/taken.hpp"

namespace ordito::outputs {

/// Whatever lies at the outputs' places is moved aside while this lives, so that no run can destroy it, and is put back
/// afterwards. Each run finds a copy of it there.
class Outputs {
 public:
  /// `names` are files, folders or globs, relative to `directory`.
  Outputs(const std::vector<std::string>& names, const fs::path& directory, const fs::path& scratch, Taken& taken,
          Console& console);
  ~Outputs();
  Outputs(const Outputs&) = delete;
  Outputs& operator=(const Outputs&) = delete;

  /// Takes from the places what has come there since `prepare`.
  void clear();
  /// After `clear`: makes the places as the user had them, but for the files that are `withheld`.
  void prepare(const std::set<fs::path>& withheld);

  /// Copies into `store` what has been written since `before`, and gives each match with its copy. Throws if that is
  /// nothing for some name.
  [[nodiscard]] std::map<fs::path, fs::path> collect(const Snapshot& before, const fs::path& store) const;

  [[nodiscard]] std::vector<Place> places() const;
  [[nodiscard]] std::vector<fs::path> matches() const;

  /// The copies of the user's plain files that are as `prepare` left them.
  [[nodiscard]] std::map<fs::path, Stamp> untouched() const;
  /// Those too that have been written or touched since, and still have their bytes.
  [[nodiscard]] std::set<fs::path> unchanged() const;
  [[nodiscard]] bool is_sheltered(const fs::path& file) const { return sheltered_.contains(file); }
  [[nodiscard]] bool is_as_the_users(const fs::path& file) const;

 private:
  struct Output {
    std::string name;
    Place place;
  };

  [[nodiscard]] fs::path stored_name(const Output& output, const fs::path& path) const;
  [[nodiscard]] bool is_ours(const fs::path& path) const;
  void set_aside();
  [[nodiscard]] std::vector<fs::path> beyond_links() const;

  fs::path directory_;
  std::vector<Output> outputs_;
  std::vector<Place> link_targets_;
  Console& console_;
  Taken& taken_;
  Rescue rescue_{directory_};
  std::optional<Reservation> reservation_;
  std::map<fs::path, fs::path> sheltered_;  ///< Where each of the user's files, links and folders is now.
  std::optional<Backups> backups_;
  Snapshot copies_;
  std::int64_t started_ = 0;
};

}  // namespace ordito::outputs
