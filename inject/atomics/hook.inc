// This goes into the host code that nvcc writes for a file with floating-point adds, after the list of those kernels. It
// sends the file's launches of them to ordito's library. That code is preprocessed already, so it can include no header.
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wold-style-cast"
#pragma GCC diagnostic ignored "-Wshadow"

// The file's launches take one form of the runtime's functions, which leaves us the other to reach the real ones.
#if ORDITO_PER_THREAD
#define ORDITO_USED "_ptsz"
#define ORDITO_OTHER ""
#define ORDITO_DEFAULT_STREAM 2
#else
#define ORDITO_USED ""
#define ORDITO_OTHER "_ptsz"
#define ORDITO_DEFAULT_STREAM 1
#endif

extern "C" {
void* ordito_dlopen(const char*, int) __asm__("dlopen");
void* ordito_dlsym(void*, const char*) __asm__("dlsym");
char* ordito_getenv(const char*) __asm__("getenv");
int ordito_strcmp(const char*, const char*) __asm__("strcmp");
int ordito_dprintf(int, const char*, ...) __asm__("dprintf");
void ordito_exit(int) __asm__("_exit");
cudaError_t ordito_real_launch(const cudaLaunchConfig_t*, const void*, void**) __asm__("ordito_real_launch");
}

typedef int (*ordito_launcher)(const char* symbol, const char* plan, void* function, const cudaLaunchConfig_t*, void** arguments);

static ordito_launcher ordito_load() {
  const char* path = ordito_getenv("ORDITO_ATOMICS");
  if (!path) path = ordito_library;
  void* library = ordito_dlopen(path, 2);
  void* found = library ? ordito_dlsym(library, ordito_function) : library;
  if (found) return (ordito_launcher)found;
  ordito_dprintf(2, "ordito: this program was built with exact atomics, and cannot load %s; run it under "
                    "'ordito exec --preset atomics --', or set ORDITO_ATOMICS to that library\n", path);
  ordito_exit(2);
  return ordito_launcher();
}

static void ordito_register(const void* host, const char* symbol) {
  for (ordito_kernel* each = ordito_kernels; each->symbol; ++each) {
    if (ordito_strcmp(each->symbol, symbol) == 0) each->host = host;
  }
}

static cudaError_t ordito_launch_with(const cudaLaunchConfig_t*, const void*, void**) __asm__("ordito_launch_with");
__attribute__((used)) static cudaError_t ordito_launch_with(const cudaLaunchConfig_t* given, const void* host, void** arguments) {
  cudaLaunchConfig_t config = *given;
  if (!config.stream) config.stream = (cudaStream_t)ORDITO_DEFAULT_STREAM;
  for (const ordito_kernel* each = ordito_kernels; each->symbol; ++each) {
    if (each->host != host) continue;
    static const ordito_launcher launch = ordito_load();
    cudaFunction_t function;
    if (cudaGetFuncBySymbol(&function, host) == cudaSuccess && launch(each->symbol, each->plan, function, &config, arguments))
      return cudaSuccess;
  }
  return ordito_real_launch(&config, host, arguments);
}

static cudaError_t ordito_launch(const void*, dim3, dim3, void**, size_t, cudaStream_t) __asm__("ordito_launch");
__attribute__((used)) static cudaError_t ordito_launch(const void* host, dim3 grid, dim3 block, void** arguments, size_t shared, cudaStream_t stream) {
  const cudaLaunchConfig_t config = {grid, block, shared, stream, (cudaLaunchAttribute*)0L, 0};
  return ordito_launch_with(&config, host, arguments);
}

static cudaError_t ordito_launch_together(const void*, dim3, dim3, void**, size_t, cudaStream_t) __asm__("ordito_launch_together");
__attribute__((used)) static cudaError_t ordito_launch_together(const void* host, dim3 grid, dim3 block, void** arguments, size_t shared, cudaStream_t stream) {
  cudaLaunchAttribute together = cudaLaunchAttribute();
  together.id = cudaLaunchAttributeCooperative;
  together.val.cooperative = 1;
  const cudaLaunchConfig_t config = {grid, block, shared, stream, &together, 1};
  return ordito_launch_with(&config, host, arguments);
}

// For this file alone.
__asm__(".set ordito_real_launch, cudaLaunchKernelExC" ORDITO_OTHER "\n"
        ".set cudaLaunchKernel" ORDITO_USED ", ordito_launch\n"
        ".set cudaLaunchKernelExC" ORDITO_USED ", ordito_launch_with\n"
        ".set cudaLaunchCooperativeKernel" ORDITO_USED ", ordito_launch_together\n");

#define __cudaRegisterFunction(handle, host, device, symbol, ...) \
  (ordito_register(host, symbol), __cudaRegisterFunction(handle, host, device, symbol, __VA_ARGS__))
#pragma GCC diagnostic pop
