// A feature's result in the two forms that are written out. It is made at the very end, and nothing reads it but
// writers.
#pragma once

#include "base/files.hpp"
#include "base/json_form.hpp"
#include "render/document.hpp"

namespace ordito::render {

struct Report {
  /// `members` follow the keys that every report has.
  Report(const std::string& command, Status status, Json members, Document for_people);

  Json json;
  Document document;

  // An audit's inputs, which are made one at a time, as there may be too many for memory.
  std::size_t input_count = 0;
  std::function<Json(std::size_t)> input;
};

template <class Result>
[[nodiscard]] Json members_of(Result result) {
  return json_of(std::move(result), JsonForm::Way::write_with_marks);
}

struct SavedReport {
  std::string command;
  bool has_inputs = false;
  Json members;  ///< All but the inputs.
};

/// Gives each of an audit's inputs to `take_input`, if there is one, as it is read. Errors do not name the file.
[[nodiscard]] SavedReport read_report(const fs::path& path, const std::function<void(Json)>& take_input = {});

[[nodiscard]] const char* this_version();

}  // namespace ordito::render
