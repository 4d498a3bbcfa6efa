#include "audit/journal.hpp"

#include <fcntl.h>

#include <cstring>

#include "base/digest.hpp"

namespace ordito::audit {
namespace {

/// The program holds all the kernels and readers.
std::string this_build() { return digest(Bytes(Descriptor(open("/proc/self/exe", O_RDONLY | O_CLOEXEC)))); }

}  // namespace

Journal::Journal(const fs::path& path, const Plan& plan, bool resume)
    : path_(path), settings_(json_text(Json::array({this_build(), json_of(plan)}))) {
  std::ifstream in(path, std::ios::binary);
  std::streamoff offset = 0;
  for (std::string line; resume && std::getline(in, line); offset += std::ssize(line) + 1) {
    Json note;
    try {
      note = parse_json(line);
    } catch (const Error&) {
      continue;  // An interrupt cut the line short, so its file is done again.
    }
    if (note.contains("key") && note["key"].is_string() && note.contains("entry")) offsets_[note["key"]] = offset;
  }
  out_.open(path, std::ios::binary | (resume ? std::ios::app : std::ios::trunc));
  if (offset > 0) out_ << '\n';
  if (!out_) fail("cannot write {}: {}", path.string(), std::strerror(errno));
}

std::string Journal::key(const std::string& path, const std::string& contents_digest) const {
  return digest(settings_ + contents_digest + path);
}

std::optional<Entry> Journal::find(const std::string& path, const std::string& contents_digest) const {
  const auto found = offsets_.find(key(path, contents_digest));
  if (found == offsets_.end()) return std::nullopt;
  std::ifstream in(path_, std::ios::binary);
  std::string line;
  std::getline(in.seekg(found->second), line);
  return at_place(path_, [&] { return from_json<Entry>(std::move(parse_json(line)["entry"])); });
}

void Journal::add(const std::string& path, const std::string& contents_digest, const Entry& entry) {
  out_ << json_text({{"key", key(path, contents_digest)}, {"entry", json_of(entry)}}) << std::endl;
  if (!out_) fail("cannot write {}: {}", path_.string(), std::strerror(errno));
}

}  // namespace ordito::audit
