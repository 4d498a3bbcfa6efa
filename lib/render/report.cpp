#include "render/report.hpp"

#include "render/secrets.hpp"

namespace ordito::render {
namespace {

constexpr int kSchema = 1;

}  // namespace

const char* this_version() { return ORDITO_VERSION; }

Report::Report(const std::string& command, Status status, Json members, Document for_people)
    : json{{"schema", kSchema},
           {"command", command},
           {"passed", status == Status::passed},
           {"status", name_of(status)},
           {"version", this_version()}},
      document(std::move(for_people)) {
  for (auto& [key, value] : members.get_ref<Json::object_t&>()) json[key] = std::move(value);
  document.title = "ordito " + shown(command);
  document.status = status;
  remove_secrets(*this);
}

SavedReport read_report(const fs::path& path, const std::function<void(Json)>& take_input) {
  SavedReport report;
  const auto check_schema = [](const Json& schema) {
    if (schema != kSchema)
      fail("it has schema {}, and this version reads schema {}", json_text(schema).substr(0, 20), kSchema);
  };
  std::string key;
  const auto divert_inputs = [&](int depth, Json::parse_event_t event, Json& value) {
    if (depth == 1 && event == Json::parse_event_t::key) key = value;
    if (depth == 1 && event == Json::parse_event_t::value && key == "schema") check_schema(value);
    const bool in_inputs = key == "inputs";
    report.has_inputs = report.has_inputs || in_inputs;
    if (!in_inputs || depth != 2 || event != Json::parse_event_t::object_end) return true;
    if (take_input) take_input(std::move(value));
    return false;
  };
  Json& members = report.members = parse_json<Json>(Bytes(path).view(), divert_inputs);
  if (!members.contains("schema") || !members.contains("command")) fail("it is not an ordito report");
  check_schema(members["schema"]);
  report.command = from_json<std::string>(members["command"]);
  return report;
}

}  // namespace ordito::render
