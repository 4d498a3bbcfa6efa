#pragma once

#include <fmt/format.h>

#include <ordito/ordito.hpp>
#include <string>
#include <utility>

namespace ordito {

[[noreturn]] void fail_with(fmt::string_view message, fmt::format_args arguments);

/// Throws an Error, which the command prints before it exits with 2.
template <class... Arguments>
[[noreturn]] void fail(fmt::format_string<Arguments...> message, Arguments&&... arguments) {
  fail_with(message, fmt::make_format_args(arguments...));
}

/// A sound file that holds what its reader does not understand. It is compared as lines in order, or as bytes.
class Unsupported : public Error {
 public:
  using Error::Error;
};

/// Runs `work`, and puts `place` before the message of any Error from it.
template <class Work>
auto at_place(const std::string& place, const Work& work) {
  try {
    return work();
  } catch (const Unsupported& error) {
    throw Unsupported(place + ": " + error.what());
  } catch (const Error& error) {
    fail("{}: {}", place, error.what());
  } catch (const std::bad_alloc&) {
    fail("{}: out of memory", place);
  }
}

}  // namespace ordito
