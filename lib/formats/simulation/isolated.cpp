#include "formats/simulation/isolated.hpp"

#include <fcntl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <cstring>

#include "base/error.hpp"

namespace ordito::formats {
namespace {

enum class Tag : std::uint64_t { message, error, unsupported };

struct Message {
  Tag tag;
  std::uint64_t size;
};

[[noreturn]] void serve(int descriptor, std::size_t seconds, const std::function<void(const Send&)>& work) {
  const rlimit time{seconds, seconds};
  const rlimit none{0, 0};
  setrlimit(RLIMIT_CPU, &time);
  setrlimit(RLIMIT_CORE, &none);
  FILE* pipe = fdopen(descriptor, "w");
  const auto send = [pipe](Tag tag, std::string_view bytes) {
    const Message header{tag, bytes.size()};
    if (std::fwrite(&header, sizeof header, 1, pipe) != 1) _exit(1);
    if (!bytes.empty() && std::fwrite(bytes.data(), bytes.size(), 1, pipe) != 1) _exit(1);
  };
  try {
    work([&](std::string_view message) { send(Tag::message, message); });
  } catch (const Unsupported& error) {
    send(Tag::unsupported, error.what());
  } catch (const std::bad_alloc&) {
    send(Tag::error, "out of memory");
  } catch (const std::exception& error) {
    send(Tag::error, error.what());
  }
  std::fflush(pipe);
  _exit(0);
}

}  // namespace

Isolated::Isolated(std::string library, std::size_t seconds, const std::function<void(const Send&)>& work)
    : library_(std::move(library)) {
  std::array<int, 2> ends{};
  if (pipe2(ends.data(), O_CLOEXEC) != 0) fail("cannot make a pipe: {}", std::strerror(errno));
  fcntl(ends[1], F_SETPIPE_SZ, 1 << 20);
  pipe_.reset(fdopen(ends[0], "r"));
  child_ = fork();
  if (child_ == 0) {
    close(ends[0]);
    serve(ends[1], seconds, work);
  }
  const int error = errno;
  close(ends[1]);
  if (child_ < 0) fail("cannot make a process for {}: {}", library_, std::strerror(error));
}

Isolated::~Isolated() {
  // If SIGCHLD is ignored, one that has ended is gone, and its number may be another's.
  if (waitpid(child_, nullptr, WNOHANG) != 0) return;
  kill(child_, SIGKILL);
  waitpid(child_, nullptr, 0);
}

void Isolated::read(void* bytes, std::size_t size) {
  if (size > 0 && std::fread(bytes, size, 1, pipe_.get()) != 1)
    fail("{} crashed or hung on it, so it is probably damaged", library_);
}

std::string Isolated::receive() {
  Message header{};
  read(&header, sizeof header);
  std::string bytes(header.size, '\0');
  read(bytes.data(), bytes.size());
  if (header.tag == Tag::unsupported) throw Unsupported(bytes);
  if (header.tag == Tag::error) throw Error(bytes);
  return bytes;
}

}  // namespace ordito::formats
