// The settings that diff and run share.
#pragma once

#include "bindings.hpp"
#include "diff/convert.hpp"
#include "diff/diff.hpp"

namespace ordito::app {

inline void add_tolerances(Settings& settings, diff::Options& options) {
  using Type = Setting::Type;
  using diff::Kind;
  const auto allowed = [](const std::string& text) {
    return to_one_of<Kind>(text, {Kind::metadata, Kind::reordered, Kind::noise, Kind::retriangulated});
  };
  settings.add({"allow", "--allow", Type::words, "LIST",
                "Kinds that pass, of metadata, reordered, noise, retriangulated", parsed_into(options.allow, allowed)});
  settings.add({"geometry_only", "--geometry-only", Type::flag, "", "Of meshes, compare only positions and connections",
                into(options.tolerance.geometry_only)});
  const auto pattern = [](const std::string& text) { return diff::check_pattern(text), text; };
  settings.add({"ignore", "--ignore", Type::list, "GLOB", "Leave out these files of a folder or archive; repeatable",
                into(options.ignore.files)});
  settings.add({"ignore_field", "--ignore-field", Type::list, "REGEX",
                "Leave out keys, columns, properties and tensors by name; repeatable",
                parsed_into(options.ignore.fields, pattern)});
  settings.add({"ignore_lines", "--ignore-lines", Type::list, "REGEX", "Leave out lines of plain text; repeatable",
                parsed_into(options.ignore.lines, pattern)});
  const auto converter = [](const std::string& text) { return diff::check_converter(text), text; };
  settings.add({"convert", "--convert", Type::list, "GLOB=COMMAND",
                "Compare what COMMAND makes of {in} in {out}; repeatable", parsed_into(options.convert, converter)});
  settings.add({"abs", "--abs", Type::value, "X", "Absolute tolerance (default: 1e-5 of the data's scale)",
                size_into(options.tolerance.absolute)});
  settings.add({"rel", "--rel", Type::value, "X", "Tolerance relative to the larger of two values",
                size_into(options.tolerance.relative)});
  settings.add({"ulps", "--ulps", Type::value, "N", "Tolerance in units of the last place",
                count_into(options.tolerance.ulps, 0, UINT64_MAX)});
}

}  // namespace ordito::app
