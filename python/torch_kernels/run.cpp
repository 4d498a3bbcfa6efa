// A call of the library, where and when PyTorch would have run its own kernel.
#include <dlfcn.h>

#include <map>

#include "tensor.hpp"

namespace ordito::pytorch {
namespace {

template <class... Parameters>
auto driver_function(const char* name) {
  void* const driver = dlopen("libcuda.so.1", RTLD_LAZY);
  void* const found = driver != nullptr ? dlsym(driver, name) : nullptr;
  if (found == nullptr) raise(PyExc_RuntimeError, "the CUDA driver cannot be loaded");
  return reinterpret_cast<int (*)(Parameters...)>(found);
}

/// Makes a device's primary context the thread's. One of autograd's may have none yet.
class OnDevice {
 public:
  explicit OnDevice(int device) {
    static const auto retain = driver_function<void**, int>("cuDevicePrimaryCtxRetain");
    static const auto push = driver_function<void*>("cuCtxPushCurrent_v2");
    static const auto pop = driver_function<void**>("cuCtxPopCurrent_v2");
    static thread_local std::map<int, void*> contexts;
    void*& context = contexts[device];
    if ((context == nullptr && retain(&context, device) != 0) || push(context) != 0)
      raise(PyExc_RuntimeError, "the CUDA driver refused the tensor's device");
    pop_ = pop;
  }
  OnDevice(const OnDevice&) = delete;
  OnDevice& operator=(const OnDevice&) = delete;

  ~OnDevice() {
    void* context = nullptr;
    pop_(&context);
  }

 private:
  int (*pop_)(void**);
};

/// Scratch from PyTorch's allocator. The public forms of its functions take several times as long.
struct Loan {
  Object core;
  Object stream;
  std::vector<Object> addresses;
  PyThreadState* thread;
};

/// PyTorch's error stays set, and is raised once the library has returned.
void* lend(std::size_t bytes, void* user) {
  Loan& loan = *static_cast<Loan*>(user);
  PyEval_RestoreThread(loan.thread);
  std::int64_t address = 0;
  try {
    const auto size = static_cast<std::int64_t>(bytes);
    address = loan.addresses.emplace_back(loan.core.call("_cuda_cudaCachingAllocator_raw_alloc", size, loan.stream))
                  .integer();
  } catch (const Raised&) {  // The address stays null.
  }
  loan.thread = PyEval_SaveThread();
  return reinterpret_cast<void*>(address);  // NOLINT(performance-no-int-to-ptr)
}

ordito_status run_on_gpu(int device, std::uint32_t flags,
                         const std::function<ordito_status(const ordito_call*)>& work) {
  const OnDevice on_device(device);
  const Object core = helpers().member("torch").member("_C");
  Loan loan{core, core.call("_cuda_getCurrentRawStream", std::int64_t{device}), {}, nullptr};
  auto* const stream = reinterpret_cast<void*>(loan.stream.integer());  // NOLINT(performance-no-int-to-ptr)
  const ordito_call call{flags | ORDITO_ON_CUDA, stream, lend, &loan};
  loan.thread = PyEval_SaveThread();
  const ordito_status status = work(&call);
  PyEval_RestoreThread(loan.thread);

  PyObject* kind = nullptr;
  PyObject* error = nullptr;
  PyObject* trace = nullptr;
  PyErr_Fetch(&kind, &error, &trace);
  for (const Object& address : loan.addresses) core.call("_cuda_cudaCachingAllocator_raw_delete", address);
  if (kind == nullptr) return status;
  PyErr_Restore(kind, error, trace);
  throw Raised{};
}

ordito_status run_on_host(std::uint32_t flags, const std::function<ordito_status(const ordito_call*)>& work) {
  const ordito_call call{flags, nullptr, nullptr, nullptr};
  PyThreadState* const thread = PyEval_SaveThread();
  const ordito_status status = work(&call);
  PyEval_RestoreThread(thread);
  return status;
}

}  // namespace

void run(const Tensor& place, std::uint32_t flags, const std::function<ordito_status(const ordito_call*)>& work) {
  const ordito_status status = place.device < 0 ? run_on_host(flags, work) : run_on_gpu(place.device, flags, work);
  if (status == ORDITO_OK) return;
  require(status != ORDITO_PAST_LIMIT, ordito_last_error());
  if (status == ORDITO_OUT_OF_MEMORY) raise(PyExc_MemoryError, ordito_last_error());
  raise(status == ORDITO_DEVICE_ERROR ? PyExc_RuntimeError : PyExc_ValueError, ordito_last_error());
}

}  // namespace ordito::pytorch
