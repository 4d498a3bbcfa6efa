// twins IMAGE ARCHITECTURE FOLDER [SOURCE [VERSION]]: does to each kernel of a module what a launch on such a GPU
// would, short of assembling its twin. It prints a line with the kernel's symbol, "twin", "rounds" or "plain", and the
// notes. It writes the twins into the folder, each beside the kernel with a ledger. SOURCE is the architecture of the
// PTX that the running code was made from, and VERSION that of the newest PTX that the driver reads.
#include <fstream>
#include <iostream>

#include "protocol.hpp"
#include "twins/plan.hpp"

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

std::string contents_of(const char* path) {
  std::ifstream in(path, std::ios::binary);
  return {std::istreambuf_iterator<char>(in), {}};
}

std::string assembled(const std::string& ptx, int gpu) {
  std::ofstream("borrowed.ptx") << ptx;
  const std::string command = "ptxas -arch=sm_" + std::to_string(gpu) + " borrowed.ptx -o borrowed.cubin";
  // NOLINTNEXTLINE(bugprone-command-processor)
  if (std::system(command.c_str()) != 0) throw std::runtime_error("ptxas failed");
  return contents_of("borrowed.cubin");
}

}  // namespace

int main(int count, char** words) try {
  constexpr int kRegisters = 64;
  constexpr int kSharedRoom = 24 << 10;
  if (count < 4) throw std::runtime_error("usage: twins IMAGE ARCHITECTURE FOLDER [SOURCE [VERSION]]");
  const std::string bytes = contents_of(words[1]);
  const int gpu = std::stoi(words[2]);
  const int source = count > 4 ? std::stoi(words[4]) : gpu;
  const int version = count > 5 ? std::stoi(words[5]) : 90;
  const char* borrowing = std::getenv(protocol::kBorrowPtx);
  const std::vector<cuda::Code> code = cuda::code_in(cuda::image_at(bytes.c_str()), gpu, source);
  const atomics::Sources sources(code, gpu);
  int twins = 0;
  for (const std::string& symbol : kernels_in(code)) {
    const atomics::Sources::Request request{symbol,
                                            gpu,
                                            source,
                                            version,
                                            kRegisters,
                                            borrowing != nullptr ? borrowing : "",
                                            std::getenv(protocol::kOrder) != nullptr ? kRegisters : 0,
                                            true,
                                            kSharedRoom};
    const auto assemble = [&](const std::string& ptx, int registers) {
      return registers == 0 ? assembled(ptx, gpu) : ptx;
    };
    const atomics::Plan plan = atomics::Plan::restored(sources.plan_for(request, assemble).saved());
    std::cout << symbol << (plan.twin.empty() ? "\tplain" : plan.has_order ? "\trounds" : "\ttwin");
    for (const protocol::Note& note : plan.notes) std::cout << '\t' << note.words(ptx::is_float_scan(symbol));
    std::cout << '\n';
    if (plan.twin.empty()) continue;
    const std::string stem = words[3] + ("/" + std::to_string(twins++));
    std::ofstream(stem + ".ptx") << plan.twin;
    if (plan.has_order) continue;
    std::ofstream(stem + ".noting.ptx") << sources.yardstick_for(request).unsteady;
  }
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 2;
}
