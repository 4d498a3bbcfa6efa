#include "replay/journal.hpp"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <cstring>

#include "replay/machine.hpp"

namespace ordito::replay {
namespace {

constexpr std::size_t kMostKernels = std::size_t{1} << 22;

[[noreturn]] void refuse() { throw Obstacle(std::string("the trace cannot be written: ") + std::strerror(errno)); }

}  // namespace

Journal::Journal(const std::string& folder) : path_(folder + "/XXXXXX.log") {
  log_ = mkostemps(path_.data(), 4, O_APPEND | O_CLOEXEC);
  if (log_ < 0) refuse();
  counts_file_ = open((path_.substr(0, path_.size() - 3) + "counts").c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0600);
  void* mapping = mmap(nullptr, kMostKernels * sizeof(Count), PROT_READ | PROT_WRITE, MAP_SHARED, counts_file_, 0);
  if (mapping == MAP_FAILED) refuse();
  counts_ = static_cast<Count*>(mapping);
}

Journal::~Journal() {
  munmap(counts_, kMostKernels * sizeof(Count));
  close(counts_file_);
  close(log_);
}

std::size_t Journal::add_kernel(const std::string& name, const std::string& library) {
  if (kernels_ == kMostKernels) throw Obstacle("the program is past the limit of 4 million kernels");
  if (const Count none{};
      pwrite(counts_file_, &none, sizeof none, static_cast<off_t>(kernels_ * sizeof none)) != sizeof none)
    refuse();
  write("kernel", kernels_, {name, library});
  return kernels_++;
}

void Journal::count_launch(std::size_t id, double time) {
  Count& count = counts_[id];
  count = {count.launches + 1, count.launches == 0 ? time : count.first, time};
}

void Journal::write(const char* event, std::size_t id, std::initializer_list<std::string> fields) const {
  std::string line = event + ("\t" + std::to_string(id));
  for (std::string field : fields) {
    std::ranges::replace_if(
        field, [](char c) { return c == '\t' || c == '\n' || c == '\r'; }, ' ');
    line += "\t" + field;
  }
  line += '\n';
  if (::write(log_, line.data(), line.size()) != std::ssize(line)) refuse();
}

std::string text_of(double number) {
  std::array<char, 32> text{};
  return {text.data(), std::to_chars(text.data(), text.data() + text.size(), number).ptr};
}

}  // namespace ordito::replay
