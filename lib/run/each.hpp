// --each: tells a result's dependence on a value from its drift under one.
#pragma once

#include "run/result.hpp"

namespace ordito::run {

/// Throws unless the command uses the name.
void check_each(const Options& options);

/// "run 3", and with --each "run 3 (batch=7)".
[[nodiscard]] std::string run_name(const Options& options, std::size_t number);

/// The values whose runs fail the gate among themselves.
[[nodiscard]] std::vector<std::string> drifting_values(const Result& result);
/// Whether values differ from each other by a graver kind than any does from itself.
[[nodiscard]] bool depends_on_value(const Result& result);

void describe_values(const Result& result, render::Document& page);

}  // namespace ordito::run
