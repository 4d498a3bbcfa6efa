#include "atomics/plan.hpp"

#include <algorithm>
#include <array>
#include <iomanip>
#include <sstream>

#include "cuda/cubin.hpp"
#include "embed.hpp"

ORDITO_EMBED(ordito_helpers, ORDITO_HELPERS);

namespace ordito::atomics {
namespace {

bool has_functions_that_add(const ptx::Module& module) {
  return std::ranges::any_of(module.items(), [](const ptx::Item& item) {
    return item.kind == ptx::Item::Kind::function && ptx::has_float_adds(item);
  });
}

/// These libraries choose their code by the GPU that it is compiled for, and their hosts' side counts on that.
bool depends_on_gpu(const std::string& symbol) {
  return std::ranges::any_of(std::array{"3cub", "6thrust", "cutlass", "cudnn", "cublas", "xmma"},
                             [&](const char* part) { return symbol.find(part) != std::string::npos; });
}

int most_threads_of(const ptx::Function& kernel) {
  const std::size_t at = kernel.attributes.find(".maxntid");
  std::array<int, 3> sizes{0, 1, 1};
  if (at != std::string::npos)  // NOLINTNEXTLINE(bugprone-unchecked-string-to-number-conversion)
    std::sscanf(&kernel.attributes[at], ".maxntid %d , %d , %d", sizes.data(), &sizes[1], &sizes[2]);
  return sizes[0] * sizes[1] * sizes[2];
}

}  // namespace

std::string Plan::saved() const {
  std::ostringstream out;
  out.imbue(std::locale::classic());
  out << has_ptx << ' ' << is_borrowed << ' ' << adds_shared_memory << ' ' << most_threads << ' ' << notes.size() << ' '
      << variables.size() << ' ' << pointers.size();
  for (const std::string& note : notes) out << ' ' << std::quoted(note);
  for (const ptx::Variable& variable : variables) out << ' ' << variable.name << ' ' << variable.has_own_copy;
  for (const auto& [argument, offset] : pointers) out << ' ' << argument << ' ' << offset;
  out << '\n' << twin;
  return out.str();
}

Plan Plan::restored(const std::string& bytes) {
  std::istringstream in(bytes);
  in.imbue(std::locale::classic());
  Plan plan;
  std::size_t notes = 0;
  std::size_t variables = 0;
  std::size_t pointers = 0;
  in >> plan.has_ptx >> plan.is_borrowed >> plan.adds_shared_memory >> plan.most_threads >> notes >> variables >>
      pointers;
  plan.notes.resize(notes);
  plan.variables.resize(variables);
  for (std::string& note : plan.notes) in >> std::quoted(note);
  for (ptx::Variable& variable : plan.variables) in >> variable.name >> variable.has_own_copy;
  for (std::pair<std::size_t, std::size_t> each; pointers-- > 0 && in >> each.first >> each.second;)
    plan.pointers.insert(each);
  plan.twin = bytes.substr(static_cast<std::size_t>(in.tellg()) + 1);
  return plan;
}

Sources::Sources(const std::vector<cuda::Code>& code, int architecture) {
  // A cubin's own PTX comes first.
  for (const bool is_ptx : {false, true}) {
    for (const cuda::Code& piece : code) {
      if (piece.is_ptx != is_ptx) continue;
      const cuda::Cubin cubin = is_ptx ? cuda::Cubin{{}, {}, {piece.unpacked()}, piece.fuses}
                                       : cuda::read_cubin(piece.unpacked(), architecture);
      for (const auto& [symbol, kernel] : cubin.kernels) {
        if (kernel.adds_floats) adding_.insert(symbol);
      }
      for (const std::string& text : cubin.ptx) {
        modules_.emplace_back(text);
        fuses_.push_back(cubin.fuses);
      }
    }
  }
}

Plan Sources::plan_for(const Request& request) const {
  std::size_t chosen = modules_.size();
  for (std::size_t i = modules_.size(); i-- > 0;) {
    const ptx::Item* item = modules_[i].find(request.symbol);
    if (item != nullptr && item->is_defined &&
        (chosen == modules_.size() || modules_[i].architecture() == request.source))
      chosen = i;
  }
  Plan plan;
  plan.has_ptx = chosen < modules_.size();
  const bool is_scan = ptx::is_float_scan(request.symbol);
  const std::string stays = is_scan ? "its scan stays as it is: " : "its adds stay as they are: ";
  if (!plan.has_ptx && (is_scan || adding_.contains(request.symbol)))
    plan.notes.push_back(stays + "it has only machine code, and no PTX");
  if (!plan.has_ptx) return plan;
  const ptx::Module& module = modules_[chosen];
  const ptx::Item& item = *module.find(request.symbol);
  const bool calls = item.body.find("call") != std::string_view::npos;
  if (!calls && !is_scan && item.body.find("atom.") == std::string_view::npos && !ptx::has_float_adds(item))
    return plan;

  const bool others_add = calls && std::ranges::any_of(modules_, [&](const ptx::Module& other) {
                            return &other != &module && has_functions_that_add(other);
                          });
  ptx::Function kernel = ptx::read_function(item);
  const ptx::Analysis analysis = ptx::analyse(module, kernel, others_add);
  plan.notes = analysis.notes;
  plan.is_borrowed = module.architecture() != request.source;
  plan.adds_shared_memory = analysis.puts_off_shared;
  plan.pointers = analysis.pointers;
  plan.most_threads = most_threads_of(kernel);
  if (!analysis.has_twin()) return plan;
  try {
    if (request.device < 70) throw ptx::Refusal("the GPU is from before Volta");
    if (plan.is_borrowed && depends_on_gpu(request.symbol)) throw ptx::Refusal("it has PTX only for another GPU");
    static const ptx::Module kHelpers(ordito_helpers);
    const std::string target =
        module.architecture() == request.device ? module.target : "sm_" + std::to_string(request.device);
    ptx::Twin twin = ptx::make_twin(module, std::move(kernel), analysis, kHelpers,
                                    {target, request.newest_version, request.registers, fuses_[chosen]});
    plan.twin = std::move(twin.ptx);
    plan.variables = std::move(twin.variables);
  } catch (const ptx::Refusal& refusal) {
    plan.notes.push_back(stays + refusal.what());
  }
  return plan;
}

}  // namespace ordito::atomics
