// twins IMAGE ARCHITECTURE FOLDER: does to each kernel of a module what a launch on such a GPU would, short of
// assembling. It prints a line with the kernel's symbol, "twin" or "plain", and the notes, and writes the twins into
// the folder.
#include <fstream>
#include <iostream>

#include "atomics/plan.hpp"
#include "cuda/cubin.hpp"

using namespace ordito;

namespace {

std::set<std::string> kernels_in(const std::vector<cuda::Code>& code) {
  std::set<std::string> symbols;
  for (const cuda::Code& piece : code) {
    for (const auto& [symbol, kernel] : cuda::read_cubin(piece.unpacked()).kernels) symbols.insert(symbol);
    for (const std::string& text :
         piece.is_ptx ? std::vector{piece.unpacked()} : cuda::read_cubin(piece.unpacked()).ptx) {
      const ptx::Module module(text);
      for (const ptx::Item& item : module.items()) {
        if (item.kind == ptx::Item::Kind::kernel && item.is_defined) symbols.insert(item.name);
      }
    }
  }
  return symbols;
}

}  // namespace

int main(int count, char** words) try {
  constexpr int kNewestPtx = 90;
  constexpr int kRegisters = 64;
  if (count != 4) throw std::runtime_error("usage: twins IMAGE ARCHITECTURE FOLDER");
  std::ifstream in(words[1], std::ios::binary);
  const std::string bytes(std::istreambuf_iterator<char>(in), {});
  const int gpu = std::stoi(words[2]);
  const std::vector<cuda::Code> code = cuda::code_in(cuda::image_at(bytes.c_str()), gpu, gpu);
  const atomics::Sources sources(code, gpu);
  int twins = 0;
  for (const std::string& symbol : kernels_in(code)) {
    const atomics::Plan plan =
        atomics::Plan::restored(sources.plan_for({symbol, gpu, gpu, kNewestPtx, kRegisters}).saved());
    std::cout << symbol << (plan.twin.empty() ? "\tplain" : "\ttwin");
    for (const std::string& note : plan.notes) std::cout << '\t' << note;
    std::cout << '\n';
    if (!plan.twin.empty()) std::ofstream(words[3] + ("/" + std::to_string(twins++) + ".ptx")) << plan.twin;
  }
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 2;
}
