#include "twins/graphs.hpp"

#include <algorithm>
#include <optional>
#include <utility>

#include "cuda/helpers.hpp"
#include "twins/graph_view.hpp"
#include "twins/notes.hpp"

namespace ordito::atomics {
namespace {

using Slot = Graphs::Slot;

bool is_updated_by_device(CUgraphNode node) {
  CUlaunchAttributeValue value{};
  return DRIVER(cuGraphKernelNodeGetAttribute)(node, CU_LAUNCH_ATTRIBUTE_DEVICE_UPDATABLE_KERNEL_NODE, &value) ==
             CUDA_SUCCESS &&
         value.deviceUpdatableKernelNode.deviceUpdatable != 0;
}

CUcontext context_of(const CUDA_KERNEL_NODE_PARAMS& kernel) {
  CUcontext own = Kernels::all().context_of(cuda::LaunchCall::of(kernel).function);
  return own != nullptr ? own : kernel.ctx;
}

/// Puts the twins into a graph, and takes them out again as it ends.
class Expansion {
 public:
  /// `model` has the slots of the executable graph that this one is to update, or is null.
  Expansion(CUgraph graph, const Graphs::Slots* model) : graph_(graph), model_(model) {
    Idle idle;
    expand(graph, {}, idle);
  }

  ~Expansion() {
    for (const Change& change : changes_) {
      std::vector<void*> places;
      CUDA_KERNEL_NODE_PARAMS kernel = change.kernel;
      if (change.is_made_cooperative) {
        const CUlaunchAttributeValue no{};
        DRIVER(cuGraphKernelNodeSetAttribute)(change.node, CU_LAUNCH_ATTRIBUTE_COOPERATIVE, &no);
      }
      if (change.launch) {
        const cuda::LaunchCall own = change.launch->as_given(places);
        kernel.kernelParams = own.arguments;
        kernel.extra = own.extra;
        DRIVER(cuGraphKernelNodeSetParams)(change.node, &kernel);
      }
      if (std::ranges::all_of(change.helpers,
                              [](CUgraphNode node) { return DRIVER(cuGraphDestroyNode)(node) == CUDA_SUCCESS; }))
        continue;
      // A graph that allocates memory lets no node go. Such helpers find nothing to do, but need their shadow.
      hide_our_nodes();
      hold_ = nullptr;
    }
    if (hold_ != nullptr) DRIVER(cuGraphReleaseUserObject)(graph_, hold_, 1);
  }

  Expansion(const Expansion&) = delete;
  Expansion& operator=(const Expansion&) = delete;

  /// The executable graph takes this over, and lets it go once it is destroyed and has ended.
  void hold_shadows() {
    if (changes_.empty()) return;
    const auto release = [](void* held) { delete static_cast<Graphs::Slots*>(held); };
    CALL(cuUserObjectCreate, &hold_, new Graphs::Slots(slots), release, 1, CU_USER_OBJECT_NO_DESTRUCTOR_SYNC);
    CALL(cuGraphRetainUserObject, graph_, hold_, 1, CU_GRAPH_USER_OBJECT_MOVE);
  }

  [[nodiscard]] std::vector<CUfunction> replaced() const {
    std::vector<CUfunction> kernels;
    for (const Change& change : changes_) {
      if (change.launch) kernels.push_back(change.launch->function);
    }
    return kernels;
  }

  /// The program's own node, for one that may be ours.
  [[nodiscard]] CUgraphNode owner_of(CUgraphNode node) const {
    const auto change =
        std::ranges::find_if(changes_, [&](const Change& each) { return std::ranges::count(each.helpers, node) > 0; });
    return change == changes_.end() ? node : change->node;
  }

  Graphs::Slots slots;

 private:
  /// Shadows whose last user lies before the place that has them.
  using Idle = std::vector<std::pair<Pools*, std::shared_ptr<Pool>>>;

  struct Change {
    CUgraphNode node;
    CUDA_KERNEL_NODE_PARAMS kernel;
    std::optional<cuda::SavedLaunch> launch = {};
    std::vector<CUgraphNode> helpers = {};
    bool is_made_cooperative = false;
  };

