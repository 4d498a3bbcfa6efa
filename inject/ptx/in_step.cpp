#include "ptx/in_step.hpp"

#include <algorithm>

namespace ordito::ptx {
namespace {

using Body = std::span<const Statement>;

template <class Holds>
Marks marks(Body body, const Holds& holds) {
  Marks marked;
  for (std::size_t i = 0; i < body.size(); ++i) marked.push_back(holds(i));
  return marked;
}

/// Stores in a row are a thread's own.
bool is_followed_by_store(Body body, std::size_t i, const Marks& touches) {
  while (++i < body.size() && !touches[i] && body[i].effect != Effect::label && body[i].effect != Effect::branch)
    continue;
  return i < body.size() && body[i].effect == Effect::store && body[i].guard.empty();
}

void order_writes(Body body, const Blocks& blocks, const Accesses& accesses, const Marks& touches,
                  const Marks& is_apart, Steps& steps) {
  const Marks syncs = syncs_in(body);
  const Marks stops = marks(body, [&](std::size_t i) { return syncs[i] || touches[i]; });
  const Marks follows_read =
      blocks.after(marks(body, [&](std::size_t i) { return touches[i] && body[i].effect == Effect::load; }), stops);
  const Marks precedes_any = blocks.before(touches, stops);
  const Marks precedes_other =
      blocks.before(marks(body, [&](std::size_t i) { return touches[i] && !accesses.commutes[i]; }), stops);
  for (std::size_t i = 0; i < body.size(); ++i) {
    if (!touches[i] || !body[i].writes_memory()) continue;
    if (is_apart[i] && follows_read[i]) steps.waits_before[i] = true;
    const bool is_awaited = accesses.commutes[i]
                                ? precedes_other[i]
                                : precedes_any[i] && !(body[i].is("st") && is_followed_by_store(body, i, touches));
    if ((is_apart[i] || accesses.parts[i]) && is_awaited) steps.waits_after[i] = true;
  }
}

/// The paths of a stretch without an end may still meet, at a label that no other stretch ends at.
void mark_open_ends(Body body, const Blocks& blocks, const Stretch& stretch, const Marks& ends, Marks& open) {
  if (stretch.end) open[*stretch.end] = true;
  for (const Blocks::Block& block : stretch.end ? std::span<const Blocks::Block>() : blocks.all()) {
    const auto is_earlier = [&](std::size_t from) { return blocks.all()[from].begin < block.begin; };
    if (stretch.inside[block.begin] && !ends[block.begin] && body[block.begin].effect == Effect::label &&
        std::ranges::count_if(block.previous, is_earlier) > 1)
      open[block.begin] = true;
  }
}

/// A place leads to fewer statements than one before it.
std::vector<std::size_t> in_order_of_paths(const Marks& marked, const Blocks& blocks) {
  std::set<std::pair<std::ptrdiff_t, std::size_t>> ranked;
  for (std::size_t i = 0; i < marked.size(); ++i) {
    if (marked[i]) ranked.emplace(-std::ranges::count(blocks.after(i), true), i);
  }
  std::vector<std::size_t> places;
  places.reserve(ranked.size());
  for (const auto& [rank, place] : ranked) places.push_back(place);
  return places;
}

/// Gives `first`, and then `slow` unless the lanes were all here for that.
std::string unless_together(const std::string& label, const std::string& first, const std::string& slow) {
  return "activemask.b32 %o_here;\n" + first + "setp.ne.u32 %o_apart, %o_here, %o_step;\n@!%o_apart bra " + label +
         ";\n" + slow + label + ":\n";
}

/// It also drops the lanes that have ended.
std::string wait(const std::string& label) {
  return unless_together(label, "", "bar.warp.sync %o_step;\nvote.sync.ballot.b32 %o_step, %o_apart, %o_step;\n");
}

/// A guarded activemask has only the lanes whose guard holds. A vote among some lanes takes many times as long.
std::string narrow(const std::string& label, const Statement& branch) {
  std::string index = branch.is("brx") ? "match.any.sync.b32 %o_step, " + branch.operands.at(0) + ", %o_step;\n" : "";
  if (branch.guard.empty()) return index;
  const std::string condition = names_in(branch.guard).at(0);
  const std::string sides = "@" + condition + " activemask.b32 %o_yes;\n@!" + condition + " activemask.b32 %o_yes;\n";
  return unless_together(label, sides,
                         "vote.sync.ballot.b32 %o_yes, " + condition + ", %o_step;\nvote.sync.ballot.b32 %o_no, !" +
                             condition + ", %o_step;\nselp.b32 %o_yes, %o_yes, %o_no, " + condition + ";\n") +
         "mov.b32 %o_step, %o_yes;\n" + index;
}

/// Meets the whole warp as often as a register says.
std::string meet(const std::string& label, const std::string& times) {
  return label + "_meet:\n.pragma \"nounroll\";\nsetp.eq.u32 %o_apart, " + times + ", 0;\n@%o_apart bra " + label +
         "_met;\nbar.warp.sync -1;\nsub.u32 " + times + ", " + times + ", 1;\nbra " + label + "_meet;\n" + label +
         "_met:\n";
}

/// Lanes may pair up from different places. Those at one place are then together, and the hardware runs each such
/// group until it waits again, before the next. So a group lets those before it pass, and owes a turn to those after
/// it.
constexpr std::string_view kFindGroups = R"(
match.any.sync.b32 %o_step, %o_yes, %o_all;
mov.u32 %o_no, %lanemask_lt;
and.b32 %o_no, %o_no, %o_step;
setp.eq.u32 %o_apart, %o_no, 0;
vote.sync.ballot.b32 %o_yes, %o_apart, %o_all;
sub.u32 %o_no, %o_step, 1;
xor.b32 %o_no, %o_no, %o_step;
shr.u32 %o_no, %o_no, 1;
and.b32 %o_no, %o_no, %o_yes;
popc.b32 %o_no, %o_no;
popc.b32 %o_owed, %o_yes;
sub.u32 %o_owed, %o_owed, %o_no;
sub.u32 %o_owed, %o_owed, 1;
)";

std::string find_anew(const std::string& label, const Statement& s, std::size_t place) {
  const std::string skips = s.guard.empty() ? "" : "@" + negated(s.guard) + " bra " + label + ";\n";
  return skips + "setp.eq.u32 %o_apart, %o_step, -1;\nsetp.ne.or.u32 %o_apart, " + (has_mask(s) ? "%o_mask" : "-1") +
         ", -1, %o_apart;\n@%o_apart bra " + label + ";\nmov.u32 %o_yes, " + std::to_string(place) + ";" +
         std::string(kFindGroups) + meet(label, "%o_no") + label + ":\n";
}

}  // namespace

