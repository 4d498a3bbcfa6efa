#pragma once
#include <sys/wait.h>
#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <string>
#define MUST(call)                                       \
  do {                                                   \
    if (int code_ = (int)(call)) {                       \
      printf("wrong: error %d from %s\n", code_, #call); \
      exit(1);                                           \
    }                                                    \
  } while (0)
inline int expect(double found, double due) {
  printf("%s: found %.9g, due %.9g\n", found == due ? "right" : "wrong", found, due);
  return found != due;
}
template <class T>
T* zeros(size_t count) {
  T* made;
  MUST(cudaMalloc(&made, count * sizeof(T)));
  MUST(cudaMemset(made, 0, count * sizeof(T)));
  MUST(cudaDeviceSynchronize());
  return made;
}
template <class T>
T fetched(const T* there) {
  T here;
  MUST(cudaDeviceSynchronize());
  MUST(cudaMemcpy(&here, there, sizeof here, cudaMemcpyDeviceToHost));
  return here;
}
__device__ inline unsigned long long nanoseconds() {
  unsigned long long now;
  asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(now));
  return now;
}
// `add_ones` adds 1 to a word 256 times. The word holds 2^24, so plain adds all round away and exact ones do not.
// Under the preset the sum must be exact, or else a note must name the kernel. Call it before anything of CUDA's.
template <class Work>
int exact_or_named(Work add_ones) {
  int ends[2], status = 0;
  if (pipe(ends) != 0) return 2;
  if (fork() == 0) {
    dup2(ends[1], 2);
    float* word = zeros<float>(1);
    const float large = 1 << 24;
    MUST(cudaMemcpy(word, &large, sizeof large, cudaMemcpyHostToDevice));
    add_ones(word);
    MUST(cudaGetLastError());
    const float sum = fetched(word);
    exit(sum == large + 256 ? 10 : sum == large ? 11 : 12);
  }
  close(ends[1]);
  std::string said;
  for (char c; read(ends[0], &c, 1) == 1;) said += c;
  wait(&status);
  const bool is_exact = WEXITSTATUS(status) == 10, is_plain = WEXITSTATUS(status) == 11;
  const bool is_named = said.find("may still vary") != std::string::npos;
  const bool is_right = is_exact || (is_plain && (is_named || !getenv("ORDITO_ATOMICS")));
  printf("%s: exact %d, plain %d, named %d\n%s", is_right ? "right" : "wrong", is_exact, is_plain, is_named,
         said.c_str());
  return !is_right;
}