  /// A node takes over what the nodes before it have, so that a shadow passes along one chain.
  void expand(CUgraph graph, std::vector<CUgraphNode> within, Idle& idle) {
    cuda::GraphShape shape(graph, is_our_node);
    std::unordered_map<CUgraphNode, Idle> held;
    for (CUgraphNode node : shape.nodes) {
      Idle here = std::exchange(idle, {});
      for (CUgraphNode earlier : shape.before[node])
        std::ranges::move(std::exchange(held[earlier], {}), std::back_inserter(here));
      if (cuda::type_of(node) == CU_GRAPH_NODE_TYPE_KERNEL) {
        slots.push_back({node, within});
        expand_kernel(graph, here);
      }
      within.push_back(node);
      for (CUgraph inner : inner_graphs(node)) expand(inner, within, here);
      within.pop_back();
      held[node] = std::move(here);
    }
    for (CUgraphNode node : shape.nodes) std::ranges::move(held[node], std::back_inserter(idle));
  }

  static std::vector<CUgraph> inner_graphs(CUgraphNode node) {
    try {
      return Graphs::all().inner.of(node);
    } catch (const cuda::Obstacle& obstacle) {
      note("a CUDA graph", protocol::note_of(obstacle));
      return {};
    }
  }

  void expand_kernel(CUgraph graph, Idle& idle) {
    Slot& slot = slots.back();
    const Slot* const like =
        model_ != nullptr && slots.size() <= model_->size() ? &(*model_)[slots.size() - 1] : nullptr;
    const bool must_round = like != nullptr && like->has_helpers;
    CUDA_KERNEL_NODE_PARAMS kernel{};
    if (DRIVER(cuGraphKernelNodeGetParams)(slot.node, &kernel) != CUDA_SUCCESS) return;
    cuda::LaunchCall call = cuda::LaunchCall::of(kernel);
    if (!must_round && Kernels::all().is_plain(call.function)) return;
    const std::vector<CUlaunchAttribute> attributes = cuda::attributes_of(slot.node);
    call.attributes = attributes;
    try {
      const cuda::InContext context(context_of(kernel));
      const std::shared_ptr<const Twin> twin = Kernels::all().twin_for(call, like == nullptr || like->is_cooperative);
      if (twin == nullptr && !must_round) return;
      if (model_ != nullptr && !must_round && twin->has_sums) throw Refusal(Reason::no_place_in_graph);
      if (is_updated_by_device(slot.node)) throw Refusal(Reason::changed_by_device);
      take_pool(slot, idle);
      // The node's own arguments are freed as it gets new ones.
      cuda::SavedLaunch saved(call, twin != nullptr ? twin->parameters : std::vector<cuda::Parameter>());
      std::vector<void*> places;
      const Replacement& replacement =
          replacements_.emplace_back(twin.get(), saved.call(places), *slot.pool, must_round);
      slot.site = std::max(replacement.site(), 1U);
      slot.has_helpers = replacement.has_helpers();
      Change& change = changes_.emplace_back(Change{slot.node, kernel});
      cuda::add_helpers(graph, slot.node, replacement.company(), change.helpers);
      if (twin == nullptr) return;
      const CUDA_KERNEL_NODE_PARAMS node = replacement.launch().as_node();
      change.launch = saved;
      CALL(cuGraphKernelNodeSetParams, slot.node, &node);
      slot.is_cooperative = twin->rounds.is_in_grid;
      change.is_made_cooperative = replacement.is_made_cooperative();
      const CUlaunchAttribute together = cuda::cooperative();
      if (change.is_made_cooperative) CALL(cuGraphKernelNodeSetAttribute, slot.node, together.id, &together.value);
    } catch (const std::exception& error) {
      if (changes_.empty() || changes_.back().node != slot.node) slot.pool = nullptr;
      note(cuda::symbol_of(call.function), protocol::note_of(error));
    }
  }

  static void take_pool(Slot& slot, Idle& idle) {
    Pools& pools = Pools::of_current_context();
    const auto found = std::ranges::find(idle, &pools, &Idle::value_type::first);
    slot.pool = found != idle.end() ? found->second : idle.emplace_back(&pools, pools.for_graph()).second;
  }

