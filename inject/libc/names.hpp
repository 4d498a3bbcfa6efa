// Every thread and process of a job has a name: a number that no other has, and that is the same in every run. Streams
// of random bytes, and the seeds of Python, are made from it.
//
// A parent names each child after itself and a count. Two things hold however a child was started. A program claims
// its name from the job, and gets another if that is taken. And the counts lie in memory that a fork does not copy, so
// a child that we did not see goes on with its parent's counts, and cannot repeat them.
#pragma once

#include <cstdint>
#include <string_view>

namespace ordito::inject {

using Name = std::uint64_t;

[[nodiscard]] bool has_names();

struct Stretch {
  Name stream;
  std::uint64_t first;
};

/// So many places of this thread's stream, which nothing else gets.
[[nodiscard]] Stretch take_from_stream(std::uint64_t count);

[[nodiscard]] Name process_name();
[[nodiscard]] Name next_thread_name();
/// Each program is counted apart, so that a step which only some runs take, such as a compiler, renames no other.
[[nodiscard]] Name next_program_name(std::string_view program);

/// To be called first in a new thread.
void adopt_name(Name name);

/// As 16 hexadecimal digits.
void spell(Name name, char* digits);

}  // namespace ordito::inject
