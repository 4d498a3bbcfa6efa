// Why a kernel keeps some or all of its own code, and how each reason is put to users.
#pragma once

#include <array>
#include <stdexcept>
#include <string>

namespace ordito::protocol {

/// A detail takes the place of {}. From `fault` on, a reason keeps the whole kernel as it is.
// clang-format off
#define ORDITO_REASONS(ROW) \
  ROW(none, "") \
  ROW(counter, "an integer atomic hands out the places of its results") \
  ROW(lock, "it adds under a lock, which its threads take in any order") \
  ROW(bulk_adds, "its adds by '{}' stay as they are") \
  ROW(swaps, "its adds by compare-and-swap stay as they are") \
  ROW(called, "the adds in a function that it calls stay as they are, because that is not inlined") \
  ROW(launched, "the adds of the kernels that it launches stay as they are") \
  ROW(unseen, "any adds in what it calls through a pointer, or in another file, stay as they are") \
  ROW(cluster, "its adds in the shared memory of a cluster stay as they are") \
  ROW(system_scope, "its adds of system scope stay as they are, since the host or another device may be watching") \
  ROW(value_used, "an add{} stays as it is: the kernel uses the value that it returns") \
  ROW(unwatched_shared, "its adds in shared memory stay as they are: it also uses that in ways that cannot be watched") \
  ROW(rounded_early, "it reads or writes words that it has added to, so their sums are rounded there") \
  ROW(no_room, "some of its adds stayed as they were: there was no memory for their shadow") \
  ROW(unordered, "its atomics keep their own order: {}") \
  ROW(fault, "{}") \
  ROW(unknown_instruction, "it has a '{}' instruction, whose effect is not known") \
  ROW(waits, "it may wait for other work, which may wait for a sum") \
  ROW(launches, "it launches kernels, which may read a sum") \
  ROW(unseen_call, "it calls code that cannot be seen, and may read a sum") \
  ROW(call, "it calls a function that is not inlined, and may read a sum") \
  ROW(acquires, "they release what it has written, and it may acquire that") \
  ROW(fence, "a fence follows them, so a sum may be read before the kernel ends") \
  ROW(bulk, "it also has '{}' instructions, whose addresses cannot be watched") \
  ROW(carry, "it carries from one instruction to another across an access") \
  ROW(in_step, "it may count on its lanes staying in step, where a twin cannot see to that") \
  ROW(of_system, "they are of system scope, so the host or another device may take part") \
  ROW(waits_for_host, "it waits for a word that only the host or another kernel writes") \
  ROW(in_cluster, "it runs in clusters") \
  ROW(partial_barrier, "it has barriers for a part of a block, or for copies") \
  ROW(unknown_atomic, "one is of a wide or packed type, with '{}'") \
  ROW(hidden_stop, "it calls a function that is not inlined, and that may have some or wait for other threads") \
  ROW(not_resident, "its blocks may wait for each other, and those of its twin would not all fit on the GPU") \
  ROW(too_many_blocks, "it has over 4 billion blocks") \
  ROW(look_back, "its blocks look back in a way that is not known") \
  ROW(cut_short, "its PTX ends too soon") \
  ROW(inner_variable, "it declares a variable in a function") \
  ROW(function_address, "it takes the address of a function") \
  ROW(callees_variable, "it calls a function that is not inlined, and that uses a variable") \
  ROW(texture, "it uses a texture by reference") \
  ROW(asks_for_space, "it asks whether a pointer is to constant or global memory") \
  ROW(no_ptx, "it has only machine code, and no PTX") \
  ROW(other_ptx, "its PTX is for another GPU; rebuild it, or see ORDITO_BORROW_PTX") \
  ROW(stub, "its PTX is for another GPU, and lacks them") \
  ROW(unknown_adds, "its machine code makes them in a way that is not known") \
  ROW(old_gpu, "the GPU is from before Volta") \
  ROW(unassembled, "its twin cannot be assembled: {}") \
  ROW(other_arguments, "its PTX has other arguments than the code that runs") \
  ROW(other_blocks, "it has PTX only for another GPU, with other blocks than the code that runs") \
  ROW(lost_variable, "its variable {} was not found") \
  ROW(too_much_shared, "its launch asks for too much shared memory") \
  ROW(no_shared_left, "it leaves no shared memory for its twin") \
  ROW(attribute, "its launch signals an event, or has an attribute that is not known") \
  ROW(busy, "its twin cannot be loaded while other work runs, and that did not end in 10 s") \
  ROW(no_place_in_graph, "it took the place of another kind of kernel in a graph") \
  ROW(changed_by_device, "the device may change its node") \
  ROW(graph_refused, "its graph cannot be made with its twin")
// clang-format on

#define ORDITO_NAME_OF(name, words) name,
#define ORDITO_WORDS_OF(name, words) words,
enum class Reason { ORDITO_REASONS(ORDITO_NAME_OF) };
constexpr std::array kWords{ORDITO_REASONS(ORDITO_WORDS_OF)};

struct Note {
  Reason reason = Reason::none;
  std::string detail = {};

  bool operator==(const Note&) const = default;

  [[nodiscard]] std::string cause() const {
    std::string text(kWords.at(static_cast<std::size_t>(reason)));
    if (const std::size_t at = text.find("{}"); at != std::string::npos) text.replace(at, 2, detail);
    return text;
  }

  [[nodiscard]] std::string words(bool is_of_scan) const {
    const char* start = is_of_scan ? "its scan stays as it is: " : "its adds stay as they are: ";
    return reason < Reason::fault ? cause() : start + cause();
  }

  /// As the reason why a kernel does not run in rounds.
  [[nodiscard]] Note of_order() const { return {Reason::unordered, cause()}; }
};

struct Refusal : std::runtime_error {
  explicit Refusal(Reason reason, std::string detail = "")
      : std::runtime_error(Note{reason, detail}.words(false)), note{reason, std::move(detail)} {}

  Note note;
};

/// Any other error is a fault, of the driver or of ours.
inline Note note_of(const std::exception& error) {
  const auto* refusal = dynamic_cast<const Refusal*>(&error);
  return refusal != nullptr ? refusal->note : Note{Reason::fault, error.what()};
}

}  // namespace ordito::protocol
