// The start of threads and programs: each gets its name, and a line in the tally.
#include <link.h>
#include <pthread.h>
#include <spawn.h>
#include <sys/auxv.h>
#include <threads.h>
#include <unistd.h>

#include <cerrno>
#include <cstdarg>
#include <cstdio>
#include <cstdlib>
#include <cstring>

#include "confine.hpp"
#include "interpose/replace.hpp"
#include "names.hpp"
#include "only.hpp"
#include "settings.hpp"

namespace ordito::inject {
namespace {

namespace event = protocol::event;

/// Go's linker leaves a note of that name, and its programs ask the kernel for the time, the CPUs and random bytes.
int has_note_of_go(dl_phdr_info* program, std::size_t /*size*/, void* found) {
  for (int i = 0; i < program->dlpi_phnum; ++i) {
    const ElfW(Phdr)& segment = program->dlpi_phdr[i];
    // NOLINTNEXTLINE(performance-no-int-to-ptr)
    const auto* notes = reinterpret_cast<const char*>(program->dlpi_addr + segment.p_vaddr);
    constexpr std::string_view kTypeAndName("\4\0\0\0Go\0\0", 8);
    if (segment.p_type == PT_NOTE &&
        std::string_view(notes, segment.p_memsz).find(kTypeAndName) != std::string_view::npos)
      *static_cast<bool*>(found) = true;
  }
  return 1;  // The program comes before its libraries.
}

__attribute__((constructor)) void tally_program(int count, char** arguments) {
  if (settings().tally == nullptr) return;
  tally(event::kProcess);
  pthread_atfork(nullptr, nullptr, [] { tally(event::kProcess); });
  // NOLINTNEXTLINE(performance-no-int-to-ptr)
  const std::string_view program = without_folder(reinterpret_cast<const char*>(getauxval(AT_EXECFN)));
  bool is_go = false;
  dl_iterate_phdr(has_note_of_go, &is_go);
  tally(is_go ? event::kUnreached : event::kLoaded, program);
  // execvp hands a script without a first line to the shell.
  if (program == "sh" && count > 1) tally(event::kLoaded, without_folder(arguments[1]));
}

template <class Result>
struct ThreadStart {
  Result (*function)(void*);
  void* argument;
  Name name;

