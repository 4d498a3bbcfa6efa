#include "twins/idle.hpp"

#include <unistd.h>

#include <mutex>

#include "reasons.hpp"

namespace ordito::atomics {
namespace {

std::mutex captures_mutex;
int captures = 0;

}  // namespace

void wait_until_idle() {
  constexpr int kMostMilliseconds = 10'000;
  CUevent event = nullptr;
  CALL(cuEventCreate, &event, CU_EVENT_DISABLE_TIMING);
  if (const std::scoped_lock lock(captures_mutex); captures == 0)
    DRIVER(cuCtxRecordEvent)(cuda::current_context(), event);
  int waited = 0;
  for (; waited < kMostMilliseconds && DRIVER(cuEventQuery)(event) == CUDA_ERROR_NOT_READY; ++waited) usleep(1000);
  DRIVER(cuEventDestroy)(event);
  if (waited == kMostMilliseconds) throw protocol::Refusal(protocol::Reason::busy);
}

void count_captures(int change) {
  const std::scoped_lock lock(captures_mutex);
  captures += change;
}

}  // namespace ordito::atomics