  CUgraph graph_;
  const Graphs::Slots* model_;
  std::deque<Change> changes_;
  std::deque<Replacement> replacements_;  ///< A trace reads their helpers as the driver is called.
  CUuserObject hold_ = nullptr;
};

}  // namespace

Graphs& Graphs::all() {
  static auto* const kAll = new Graphs;
  return *kAll;
}

std::shared_ptr<Graphs::Slots> Graphs::slots_of(CUgraphExec executable) {
  const std::scoped_lock lock(mutex_);
  const auto found = executables_.find(executable);
  return found == executables_.end() ? nullptr : found->second;
}

CUresult Graphs::instantiate(const CUgraphExec* made, CUgraph graph, const Call& call) {
  const cuda::Relaxed relaxed;
  std::vector<CUfunction> replaced;
  {
    Expansion expansion(graph, nullptr);
    expansion.hold_shadows();
    replaced = expansion.replaced();
    const CUresult result = call();
    if (result == CUDA_SUCCESS) {
      const std::scoped_lock lock(mutex_);
      executables_[*made] = std::make_shared<Slots>(expansion.slots);
    }
    if (result == CUDA_SUCCESS || replaced.empty()) return result;
  }
  const CUresult result = call();
  if (result != CUDA_SUCCESS) return result;
  forget(*made);
  for (CUfunction kernel : replaced) note(cuda::symbol_of(kernel), {Reason::graph_refused});
  return result;
}

CUresult Graphs::update(CUgraphExec executable, CUgraphNode child, CUgraph graph, const Call& call,
                        std::initializer_list<CUgraphNode*> faulty) {
  const cuda::Relaxed relaxed;
  const std::shared_ptr<Slots> slots = slots_of(executable);
  std::vector<Slot*> changed;
  Slots model;
  for (std::size_t i = 0; slots != nullptr && i < slots->size(); ++i) {
    if (child != nullptr && std::ranges::count((*slots)[i].within, child) == 0) continue;
    changed.push_back(&(*slots)[i]);
    model.push_back((*slots)[i]);
  }
  Expansion expansion(graph, &model);
  expansion.hold_shadows();
  const CUresult result = call();
  for (CUgraphNode* node : faulty) {
    if (result != CUDA_SUCCESS && node != nullptr) *node = expansion.owner_of(*node);
  }
  // Later changes name the nodes of the first graph.
  for (std::size_t i = 0; result == CUDA_SUCCESS && i < std::min(changed.size(), expansion.slots.size()); ++i) {
    changed[i]->pool = expansion.slots[i].pool;
    changed[i]->site = expansion.slots[i].site;
  }
  return result;
}

CUresult Graphs::update_kernel(CUgraphExec executable, CUgraphNode node, const CUDA_KERNEL_NODE_PARAMS& kernel,
                               const Call& call) {
  const cuda::LaunchCall launch = cuda::LaunchCall::of(kernel);
  if (Kernels::all().is_plain(launch.function)) return call();
  Note why{Reason::no_place_in_graph};
  try {
    const cuda::InContext context(context_of(kernel));
    const std::shared_ptr<Slots> slots = slots_of(executable);
    const auto slot = slots == nullptr ? Slots::iterator() : std::ranges::find(*slots, node, &Slot::node);
    const bool has_place = slots != nullptr && slot != slots->end() && slot->pool != nullptr;
    const std::shared_ptr<const Twin> twin = Kernels::all().twin_for(launch, has_place && slot->is_cooperative);
    if (twin == nullptr) return call();
    if (has_place && (slot->has_helpers || !twin->has_sums)) {
      const Replacement replacement(twin.get(), launch, *slot->pool, slot->has_helpers, slot->site);
      const CUDA_KERNEL_NODE_PARAMS ours = replacement.launch().as_node();
      CALL(cuGraphExecKernelNodeSetParams, executable, node, &ours);
      return CUDA_SUCCESS;
    }
  } catch (const std::exception& error) {
    why = protocol::note_of(error);
  }
  const CUresult result = call();
  if (result == CUDA_SUCCESS) note(cuda::symbol_of(launch.function), why);
  return result;
}

void Graphs::forget(CUgraphExec executable) {
  const std::scoped_lock lock(mutex_);
  executables_.erase(executable);
}

}  // namespace ordito::atomics
