#include "trace/callers.hpp"

#include <re2/re2.h>

#include "base/text.hpp"
#include "process/interrupt.hpp"

namespace ordito::trace {
namespace {

constexpr std::size_t kMostCallers = 12;

std::string place_of(const std::string& file, const std::string& line) {
  std::error_code ignored;
  const fs::path near = fs::path(file).lexically_relative(fs::current_path(ignored));
  const std::size_t packages = file.rfind("-packages/");
  if (packages != std::string::npos) return file.substr(file.find('/', packages) + 1) + ":" + line;
  return (near.empty() || *near.begin() == ".." ? file : near.string()) + ":" + line;
}

}  // namespace

std::vector<Caller> looked_up(std::span<const NativeFrame> frames) {
  const TemporaryFolder folder;
  process::Launch launch{{"addr2line", "-a", "-C", "-f", "-i", "-e", frames[0].object},
                         ".",
                         folder.path() / "out",
                         folder.path() / "errors"};
  launch.timeout = 20;
  std::vector<Caller> bare;
  for (const NativeFrame& frame : frames) {
    launch.command.push_back(fmt::format("{:#x}", frame.offset));
    bare.push_back(
        {"", fmt::format("{}+{:#x}", fs::path(frame.object).filename().string(), frame.offset), false, bare.size()});
  }
  try {
    if (process::is_interrupted() || process::run_child(launch).exit_code != 0) return bare;
  } catch (const Error&) {
    return bare;  // It is not installed.
  }
  const Bytes answer(launch.standard_output);
  const std::vector<std::string_view> lines = split_lines(answer.view());
  std::vector<Caller> found;
  std::size_t addresses = 0;
  for (std::size_t i = 0; i + 1 < lines.size(); i += 2) {
    if (lines[i].starts_with("0x")) {
      ++addresses;
      ++i;
    }
    if (addresses == 0 || addresses > bare.size() || i + 1 == lines.size()) return bare;
    Caller& caller = found.emplace_back(bare[addresses - 1]);
    if (!lines[i].starts_with("??")) caller.function = trimmed(lines[i]);
    if (std::string file, line; RE2::PartialMatch(lines[i + 1], R"(^(.*):([1-9]\d*))", &file, &line)) {
      caller.place = place_of(file, line);
      caller.is_users = !RE2::PartialMatch(
          file,
          R"(^/usr/(include|lib)/|-packages/|\.stub\.c$|/include/+(cccl|cub|thrust|cuda|crt|oneapi|tbb|c\+\+)[/_])");
    }
  }
  return found;
}

namespace {

/// The static runtime, and the stubs that nvcc makes for a kernel.
bool is_plumbing(const std::string& function, const std::string& kernel) {
  return short_name(function) == short_name(kernel) ||
         RE2::PartialMatch(function,
                           R"(^([^\s(]+ )?(cuda[A-Z]|__cuda|libcudart_static|__device_stub|__wrapper__device_stub))");
}

void find_native_callers(std::span<const NativeFrame> frames, const std::string& kernel, Variation& variation) {
  while (!frames.empty() && (variation.callers.size() < kMostCallers || variation.where.empty())) {
    std::size_t count = 1;
    while (count < frames.size() && frames[count].object == frames[0].object) ++count;
    if (fs::path(frames[0].object).filename().string().starts_with("libc.so")) break;
    for (const auto& [function, place, is_users, frame] : looked_up(frames.first(count))) {
      if (is_plumbing(function, kernel)) {
        variation.callers.clear();
        variation.where.clear();
        continue;
      }
      variation.callers.push_back(
          function.empty() ? place : (function.size() > 80 ? short_name(function) : function) + " at " + place);
      if (is_users && variation.where.empty()) variation.where = variation.callers.back();
    }
    frames = frames.subspan(count);
  }
  if (variation.where.empty() && !variation.callers.empty()) variation.where = variation.callers[0];
}

}  // namespace

void find_callers(const Stacks& stacks, const std::string& kernel, Variation& variation) {
  for (const NativeFrame& frame : stacks.native) {
    // torch::autograd::generated::NAME::apply, or the function beside it that does its work.
    if (RE2::PartialMatch(frame.symbol,
                          R"(^_ZN5torch8autograd(?:9generatedL?)?\d+([A-Z]\w*?Backward\d?)(?:5apply|_apply))",
                          &variation.autograd_node))
      break;
  }
  if (stacks.python.empty()) find_native_callers(stacks.native, kernel, variation);
  for (const PythonFrame& frame : stacks.python) {
    const std::string place = place_of(frame.file, std::to_string(frame.line));
    variation.callers.push_back(frame.function + " at " + place);
    // Libraries also generate code in temporary folders, so a file under the working folder comes first.
    if (frame.is_users && (variation.where.empty() || (variation.where.starts_with('/') && !place.starts_with('/'))))
      variation.where = place;
  }
  if (variation.where.empty() && !stacks.python.empty()) variation.where = variation.callers[0];
  variation.callers.resize(std::min(variation.callers.size(), kMostCallers));
}

}  // namespace ordito::trace
