// Has each thread call the scheduler of order/ at its requests, at its end, and wherever it would wait for threads
// that may have stopped or ended. A thread that has ended stays, so the hardware would wait for it in vain.
#include <algorithm>
#include <bit>
#include <cctype>

#include "order/stops.hpp"
#include "protocol.hpp"
#include "ptx/in_step.hpp"
#include "ptx/passes/passes.hpp"
#include "ptx/passes/snippets.hpp"
#include "ptx/terms.hpp"

namespace ordito::ptx {
namespace {

constexpr std::string_view kBegin = R"(
.reg .b64 %o_at, %o_a, %o_b, %o_work, %o_finished, %o_number;
.reg .b32 %o_call, %o_lanes, %o_live, %o_block, %o_blocks, %o_threads, %o_t, %o_u, %o_mask, %o_polls;
.reg .b32 %o_ctaid_x, %o_ctaid_y, %o_ctaid_z, %o_nctaid_x, %o_nctaid_y, %o_nctaid_z;
.reg .b32 %o_count, %o_item, %o_tid_x, %o_tid_y, %o_tid_z;
.reg .b16 %o_h;
.reg .pred %o_p, %o_tries, %o_acted;
.local .align 8 .b8 ordito_word[8];
#EARLIER
ld.param.u64 %o_work, [ordito_argument+#WORK];
ld.param.u64 %o_finished, [ordito_argument+#FINISHED];
ld.param.u64 %o_number, [ordito_argument+#NUMBER];
ld.param.u32 %o_nctaid_x, [ordito_argument+#BLOCKS];
ld.param.u32 %o_nctaid_y, [ordito_argument+#BLOCKS+4];
ld.param.u32 %o_nctaid_z, [ordito_argument+#BLOCKS+8];
mul.lo.u32 %o_blocks, %o_nctaid_x, %o_nctaid_y;
mul.lo.u32 %o_blocks, %o_blocks, %o_nctaid_z;
mov.u32 %o_threads, %ntid.x;
mov.u32 %o_t, %ntid.y;
mov.u32 %o_u, %ntid.z;
mul.lo.u32 %o_threads, %o_threads, %o_t;
mul.lo.u32 %o_threads, %o_threads, %o_u;
call (%o_lanes), ordito_begin, (%o_work, %o_blocks, %o_finished, %o_number);
barrier.sync 0;
mov.u32 %o_block, %ctaid.x;
#THREAD
#NEXT:
mov.b32 %o_live, %o_lanes;
mov.pred %o_acted, 0;
#ITEM
mov.u32 %o_polls, 0;
mov.u32 %o_ctaid_x, %o_block;
mov.u32 %o_ctaid_y, 0;
mov.u32 %o_ctaid_z, 0;
setp.lt.u32 %o_p, %o_block, %o_nctaid_x;
@%o_p bra $Lplaced;
div.u32 %o_t, %o_block, %o_nctaid_x;
rem.u32 %o_ctaid_x, %o_block, %o_nctaid_x;
div.u32 %o_ctaid_z, %o_t, %o_nctaid_y;
rem.u32 %o_ctaid_y, %o_t, %o_nctaid_y;
$Lplaced:
)";

/// %o_item has the upper half of the scheduler's answer.
constexpr std::string_view kTakeItem = R"(
setp.ge.u32 %o_p, %o_item, #IDLE;
@%o_p bra #END;
setp.ge.u32 %o_tries, %o_item, #TRIES;
and.b32 %o_tid_x, %o_item, #TRIES-1;
mov.u32 %o_tid_y, 0;
mov.u32 %o_tid_z, 0;
mov.u32 %o_u, %ntid.x;
setp.lt.u32 %o_p, %o_tid_x, %o_u;
@%o_p bra $Lplaced;
div.u32 %o_t, %o_tid_x, %o_u;
rem.u32 %o_tid_x, %o_tid_x, %o_u;
mov.u32 %o_u, %ntid.y;
div.u32 %o_tid_z, %o_t, %o_u;
rem.u32 %o_tid_y, %o_t, %o_u;
$Lplaced:
)";

constexpr std::string_view kEnd = R"(
#END:
#COPIES
cvt.u64.u32 %o_a, %o_block;
selp.b64 %o_b, 1, 0, %o_acted;
#STOP
mov.b64 {%o_block, %o_item}, %o_a;
setp.ne.u32 %o_p, %o_block, -1;
@%o_p bra #NEXT;
ret;
)";

/// It takes %o_a, and leaves the answer there.
constexpr std::string_view kStop = R"(
mov.u32 %o_call, #CALL;
$Lagain:
.pragma "nounroll";
{
.param .align 8 .b8 ordito_reply_param[16];
call (ordito_reply_param), ordito_stop, (%o_call, #AT, %o_a, #B);
ld.param.b64 %o_a, [ordito_reply_param];
ld.param.b32 %o_live, [ordito_reply_param+8];
ld.param.b32 %o_call, [ordito_reply_param+12];
}
setp.ne.u32 %o_p, %o_call, 0;
@%o_p bra $Lagain;
)";

/// Leaves in %o_mask those of the lanes that have not ended, once they have all come.
constexpr std::string_view kGather = R"(
and.b32 %o_mask, #MASK, %o_live;
activemask.b32 %o_t;
and.b32 %o_t, %o_t, %o_mask;
setp.eq.u32 %o_p, %o_t, %o_mask;
@%o_p bra $Lhere;
cvt.u64.u32 %o_a, %o_mask;
#STOP
and.b32 %o_mask, %o_mask, %o_live;
$Lhere:
)";

constexpr std::string_view kJoinLanes = R"(
activemask.b32 #LANES;
setp.eq.u32 %o_p, #LANES, %o_live;
mov.b32 #LANES, %o_live;
@%o_p bra $Ljoined;
mov.u64 %o_a, #RANK;
#STOP
cvt.u32.u64 #LANES, %o_a;
$Ljoined:
)";

/// A whole warp counts the threads at the barrier by itself, and most often finds all. %o_p is left true if they are.
constexpr std::string_view kBarrier = R"(
activemask.b32 %o_t;
mov.u32 %o_mask, #UNCOUNTED;
setp.eq.u32 %o_p, %o_t, %o_lanes;
@!%o_p bra $Lapart;
barrier.red.popc.u32 %o_u, 0, %o_p;
setp.eq.u32 %o_p, %o_u, %o_threads;
@%o_p bra $Lmet;
mov.u32 %o_mask, #COUNTED;
$Lapart:
cvt.u64.u32 %o_b, %o_u;
#VOTE
#STOP
cvt.u32.u64 %o_u, %o_a;
setp.eq.u32 %o_p, %o_u, -1;
$Lmet:
)";

/// A load of any word lets the others go on.
constexpr std::string_view kPoll = R"(
add.u32 %o_polls, %o_polls, 1;
and.b32 %o_t, %o_polls, 4095;
setp.ne.u32 %o_p, %o_t, 0;
@%o_p bra $Lpolled;
#WORD
mov.b64 %o_a, 0;
#STOP
$Lpolled:
)";

bool is_own(std::string_view name) { return name.starts_with("%o") && name.size() > 2 && std::isdigit(name[2]) != 0; }

/// The earlier passes gather lanes that no stop lies between, but for those that keep them in step.
bool needs_no_gathering(const Statement& s) {
  return std::ranges::any_of(s.read(), is_own) && !is_step_mask(s.operands.back());
}

order::Operation operation_of(const Statement& s, const Values& values) {
  using namespace order;
  const bool is_signed = s.has_any({"s32", "s64"});
  if (s.is_any({"ld", "st"})) return s.is("ld") ? kLoad : order::kExchange;
  if (s.is_float_add()) return values.is_result_used(s) ? kFloatAdd : kFloatSum;
  if (s.has("min")) return is_signed ? kMinSigned : kMin;
  if (s.has("max")) return is_signed ? kMaxSigned : kMax;
  for (const auto& [word, operation] : {std::pair{"add", kAdd},
                                        {"and", kAnd},
                                        {"or", kOr},
                                        {"xor", kXor},
                                        {"exch", order::kExchange},
                                        {"inc", kIncrement},
                                        {"dec", kDecrement},
                                        {"cas", kCompareAndSwap}}) {
    if (s.has(word)) return operation;
  }
  throw Refusal(Reason::unknown_instruction, s.words[0]);
}

class RoundsWriter {
 public:
  explicit RoundsWriter(Draft& draft)
      : draft_(draft), emitter_(draft.emitter), body_(draft.kernel.body), values_(body_) {}

