// nvcc: -rdc=true
// Separate compilation leaves no PTX in the linked image, and the add is in a function. It must be cured or named.
#include "expect.h"
__device__ __noinline__ void deposit(float* word, float x) { atomicAdd(word, x); }
__global__ void add(float* word) { deposit(word, 1.0f); }
int main() {
  return exact_or_named([](float* word) { add<<<1, 256>>>(word); });
}
