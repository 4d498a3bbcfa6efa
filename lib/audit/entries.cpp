#include "audit/entries.hpp"

#include <unistd.h>

#include <cstring>

namespace ordito::audit {

void Entries::push_back(const Entry& entry) {
  constexpr std::size_t kMostInMemory = 1 << 18;
  ++counts_[static_cast<std::size_t>(entry.status)];
  recent_ += json_text(json_of(entry));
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

Entry Entries::operator[](std::size_t i) const {
  const std::size_t start = i == 0 ? 0 : ends_[i - 1];
  if (start >= stored_)
    return from_json<Entry>(parse_json(std::string_view(recent_).substr(start - stored_, ends_[i] - start)));
  std::string text(ends_[i] - start, '\0');
  if (pread(fileno(file_.get()), text.data(), text.size(), static_cast<off_t>(start)) != std::ssize(text)) {
    fail("cannot read a temporary file: {}", std::strerror(errno));
  }
  return from_json<Entry>(parse_json(text));
}

}  // namespace ordito::audit
