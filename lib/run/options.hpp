#pragma once

#include "diff/diff.hpp"

namespace ordito::run {

enum class Preset { none, torch };

constexpr auto names_of(Preset /*unused*/) { return std::array{"", "torch"}; }

struct Options {
  static constexpr double kLinger = 5;

  std::vector<std::string> command;
  std::vector<std::string> outputs;
  std::string directory = ".";
  std::size_t runs = 8;
  bool no_stdout = false;
  std::optional<double> timeout;
  /// Seconds to wait for processes that outlive the command. Unless it is given, a job that must be stopped is an
  /// error.
  std::optional<double> linger;
  bool why = false;
  Preset preset = Preset::none;
  Seed seed = {1234};  ///< For the preset. With none it seeds nothing.
  std::string keep;
  std::string baseline;
  diff::Options diff;
};

}  // namespace ordito::run
