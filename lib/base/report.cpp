#include "base/report.hpp"

#include <unistd.h>

#include <cstring>

namespace ordito {
namespace {

constexpr int kSchema = 1;
constexpr std::array kStatusNames{"passed", "failed", "error"};

}  // namespace

const char* name_of(Status status) { return kStatusNames[static_cast<std::size_t>(status)]; }

Status status_of(const Json& object) {
  const Json& name = object.at("status");
  return name == "passed" ? Status::passed : name == "failed" ? Status::failed : Status::error;
}

void set_status(Json& object, Status status) {
  object["passed"] = status == Status::passed;
  object["status"] = name_of(status);
}

void JsonList::push_back(const Json& item) {
  constexpr std::size_t kMostInMemory = 1 << 18;
  recent_ += json_text(item);
  ends_.push_back(stored_ + recent_.size());
  if (recent_.size() < kMostInMemory) return;
  if (!file_) {
    std::FILE* file = std::tmpfile();
    if (file == nullptr) fail("cannot make a temporary file: {}", std::strerror(errno));
    file_.reset(file, std::fclose);
  }
  if (std::fwrite(recent_.data(), 1, recent_.size(), file_.get()) != recent_.size() || std::fflush(file_.get()) != 0) {
    fail("cannot write a temporary file: {}", std::strerror(errno));
  }
  stored_ += recent_.size();
  recent_.clear();
}

Json JsonList::operator[](std::size_t i) const {
  const std::size_t start = i == 0 ? 0 : ends_[i - 1];
  if (start >= stored_) return Json::parse(std::string_view(recent_).substr(start - stored_, ends_[i] - start));
  std::string text(ends_[i] - start, '\0');
  if (pread(fileno(file_.get()), text.data(), text.size(), static_cast<off_t>(start)) != std::ssize(text)) {
    fail("cannot read a temporary file: {}", std::strerror(errno));
  }
  return Json::parse(text);
}

Report::Report(const std::string& command) : head{{"schema", kSchema}, {"command", command}} {
  set_status(head, Status::passed);
  head["version"] = ORDITO_VERSION;
}

Report read_report(const fs::path& path) {
  return at_place(path, [&] {
    Report report("");
    bool in_inputs = false;
    const auto divert_inputs = [&](int depth, Json::parse_event_t event, Json& value) {
      if (depth == 1 && event == Json::parse_event_t::key) in_inputs = value == "inputs";
      if (in_inputs && !report.inputs) report.inputs.emplace();
      if (!in_inputs || depth != 2 || event != Json::parse_event_t::object_end) return true;
      report.inputs->push_back(value);
      return false;
    };
    report.head = parse_json<Json>(Bytes(path).view(), divert_inputs);
    if (!report.head.contains("schema") || !report.head.contains("command")) fail("it is not an ordito report");
    if (report.head["schema"] != kSchema) {
      fail("it has schema {}, and this version reads schema {}", json_text(report.head["schema"]).substr(0, 20),
           kSchema);
    }
    report.head.erase("inputs");
    return report;
  });
}

}  // namespace ordito
