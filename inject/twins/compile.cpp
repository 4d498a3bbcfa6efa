// ordito-atomics, which nvcc runs in front of its device compiler and its assembler. Twins are made when a kernel is
// launched. So a build only says which adds will stay, keeps the PTX in the machine code, and has the program load us.
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>
#include <filesystem>
#include <fstream>
#include <iomanip>
#include <iostream>
#include <span>
#include <sstream>

#include "demangled.hpp"
#include "protocol.hpp"
#include "ptx/analysis.hpp"
#include "ptx/twin.hpp"

namespace ordito::embedded {
extern const char* const loader;
}  // namespace ordito::embedded

namespace ordito::atomics {
namespace {

std::string contents_of(const std::string& path) {
  std::ifstream in(path);
  if (!in) throw std::runtime_error("cannot read " + path + ": " + std::strerror(errno));
  return {std::istreambuf_iterator<char>(in), {}};
}

void replace_contents(const std::string& path, const std::string& text) {
  if (!(std::ofstream(path) << text << std::flush))
    throw std::runtime_error("cannot write " + path + ": " + std::strerror(errno));
}

int run(char** command) {
  pid_t child = 0;
  if (const int error = posix_spawnp(&child, command[0], nullptr, nullptr, command, environ))
    throw std::runtime_error(std::string("cannot run ") + command[0] + ": " + std::strerror(error));
  int status = 0;
  if (waitpid(child, &status, 0) != child) throw std::runtime_error("cannot wait for the compiler");
  return WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
}

std::string with_loader(const std::string& stub) {
  std::ostringstream text;
  text << "#define ORDITO_LIBRARY "
       << std::filesystem::read_symlink("/proc/self/exe").replace_filename(protocol::kAtomicsLibrary)
       << "\n#define ORDITO_VARIABLE " << std::quoted(protocol::kAtomics) << "\n#define ORDITO_ATTACH "
       << std::quoted(protocol::kAttach) << '\n'
       << embedded::loader << stub;
  return text.str();
}

/// Says whether the file has such adds, or a scan.
bool name_what_stays(const std::string& source, const ptx::Module& module) {
  bool adds = false;
  for (const ptx::Item& item : module.items()) {
    if (item.kind == ptx::Item::Kind::variable || !item.is_defined) continue;
    const bool has_adds = ptx::has_float_adds(item);
    adds = adds || has_adds || ptx::is_float_scan(item.name);
    std::vector<std::string> notes;
    if (item.kind == ptx::Item::Kind::kernel) {
      const ptx::TwinOptions options{.orders = std::getenv(protocol::kOrder) != nullptr};
      ptx::Draft draft = ptx::draft_twin(module, item, options);
      if (!draft.is_cured && !draft.requests.asks.empty()) draft.notes = {draft.notes.back().of_order()};
      for (const ptx::Note& note : draft.notes) notes.push_back(note.words(ptx::is_float_scan(item.name)));
    }
    if (item.kind == ptx::Item::Kind::function && has_adds && item.has(".visible"))
      notes = {"its adds stay as they are where another file calls it"};
    for (const std::string& note : notes)
      std::cerr << "ordito: " << source << ": " << inject::demangled(item.name) << ": " << note << '\n';
  }
  return adds;
}

bool has(std::span<char*> command, std::initializer_list<std::string_view> flags) {
  return std::ranges::find_first_of(command, flags) != command.end();
}

int compile(std::span<char*> command) {
  const auto value_of = [&](std::string_view flag) -> std::string {
    const auto found = std::ranges::find(command, flag);
    return command.end() - found > 1 ? found[1] : "";
  };
  if (const int status = run(command.data())) return status;
  const std::string output = value_of("-o");
  const std::string source = value_of("--orig_src_file_name");
  if (!output.ends_with(".ptx") || has(command, {"-olto"})) {
    std::cerr << "ordito: " << source
              << ": any adds stay as they are: with -dlto or -optix-ir there is no PTX to rewrite\n";
    return 0;
  }
  bool adds = true;
  try {
    adds = name_what_stays(source, ptx::Module(contents_of(output)));
  } catch (const ptx::Refusal& refusal) {
    std::cerr << "ordito: " << source << ": " << refusal.what() << '\n';
  }
  const std::string stub = value_of("--stub_file_name");
  if (adds && std::filesystem::exists(stub)) replace_contents(stub, with_loader(contents_of(stub)));
  return 0;
}

/// Machine code with line numbers holds its PTX, as does that for a debugger.
int assemble(std::span<char*> command) {
  std::vector<char*> words(command.begin(), command.end());
  const auto input = std::ranges::find_if(command, [](std::string_view word) { return word.ends_with(".ptx"); });
  const std::string text = input != command.end() ? contents_of(*input) : "";
  const bool may_add = std::ranges::any_of(std::array{"atom.", "red.", "cp.reduce", ".extern .func", "ScanTileState"},
                                           [&](const char* word) { return text.find(word) != std::string::npos; });
  std::string flag = "-lineinfo";
  if (may_add && !has(command, {"-g", "--device-debug", "-lineinfo", "--generate-line-info"}))
    words.push_back(flag.data());
  words.push_back(nullptr);
  return run(words.data());
}

}  // namespace
}  // namespace ordito::atomics

int main(int argc, char** argv) try {
  if (argc < 2) throw std::runtime_error("nvcc runs this program; use 'ordito exec --preset atomics -- nvcc ...'");
  const std::span command(argv + 1, argv + argc);
  return std::string_view(argv[1]).ends_with("ptxas") ? ordito::atomics::assemble(command)
                                                      : ordito::atomics::compile(command);
} catch (const std::exception& error) {
  std::cerr << "ordito: " << error.what() << '\n';
  return 2;
}
