#pragma once

#include <map>

#include "base/share.hpp"
#include "formats/source.hpp"
#include "hardware/devices.hpp"

namespace ordito::audit {

enum class Modes { on, off, both };
enum class FailOn { broken, any, never };
enum class Requirement { closed, manifold, oriented, clean, solid };

constexpr auto names_of(Modes /*unused*/) { return std::array{"on", "off", "both"}; }
constexpr auto names_of(FailOn /*unused*/) { return std::array{"broken", "any", "never"}; }
constexpr auto names_of(Requirement /*unused*/) {
  return std::array{"closed", "manifold", "oriented", "clean", "solid"};
}

/// The options that a report stores as they are.
struct Settings {
  std::size_t runs = 16;
  Seed seed = {1234};  ///< With none, each run draws its own.
  std::size_t samples = 100'000;
  formats::ObjReader obj_reader = formats::ObjReader::ordito;
  std::optional<kernels::Dtype> dtype;  ///< With none, a mesh that float32 would deform is read in float64.
  FailOn fail_on = FailOn::broken;
  std::vector<Requirement> require;
  std::vector<std::string> ignore;   ///< Globs.
  std::vector<std::string> convert;  ///< GLOB=COMMAND.

  [[nodiscard]] kernels::Dtype usual_dtype() const { return dtype.value_or(kernels::Dtype::float32); }
};

struct Options : Settings {
  static constexpr std::size_t kRandomGroups = 16;

  std::string command = "audit";
  std::vector<std::string> inputs;                    ///< Meshes and folders.
  std::vector<const kernels::Operation*> operations;  ///< None gives those that run by default.
  bool all_operations = false;
  bool no_operations = false;
  std::vector<hardware::DeviceId> devices;
  Modes modes = Modes::both;
  std::map<const kernels::Operation*, std::optional<Modes>> own_modes;  ///< These override `modes`.

  std::string values;
  std::string index;
  std::optional<std::size_t> random;
  std::optional<std::size_t> groups;

  std::string save;
  std::string baseline;
  std::optional<Share> shard;
  fs::path journal;  ///< Where finished files are noted; may be empty.
  bool resume = false;
  bool pictures = false;

  [[nodiscard]] bool on_arrays() const { return !values.empty() || random; }
};

}  // namespace ordito::audit
