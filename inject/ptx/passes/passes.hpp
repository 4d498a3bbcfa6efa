// The steps from a kernel to its twin. twin.cpp has their order.
#pragma once

#include "ptx/twin.hpp"

namespace ordito::ptx {

/// All that the statements use of a module, at any remove, in the module's order. A function may be there twice, as a
/// declaration and as a definition.
[[nodiscard]] std::vector<const Item*> used_items(const Module& module, const std::vector<Statement>& body);

/// Gives a statement the same meaning where constant memory is read as global memory.
void read_constants_globally(Statement& statement);

/// Gives an operation on floats an explicit rounding, which forbids fusing it with another.
void keep_rounding(Statement& statement);

/// Turns each loop that only adds or subtracts by compare-and-swap into one atomic add.
/// Says whether there was one.
[[nodiscard]] bool add_in_place_of_swaps(Function& kernel);
[[nodiscard]] bool is_in_place_of_swaps(const Statement& add);

/// Throws a Refusal if `bind_variables` and `read_constants_globally` would change what the kernel does.
void refuse_what_cannot_be_bound(const Module& module, const std::vector<const Item*>& used, const Function& kernel);

/// A module of its own would have other variables than the program's. So the kernel gets their addresses as arguments.
[[nodiscard]] std::vector<Variable> bind_variables(const std::vector<const Item*>& used, Function& kernel);

/// Neighbouring adds are a group, in which lanes can merge their terms or swap them. Gives for each add the terms'
/// places in its group: whether it begins a group, and whether its word seems to follow the last add's.
struct Grouping {
  bool begins = false;
  bool ends = false;
  bool follows = false;
  bool surely_follows = false;
  bool lanes_differ = false;  ///< Its address seems to grow with the thread, so there is nothing to merge.
};
[[nodiscard]] std::vector<Grouping> group_adds(const Function& kernel, const Analysis& analysis);

void put_off_adds(Function& kernel, const Analysis& analysis, int architecture);

/// The adds that a twin would put off stay, and each notes in a protocol::Ledger how much it rounded away. One
/// in shared memory has no entry there. If it `magnifies`, that adds eight times its error as well.
void note_roundings(Function& kernel, const Analysis& analysis, bool magnifies);

}  // namespace ordito::ptx
