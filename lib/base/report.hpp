// What a command found, with its verdicts decided. Every format is made from this.
#pragma once

#include <cstdio>
#include <memory>
#include <optional>

#include "base/error.hpp"
#include "base/files.hpp"
#include "base/json.hpp"

namespace ordito {

/// The value is the command's exit code.
enum class Status { passed = 0, failed = 1, error = 2 };

[[nodiscard]] const char* name_of(Status status);
[[nodiscard]] Status status_of(const Json& object);
/// Sets "passed" and "status".
void set_status(Json& object, Status status);

/// A list that moves to a temporary file once it is long, so that memory does not grow with a dataset.
class JsonList {
 public:
  void push_back(const Json& item);
  [[nodiscard]] std::size_t size() const { return ends_.size(); }
  [[nodiscard]] Json operator[](std::size_t i) const;

 private:
  std::vector<std::size_t> ends_;
  std::size_t stored_ = 0;  ///< Bytes in the file. Those after them are in `recent_`.
  std::string recent_;
  std::shared_ptr<std::FILE> file_;
};

struct Report {
  /// Starts with the keys that every report has.
  explicit Report(const std::string& command);

  Json head;
  std::optional<JsonList> inputs;  ///< An audit's entries.
  Json pictures = Json::array();   ///< For the HTML page alone.
};

/// Reads a saved JSON report. Errors name the file.
[[nodiscard]] Report read_report(const fs::path& path);

/// Runs `work`, which looks into a saved report, and turns a missing or mistyped key into an error that names it.
template <class Work>
auto in_saved_report(const fs::path& path, const Work& work) {
  try {
    return work();
  } catch (const Json::exception& error) {
    fail("{}: not a whole ordito report: {}", path.string(), json_fault(error));
  }
}

}  // namespace ordito