bool has_mask(const Statement& s) { return s.has("warp") || s.is_any({"shfl", "vote", "match", "redux", "elect"}); }

bool is_step_mask(std::string_view name) {
  return name.ends_with("_step") || name.ends_with("_acting") || name.ends_with("_all");
}

Marks syncs_in(Body body) {
  return marks(body, [&](std::size_t i) { return body[i].has("sync") && body[i].guard.empty(); });
}

Steps plan_steps(Body body, const Blocks& blocks, const Accesses& accesses) {
  const Marks is_apart = accesses.parts_at_start ? Marks(body.size(), true) : blocks.after(accesses.parts);
  Steps steps{Marks(body.size()), Marks(body.size()), {}, Marks(body.size()), {}};
  for (const Marks* touches : {&accesses.shared, &accesses.global})
    order_writes(body, blocks, accesses, *touches, is_apart, steps);
  steps.takes_lanes = marks(
      body, [&](std::size_t i) { return is_apart[i] && (body[i].is("activemask") || body[i].is_old_collective()); });
  const Marks needs =
      marks(body, [&](std::size_t i) { return steps.waits_before[i] || steps.waits_after[i] || steps.takes_lanes[i]; });
  if (std::ranges::count(needs, true) == 0) return {};

  const Marks tells = marks(body, [&](std::size_t i) {
    return needs[i] || ((accesses.shared[i] || accesses.global[i]) && !accesses.commutes[i]);
  });
  const Marks matters = blocks.before(tells);
  std::vector<Stretch> stretches = find_stretches(body, blocks);
  Marks ends(body.size());
  for (const Stretch& stretch : stretches) {
    if (stretch.end) ends[*stretch.end] = true;
  }
  // Lanes are told apart at each branch that has a wait on one of its sides, ours for another branch included.
  Marks has_wait = marks(body, [&](std::size_t i) { return needs[i] || accesses.waits[i]; });
  Marks open(body.size());
  const auto take = [&](const Stretch& stretch) {
    if (!overlap(stretch.inside, has_wait)) return false;
    for (const std::size_t branch : stretch.branches) has_wait[branch] = steps.narrows[branch] = true;
    if (!stretch.end || overlap(stretch.inside, accesses.waits) || stretch.inside[0] || *stretch.end == 0) {
      mark_open_ends(body, blocks, stretch, ends, open);
    } else if (matters[*stretch.end] || tells[*stretch.end]) {
      steps.joins.push_back(stretch);
      has_wait[*stretch.end] = true;
    }
    return true;
  };
  while (std::erase_if(stretches, take) > 0) continue;
  steps.regroups = std::ranges::count(open, true) > 0 ? accesses.waits : Marks(body.size());
  const Marks syncs = syncs_in(body);
  const Marks is_open = blocks.after(open, syncs);
  const Marks is_written =
      blocks.after(marks(body, [&](std::size_t i) { return accesses.shared[i] && body[i].writes_memory(); }), syncs);
  for (std::size_t i = 0; i < body.size(); ++i) {
    if (steps.regroups[i] && body[i].effect == Effect::call)
      steps.is_safe = false;  // It may pair with the kernel's own.
    if (accesses.shared[i] && body[i].effect == Effect::load && is_apart[i] && is_open[i] && is_written[i])
      steps.is_safe = false;
  }
  if (!steps.is_safe && accesses.has_scheduler) {
    steps.crossings = in_order_of_paths(open, blocks);
    steps.regroups = Marks(body.size());
    steps.is_safe = true;
  }
  return steps;
}

