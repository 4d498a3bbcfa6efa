#include "twins/plan.hpp"

#include <algorithm>
#include <array>
#include <iomanip>
#include <sstream>

#include "ptx/analysis.hpp"
#include "ptx/terms.hpp"

extern "C" const char ordito_helpers[];
extern "C" const char ordito_scheduler[];

namespace ordito::atomics {
namespace {

bool has_functions_that_add(const ptx::Module& module) {
  return std::ranges::any_of(module.items(), [](const ptx::Item& item) {
    return item.kind == ptx::Item::Kind::function && ptx::has_float_adds(item);
  });
}

/// Our tests hold these libraries' twins against their kernels: torchvision's and cuSPARSE's. Both come with PTX only
/// for the newest GPU.
constexpr std::string_view kTestedWhenBorrowed = "6vision3ops,cusparse,";

/// PTX for another GPU may come from other branches of the source. It does not if it assembles to the code that runs.
bool may_borrow(const Sources::Request& request, bool has_order, const std::function<bool()>& is_same_code) {
  const auto is_in_symbol = [&](const std::string& word) { return request.symbol.find(word) != std::string::npos; };
  return std::ranges::any_of(ptx::split(std::string(has_order ? "" : kTestedWhenBorrowed) + request.borrowing, ','),
                             is_in_symbol) ||
         is_same_code();
}

std::string module_of(const ptx::Draft& draft) {
  static const ptx::Module kHelpers(ordito_helpers);
  static const ptx::Module kScheduler(ordito_scheduler);
  return ptx::module_of(draft, kHelpers, kScheduler);
}

/// Its adds are in the machine code, and need no twin.
bool has_accumulator(const ptx::Module& module, const ptx::Function& kernel, const ptx::Item& own) {
  std::vector<const ptx::Item*> items = ptx::used_items(module, kernel.body);
  items.push_back(&own);
  return std::ranges::any_of(
      items, [](const ptx::Item* item) { return item->body.find(ptx::kAnyOrder) != std::string_view::npos; });
}

/// A sort of CUB's takes its tiles from a counter, and gives the same result whichever block has which.
bool has_no_order(const std::string& symbol) { return symbol.find("DeviceRadixSort") != std::string::npos; }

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
  out << has_ptx << ' ' << is_borrowed << ' ' << shared_bytes << ' ' << has_sums << ' ' << has_order << ' '
      << rounds.is_in_grid << ' ' << rounds.may_wait << ' ' << waits_for_other_work << ' ' << most_threads << ' '
      << notes.size() << ' ' << variables.size() << ' ' << pointers.size();
  for (const Note& note : notes) out << ' ' << static_cast<int>(note.reason) << ' ' << std::quoted(note.detail);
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
  in >> plan.has_ptx >> plan.is_borrowed >> plan.shared_bytes >> plan.has_sums >> plan.has_order >>
      plan.rounds.is_in_grid >> plan.rounds.may_wait >> plan.waits_for_other_work >> plan.most_threads >> notes >>
      variables >> pointers;
  plan.notes.resize(notes);
  plan.variables.resize(variables);
  for (Note& note : plan.notes) {
    int reason = 0;
    in >> reason >> std::quoted(note.detail);
    note.reason = static_cast<Reason>(reason);
  }
  for (ptx::Variable& variable : plan.variables) in >> variable.name >> variable.has_own_copy;
  for (ptx::Place each; pointers-- > 0 && in >> each.first >> each.second;) plan.pointers.insert(each);
  plan.twin = bytes.substr(static_cast<std::size_t>(in.tellg()) + 1);
  return plan;
}

Sources::Sources(const std::vector<cuda::Code>& code, int architecture) {
  for (const bool is_ptx : {false, true}) {
    for (const cuda::Code& each : code) {
      if (each.is_ptx != is_ptx) continue;
      cuda::Cubin cubin =
          is_ptx ? cuda::Cubin{{}, {}, {each.unpacked()}, each.fuses} : cuda::read_cubin(each.unpacked(), architecture);
      Piece& piece = pieces_.emplace_back(each, std::move(cubin.kernels));
      piece.code.bytes = "";
      piece.code.fuses = cubin.fuses;
      for (const std::string& text : cubin.ptx) piece.modules.emplace_back(text);
    }
  }
}

Sources::Source Sources::source_of(const Request& request) const {
  Source found;
  const Piece* running = nullptr;
  for (const Piece& piece : pieces_) {
    const auto module = std::ranges::find_if(piece.modules, [&](const ptx::Module& each) {
      return each.find(request.symbol) != nullptr && each.find(request.symbol)->is_defined;
    });
    const auto kernel = piece.kernels.find(request.symbol);
    const bool has_kernel = module != piece.modules.end() || kernel != piece.kernels.end();
    const int most_narrow = piece.code.architecture == request.device             ? 2
                            : piece.code.architecture / 10 == request.device / 10 ? 1
                                                                                  : 0;
    if (running == nullptr && has_kernel && piece.code.narrowness <= most_narrow) {
      running = &piece;
      if (kernel != piece.kernels.end()) found.running = &kernel->second;
    }
    if (module == piece.modules.end()) continue;
    const bool is_borrowed = running == nullptr || running->code.narrowness != piece.code.narrowness ||
                             module->architecture() != request.source;
    if (found.module != nullptr && (is_borrowed || !found.is_borrowed)) continue;
    const bool fits = module->architecture() == request.device || (module->target.ends_with('f') && !is_borrowed);
    found.module = &*module;
    found.is_borrowed = is_borrowed;
    found.options = {fits ? module->target : "sm_" + std::to_string(request.device), request.newest_version,
                     request.registers, piece.code.fuses};
  }
  return found;
}

bool Sources::do_others_add(const ptx::Module& module) const {
  return std::ranges::any_of(pieces_, [&](const Piece& piece) {
    return std::ranges::any_of(
        piece.modules, [&](const ptx::Module& other) { return &other != &module && has_functions_that_add(other); });
  });
}

Plan Sources::plan_for(const Request& request, const Assembler& assemble) const {
  Plan ordered = plan_as_asked(request, assemble);
  if (!ordered.has_order || !ordered.twin.empty()) return ordered;
  Request unordered = request;
  unordered.registers_in_rounds = 0;
  Plan plan = plan_as_asked(unordered, assemble);
  plan.waits_for_other_work = ordered.waits_for_other_work;
  std::erase_if(plan.notes, ptx::is_about_order);
  plan.notes.push_back(ordered.notes.back().of_order());
  return plan;
}

Plan Sources::plan_as_asked(const Request& request, const Assembler& assemble) const {
  Source source = source_of(request);
  const bool adds = ptx::is_float_scan(request.symbol) || (source.running != nullptr && source.running->adds_floats);
  Plan plan;
  plan.has_ptx = source.module != nullptr;
  plan.is_borrowed = source.is_borrowed;
  if (!plan.has_ptx && adds) plan.notes.push_back({Reason::no_ptx});
  if (!plan.has_ptx) return plan;
  const ptx::Module& module = *source.module;
  const ptx::Item& item = *module.find(request.symbol);
  const auto mentions = [&](std::string_view word) { return item.body.find(word) != std::string_view::npos; };
  const bool calls = mentions("call");
  const bool may_wait = request.registers_in_rounds != 0 &&
                        std::ranges::any_of(std::array{".volatile", ".acquire", ".relaxed"}, mentions);
  if (!calls && !adds && !mentions("atom.") && !may_wait && !ptx::has_float_adds(item)) return plan;

  source.options.orders = request.registers_in_rounds != 0 && !has_no_order(request.symbol);
  source.options.registers_in_rounds = request.registers_in_rounds;
  source.options.has_whole_warps = request.has_whole_warps;
  source.options.shared_room = request.shared_room;
  source.options.others_add = calls && do_others_add(module);
  const ptx::Draft draft = ptx::draft_twin(module, item, source.options);
  plan.notes = draft.notes;
  plan.shared_bytes = draft.shared_bytes;
  plan.has_sums = draft.has_sums;
  plan.has_order = !draft.requests.asks.empty();
  plan.rounds = draft.requests.rounds;
  plan.waits_for_other_work = draft.requests.waits_for_other_work;
  plan.pointers = draft.pointers;
  plan.variables = draft.variables;
  plan.most_threads = most_threads_of(draft.kernel);
  const auto is_same_code = [&] {
    try {
      const cuda::Cubin cubin =
          cuda::read_cubin(assemble(ptx::retargeted(module, item, source.options), 0), request.device);
      return source.running != nullptr && cubin.kernels.at(request.symbol).hash == source.running->hash;
    } catch (const std::exception&) {
      return false;
    }
  };
  const auto only_accumulates = [&] {
    return has_accumulator(module, draft.kernel, item) && (!plan.is_borrowed || is_same_code());
  };
  try {
    if (adds && !draft.is_cured && !only_accumulates() &&
        std::ranges::count(plan.notes, Reason::counter, &Note::reason) == std::ssize(plan.notes))
      throw Refusal(plan.is_borrowed ? Reason::stub : Reason::unknown_adds);
    if (!draft.is_cured) return plan;
    if (request.device < 70) throw Refusal(Reason::old_gpu);
    if (plan.is_borrowed && !may_borrow(request, plan.has_order, is_same_code)) throw Refusal(Reason::other_ptx);
    // The driver gives back only code that it has linked, whose calls of the scheduler would take twice as long.
    plan.twin = atomics::module_of(draft);
    if (!plan.has_order) plan.twin = assemble(std::move(plan.twin), request.registers);
  } catch (const Refusal& refusal) {
    plan.notes.push_back(refusal.note);
  }
  return plan;
}

Yardstick Sources::yardstick_for(const Request& request) const {
  Source source = source_of(request);
  if (source.module == nullptr) throw Refusal(Reason::no_ptx);
  Yardstick yardstick;
  for (const bool is_steady : {true, false}) {
    source.options.purpose = is_steady ? ptx::Purpose::noting : ptx::Purpose::unsteady;
    const ptx::Draft draft = ptx::draft_twin(*source.module, *source.module->find(request.symbol), source.options);
    (is_steady ? yardstick.noting : yardstick.unsteady) = atomics::module_of(draft);
    yardstick.depends_on_order = draft.depends_on_order;
    yardstick.states = draft.states;
    yardstick.state_bytes = draft.state_bytes;
    for (const ptx::Statement& s : draft.kernel.body) {
      const bool is_ledgers = s.is("red") && s.has("f64");
      if (s.has_float_type() && ((s.is_float_add() && !is_ledgers) || !draft.states.empty()))
        yardstick.summed |= 1U << ptx::type_of(s);
    }
  }
  for (const ptx::Statement& s : ptx::read_statements(source.module->find(request.symbol)->body)) {
    if (s.has_float_type())
      yardstick.computed |= 1U << ptx::type_of(s) | (s.has_any({"f16", "f16x2"}) ? 1U << kHalf : 0);
  }
  return yardstick;
}

}  // namespace ordito::atomics
