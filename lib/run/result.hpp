// What `ordito run` found.
#pragma once

#include <set>

#include "hardware/devices.hpp"
#include "run/options.hpp"

namespace ordito::run {

/// The runs that wrote the same bytes.
struct Group {
  std::vector<std::size_t> runs;
  std::string digest;
  std::string lossy_digest;             ///< See Runner::Outcome. It is not saved.
  std::optional<diff::Kind> kind = {};  ///< Against the first group.
  std::optional<std::vector<diff::FileDifference>> files = {};
  std::optional<std::string> kept = {};
};

struct Cause {
  std::string id;
  std::string summary;
  std::string setting;
  bool together = false;  ///< Its setting helps only with those of the other causes.
};

struct Trial {
  enum class Outcome { equal, differs, not_made };

  std::string id;
  std::string change;
  std::string setting;
  Outcome outcome = Outcome::not_made;
  std::optional<std::size_t> runs = {};
  std::optional<std::string> reason = {};  ///< Why it was not made.
};

constexpr auto names_of(Trial::Outcome /*unused*/) { return std::array{"equal", "differs", "not made"}; }

struct Inquiry {
  std::vector<Cause> causes;
  std::vector<Trial> trials;
};

struct LeftOut {
  std::vector<std::string> written;  ///< In the working folder, and no output: the first thousand.
  std::size_t written_count = 0;
  bool folder_too_large = false;    ///< So `written` may lack some.
  std::vector<std::string> inputs;  ///< Matches of a glob that no run wrote.
  std::string stopped;              ///< Processes that outlived the command.
};

struct BaselineCheck {
  bool matches = false;
  Members<std::string> changed;  ///< Of options, hardware and result, a sentence each.
};

struct Result {
  Options options;
  Members<std::string> outputs;  ///< The first run's, with their digests.
  diff::Kind kind = diff::Kind::identical;
  Status repeats = Status::passed;  ///< The runs against each other.
  std::vector<Group> groups;
  std::optional<double> rate_ruled_out;
  std::optional<Inquiry> inquiry;
  std::optional<std::vector<std::string>> torch_warnings;
  LeftOut left_out;
  hardware::Devices devices;
  std::optional<BaselineCheck> baseline;
  document::Pictures pictures;

  [[nodiscard]] Status status() const {
    return std::max(repeats, baseline && !baseline->matches ? Status::failed : Status::passed);
  }
};

[[nodiscard]] document::Document describe(const Result& result);
[[nodiscard]] document::Report report_of(const Result& result);
/// Errors name the file.
[[nodiscard]] Result read_result(const fs::path& path);

}  // namespace ordito::run