  std::string write() {
    using protocol::TwinArgument;
    const std::string next = emitter_.new_label();
    std::string text =
        emitter_.fill(kBegin, {// The launch before it may still be using the working memory.
                               {"EARLIER", draft_.options.architecture() >= 90 ? "griddepcontrol.wait;" : ""},
                               {"WORK", std::to_string(offsetof(TwinArgument, work))},
                               {"FINISHED", std::to_string(offsetof(TwinArgument, finished))},
                               {"NUMBER", std::to_string(offsetof(TwinArgument, number))},
                               {"BLOCKS", std::to_string(offsetof(TwinArgument, blocks))},
                               {"THREAD", emitter_.fill(snippets::kThreadNumber, {{"TO", "%o_item"}})},
                               {"NEXT", next},
                               {"ITEM", skips_idle() ? take_item() : ""}});
    const Marks carries = carrying(body_);
    for (std::size_t i = 0; i < body_.size(); ++i) {
      if (body_[i].text == kAsks || body_[i].text == kAsksAndPolls || body_[i].text == kJoins) continue;
      const auto follows = [&](std::string_view mark) { return i > 0 && body_[i - 1].text == mark; };
      const Statement& s = body_[i];
      const bool polls = follows(kAsksAndPolls);
      const std::string code = follows(kJoins)           ? join(s)
                               : follows(kAsks) || polls ? emitter_.unless_skipped(s.guard, ask(s, polls))
                                                         : in_place_of(adapted(s));
      if (carries[i] && code.find("ordito_stop") != std::string::npos) throw Refusal(Reason::carry);
      text += code;
    }
    const bool copies = std::ranges::any_of(body_, [](const Statement& s) { return s.is("cp"); });
    return text + emitter_.fill(kEnd, {{"END", end_},
                                       {"COPIES", copies ? "cp.async.wait_all;" : ""},
                                       {"STOP", stop(std::to_string(order::kEnd), "0", "%o_b")},
                                       {"NEXT", next}});
  }

