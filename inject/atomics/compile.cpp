// ordito-atomics, which nvcc runs as the prefix of its device compiler: `ordito-atomics cicc ARGUMENTS`. It lets that
// run, and then adds twins to the PTX that it wrote, and a hook to the host code that launches the kernels.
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

#include "atomics/abi.hpp"
#include "atomics/plan.hpp"
#include "atomics/rewrite.hpp"
#include "demangled.hpp"
#include "embed.hpp"

ORDITO_EMBED(pieces_75, ORDITO_BUILT "/pieces_75.ptx");
ORDITO_EMBED(pieces_80, ORDITO_BUILT "/pieces_80.ptx");
ORDITO_EMBED(direct_75, ORDITO_BUILT "/direct_75.ptx");
ORDITO_EMBED(direct_80, ORDITO_BUILT "/direct_80.ptx");

namespace ordito::embedded {
extern const char* const hook;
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

std::string with_hook(std::string stub, const Rewritten& rewritten, std::string_view preprocessed) {
  std::ostringstream hook;
  hook << "#define ORDITO_PER_THREAD " << (preprocessed.find("cudaLaunchKernelExC_ptsz") != std::string::npos) << '\n';
  const auto library = std::filesystem::read_symlink("/proc/self/exe").replace_filename("libordito_atomics.so");
  hook << "static const char ordito_library[] = " << library << ", ordito_function[] = " << std::quoted(kLaunchFunction)
       << ";\nstatic struct ordito_kernel { const char *symbol, *plan; const void* host; } ordito_kernels[] = {\n";
  for (const auto& [symbol, arguments, survey] : rewritten.kernels) {
    const Plan plan{!survey.roles.empty(),
                    arguments,
                    survey.has_other_targets,
                    survey.variable_bytes,
                    {survey.pointers.begin(), survey.pointers.end()},
                    survey.notes};
    hook << "{" << std::quoted(symbol) << ", " << std::quoted(plan.text()) << ", __null},\n";
  }
  hook << "{__null, __null, __null}};\n" << embedded::hook;
  constexpr std::string_view kRuntime = "#include \"crt/host_runtime.h\"\n";
  const std::size_t place = stub.find(kRuntime);
  if (place == std::string::npos) throw std::runtime_error("this nvcc writes its launches in a way that is not known");
  // From CUDA 12.8 on, this has <<<>>> call the public function as it used to.
  return "#define __NV_LEGACY_LAUNCH 1\n" + stub.insert(place + kRuntime.size(), hook.str());
}

int compile(std::span<char*> command) {
  const auto find = [&](std::string_view flag) { return std::ranges::find(command, flag); };
  const auto value_of = [&](std::string_view flag) -> std::string {
    return command.end() - find(flag) > 1 ? find(flag)[1] : "";
  };
  if (const int status = run(command.data())) return status;
  const std::string output = value_of("-o");
  const std::string source = value_of("--orig_src_file_name");
  if (!output.ends_with(".ptx") || find("-olto") != command.end())
    throw std::runtime_error(source + ": exact atomics need PTX, so leave out -dlto and -optix-ir");
  // In relocatable code, nothing would keep a helper that is called through a pointer within a kernel's registers.
  const bool is_relocatable = find("--device-c") != command.end();
  const Rewritten rewritten = rewrite(contents_of(output), [&](int target, bool is_direct) -> std::string_view {
    if (is_direct || is_relocatable) return target >= 80 ? direct_80 : direct_75;
    return target >= 80 ? pieces_80 : pieces_75;
  });
  if (rewritten.kernels.empty()) return 0;
  replace_contents(output, rewritten.ptx);
  if (const std::string stub = value_of("--stub_file_name"); std::filesystem::exists(stub))
    replace_contents(stub, with_hook(contents_of(stub), rewritten, contents_of(find("-o")[-1])));
  for (const auto& kernel : rewritten.kernels) {
    for (const std::string& note : kernel.survey.notes)
      std::cerr << "ordito: " << source << ": " << inject::demangled(kernel.symbol) << ": " << note << '\n';
  }
  return 0;
}

}  // namespace
}  // namespace ordito::atomics

int main(int argc, char** argv) try {
  if (argc < 2) throw std::runtime_error("nvcc runs this program; use 'ordito exec --preset atomics -- nvcc ...'");
  return ordito::atomics::compile({argv + 1, argv + argc});
} catch (const std::exception& error) {
  std::cerr << "ordito: " << error.what() << '\n';
  return 2;
}
