#include <atomic>
#include <ordito/ordito.hpp>

namespace ordito {
namespace {

std::atomic<bool> process_mode{true};
thread_local std::optional<bool> scope_mode;

}  // namespace

bool deterministic() { return scope_mode.value_or(process_mode); }

void set_deterministic(bool on) { process_mode = on; }

DeterministicScope::DeterministicScope(bool on) : outer_(scope_mode) { scope_mode = on; }

DeterministicScope::~DeterministicScope() { scope_mode = outer_; }

}  // namespace ordito
