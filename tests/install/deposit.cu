// Prints 16777218 if its adds are exact. Rounded one by one, they would all be lost.
#include <cstdio>

__managed__ float total = 0x1p24F;

__global__ void deposit() { atomicAdd(&total, 0.5F); }

int main() {
  deposit<<<4, 1>>>();
  if (cudaDeviceSynchronize() != cudaSuccess) return 1;
  std::printf("%.0f\n", total);
}
