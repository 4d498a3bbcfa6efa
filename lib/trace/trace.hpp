// `ordito trace`: runs a CUDA program once, and says which of its kernels vary.
#pragma once

#include <set>

#include "base/console.hpp"
#include "demangled.hpp"
#include "presets/presets.hpp"
#include "process/child.hpp"
#include "reasons.hpp"
#include "render/report.hpp"
#include "replay/difference.hpp"

namespace ordito::trace {

struct Options : presets::Choice {
  static constexpr double kPatience = 10;

  std::vector<std::string> command;
  std::vector<std::string> ignored;  ///< POSIX extended regular expressions.
  std::optional<double> patience;    ///< Seconds to wait for a kernel.
};

/// From the best to the worst.
enum class Verdict { repeats, unchecked, varies, miscured };

constexpr auto names_of(Verdict /*unused*/) { return std::array{"repeats", "unchecked", "varies", "miscured"}; }

/// What the presets `atomics` and `order` make of a kernel.
enum class Cure { unknown, twin, order, none, no_ptx };

constexpr auto names_of(Cure /*unused*/) { return std::array{"unknown", "twin", "order", "none", "no-ptx"}; }

struct Variation {
  replay::Kind kind = replay::Kind::unknown;
  std::uint64_t words = 0;
  bool is_partial = false;
  std::optional<std::string> type;  ///< With `size`, for noise.
  std::optional<double> size;
  double seconds = 0;  ///< Into the run, when it was first seen.
  std::string where;
  std::vector<std::string> callers;  ///< From the innermost.
  std::string autograd_node;
  std::string advice;
  std::optional<std::string> preset;  ///< The one that the advice names.
  Cure cure = Cure::unknown;
  protocol::Note left;  ///< What that leaves as it is, and why.
};

/// All the kernels of one name, in any process.
struct Kernel {
  std::string name;
  std::string library;
  std::uint64_t launches = 0;
  std::uint64_t replayed = 0;  ///< Launches.
  std::uint64_t replays = 0;
  Verdict verdict = Verdict::repeats;
  std::optional<std::string> reason = {};  ///< Why it is unchecked, or how far its twin is from it.
  std::optional<Variation> variation = {};
  double first_seconds = 0;
  double last_seconds = 0;
  std::vector<double> replayed_seconds = {};
  bool is_graph = false;  ///< It stands for a whole graph.
};

/// A library that chooses kernels by timing them.
struct Tuner {
  std::string name;
  std::string where;
};

struct Findings {
  std::vector<Kernel> kernels;  ///< The worst first, and then as they were first launched.
  std::set<std::string> ignored;
  std::set<std::string> faults;  ///< What kept the trace from seeing everything.
  std::vector<Tuner> tuners;
  std::size_t processes = 0;  ///< That used CUDA.

  [[nodiscard]] std::size_t count(Verdict verdict) const {
    return std::ranges::count(kernels, verdict, &Kernel::verdict);
  }
};

struct Result {
  Options options;
  Findings found = {};
  std::optional<std::string> error = {};  ///< How the command failed.
  double seconds = 0;

  [[nodiscard]] Status status() const;
};

/// Throws unless it is a pattern that `Options::ignored` takes.
void check_pattern(const std::string& pattern);

/// A trace of what is started under its conditions.
class Recording {
 public:
  /// Throws if this build or machine cannot trace.
  explicit Recording(const Options& options);

  [[nodiscard]] const process::Conditions& conditions() const { return conditions_; }
  [[nodiscard]] double seconds() const;
  /// What was found so far. Looking the callers up takes a moment.
  [[nodiscard]] Findings read(bool with_callers) const;

 private:
  const Options& options_;
  TemporaryFolder folder_;
  process::Conditions conditions_;
  double start_;
};

/// An interrupt stops the command, and what was found by then is returned.
[[nodiscard]] Result perform(const Options& options, Console& console);

void map_json(JsonForm& form, Kernel& kernel);
void describe_culprit(const Kernel& kernel, render::Document& page);
/// Which libraries time their kernels, and where.
[[nodiscard]] std::string describe_tuners(const Findings& found);
using inject::short_name;
[[nodiscard]] render::Report report_of(const Result& result);

}  // namespace ordito::trace
