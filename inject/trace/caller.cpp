#include "trace/caller.hpp"

#include <dlfcn.h>
#include <execinfo.h>
#include <pthread.h>

#include <array>
#include <filesystem>
#include <future>
#include <map>
#include <vector>

#include "interpose/objects.hpp"

namespace ordito::embedded {
extern const char* const caller_script;
}

namespace ordito::inject {
namespace {

struct Frame {
  void* address;
  std::string object;
  std::uintptr_t offset;
};

Frame frame_at(void* address) {
  Frame frame{address, "", reinterpret_cast<std::uintptr_t>(address) - 1};
  interpose::with_segment_at(frame.offset, [&](const dl_phdr_info& object, const auto& /*segment*/) {
    std::error_code ignored;
    frame.object =
        *object.dlpi_name != 0 ? object.dlpi_name : std::filesystem::read_symlink("/proc/self/exe", ignored).string();
    frame.offset -= object.dlpi_addr;
  });
  return frame;
}

std::string file_name(const std::string& path) { return path.substr(path.rfind('/') + 1); }

std::vector<Frame> frames_outside_cuda(std::size_t most) {
  std::array<void*, 96> addresses{};
  const int count = backtrace(addresses.data(), addresses.size());
  std::vector<Frame> frames;
  for (int i = 0; i < count && frames.size() < most; ++i) {
    Frame frame = frame_at(addresses[i]);
    const std::string name = file_name(frame.object);
    if (!name.empty() && !name.starts_with("libordito_trace") && !name.starts_with("libordito_atomics") &&
        !name.starts_with("libcupti") && !name.starts_with("libcuda.") && !name.starts_with("libcudart"))
      frames.push_back(std::move(frame));
  }
  return frames;
}

/// Captures ask for the same frames again and again.
std::string symbol_at(const Frame& frame) {
  static std::mutex mutex;
  static auto* const kKnown = new std::map<std::pair<std::string, std::uintptr_t>, std::string>;
  const std::scoped_lock lock(mutex);
  const auto [known, is_new] = kKnown->try_emplace({frame.object, frame.offset});
  if (Dl_info info{}; is_new && dladdr(frame.address, &info) != 0 && info.dli_sname != nullptr)
    known->second = info.dli_sname;
  return known->second;
}

template <class Function>
Function* python(const char* name) {
  return reinterpret_cast<Function*>(dlsym(RTLD_DEFAULT, name));
}

std::string in_hexadecimal(std::string_view text) {
  std::string digits;
  for (const unsigned char c : text) digits += {"0123456789abcdef"[c >> 4], "0123456789abcdef"[c & 15]};
  return "bytes.fromhex('" + digits + "')";
}

}  // namespace

std::string calling_library() {
  const std::vector<Frame> frames = frames_outside_cuda(1);
  return frames.empty() ? "" : file_name(frames[0].object);
}

void note_python_callers(const replay::Journal& journal, std::size_t id) {
  const auto is_running = python<int()>("Py_IsInitialized");
  if (is_running == nullptr || is_running() == 0) return;
  const std::string source =
      embedded::caller_script + ("try: note_stack(" + in_hexadecimal(journal.path()) + ", " + std::to_string(id) +
                                 ", " + std::to_string(pthread_self()) + ")\nexcept Exception: pass\n");
  const auto run = [line = "exec(compile(" + in_hexadecimal(source) + ", '<ordito>', 'exec'), {})"] {
    const int state = python<int()>("PyGILState_Ensure")();
    // A collection here could free the program's GPU memory unseen, or break a capture.
    const auto stop_collecting = python<int()>("PyGC_Disable");
    const bool collects = stop_collecting != nullptr && stop_collecting() != 0;
    python<int(const char*, void*)>("PyRun_SimpleStringFlags")(line.c_str(), nullptr);
    if (collects) python<int()>("PyGC_Enable")();
    python<void(int)>("PyGILState_Release")(state);
  };
  if (python<int()>("PyGILState_Check")() != 0) return run();
  // Whoever holds Python's lock may be waiting for one that this thread holds, so another thread asks for it.
  std::packaged_task<void()> task(run);
  const std::future<void> done = task.get_future();
  std::thread(std::move(task)).detach();
  done.wait_for(std::chrono::seconds(2));
}

void note_callers(const replay::Journal& journal, std::size_t id) {
  for (const Frame& frame : frames_outside_cuda(48)) {
    journal.write("native", id, {frame.object, std::to_string(frame.offset), symbol_at(frame)});
  }
  note_python_callers(journal, id);
}

}  // namespace ordito::inject
