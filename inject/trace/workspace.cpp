#include "trace/workspace.hpp"

#include <dlfcn.h>

#include <cstdint>
#include <utility>

#include "interpose/rebind.hpp"

namespace ordito::inject {
namespace {

// As in cudnn_graph.h.
constexpr const char* kExecute = "cudnnBackendExecute";
constexpr int kPlanWorkspaceSize = 402;
constexpr int kPackWorkspace = 1003;
constexpr int kInt64 = 3;
constexpr int kPointer = 6;

int (*execute)(void* handle, void* plan, void* pack) = nullptr;
int (*get_attribute)(void* descriptor, int name, int type, std::int64_t most, std::int64_t* count, void* to) = nullptr;

thread_local replay::Span workspace{};

int execute_watched(void* handle, void* plan, void* pack) {
  replay::Span given{};
  std::int64_t count = 0;
  const bool is_known = get_attribute(pack, kPackWorkspace, kPointer, 1, &count, &given.address) == 0 &&
                        get_attribute(plan, kPlanWorkspaceSize, kInt64, 1, &count, &given.bytes) == 0;
  const replay::Span outer = std::exchange(workspace, is_known ? given : replay::Span{});
  const int status = execute(handle, plan, pack);
  workspace = outer;
  return status;
}

}  // namespace

void watch_workspaces() {
  void* cudnn = dlopen("libcudnn.so.9", RTLD_LAZY | RTLD_NOLOAD);
  if (cudnn == nullptr) return;
  execute = reinterpret_cast<decltype(execute)>(dlsym(cudnn, kExecute));
  get_attribute = reinterpret_cast<decltype(get_attribute)>(dlsym(cudnn, "cudnnBackendGetAttribute"));
  if (execute != nullptr && get_attribute != nullptr)
    interpose::rebind({{{kExecute, reinterpret_cast<void*>(&execute_watched)}}, {}});
}

replay::Span current_workspace() { return workspace; }

}  // namespace ordito::inject
