#include "twins/kernels.hpp"

#include <algorithm>
#include <cstring>

#include "arith/random.hpp"
#include "cuda/helpers.hpp"
#include "order/meetings.hpp"
#include "twins/cache.hpp"
#include "twins/idle.hpp"
#include "twins/notes.hpp"
#include "twins/request.hpp"
#include "twins/residence.hpp"

namespace ordito::atomics {
namespace {

using cuda::attribute_of;

constexpr int kMostStaticShared = 48 << 10;

/// Each quarter of a multiprocessor has 512 registers for each lane, and runs a quarter of a block's warps.
int warps_of_quarter(unsigned threads) { return static_cast<int>(divide_up(std::max(threads, 1U), 4 * 32U)); }

/// All that leave room for as many blocks as the `wanted` ones do.
int registers_up_from(int wanted, int warps) {
  const int blocks = std::max(512 / (warps * std::max((wanted + 7) / 8 * 8, 32)), 1);
  return std::min(512 / (warps * blocks) / 8 * 8, 255);
}

/// PTX for another GPU may have been made from other branches of the source.
void check_likeness(const Twin& twin, const Plan& plan) {
  std::vector<cuda::Parameter> ours = cuda::parameters_of(twin.function);
  ours.resize(ours.size() - twin.variables.size() - 1);
  if (ours != twin.parameters) throw Refusal(Reason::other_arguments);
  constexpr int kOwnBytes = 128;
  const int more = attribute_of(twin.function, CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES) -
                   attribute_of(twin.original, CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES);
  const int own_bytes = (plan.shared_bytes > 0 ? kOwnBytes + plan.shared_bytes : 0) +
                        (plan.has_order ? kOwnBytes + int{sizeof(order::Block)} : 0);
  const int most_threads = attribute_of(twin.original, CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK);
  const bool is_alike = more >= 0 && more <= own_bytes && (plan.most_threads == 0 || plan.most_threads == most_threads);
  if (plan.is_borrowed && !is_alike) throw Refusal(Reason::other_blocks);
}

std::shared_ptr<const Twin> loaded(const Plan& plan, CUfunction original, const std::string& symbol) {
  wait_until_idle();
  Pools& pools = Pools::of_current_context();
  auto twin = std::make_shared<Twin>(Twin{original, cuda::parameters_of(original), plan.pointers, pools.map<Findings>(),
                                          plan.has_sums, plan.has_order, plan.rounds});
  CUmodule home = nullptr;
  CALL(cuFuncGetModule, &home, original);
  for (const ptx::Variable& variable : plan.variables) {
    CUdeviceptr& address = twin->variables.emplace_back();
    if (DRIVER(cuModuleGetGlobal)(&address, nullptr, home, variable.name.c_str()) != CUDA_SUCCESS &&
        !variable.has_own_copy)
      throw Refusal(Reason::lost_variable, variable.name);
  }
  twin->module = loaded_module(plan.twin);
  CALL(cuModuleGetFunction, &twin->function, twin->module, (symbol + std::string(protocol::kTwinSuffix)).c_str());
  check_likeness(*twin, plan);
  watch_findings(symbol, *twin->findings.here);
  return twin;
}

/// The program may change them at any time.
void copy_attributes(const Twin& twin, const cuda::Grid& grid) {
  const auto set = [&](CUfunction_attribute attribute, int value) {
    if (value != attribute_of(twin.function, attribute)) CALL(cuFuncSetAttribute, twin.function, attribute, value);
  };
  const auto copy = [&](CUfunction_attribute attribute) { set(attribute, attribute_of(twin.original, attribute)); };
  constexpr auto kDynamic = CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES;
  const auto wanted = static_cast<int>(grid.shared_bytes);
  if (wanted > 0 && wanted > attribute_of(twin.original, kDynamic)) throw Refusal(Reason::too_much_shared);
  if (wanted > 0 && wanted > attribute_of(twin.function, kDynamic) &&
      DRIVER(cuFuncSetAttribute)(twin.function, kDynamic, wanted) != CUDA_SUCCESS)
    throw Refusal(Reason::no_shared_left);
  copy(CU_FUNC_ATTRIBUTE_PREFERRED_SHARED_MEMORY_CARVEOUT);
  copy(CU_FUNC_ATTRIBUTE_NON_PORTABLE_CLUSTER_SIZE_ALLOWED);
  if (attribute_of(twin.original, CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_WIDTH) == 0 &&
      attribute_of(twin.function, CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_WIDTH) == 0)
    return;
  copy(CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_WIDTH);
  copy(CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_HEIGHT);
  copy(CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_DEPTH);
  copy(CU_FUNC_ATTRIBUTE_CLUSTER_SCHEDULING_POLICY_PREFERENCE);
}

/// By their numbers in cuda.h, which has fewer of them in older versions. The others signal to other work, or are not
/// known.
bool is_harmless(const CUlaunchAttribute& attribute) {
  constexpr std::array kKnown{0, 1, 2, 3, 4, 5, 8, 9, 10, 11, 14, 16};
  return std::ranges::count(kKnown, static_cast<int>(attribute.id)) > 0;
}

/// Their kernels have adds that they do not reach once they are asked to repeat, and they warn of the others.
bool has_own_switches(const std::string& file) {
  return file.starts_with("libtorch") || file.starts_with("libcudnn") || file.starts_with("libcublas");
}

bool has_attribute(const cuda::LaunchCall& call, CUlaunchAttributeID id) {
  return std::ranges::any_of(call.attributes, [&](const CUlaunchAttribute& each) {
    const auto& size = each.value.clusterDim;
    return each.id == id &&
           (id == CU_LAUNCH_ATTRIBUTE_COOPERATIVE ? each.value.cooperative != 0 : size.x * size.y * size.z > 1);
  });
}

/// Its blocks may wait for each other, and the kernel's own launch would have all of them running.
bool needs_all_blocks(const Twin& twin, const cuda::LaunchCall& call) {
  return has_attribute(call, CU_LAUNCH_ATTRIBUTE_COOPERATIVE) ||
         (twin.rounds.may_wait && resident_blocks(twin.original, call.grid) == blocks_of(call.grid));
}

Reason obstacle_to_rounds(const Twin& twin, const cuda::LaunchCall& call) {
  if (has_attribute(call, CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION) ||
      attribute_of(twin.original, CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_WIDTH) != 0)
    return Reason::in_cluster;
  if (!twin.rounds.is_in_grid) return Reason::none;
  if (blocks_of(call.grid) >= order::kNoBlock) return Reason::too_many_blocks;
  if (!needs_all_blocks(twin, call)) return Reason::none;
  copy_attributes(twin, call.grid);
  return blocks_in_rounds(twin.function, call.grid, true) == blocks_of(call.grid) ? Reason::none : Reason::not_resident;
}

}  // namespace

Replacement::Replacement(const Twin* twin, const cuda::LaunchCall& call, Pool& pool, bool must_round, u32 site)
    : launch_(call),
      company_{twin != nullptr ? twin->original : nullptr, {}, {}},
      argument_{pool.address(), site, &company_} {
  if (twin != nullptr) take_twin(*twin, pool);
  if (!must_round && !twin->has_sums) return;
  rounding_ = pool.rounding(std::max(this->site(), 1U), twin != nullptr ? twin->findings.there : nullptr);
  company_.after = {&rounding_, 1};
}

CUresult Replacement::queue(CUstream stream, Pool& pool) {
  if (!has_helpers() && argument_.work != 0) argument_.number = pool.launched + 1;
  cuda::check(cuda::queue_helpers(company_.before, stream), "the launch before its twin");
  cuda::check(launch_.queue(stream), "the launch of its twin");
  if (has_helpers() || argument_.work != 0) ++pool.launched;
  return cuda::queue_helpers(company_.after, stream, pool.launched);
}

void Replacement::make_resident(const Twin& twin, Pool& pool) {
  argument_.work = pool.work();
  argument_.finished = pool.finished();
  is_made_cooperative_ = !has_attribute(launch_, CU_LAUNCH_ATTRIBUTE_COOPERATIVE);
  std::erase_if(attributes_, [](const CUlaunchAttribute& each) { return each.id == CU_LAUNCH_ATTRIBUTE_COOPERATIVE; });
  attributes_.push_back(cuda::cooperative());
  launch_.grid.blocks = {blocks_in_rounds(twin.function, launch_.grid, needs_all_blocks(twin, launch_)), 1, 1};
}

void Replacement::take_twin(const Twin& twin, Pool& pool) {
  arguments_ = launch_.places(twin.parameters);
  for (const CUlaunchAttribute& attribute : launch_.attributes) {
    // That would let it start while the shadow is still being rounded.
    if (attribute.id == CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION) continue;
    if (!is_harmless(attribute)) throw Refusal(Reason::attribute);
    attributes_.push_back(attribute);
  }
  copy_attributes(twin, launch_.grid);
  if (twin.has_order) argument_.blocks = launch_.grid.blocks;
  if (twin.rounds.is_in_grid) make_resident(twin, pool);
  u64 key = twin.pointers.empty() ? reinterpret_cast<u64>(twin.function) : 0;
  for (const auto& [argument, offset] : twin.pointers) {
    u64 pointer = 0;
    if (offset + sizeof pointer <= twin.parameters[argument].size)
      std::memcpy(&pointer, static_cast<char*>(arguments_[argument]) + offset, sizeof pointer);
    key = kernels::mix(key) + pointer;
  }
  if (argument_.site == 0 && twin.has_sums) argument_.site = static_cast<u32>(kernels::mix(key)) | 1;
  for (const CUdeviceptr& address : twin.variables) arguments_.push_back(const_cast<CUdeviceptr*>(&address));
  arguments_.push_back(&argument_);
  launch_ = {twin.function, launch_.grid, arguments_.data(), nullptr, attributes_};
}

Kernels& Kernels::all() {
  static auto* const kAll = new Kernels;
  return *kAll;
}

bool Kernels::is_plain(CUfunction handle) {
  const std::shared_lock lock(mutex_);
  const auto found = kernels_.find(handle);
  return found != kernels_.end() && found->second->is_plain;
}

std::shared_ptr<Kernels::Kernel> Kernels::kernel_of(CUfunction handle) {
  if (const std::shared_lock lock(mutex_); kernels_.contains(handle)) return kernels_.find(handle)->second;
  auto kernel = std::make_shared<Kernel>();
  kernel->source = modules.source_of(handle);
  kernel->symbol = cuda::symbol_of(handle);
  // The library's own adds are exact already.
  kernel->is_plain = kernel->source.image == nullptr || kernel->symbol.starts_with("_ZN6ordito");
  const std::scoped_lock lock(mutex_);
  return kernels_.try_emplace(handle, kernel).first->second;
}

CUcontext Kernels::context_of(CUfunction handle) { return kernel_of(handle)->source.context; }

Plan Kernels::plan_for(const Kernel& kernel, CUfunction original, Shape shape) {
  const auto [form, warps, has_whole_warps, has_shared_room] = shape;
  constexpr std::size_t kMostSources = 4;
  constexpr int kOfScheduler = 64;
  // Some spilling costs less than running fewer threads at once.
  const int own = attribute_of(original, CU_FUNC_ATTRIBUTE_NUM_REGS);
  const int wanted = own + (own <= 32 ? 24 : 16);
  auto [request, architecture, code] = LoadedCode(*kernel.source.image, original, registers_up_from(wanted, warps));
  if (form != Form::unordered)
    request.registers_in_rounds = registers_up_from(form == Form::tight ? own : std::max(wanted, kOfScheduler), warps);
  request.has_whole_warps = has_whole_warps;
  constexpr int kOwnShared = 1 << 10;
  if (has_shared_room)
    request.shared_room = kMostStaticShared - kOwnShared - attribute_of(original, CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES);
  std::string image;
  for (const cuda::Code& piece : code)
    image += digest_of(piece.bytes) + (piece.fuses ? "+" : "-") + std::to_string(piece.narrowness);
  std::string key = image + request.symbol + " " + request.borrowing;
  for (const int number : {request.device, request.source, request.newest_version, request.registers,
                           request.registers_in_rounds, int{has_whole_warps}, request.shared_room})
    key += " " + std::to_string(number);
  if (const std::optional<std::string> cached = read_cached(key)) return Plan::restored(*cached);

  std::unique_lock lock(sources_mutex_);
  auto recent = std::ranges::find(recent_sources_, image, &decltype(recent_sources_)::value_type::first);
  if (recent == recent_sources_.end())
    recent = recent_sources_.emplace(recent_sources_.begin(), image, std::make_shared<Sources>(code, architecture));
  const std::shared_ptr<const Sources> sources = recent->second;
  recent_sources_.resize(std::min(recent_sources_.size(), kMostSources));
  lock.unlock();
  Plan plan = sources->plan_for(request, assembled);
  write_cached(key, plan.saved());
  return plan;
}

std::shared_ptr<const Twin> Kernels::twin_of(Kernel& kernel, const cuda::LaunchCall& call, Form form) {
  const u64 context = cuda::current_context_id();
  const int dynamic = static_cast<int>(call.grid.shared_bytes);
  const Shape shape{
      form, warps_of_quarter(call.grid.threads_of_block()),
      form != Form::unordered && call.grid.threads_of_block() % 32 == 0,
      dynamic == 0 || dynamic + kMostStaticShared <=
                          cuda::attribute_of_device(CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN)};
  const std::scoped_lock lock(kernel.mutex);
  const auto [known, is_new] = kernel.twins.try_emplace({context, shape});
  if (!is_new) return known->second;
  const cuda::Relaxed relaxed;
  CUfunction original = cuda::function_of(call.function);
  const Plan plan = plan_for(kernel, original, shape);
  if (plan.waits_for_other_work) leave_room();
  if ((plan.has_ptx && !plan.is_borrowed) || !has_own_switches(kernel.source.image->file)) {
    for (const Note& each : plan.notes) note(kernel.symbol, each);
  }
  if (kernel.twins.size() == 1) kernel.is_plain = plan.twin.empty();
  if (plan.twin.empty()) return nullptr;
  try {
    return known->second = loaded(plan, original, kernel.symbol);
  } catch (const Refusal& refusal) {
    if (!plan.has_order || refusal.note.reason == Reason::busy) throw;
    note(kernel.symbol, refusal.note.of_order());
    const Plan other = plan_for(kernel, original, {Form::unordered, shape.warps, false, shape.has_shared_room});
    return other.twin.empty() ? nullptr : known->second = loaded(other, original, kernel.symbol);
  }
}

std::shared_ptr<const Twin> Kernels::twin_for(const cuda::LaunchCall& call, const Note& obstacle) {
  static const bool kOrders = std::getenv(protocol::kOrder) != nullptr;
  const std::shared_ptr<Kernel> kernel = kernel_of(call.function);
  if (kernel->is_plain) return nullptr;
  if (!kOrders || has_own_switches(kernel->source.image->file)) return twin_of(*kernel, call, Form::unordered);
  Note why;
  for (const Form form : {Form::ordered, Form::tight}) {
    std::shared_ptr<const Twin> twin = twin_of(*kernel, call, form);
    if (twin == nullptr || !twin->has_order) return twin;
    why = twin->rounds.is_in_grid && obstacle.reason != Reason::none ? obstacle : Note{obstacle_to_rounds(*twin, call)};
    if (why.reason == Reason::none) return twin;
    if (why.reason != Reason::not_resident) break;
  }
  note(kernel->symbol, why.of_order());
  return twin_of(*kernel, call, Form::unordered);
}

void Kernels::forget(void* handle) {
  const std::shared_ptr<const cuda::Image> image = modules.forget(handle);
  std::vector<std::shared_ptr<Kernel>> gone;
  {
    const std::scoped_lock lock(mutex_);
    std::erase_if(kernels_, [&](const auto& each) {
      const bool is_unloaded = image != nullptr && each.second->source.image == image;
      if (is_unloaded) gone.push_back(each.second);
      return is_unloaded || handle == nullptr || each.second->source.image == nullptr;
    });
  }
  for (const std::shared_ptr<Kernel>& kernel : gone) {
    for (const auto& [key, twin] : kernel->twins) {
      unsigned long long context = 0;
      if (twin != nullptr && DRIVER(cuCtxGetId)(nullptr, &context) == CUDA_SUCCESS && context == key.first)
        DRIVER(cuModuleUnload)(twin->module);
    }
  }
}

}  // namespace ordito::atomics