StepCode code_for(Body body, const Steps& steps, Emitter& emitter) {
  StepCode code{"", std::vector<std::string>(body.size() + 1), {}, std::vector<std::string>(body.size())};
  for (const Statement& s : body) code.itself.push_back(s.text + "\n");
  if (steps.empty()) return code;
  // ptxas takes the result of activemask for one and the same in all lanes that run together, and may then hang them.
  // So a 0 that it cannot see is added.
  code.start = ".reg .b32 %o_step, %o_all, %o_here, %o_yes, %o_no, %o_mask, %o_owed, %o_entered<" +
               std::to_string(steps.joins.size() + 1) +
               ">;\n.reg .pred %o_apart;\nactivemask.b32 %o_step;\nld.param.u32 %o_no, [ordito_argument+12];\n"
               "mov.u32 %o_all, -1;\nmov.u32 %o_owed, 0;\nmov.u32 %o_yes, %laneid;\nmad.lo.u32 %o_step, %o_yes, %o_no, "
               "%o_step;\n";
  const auto label = [&] { return emitter.new_label(); };
  const auto entered = [&](const Stretch& join) { return "%o_entered" + std::to_string(&join - steps.joins.data()); };
  const auto note_entries = [&](bool are_for_all) {
    for (const Stretch& join : steps.joins) {
      for (const auto& [last, is_for_all] : join.entries) {
        if (is_for_all == are_for_all)
          (body[last].effect == Effect::branch ? code.before : code.after)[last] +=
              "mov.b32 " + entered(join) + ", %o_step;\n";
      }
    }
  };
  const auto start_of = [&](std::size_t first) -> std::string& {
    std::size_t place = first;
    while (place < body.size() &&
           (place == first ? body[place].effect == Effect::label : body[place].text.starts_with(".pragma")))
      ++place;
    return place == first ? code.before[place] : code.after[place - 1];
  };
  for (const Stretch& join : steps.joins)
    start_of(*join.end) += "mov.b32 %o_step, " + entered(join) + ";\n" + wait(label());
  for (std::size_t rank = 0; rank < steps.crossings.size(); ++rank)
    start_of(steps.crossings[rank]) += std::string(kJoins) + "mov.u32 %o_step, " + std::to_string(rank) + ";\n";
  for (std::size_t i = 0; i < body.size(); ++i) {
    const Statement& s = body[i];
    if (steps.waits_before[i] || steps.takes_lanes[i]) code.before[i] += wait(label());
    if (steps.waits_after[i]) code.after[i] += wait(label());
    if (steps.takes_lanes[i]) code.itself[i] = with_lanes(s, "%o_step");
    if (!steps.regroups[i]) continue;
    code.before[i] += meet(label(), "%o_owed");
    if (!s.has("sync")) continue;
    if (has_mask(s)) code.before[i] += "mov.b32 %o_mask, " + s.operands.back() + ";\n";
    code.after[i] += find_anew(label(), s, i);
  }
  note_entries(true);
  for (std::size_t i = 0; i < body.size(); ++i) {
    if (steps.narrows[i]) code.before[i] += narrow(label(), body[i]);
  }
  note_entries(false);
  return code;
}

}  // namespace ordito::ptx
