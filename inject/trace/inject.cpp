// Where the driver enters this library, and where CUPTI brings each call of the program's.
#include <cupti.h>
#include <dlfcn.h>
#include <unistd.h>

#include <shared_mutex>

#include "trace/caller.hpp"
#include "trace/calls.hpp"
#include "trace/workspace.hpp"

namespace ordito::inject {
namespace {

struct Hook {
  Handler handler;
  bool has_own_default_stream = false;
};

/// It is never destroyed, since programs call CUDA while they exit.
struct Injection {
  Tracer tracer;
  std::vector<Hook> hooks = {};
  std::shared_timed_mutex gate = {};  ///< Every call that touches memory shares it, and a sample holds it alone.
  std::recursive_mutex mutex = {};    ///< For the tracer, among those that share the gate.
  /// The exact adds allocate their shadows while a twin waits, and those are not the program's memory.
  std::atomic<bool (*)()> is_for_shadows = nullptr;
};

/// This thread's call.
struct Visit {
  bool is_ours = false;  ///< The calls that we make ourselves come here too.
  int depth = 0;
  bool is_skipped = false;
  bool shares_gate = false;
  std::unique_ptr<Sample> sample;
  std::vector<std::size_t> callers_wanted;  ///< Python may run only once the locks are let go.
};

// No destructor, for the same reason.
Visit& visit() {
  thread_local Visit* const kOwn = new Visit;
  return *kOwn;
}

void enter(Injection& all, const Handler& handler, const Call& call) {
  Visit& own = visit();
  all.gate.lock_shared();
  own.shares_gate = true;
  if (handler.before == nullptr && handler.launches == nullptr) return;
  std::unique_lock lock(all.mutex);
  if (handler.before != nullptr) return handler.before(all.tracer, call);
  std::optional<Sample> sample = handler.launches(all.tracer, call);
  own.callers_wanted = std::exchange(all.tracer.callers_wanted, {});
  if (!sample) return;
  lock.unlock();
  all.gate.unlock_shared();
  own.shares_gate = false;
  if (all.gate.try_lock_for(std::chrono::duration<double>(all.tracer.patience))) {
    std::unique_lock alone(all.gate, std::adopt_lock);
    if (all.tracer.prepare(*sample)) {
      own.sample = std::make_unique<Sample>(std::move(*sample));
      alone.release();
      return;
    }
  } else {
    const std::shared_lock shared(all.gate);
    const std::lock_guard again(all.mutex);
    all.tracer.give_up(*sample, "another thread stayed in a CUDA call for longer than --patience");
  }
  all.gate.lock_shared();
  own.shares_gate = true;
}

void leave(Injection& all, const Handler& handler, const Call& call, bool succeeded) {
  Visit& own = visit();
  if (const std::unique_ptr<Sample> sample = std::move(own.sample)) {
    const std::lock_guard alone(all.gate, std::adopt_lock);
    succeeded ? all.tracer.conclude(*sample) : all.tracer.give_up(*sample, "its launch failed");
    if (succeeded && handler.after != nullptr) handler.after(all.tracer, call);
    own.callers_wanted = std::exchange(all.tracer.callers_wanted, {});
  } else if (std::exchange(own.shares_gate, false)) {
    const std::shared_lock shared(all.gate, std::adopt_lock);
    if (handler.after != nullptr && (succeeded || handler.after_failure_too)) {
      const std::lock_guard lock(all.mutex);
      handler.after(all.tracer, call);
    }
  }
  for (const std::size_t id : std::exchange(own.callers_wanted, {})) note_callers(all.tracer.journal, id);
}

void note_resource(Injection& all, CUpti_CallbackId id, const CUpti_ResourceData& data) {
  if (id == CUPTI_CBID_RESOURCE_MODULE_LOADED) {
    // They load a module before anything else.
    if (all.is_for_shadows == nullptr)
      all.is_for_shadows = reinterpret_cast<bool (*)()>(dlsym(RTLD_DEFAULT, protocol::kIsOwnCall));
    const auto& module = *static_cast<const CUpti_ModuleResourceData*>(data.resourceDescriptor);
    return all.tracer.kernels.note_module({module.pCubin, module.cubinSize});
  }
  std::shared_lock shared(all.gate, std::defer_lock);
  if (!visit().shares_gate && !visit().is_ours) shared.lock();
  const std::lock_guard lock(all.mutex);
  all.tracer.forget_context(data.context);
}

/// What the trace loses sight of makes it fail, and never the program.
template <class Work>
void guarded(const replay::Journal& journal, const Work& work) noexcept {
  try {
    work();
  } catch (const std::exception& error) {
    try {
      journal.write("fault", 0, {error.what()});
    } catch (const std::exception&) {
      unlink(journal.path().c_str());  // Counts without their log are a fault too.
    }
  }
}

void CUPTIAPI on_call(void* injection, CUpti_CallbackDomain domain, CUpti_CallbackId id, const void* details) {
  Injection& all = *static_cast<Injection*>(injection);
  if (domain == CUPTI_CB_DOMAIN_RESOURCE)
    return guarded(all.tracer.journal,
                   [&] { note_resource(all, id, *static_cast<const CUpti_ResourceData*>(details)); });
  Visit& own = visit();
  const auto& data = *static_cast<const CUpti_CallbackData*>(details);
  const bool enters = data.callbackSite == CUPTI_API_ENTER;
  if (own.is_ours || (enters ? own.depth++ : own.depth == 0 ? 1 : --own.depth) != 0) return;
  if (const auto is_for_shadows = all.is_for_shadows.load(); enters && is_for_shadows != nullptr && is_for_shadows())
    own.is_skipped = true;
  if (own.is_skipped) {
    own.is_skipped = enters;
    return;
  }
  const Hook& hook = all.hooks[id];
  const Call call{data.functionParams, data.context, hook.has_own_default_stream};
  own.is_ours = true;
  guarded(all.tracer.journal, [&] {
    enters ? enter(all, hook.handler, call)
           : leave(all, hook.handler, call, *static_cast<CUresult*>(data.functionReturnValue) == CUDA_SUCCESS);
  });
  own.is_ours = false;
}

/// PyTorch and JAX bring their own, and two in one process would clash. One that is older than the driver serves.
void* open_cupti() {
  int version = 0;
  CALL(cuDriverGetVersion, &version);
  if (const char* given = std::getenv("ORDITO_CUPTI")) {
    if (void* library = dlopen(given, RTLD_LAZY)) return library;
    throw Obstacle(std::string("ORDITO_CUPTI cannot be loaded: ") + dlerror());
  }
  const char* home = std::getenv("CUDA_HOME");
  const std::string root = home != nullptr ? home : "/usr/local/cuda";
  const std::array<std::string, 6> folders{
      "", "", root + "/lib64/", root + "/extras/CUPTI/lib64/", root + "/lib/", ORDITO_CUPTI_FOLDER "/"};
  for (const std::string& folder : folders) {
    for (int major = version / 1000; major >= 12; --major) {
      const std::string name = folder + "libcupti.so." + std::to_string(major);
      if (void* library = dlopen(name.c_str(), RTLD_LAZY | (&folder == folders.data() ? RTLD_NOLOAD : 0)))
        return library;
    }
  }
  throw Obstacle("libcupti.so." + std::to_string(version / 1000) +
                 " was not found; it comes with the CUDA Toolkit and with PyPI's nvidia-cuda-cupti, and ORDITO_CUPTI "
                 "can name the file");
}

void subscribe(Injection& all) {
  void* cupti = open_cupti();
  const auto take = reinterpret_cast<decltype(&cuptiSubscribe)>(dlsym(cupti, "cuptiSubscribe"));
  const auto enable = reinterpret_cast<decltype(&cuptiEnableCallback)>(dlsym(cupti, "cuptiEnableCallback"));
  const auto name_of = reinterpret_cast<decltype(&cuptiGetCallbackName)>(dlsym(cupti, "cuptiGetCallbackName"));
  if (take == nullptr || enable == nullptr || name_of == nullptr)
    throw Obstacle("the library that was loaded as CUPTI is something else");
  CUpti_SubscriberHandle subscriber = nullptr;
  const CUptiResult result = take(&subscriber, on_call, &all);
  if (result == CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED)
    throw Obstacle("a profiler already holds CUPTI, which serves one at a time");
  const auto check_cupti = [](CUptiResult status) {
    if (status != CUPTI_SUCCESS) throw Obstacle("CUPTI refuses, with error " + std::to_string(status));
  };
  check_cupti(result);
  // By name, since this CUPTI may know more functions than the one that we were built with.
  constexpr CUpti_CallbackId kMostFunctions = 4096;
  all.hooks.resize(kMostFunctions);
  for (CUpti_CallbackId id = 1; id < kMostFunctions; ++id) {
    const char* name = nullptr;
    if (name_of(CUPTI_CB_DOMAIN_DRIVER_API, id, &name) != CUPTI_SUCCESS || name == nullptr) continue;
    const std::optional<Handler> handler = handler_of(name);
    if (!handler) continue;
    all.hooks[id] = {*handler, std::string_view(name).ends_with("_ptsz")};
    check_cupti(enable(1, subscriber, CUPTI_CB_DOMAIN_DRIVER_API, id));
  }
  for (const CUpti_CallbackId id : {CUPTI_CBID_RESOURCE_MODULE_LOADED, CUPTI_CBID_RESOURCE_CONTEXT_DESTROY_STARTING})
    check_cupti(enable(1, subscriber, CUPTI_CB_DOMAIN_RESOURCE, id));
}

}  // namespace
}  // namespace ordito::inject

extern "C" __attribute__((visibility("default"))) int InitializeInjection() try {
  using namespace ordito;
  const char* folder = std::getenv(protocol::kTraceFolder);
  const char* patience = std::getenv(protocol::kTracePatience);
  if (folder == nullptr || patience == nullptr) return 1;
  static auto* const kAll = new inject::Injection{{folder, std::atof(patience) / 1000}};
  inject::guarded(kAll->tracer.journal, [] { inject::subscribe(*kAll); });
  inject::watch_workspaces();
  return 1;
} catch (const std::exception& error) {
  std::fprintf(stderr, "ordito: %s\n", error.what());
  return 1;
}
