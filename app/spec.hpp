// Specs: a command's settings as YAML.
#pragma once

#include "settings.hpp"

namespace ordito::app {

/// Nested keys become dotted ones. Errors give the file and line.
[[nodiscard]] std::vector<Assignment> read_spec(const std::string& path);

struct JobSpec {
  std::string name;
  std::string origin;
  std::vector<Assignment> assignments;
};

struct JobSpecs {
  std::vector<Assignment> defaults;
  std::vector<JobSpec> jobs;
};

/// Reads an ordito.yaml.
[[nodiscard]] JobSpecs read_jobs(const std::string& path);

[[nodiscard]] Values parse_yaml_list(const std::string& text);

/// Every setting that has a value, defaults included, so that the spec repeats the command from any folder.
[[nodiscard]] std::string resolved_spec(const Settings& settings);

}  // namespace ordito::app