 private:
  [[nodiscard]] bool skips_idle() const { return !draft_.requests.acts.empty(); }

  std::string take_item() {
    return emitter_.fill(kTakeItem, {{"IDLE", std::to_string(order::kIdle >> order::kThreadShift)},
                                     {"TRIES", std::to_string(order::kTries >> order::kThreadShift)},
                                     {"END", end_}});
  }

  /// For the program's block and thread, and for lanes that may come without others that they had with them.
  [[nodiscard]] Statement adapted(Statement s) const {
    if (s.is_any({"bra", "brx", "call"}) && std::erase(s.words, "uni") > 0) s = s.rewritten();
    for (const std::string_view name : {"%ctaid.", "%nctaid.", "%tid."}) {
      const bool is_virtual = name == "%tid." ? skips_idle() : draft_.requests.rounds.is_in_grid;
      for (std::size_t at = 0; is_virtual && (at = s.text.find(name)) != std::string::npos;)
        s = Statement(s.text.replace(at, name.size(), "%o_" + std::string(name.substr(1, name.size() - 2)) + "_"));
    }
    return s;
  }

  std::string in_place_of(const Statement& s) {
    if (s.words.empty()) gathered_.clear();
    if (s.text == kPolls) return poll();
    if (s.text == kActs) return "mov.pred %o_acted, 1;\n@%o_tries bra " + end_ + ";\n";
    if (s.effect == Effect::leave) return s.guarded("bra " + end_ + ";\n");
    if (s.is("activemask") && is_own(s.operands[0]) && is_step_mask(s.operands[0]))
      return "mov.b32 " + s.operands[0] + ", %o_live;\n";
    if (s.is_any({"bar", "barrier"}) && !s.has("warp")) return emitter_.unless_skipped(s.guard, meet(s));
    if (s.has("sync") && !needs_no_gathering(s)) return emitter_.unless_skipped(s.guard, gather(s));
    if (std::ranges::count(s.written(), gathered_) > 0) gathered_.clear();
    return s.text + "\n";
  }

  std::string stop(const std::string& call, const std::string& at = "0", const std::string& b = "0") {
    gathered_.clear();
    return emitter_.fill(kStop, {{"CALL", call}, {"AT", at}, {"B", b}});
  }

  std::string request_for(order::Operation operation, unsigned bytes, bool polls) {
    draft_.requests.traits &= ~(1U << operation | order::kNeverByte * bytes);
    return std::to_string(order::kRequest | (polls ? order::kMayWait : 0) | operation << order::kOperationShift |
                          std::countr_zero(bytes) << order::kSizeShift);
  }

  std::string join(const Statement& s) {
    draft_.requests.traits &= ~order::kNeverJoins;
    return emitter_.fill(
        kJoinLanes, {{"LANES", s.operands[0]}, {"RANK", s.operands[1]}, {"STOP", stop(std::to_string(order::kJoin))}});
  }

  std::string poll() {
    const char* word =
        draft_.requests.rounds.is_in_grid ? "mov.b64 %o_at, %o_work;" : "cvta.shared.u64 %o_at, ordito_rounds;";
    return emitter_.fill(kPoll, {{"WORD", word}, {"STOP", stop(request_for(order::kLoad, 4, true), "%o_at")}});
  }

