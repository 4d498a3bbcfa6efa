#pragma once

#include "diff/diff.hpp"
#include "presets/presets.hpp"
#include "render/secrets.hpp"

namespace ordito::run {

enum class Vary { threads, clock, timezone, locale, listing, cpu_features, heap, all, input_order, input_pose };

constexpr auto names_of(Vary /*unused*/) {
  return std::array{"threads",      "clock", "timezone", "locale",      "listing",
                    "cpu-features", "heap",  "all",      "input-order", "input-pose"};
}

/// --each: something that should not matter.
struct Each {
  std::string name;
  std::vector<std::string> values;

  /// From NAME=A,B,C.
  [[nodiscard]] static Each parse(const std::string& text);
  [[nodiscard]] std::string mark() const { return "{" + name + "}"; }
  /// The name may show that a value is a secret.
  [[nodiscard]] std::string masked(const std::string& value) const {
    return render::masked(name + "=" + value).substr(name.size() + 1);
  }
};

struct Options : presets::Choice {
  static constexpr double kLinger = 5;

  std::vector<std::string> command;
  std::vector<std::string> outputs;
  std::string input;  ///< A mesh, of which each run gets a copy.
  std::string directory = ".";
  std::string prepare;  ///< For a shell, before each run.
  std::size_t runs = 8;
  bool no_stdout = false;
  std::optional<double> timeout;
  /// Seconds to wait for processes that outlive the command. Unless it is given, a job that must be stopped is an
  /// error.
  std::optional<double> linger;
  bool why = false;
  std::vector<Vary> vary;
  std::optional<Each> each;
  std::string keep;
  std::string baseline;
  bool update_baseline = false;
  std::vector<fs::path> baseline_files;  ///< Resolved. Another update may write them meanwhile.
  diff::Options diff;

  /// `runs` for each value of `each`.
  [[nodiscard]] std::size_t all_runs() const { return runs * (each ? each->values.size() : 1); }

  [[nodiscard]] bool command_has(std::string_view mark) const {
    return std::ranges::any_of(command, [&](const std::string& word) { return word.find(mark) != std::string::npos; });
  }
  /// Of the machine's conditions.
  [[nodiscard]] bool varies(Vary what) const {
    return std::ranges::count(vary, what) + std::ranges::count(vary, Vary::all) > 0;
  }
};

void map_json(JsonForm& form, Options& options);

/// For a report.
inline void mask_secrets(Options& options) {
  options.command = render::masked(options.command);
  options.prepare = render::masked(options.prepare);
  if (options.each) {
    for (std::string& value : options.each->values) value = options.each->masked(value);
  }
  options.diff.mask_secrets();
}

}  // namespace ordito::run
