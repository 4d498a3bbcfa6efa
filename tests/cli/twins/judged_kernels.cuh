// Runs generated kernels three times each, and prints a line for each as it goes:
//
//   NAME right|wrong DIGEST same|varies MILLISECONDS ms [FAULT]
//
// The arguments are names or numbers of kernels, or `from` and one of them. A kernel that hangs or traps ends the
// program, with a line that says so and the status 2. A wrong one gives the status 1.
#pragma once

#ifndef __CUDACC__
#include "threads_on_host.hpp"
#endif

#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <set>
#include <string_view>

#include "judge.hpp"

struct Kernel {
  std::string name;
  void (*function)(u64*, void*, void*, void*, void*, void*);
  void (*replay)(Replayed&);
  dim3 grid, block;
  u32 every, answers;
  std::vector<Row> rows;

  [[nodiscard]] u32 blocks() const { return (grid.x * grid.y * grid.z + every - 1) / every; }
  [[nodiscard]] u32 threads() const { return block.x * block.y * block.z; }
  [[nodiscard]] bool is_called(const std::string& word) const { return name == word || name == "generated_" + word; }
};

[[noreturn]] inline void give_up(const char* why) {
  std::printf("fails: %s\n", why);
  std::fflush(stdout);
  std::_Exit(2);
}

inline void check(cudaError_t status) {
  if (status != cudaSuccess) give_up(cudaGetErrorString(status));
}

inline Outcome launched(const Kernel& kernel, double& milliseconds) {
  Outcome outcome{std::vector<u64>(kernel.answers * kernel.blocks() * kernel.threads(), kUnwritten), {}};
  std::vector<std::pair<void*, std::size_t>> parts{{outcome.log.data(), 8 * outcome.log.size()}};
  outcome.rows.reserve(kernel.rows.size());
  for (const Row& row : kernel.rows) {
    auto& bytes = outcome.rows.emplace_back(row.length * row.size * (row.is_shared ? kernel.blocks() : 1), 0x55);
    for (u32 k = 0; k < row.length && !row.is_shared; ++k) std::memcpy(&bytes[k * row.size], &row.first[k], row.size);
    parts.emplace_back(bytes.data(), bytes.size());
  }
  void* memory[6] = {};
  void* arguments[] = {memory, memory + 1, memory + 2, memory + 3, memory + 4, memory + 5};
  for (u32 k = 0; k < parts.size(); ++k) {
    check(cudaMalloc(&memory[k], parts[k].second));
    check(cudaMemcpy(memory[k], parts[k].first, parts[k].second, cudaMemcpyDefault));
  }
  const auto start = std::chrono::steady_clock::now();
  const auto since = [](auto time) {
    return std::chrono::duration<double, std::milli>(std::chrono::steady_clock::now() - time).count();
  };
  check(cudaLaunchKernel(kernel.function, kernel.grid, kernel.block, arguments));
  for (const auto sent = std::chrono::steady_clock::now(); cudaStreamQuery(nullptr) == cudaErrorNotReady;)
    if (since(sent) > 5000) give_up("it hangs");
  milliseconds = since(start);
  for (u32 k = 0; k < parts.size(); ++k) {
    check(cudaMemcpy(parts[k].first, memory[k], parts[k].second, cudaMemcpyDefault));
    check(cudaFree(memory[k]));
  }
  return outcome;
}

inline u64 digest_of(const Outcome& outcome) {
  const std::hash<std::string_view> hash;
  u64 digest = hash({reinterpret_cast<const char*>(outcome.log.data()), 8 * outcome.log.size()});
  for (const auto& row : outcome.rows) digest = mixed(digest) + hash({row.data(), row.size()});
  return digest;
}

inline bool is_right(const Kernel& kernel) {
  std::printf("%s ", kernel.name.c_str());
  std::fflush(stdout);
  std::set<u64> digests;
  std::string fault;
  double milliseconds = 0;
  for (int launch = 0; launch < 3 && fault.empty(); ++launch) {
    const Outcome outcome = launched(kernel, milliseconds);
    if (digests.insert(digest_of(outcome)).second)
      fault = fault_of(outcome, kernel.rows, kernel.replay, kernel.blocks(), kernel.threads());
  }
  std::printf("%s %016llx %s %.2f ms %s\n", fault.empty() ? "right" : "wrong", *digests.begin(),
              digests.size() == 1 ? "same" : "varies", milliseconds, fault.c_str());
  std::fflush(stdout);
  return fault.empty();
}

inline int run(const std::vector<std::string>& words, const std::vector<Kernel>& kernels) {
  const bool goes_on = words.empty() || words[0] == "from";
  bool is_chosen = words.empty(), all_are_right = true, has_run = false;
  for (const Kernel& kernel : kernels) {
    is_chosen &= goes_on;
    for (const std::string& word : words) is_chosen |= kernel.is_called(word);
    if (is_chosen) all_are_right &= is_right(kernel), has_run = true;
  }
  if (!has_run) give_up("no kernel has that name or number");
  return all_are_right ? 0 : 1;
}