  std::string ask(const Statement& s, bool polls) {
    const std::string bits = std::to_string(8 * s.bytes());
    const std::string narrow = s.bytes() == 8 ? "%o_b" : s.bytes() == 4 ? "%o_t" : "%o_h";
    const auto widened = [&](const std::string& to, const std::string& operand) {
      return (s.has_float_type() ? "mov.f" : "mov.b") + bits + " " + narrow + ", " + operand + ";\ncvt.u64.u" + bits +
             " " + to + ", " + narrow + ";\n";
    };
    std::string text = generic_address("%o_at", s, values_);
    if (s.is("ld")) text += "mov.b64 %o_a, 0;\n";
    if (s.is("st")) text += in_local_memory(s, "ordito_word") + "ld.local.u" + bits + " %o_a, [ordito_word];\n";
    if (s.effect == Effect::atomic) text += widened("%o_a", s.term());
    if (s.has("cas")) text += widened("%o_b", s.operands.at(3));
    text += stop(request_for(operation_of(s, values_), s.bytes(), polls), "%o_at", s.has("cas") ? "%o_b" : "0");
    if (s.is("ld")) return text + "st.local.u" + bits + " [ordito_word], %o_a;\n" + in_local_memory(s, "ordito_word");
    if (!s.is("atom") || s.operands[0] == "_") return text;
    return text + "cvt.u" + bits + ".u64 " + narrow + ", %o_a;\nmov.b" + bits + " " + s.operands[0] + ", " + narrow +
           ";\n";
  }

  std::string meet(Statement s) {
    draft_.requests.traits &= ~order::kNoBarriers;
    const bool counts = s.has("red");
    const std::string holds = !counts ? "" : s.has("and") ? negated(s.operands.back()) : s.operands.back();
    const std::string vote = !counts           ? "mov.b64 %o_a, 0;"
                             : holds[0] == '!' ? "selp.b64 %o_a, 0, 1, " + holds.substr(1) + ";"
                                               : "selp.b64 %o_a, 1, 0, " + holds + ";";
    std::string text = emitter_.fill(kBarrier, {{"UNCOUNTED", std::to_string(order::kBarrier)},
                                                {"COUNTED", std::to_string(order::kCounted)},
                                                {"VOTE", vote},
                                                {"STOP", stop("%o_mask", "0", "%o_b")}});
    if (!counts) return text;
    // All the threads are here, or the scheduler has counted those that have not ended.
    text += "@%o_p barrier.red.popc.u32 %o_u, 0, " + holds + ";\n";
    return text +
           (s.has("popc")  ? "mov.b32 "
            : s.has("and") ? "setp.eq.u32 "
                           : "setp.ne.u32 ") +
           s.operands[0] + ", %o_u" + (s.has("popc") ? ";\n" : ", 0;\n");
  }

  std::string gather(Statement s) {
    const bool takes_mask = has_mask(s);
    const std::string mask = takes_mask ? s.operands.back() : "-1";
    std::string text;
    if (mask != gathered_)
      text = emitter_.fill(kGather, {{"MASK", mask}, {"STOP", stop(std::to_string(order::kCollective))}});
    // The program's own lanes may pair up from different places, and then part again.
    const bool stay_together = is_own(mask) && s.guard.empty() && std::ranges::count(s.written(), mask) == 0;
    gathered_ = stay_together ? mask : "";
    s.guard.clear();
    if (takes_mask) s.operands.back() = "%o_mask";
    return text + (takes_mask ? "" : "bar.warp.sync %o_mask;\n") + s.rewritten().text + "\n";
  }

  Draft& draft_;
  Emitter& emitter_;
  const std::vector<Statement>& body_;
  Values values_;
  std::string end_ = emitter_.new_label();
  std::string gathered_;  ///< The mask whose lanes are known to be here, in %o_mask.
};

}  // namespace

void run_in_rounds(Draft& draft) {
  Requests& requests = draft.requests;
  if (requests.asks.empty()) return;
  requests.traits |= order::kAllOperations | order::kAllSizes | order::kNeverJoins | order::kNoBarriers |
                     (draft.options.has_whole_warps ? order::kWholeWarps : 0U);
  draft.kernel.body = draft.emitter.body_of(RoundsWriter(draft).write());
  if (requests.rounds.may_wait) requests.traits &= ~(1U << order::kAdd | order::kNeverByte * 4);
  draft.is_cured = true;
  std::erase_if(draft.notes, [&](const Note& note) {
    return is_about_order(note) ||
           (!requests.leaves_adds && note.reason != Reason::bulk_adds && note.reason != Reason::called);
  });
}

}  // namespace ordito::ptx
