// What `ordito run` found.
#pragma once

#include <set>

#include "hardware/devices.hpp"
#include "run/machine.hpp"
#include "run/options.hpp"
#include "search/search.hpp"
#include "trace/trace.hpp"

namespace ordito::run {

/// The runs that wrote the same bytes.
struct Group {
  std::vector<std::size_t> runs;
  std::string digest;
  std::optional<diff::Kind> kind = {};  ///< Against the first group.
  std::vector<diff::FileDifference> files = {};
  std::optional<std::string> kept = {};
  std::optional<std::string> kept_out = {};  ///< The name that {out} has in the kept folder.
  Status status = Status::passed;            ///< Against the first group. It is not saved.
  std::vector<diff::Series> series = {};
};

/// The runs with one value of --each.
struct Value {
  std::string value;
  std::size_t distinct = 0;
  diff::Kind kind = diff::Kind::identical;   ///< Of its first run, against that of the first value.
  diff::Kind drift = diff::Kind::identical;  ///< The gravest among its own runs.
  Status repeats = Status::passed;
};

struct Cause {
  std::string id;
  std::string summary;
  std::string setting;                      ///< What to put before the command.
  bool together = false;                    ///< Its setting helps only with those of the other causes.
  std::vector<trace::Kernel> kernels = {};  ///< Those that vary, for gpu-kernels.
};

struct Trial {
  using Outcome = search::Outcome;

  std::string id;
  std::string change;
  std::string setting;
  Outcome outcome = Outcome::not_made;
  std::optional<std::size_t> runs = {};
  std::optional<diff::Kind> kind = {};     ///< The gravest that remained.
  std::optional<std::string> reason = {};  ///< Why it was not made.
  double seconds = 0;                      ///< Of a run, on average. It is not saved.
};

/// A program that wrote other bytes from equal inputs.
struct Step {
  std::vector<std::string> command;
  std::vector<std::string> outputs = {};
  std::vector<diff::Kind> kinds = {};  ///< Of each output.
  std::vector<std::string> notes = {};
};

/// A parallel region that varies.
struct Region {
  std::string id;
  std::string function = {};  ///< The type that it runs, its symbol, its caller or its id: the first that is known.
  std::string library;
  std::string where = {};
  std::string caller;
  bool is_race = false;
  bool is_needed = false;  ///< Otherwise it was only not ruled out.
  std::vector<std::string> notes;
};

/// The seconds of a run.
struct Cost {
  double plain = 0;
  double cured = 0;
};

struct Inquiry {
  std::vector<Step> steps;
  std::vector<std::string> prepared;  ///< What --prepare did not write alike before each run.
  std::vector<Cause> causes;
  std::vector<Region> regions;
  std::vector<Trial> trials;
  std::optional<std::string> advice;          ///< A line for a shell.
  std::optional<std::string> partial_advice;  ///< One that only lessens the difference,
  std::optional<std::string> left;            ///< and a sentence on what it leaves.
  std::optional<std::string> doubt;           ///< Why there is no line: the cure gives another result.
  std::optional<Cost> cost;
  std::vector<std::string> notes;
  bool interrupted = false;
};

struct LeftOut {
  static constexpr std::size_t kMostNames = 1000;

  std::vector<std::string> written;  ///< In the working folder, and no output: the first thousand.
  std::size_t written_count = 0;
  bool folder_too_large = false;       ///< So `written` may lack some.
  std::vector<std::string> inputs;     ///< At the outputs' places, and not written: the first thousand.
  std::string stopped;                 ///< Processes that outlived the command.
  std::vector<std::string> reused;     ///< What run 1 left and a later run read: the first thousand.
  std::vector<std::string> cached;     ///< Likewise outside the watched folders.
  std::vector<std::string> unreached;  ///< Programs that --vary and the presets did not reach.
  std::string clock_runner;            ///< The program for which the stopped clock had to run.
  diff::Ignored ignored;
};

struct BaselineCheck {
  bool matches = false;
  Members<std::string> changed;    ///< Of input, options, hardware and result, a sentence each.
  std::optional<diff::Kind> kind;  ///< The gravest against the kept files, where they were compared.
  std::optional<std::vector<diff::FileDifference>> files;
  std::vector<std::string> notes;
  bool updated = false;
};

struct Result {
  Options options;
  Members<std::string> outputs;  ///< The first run's, with their digests.
  diff::Kind kind = diff::Kind::identical;
  Status repeats = Status::passed;  ///< The runs against each other.
  std::vector<Group> groups;
  std::vector<Value> each;
  std::map<std::string, std::string> named_files;  ///< A digest of each that the command names, and no run wrote.
  std::optional<std::string> error;                ///< Why the runs could not be finished.
  std::optional<double> rate_ruled_out;
  std::optional<Inquiry> inquiry;
  std::optional<std::vector<std::string>> torch_warnings;
  LeftOut left_out;
  hardware::Devices devices;
  std::optional<Machine> machine;
  std::optional<BaselineCheck> baseline;
  render::Pictures pictures;

  [[nodiscard]] Status status() const {
    if (error) return Status::error;
    return std::max(repeats, baseline && !baseline->matches && !baseline->updated ? Status::failed : Status::passed);
  }
};

/// Standard output's name among the outputs.
constexpr const char* kStdout = "{stdout}";
[[nodiscard]] inline std::string output_in_words(const std::string& name) {
  return name == kStdout ? "standard output" : name;
}

/// For a result that has one.
void describe_inquiry(const Result& result, render::Document& page);
[[nodiscard]] render::Document describe(const Result& result);
[[nodiscard]] render::Report report_of(const Result& result);
/// Errors name the file.
[[nodiscard]] Result read_result(const fs::path& path);

}  // namespace ordito::run
