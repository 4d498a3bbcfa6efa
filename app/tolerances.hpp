// The settings that diff and run share.
#pragma once

#include "base/text.hpp"
#include "bindings.hpp"
#include "diff/convert.hpp"
#include "diff/diff.hpp"

namespace ordito::app {

template <class T, class Parse>
[[nodiscard]] Binding limit_into(compare::Tolerance& tolerance, std::optional<T> compare::Limits::*limit, Parse parse) {
  return {[&tolerance, limit, parse](const std::string& text) {
    const std::size_t equals = text.rfind('=');
    if (equals == 0) fail("expected a name or a glob before the =");
    compare::Limits& limits =
        equals == std::string::npos
            ? static_cast<compare::Limits&>(tolerance)
            : tolerance.named.emplace_back(compare::NamedLimits{{}, std::string(trimmed(text.substr(0, equals)))});
    limits.*limit = parse(std::string(trimmed(std::string_view(text).substr(equals + 1))));
  }};
}

inline void add_tolerances(Settings& settings, diff::Options& options) {
  using Type = Setting::Type;
  const Values kinds{"metadata", "reordered", "noise", "retriangulated", "remeshed"};
  const auto allowed = [kinds](const std::string& text) { return to_enum<diff::Kind>(to_choice(text, kinds)); };
  settings.add({"allow", "--allow", Type::words, "LIST", "Kinds that pass, of " + joined(kinds, ", "),
                offering(kinds, parsed_into(options.allow, allowed))});
  settings.add({"geometry_only", "--geometry-only", Type::flag, "", "Of meshes, compare only positions and connections",
                into(options.tolerance.geometry_only)});
  settings.add({"ignore", "--ignore", Type::list, "GLOB", "Leave out these files of a folder or archive; repeatable",
                into(options.ignore.files)});
  settings.add({"ignore_field", "--ignore-field", Type::list, "REGEX",
                "Leave out keys, columns, properties and tensors by name; repeatable",
                checked_into(options.ignore.fields, diff::check_pattern)});
  settings.add({"ignore_lines", "--ignore-lines", Type::list, "REGEX", "Leave out lines of plain text; repeatable",
                checked_into(options.ignore.lines, diff::check_pattern)});
  settings.add({"apart", "--apart", Type::list, "GLOB",
                "Files or arrays that have nothing to do with the order of others' rows; repeatable",
                into(options.tolerance.apart)});
  settings.add({"convert", "--convert", Type::list, "GLOB=COMMAND",
                "Compare what COMMAND makes of {in} in {out}; repeatable",
                checked_into(options.convert, diff::check_converter)});
  settings.add({"abs", "--abs", Type::list, "[GLOB=]X",
                "Absolute tolerance (default: 1e-5 of its column's scale); with GLOB, for those files or fields",
                limit_into(options.tolerance, &compare::Limits::absolute, to_size)});
  settings.add({"rel", "--rel", Type::list, "[GLOB=]X", "Tolerance relative to the larger of two values",
                limit_into(options.tolerance, &compare::Limits::relative, to_size)});
  const auto to_ulps = [](const std::string& text) { return to_count(text, 0, UINT64_MAX); };
  settings.add({"ulps", "--ulps", Type::list, "[GLOB=]N", "Tolerance in units of the last place",
                limit_into(options.tolerance, &compare::Limits::ulps, to_ulps)});
}

}  // namespace ordito::app
