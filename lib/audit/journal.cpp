#include "audit/journal.hpp"

#include <cstring>

#include "base/digest.hpp"

namespace ordito::commands {

Journal::Journal(const fs::path& path, const Json& settings, bool resume)
    : path_(path), settings_(json_text(settings)) {
  std::ifstream in(path, std::ios::binary);
  std::streamoff offset = 0;
  for (std::string line; resume && std::getline(in, line); offset += std::ssize(line) + 1) {
    // The line that an interrupt cut short does not parse, and its file is done again.
    const Json note = Json::parse(line, nullptr, false);
    if (note.contains("key") && note["key"].is_string() && note.contains("entry")) offsets_[note["key"]] = offset;
  }
  out_.open(path, std::ios::binary | (resume ? std::ios::app : std::ios::trunc));
  if (offset > 0) out_ << '\n';
  if (!out_) fail("cannot write {}: {}", path.string(), std::strerror(errno));
}

std::string Journal::key(const std::string& path, const std::string& contents_digest) const {
  return digest(settings_ + contents_digest + path);
}

std::optional<Json> Journal::find(const std::string& path, const std::string& contents_digest) const {
  const auto found = offsets_.find(key(path, contents_digest));
  if (found == offsets_.end()) return std::nullopt;
  std::ifstream in(path_, std::ios::binary);
  Json note;
  in.seekg(found->second) >> note;
  return std::optional<Json>(std::in_place, std::move(note["entry"]));
}

void Journal::add(const std::string& path, const std::string& contents_digest, const Json& entry) {
  out_ << json_text({{"key", key(path, contents_digest)}, {"entry", entry}}) << std::endl;
  if (!out_) fail("cannot write {}: {}", path_.string(), std::strerror(errno));
}

}  // namespace ordito::commands