  static Result run(void* given) {
    const ThreadStart start = *static_cast<ThreadStart*>(given);
    adopt_name(start.name);
    std::free(given);
    return start.function(start.argument);
  }
};

/// `create` takes a function and its argument, and gives 0 for success.
template <class Result, class Create>
int start_thread(Result (*function)(void*), void* argument, int no_memory, const Create& create) {
  tally(event::kThread);
  if (!has_names()) return create(function, argument);
  auto* start = static_cast<ThreadStart<Result>*>(std::malloc(sizeof(ThreadStart<Result>)));
  if (start == nullptr) return no_memory;
  *start = {function, argument, next_thread_name()};
  const int error = create(ThreadStart<Result>::run, start);
  if (error != 0) std::free(start);
  return error;
}

bool loads_us(char* const* environment) {
  const char* libraries = value_in(environment, "LD_PRELOAD");
  return libraries != nullptr && std::strstr(libraries, protocol::kLibrary) != nullptr &&
         value_in(environment, protocol::kTally) != nullptr;
}

std::size_t count_of(char* const* entries) {
  std::size_t count = 0;
  while (entries[count] != nullptr) ++count;
  return count;
}

/// Calls `start` with a copy of the environment that has the program's name. It is on the stack, since vfork allows no
/// more.
template <class Start>
int start_named(std::string_view program, char* const* environment, const Start& start) {
  const char* old_name = has_names() ? value_in(environment, protocol::kName) : nullptr;
  // An ordito inside a job starts a job of its own.
  if (old_name == nullptr || std::strcmp(old_name, protocol::kFirstName) == 0) return start(environment);
  const std::size_t prefix = std::strlen(protocol::kName) + 1;
  std::array<char, 64> entry{};
  std::memcpy(entry.data(), old_name - prefix, prefix);
  spell(next_program_name(program), entry.data() + prefix);
  const std::size_t count = count_of(environment);
  auto** copy = static_cast<char**>(alloca((count + 1) * sizeof(char*)));
  for (std::size_t i = 0; i <= count; ++i)
    copy[i] = environment[i] == old_name - prefix ? entry.data() : environment[i];
  return start(copy);
}

template <class Start>
int start_chosen(std::string_view program, char* const* environment, const Start& start) {
  tally(event::kChosen, program);
  auto** chosen = static_cast<char**>(alloca((count_of(environment) + 1) * sizeof(char*)));
  fill_environment(environment, chosen);
  const protocol::Confinement confinement;
  if (const char* cpus = value_in(chosen, protocol::kCpus); cpus != value_in(environment, protocol::kCpus))
    static_cast<void>(confinement.keep_cpus(std::strtoul(cpus, nullptr, 10)));
  if (value_in(environment, protocol::kOnlyFixesAddresses) != nullptr) static_cast<void>(confinement.fix_addresses());
  const int result = start_named(program, chosen, start);
  const int error = errno;
  confinement.undo();
  errno = error;
  return result;
}

/// `start` takes the environment, and gives 0 for success if it returns.
template <class Start>
int start_program(const char* path, char* const* arguments, char* const* environment, const Start& start) {
  const std::string_view program = without_folder(path);
  const bool is_reached = loads_us(environment);
  tally(is_reached ? event::kStart : event::kBareStart, program);
  const int error = is_chosen(arguments, environment) ? start_chosen(program, environment, start)
                                                      : start_named(program, environment, start);
  if (error != 0) tally(is_reached ? event::kNoStart : event::kNoBareStart, program);
  return error;
}

/// The C library starts the shell with our own environment.
void prepare_for_shell() {
  if (!loads_us(environ)) tally(event::kUnreached, "sh");
  if (has_names()) spell(next_program_name("sh"), settings().name);
}

/// Calls `start` with the arguments of an execl as an array. `list` is then past their null pointer.
template <class Start>
int with_listed(const char* first, va_list& list, const Start& start) {
  va_list ahead;
  va_copy(ahead, list);
  std::size_t count = 0;
  for (const char* word = first; word != nullptr; word = va_arg(ahead, const char*)) ++count;
  va_end(ahead);
  auto** arguments = static_cast<char**>(alloca((count + 1) * sizeof(char*)));
  arguments[0] = const_cast<char*>(first);
  for (std::size_t i = 1; i <= count; ++i) arguments[i] = va_arg(list, char*);
  return start(arguments);
}

}  // namespace

REPLACE(int, pthread_create,
        (pthread_t * thread, const pthread_attr_t* form, void* (*function)(void*), void* argument)) {
  return start_thread(function, argument, EAGAIN,
                      [&](auto run, void* given) { return ORIGINAL(pthread_create)(thread, form, run, given); });
}

REPLACE(int, thrd_create, (thrd_t * thread, thrd_start_t function, void* argument)) {
  static_assert(thrd_success == 0);
  return start_thread(function, argument, thrd_nomem,
                      [&](auto run, void* given) { return ORIGINAL(thrd_create)(thread, run, given); });
}

REPLACE(int, execve, (const char* path, char* const* arguments, char* const* environment)) {
  return start_program(path, arguments, environment,
                       [&](char* const* copy) { return ORIGINAL(execve)(path, arguments, copy); });
}

REPLACE(int, execvpe, (const char* name, char* const* arguments, char* const* environment)) {
  return start_program(name, arguments, environment,
                       [&](char* const* copy) { return ORIGINAL(execvpe)(name, arguments, copy); });
}

REPLACE(int, fexecve, (int file, char* const* arguments, char* const* environment)) {
  std::array<char, 16> number{};  // The kernel calls it /dev/fd/NUMBER.
  std::snprintf(number.data(), number.size(), "%d", file);
  return start_program(number.data(), arguments, environment,
                       [&](char* const* copy) { return ORIGINAL(fexecve)(file, arguments, copy); });
}

REPLACE(int, execv, (const char* path, char* const* arguments)) { return replaced_execve(path, arguments, environ); }

REPLACE(int, execvp, (const char* name, char* const* arguments)) { return replaced_execvpe(name, arguments, environ); }

REPLACE(int, execl, (const char* path, const char* first, ...)) {
  va_list list;
  va_start(list, first);
  const int result = with_listed(first, list, [&](char** arguments) { return replaced_execv(path, arguments); });
  va_end(list);
  return result;
}

REPLACE(int, execlp, (const char* name, const char* first, ...)) {
  va_list list;
  va_start(list, first);
  const int result = with_listed(first, list, [&](char** arguments) { return replaced_execvp(name, arguments); });
  va_end(list);
  return result;
}

REPLACE(int, execle, (const char* path, const char* first, ...)) {
  va_list list;
  va_start(list, first);
  const int result = with_listed(
      first, list, [&](char** arguments) { return replaced_execve(path, arguments, va_arg(list, char**)); });
  va_end(list);
  return result;
}

REPLACE(int, posix_spawn,
        (pid_t * child, const char* path, const posix_spawn_file_actions_t* actions, const posix_spawnattr_t* form,
         char* const* arguments, char* const* environment)) {
  return start_program(path, arguments, environment, [&](char* const* copy) {
    return ORIGINAL_OF_VERSION(posix_spawn, "GLIBC_2.15")(child, path, actions, form, arguments, copy);
  });
}

REPLACE(int, posix_spawnp,
        (pid_t * child, const char* name, const posix_spawn_file_actions_t* actions, const posix_spawnattr_t* form,
         char* const* arguments, char* const* environment)) {
  return start_program(name, arguments, environment, [&](char* const* copy) {
    return ORIGINAL_OF_VERSION(posix_spawnp, "GLIBC_2.15")(child, name, actions, form, arguments, copy);
  });
}

REPLACE(int, system, (const char* command)) {
  prepare_for_shell();
  return ORIGINAL(system)(command);
}

REPLACE(FILE*, popen, (const char* command, const char* mode)) {
  prepare_for_shell();
  return ORIGINAL(popen)(command, mode);
}

}  // namespace ordito::inject
