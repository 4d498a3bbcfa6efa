#include "process/record.hpp"

#include <fcntl.h>
#include <unistd.h>

#include "base/digest.hpp"

namespace ordito::process {

static void map_json(JsonForm& form, Medium& medium) {
  form("path", medium.path);
  form("device", medium.device);
  form("inode", medium.inode);
  form("products", medium.products);
}

static void map_json(JsonForm& form, Product& product) {
  form("step", product.step);
  form("medium", product.medium);
  form("first_write", product.first_write);
  form("last_write", product.last_write);
  form("is_seen", product.is_seen);
}

static void map_json(JsonForm& form, Input& input) {
  form("medium", input.medium);
  form("first_read", input.first_read);
  form("last_read", input.last_read);
}

static void map_json(JsonForm& form, Step& step) {
  form("command", step.command);
  form("parent", step.parent);
  form("start", step.start);
  form("environment", step.environment);
  form("inputs", step.inputs);
  form("has_hidden_inputs", step.has_hidden_inputs);
  form("program", step.program);
  form("is_static", step.is_static);
  form("largest_draw", step.largest_draw);
  form("most_at_once", step.most_at_once);
  form("files", step.files);
}

static void map_json(JsonForm& form, Record& record) {
  form("steps", record.steps);
  form("media", record.media);
  form("products", record.products);
  form("has_threads", record.has_threads);
}

std::string state_of(const std::string& path) {
  std::string start(1 << 16, '\0');
  const Descriptor file(open(path.c_str(), O_RDONLY | O_NONBLOCK | O_CLOEXEC));
  start.resize(std::max<ssize_t>(read(file.number(), start.data(), start.size()), 0));
  return digest(start) + std::to_string(lseek(file.number(), 0, SEEK_END));
}

void write_record(Record& record, const fs::path& folder) {
  write_file(folder / "record", to_cbor(JsonForm::encode(record, JsonForm::Way::write)));
}

Record read_record(const fs::path& folder) {
  if (!fs::exists(folder / "record")) fail("the record of the run could not be written");
  return from_json<Record>(from_cbor(Bytes(folder / "record").view()));
}

}  // namespace ordito::process
